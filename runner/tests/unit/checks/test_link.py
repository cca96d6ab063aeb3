"""The tests with an outage, loss or damage, and the measurements."""

from dataclasses import replace

import pytest

from quicrig.evidence import Direction, LinkReport, Outage
from quicrig.trace import (
    Close,
    Trace,
)
from support.traces import (
    HANDSHAKE_DONE,
    REQUEST,
    Script,
    ack,
    content,
    damaged,
    fails,
    handshake,
    is_inconclusive,
    one_rtt,
    passes,
    stream,
    undecrypted,
)

LOSSY = LinkReport(to_server=Direction(dropped=1))
DAMAGING = LinkReport(to_client=Direction(corrupted=1))
OVERFLOWING = LinkReport(to_client=Direction(queue_drops=50))


def with_outage(start_s, dropped=30, probes_s=()):
    outage = Outage(start_unix_s=1000 + start_s, end_unix_s=1002 + start_s, dropped=dropped)
    script = Script().connect()
    for after_s in probes_s:
        script.now_s = outage.start_unix_s + after_s
        script.server(one_rtt(), lost=True)
    return script.wait(10).fetch().evidence(link=LinkReport(outages=(outage,)))


def test_probes_must_back_off():
    passes("blackhole", with_outage(5, probes_s=sorted([0.06 * 2**n for n in range(6)] * 2)))
    steady = with_outage(5, probes_s=[0.1 * n + 0.05 for n in range(20)])
    fails("blackhole", steady, "server sent 10 datagrams in the second half of the outage")


RECOVERING = pytest.mark.parametrize(
    ("name", "link"),
    [
        *((name, LOSSY) for name in ("transferloss", "handshakeloss")),
        *((name, DAMAGING) for name in ("transfercorruption", "handshakecorruption")),
    ],
)


@RECOVERING
def test_only_what_arrived_may_be_acknowledged(name, link):
    def acknowledging(*ranges):
        script = Script().connect().server(one_rtt(), lost=True).server(one_rtt())
        return script.client(one_rtt(ack(*ranges))).server(one_rtt()).evidence(link=link)

    passes(name, acknowledging(0, 2))
    fails(name, acknowledging((0, 2)), "client acknowledged 1-RTT packet 1, which had not reached")
    fails(name, acknowledging(0, (2, 3)), "client acknowledged 1-RTT packet 3")
    fails(name, acknowledging((2, 1 << 61)), "client acknowledged 1-RTT packet 3")


def test_what_tshark_took_for_padding_may_be_one_packet():
    def acknowledging(last):
        script = Script().connect().server(one_rtt(), trailing_bytes=900)
        return script.client(one_rtt(ack((0, last)))).evidence(link=LOSSY)

    passes("transferloss", acknowledging(2))
    fails("transferloss", acknowledging(3), "client acknowledged 1-RTT packet 3")


def test_a_damaged_packet_must_not_be_acknowledged():
    script = Script().connect().client(one_rtt())
    script.right[-1] = replace(script.right[-1], packets=(damaged(one_rtt()),))
    evidence = script.server(one_rtt(ack((0, 1)))).evidence(link=DAMAGING)
    fails("transfercorruption", evidence, "server acknowledged 1-RTT packet 1")


@RECOVERING
def test_an_acknowledged_packet_must_decrypt(name, link):
    script = Script().connect().client(undecrypted(one_rtt())).server(one_rtt(ack((0, 1))))
    fails(name, script.evidence(link=link, is_one_image=True), "client's 1-RTT packets do not")


@RECOVERING
def test_a_packet_number_is_used_once(name, link):
    close = one_rtt(Close(0), number=1)
    script = Script().connect().client(close).client(close)
    passes(name, script.evidence(link=link))
    fails(name, script.client(one_rtt(number=1)).evidence(link=link), "under the number 1")


def test_blackhole():
    passes("blackhole", with_outage(5))
    is_inconclusive("blackhole", Script().connect(), "dropped no packet")
    is_inconclusive("blackhole", with_outage(5, dropped=0), "dropped no packet")
    is_inconclusive("blackhole", with_outage(9), "did not fall within the transfer")
    is_inconclusive("blackhole", with_outage(-1), "did not fall within the transfer")


