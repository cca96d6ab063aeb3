import random
from dataclasses import replace

from quicrig.trace import Trace
from quicrig.trace import ladder as ladders
from quicrig.trace.ladder import ladder_lines, ladder_of
from quicrig.trace.passages import passages_between
from quicrig.trace.ranges import Ranges
from support.traces import BODY, Script, damaged, one_rtt, stream


def ladder(script, reason="", evidence=None):
    evidence = evidence or script.evidence()
    return ladder_of(passages_between(evidence.left, evidence.right), reason)


def lossy():
    script = Script().connect()
    script.server(one_rtt(stream(4, BODY)), lost=True).wait(2).server(one_rtt(stream(4, BODY)))
    return script.server(one_rtt(stream(4, BODY))).client(one_rtt(), lost=True)


def test_a_datagram_is_lost_only_if_it_had_time_to_arrive():
    rows = ladder(lossy()).rows[4:]
    assert [row.fate for row in rows] == ["delivered", "lost", "delivered", "delivered", "unknown"]
    assert [(row.left_frame, row.right_frame) for row in rows[1:3]] == [(0, 6), (6, 7)]
    assert [row.delivered_bytes for row in rows] == [1024, 1024, 2048, 2048, 2048]


def test_a_damaged_datagram_delivers_nothing():
    script = Script().connect()
    script.left[-1] = replace(script.left[-1], packets=(damaged(script.left[-1].packets[0]),))
    row = ladder(script).rows[-1]
    assert (row.fate, row.delivered_bytes) == (
        "damaged",
        0,
    ) and "STREAM 0 at 0+1024 FIN" in row.text


def test_what_a_skimmed_capture_lacks_is_not_taken_for_lost():
    script = Script().connect()
    for _ in range(5):
        script.wait(1).client(one_rtt()).server(one_rtt())
    evidence = replace(script.evidence(), right=Trace(tuple(script.right[:5])))
    assert {row.fate for row in ladder(script, evidence=evidence).rows} == {"delivered", "unknown"}


def test_the_frames_that_a_reason_cites_are_marked():
    found = ladder(
        lossy(), "server did (right capture, frames 6-7; RFC 9000), (left capture, frame 1)"
    )
    assert found.cited == [0, 5, 6]
    marked = [line for line in ladder_lines(found, True) if line.startswith("* ")]
    assert len(marked) == 4 and marked[1].endswith("STREAM 4 at 0+1024 FIN [lost]")


def test_a_long_exchange_keeps_its_start_and_its_end(monkeypatch):
    monkeypatch.setattr(ladders, "MAX_ROWS", 4)
    found = ladder(lossy())
    assert ([row.left_frame for row in found.rows], found.left_out) == ([1, 2, 7, 8], 5)


def test_ranges_agree_with_a_set():
    draw = random.Random(1).randrange
    for _ in range(200):
        ranges, offsets = Ranges(), set()
        for start, length in ((draw(40), draw(6)) for _ in range(12)):
            new = set(range(start, start + length)) - offsets
            offsets |= new
            assert ranges.add(start, start + length) == len(new)
            assert ranges.first_gap == min(set(range(99)) - offsets)
            assert (ranges.size, ranges.end) == (len(offsets), max(offsets, default=-1) + 1)