@pytest.mark.parametrize(
    ("name", "link", "other"),
    [
        ("transferloss", LOSSY, DAMAGING),
        ("handshakeloss", LOSSY, DAMAGING),
        ("transfercorruption", DAMAGING, LOSSY),
        ("handshakecorruption", DAMAGING, LOSSY),
    ],
)
def test_the_impairment_must_strike(name, link, other):
    script = Script().connect()
    passes(name, script.evidence(link=link))
    is_inconclusive(name, script.evidence(link=other), "nothing was tested")
    is_inconclusive(name, script.evidence(link=OVERFLOWING), "nothing was tested")


@pytest.mark.parametrize(
    ("name", "link"), [("handshakeloss", LOSSY), ("handshakecorruption", DAMAGING)]
)
def test_each_file_takes_a_connection(name, link):
    bodies = [bytes([n]) * 1024 for n in range(50)]
    files = {f"file-{n}": content(body) for n, body in enumerate(bodies)}

    def all_but_the_last():
        script = Script().hello().flight().next_connection()
        for body in bodies[:-1]:
            script.next_connection().connect(body=body)
        return script

    def seen(script):
        return script.evidence(files, link=link)

    fails(name, seen(all_but_the_last()), "49 handshakes, and this test takes at least 50")
    passes(name, seen(all_but_the_last().next_connection().connect(body=bodies[-1])))
    given_up = all_but_the_last().next_connection().hello().flight().client(handshake(Close(1)))
    passes(name, seen(given_up.next_connection().connect(body=bodies[-1])))
    idle = all_but_the_last().fetch(bodies[-1], 4).next_connection().hello().flight().finish()
    fails(name, seen(idle), "client fetched 2 files on one connection")
    unfinished = all_but_the_last().next_connection().hello().flight().client(handshake())
    fails(name, seen(unfinished.fetch(bodies[-1])), "client never sent its Finished")


MEGABYTE = {"large": content(bytes(1_000_000))}


def download(seconds=2, captured_bytes=1_050_000, tcp_flow=()):
    """The server's 1-RTT packets reach the client from 1001 s on."""
    script = Script(delay_s=0).hello().flight().finish().client(one_rtt(stream(0, REQUEST)))
    script.wait(1).server(one_rtt(HANDSHAKE_DONE))
    script.wait(seconds).server(one_rtt(stream(0, bytes(1_000_000)), size=captured_bytes))
    script.wait(1).client(one_rtt()).server(one_rtt(), lost=True)
    return script.evidence(MEGABYTE, link=LinkReport(tcp_flow=tcp_flow))


def test_goodput():
    sample = passes("goodput", download()).sample
    assert (sample.goodput_mbps, sample.duration_s, sample.bytes) == (4, 2, 1_000_000)
    assert (sample.clock, sample.verified, sample.tcp_goodput_mbps) == ("capture", True, None)
    is_inconclusive("goodput", download(captured_bytes=500_000), "so it is incomplete")
    is_inconclusive("goodput", download(seconds=0), "clock did not advance")


def test_the_clock_ends_with_the_files_last_byte():
    evidence = download()
    last = evidence.left.sent_by("server").datagrams[-1]
    answer = replace(last, frame_number=99, unix_s=last.unix_s + 4, size=30, packets=(one_rtt(),))
    later = replace(evidence, left=Trace((*evidence.left, answer)))
    assert passes("goodput", later).sample.duration_s == 2


def test_tcp_is_measured_over_the_same_interval():
    flow = ((990, 0), (1000, 9_000_000), (1002, 10_000_000), (1004, 10_500_000), (1010, 20_000_000))
    sample = passes("crosstraffic", download(tcp_flow=flow)).sample
    assert (sample.goodput_mbps, sample.tcp_goodput_mbps) == (4, 3)


def test_tcp_readings_may_end_just_before_the_transfer():
    sample = passes("crosstraffic", download(tcp_flow=((1001, 0), (1002.9, 950_000)))).sample
    assert sample.tcp_goodput_mbps == pytest.approx(4)


@pytest.mark.parametrize(
    ("flow", "reason"),
    [
        ((), "did not run"),
        (((1000, 0), (1002, 500)), "ran for 1.0 s of the transfer's 2.0 s"),
        (((900, 0), (901, 500)), "ran for 0.0 s"),
        (((990, 0), (1000, 500), (1010, 500)), "carried nothing"),
    ],
)
def test_cross_traffic_needs_tcp(flow, reason):
    is_inconclusive("crosstraffic", download(tcp_flow=flow), reason)
