"""An exchange with a row for each datagram: what the dashboard draws, and `inspect` prints."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from quicrig.trace.frames import Stream
from quicrig.trace.model import PacketType, Sender
from quicrig.trace.passages import Fate, Passage
from quicrig.trace.ranges import Ranges
from quicrig.trace.wording import describe_packets

# In an attempt's folder.
LADDER_FILE = "sim/packets.json"
# Of a longer exchange, the start and the end are kept.
MAX_ROWS = 200_000
MAX_LADDER_BYTES = 256 << 20
# As `checks.cite` writes it.
_CITATION = re.compile(r"(left|right) capture, frames? (\d{1,9})(?:-(\d{1,9}))?")
# A longer span means the whole exchange, and marking all of it would show nothing.
_MAX_MARKED_FRAMES = 40
_PLOT_ROWS, _PLOT_WIDTH = 12, 50
_ARROWS = {
    "client": {Fate.LOST: "--x ", Fate.DAMAGED: "-!->"},
    "server": {Fate.LOST: " x--", Fate.DAMAGED: "<-!-"},
}


class Rung(NamedTuple):
    # Since the first datagram. It is the time of arrival if the departure was not captured.
    time_us: int
    transit_us: int | None
    sender: Sender
    fate: Fate
    # Its numbers in the captures, or 0.
    left_frame: int
    right_frame: int
    size: int
    text: str
    # What the client had of the server's bytes once this had arrived.
    delivered_bytes: int


class Ladder(BaseModel):
    format: Literal[1] = 1
    # What `delivered_bytes` counts. Without the secrets, only datagrams can be.
    counts: Literal["stream data", "UDP payload"]
    # The places of the rows that the attempt's reason cites.
    cited: list[int] = []
    # When the attempt ended, if that was after its last datagram.
    end_us: int = 0
    # Datagrams that are missing from the middle.
    left_out: int = 0
    rows: list[Rung]


def ladder_of(passages: Sequence[Passage], reason: str = "", ended_unix_s: float = 0) -> Ladder:
    replies = [p for each in passages if each.sender == "server" for p in each.packets]
    is_read = any(p.number is not None and p.type is PacketType.ONE_RTT for p in replies)
    is_sealed = not is_read and any(p.type is PacketType.ONE_RTT for p in replies)
    rows = [*_rungs(passages, is_sealed)]
    left_out = max(0, len(rows) - MAX_ROWS)
    del rows[MAX_ROWS // 2 : MAX_ROWS // 2 + left_out]
    # They are sound already, and there are thousands for each cell.
    return Ladder.model_construct(
        counts="UDP payload" if is_sealed else "stream data",
        cited=_cited(rows, reason),
        end_us=max(0, round(1e6 * (ended_unix_s - passages[0].unix_s))) if passages else 0,
        left_out=left_out,
        rows=rows,
    )


def _rungs(passages: Sequence[Passage], is_sealed: bool) -> Iterator[Rung]:
    streams: dict[tuple[int | None, int], Ranges] = defaultdict(Ranges)
    is_one_capture = not any(each.arrived for each in passages)
    total = 0
    for each in passages:
        sent, arrived, size = each.sent, each.arrived, each.datagram.size
        if each.sender == "server":
            packets = each.packets if is_one_capture else each.intact_packets
            total += size if is_sealed and packets else 0
            for frame in (f for packet in packets for f in packet.frames if isinstance(f, Stream)):
                end = frame.offset + frame.length
                total += streams[each.connection, frame.id].add(frame.offset, end)
        left, right = each.beside("client"), each.beside("server")
        yield Rung(
            round(1e6 * (each.unix_s - passages[0].unix_s)),
            round(1e6 * (arrived.unix_s - sent.unix_s)) if sent and arrived else None,
            each.sender,
            each.fate,
            left.frame_number if left else 0,
            right.frame_number if right else 0,
            size,
            describe_packets(each.packets),
            total,
        )


def _cited(rows: Sequence[Rung], reason: str) -> list[int]:
    frames: dict[str, set[int]] = {"left": set(), "right": set()}
    for capture, first, last in _CITATION.findall(reason):
        span = range(int(first), int(last or first) + 1)
        frames[capture].update(span if len(span) <= _MAX_MARKED_FRAMES else (span[0], span[-1]))
    return [
        place
        for place, row in enumerate(rows if any(frames.values()) else ())
        if row.left_frame in frames["left"] or row.right_frame in frames["right"]
    ]


def ladder_lines(ladder: Ladder, has_both_captures: bool) -> Iterator[str]:
    frames = "   left   right" if has_both_captures else "  frame"
    yield f"   time (s) {frames}  client  server  bytes  packets"
    cited = set(ladder.cited)
    for place, row in enumerate(ladder.rows):
        if ladder.left_out and place == MAX_ROWS // 2:
            yield f"  ({ladder.left_out:,} datagrams are left out)"
        numbers = [row.left_frame, row.right_frame]
        shown = " ".join(
            f"{n or '':>7}" for n in (numbers if has_both_captures else [max(numbers)])
        )
        arrow = _ARROWS[row.sender].get(row.fate, "--->" if row.sender == "client" else "<---")
        fate = f" [{row.fate}]" if row.fate not in (Fate.DELIVERED, Fate.UNKNOWN) else ""
        yield (
            f"{'*' if place in cited else ' '}{row.time_us / 1e6:10.6f} {shown}       {arrow}     "
            f"{row.size:7}  {row.text}{fate}"
        )
    if cited:
        yield "* The reason cites this datagram."
    if ladder.rows and ladder.rows[-1].delivered_bytes:
        yield from ("", f"The server's {ladder.counts} over time, in bytes", *_plot(ladder))


def _plot(ladder: Ladder) -> Iterator[str]:
    rows = ladder.rows
    total, span_us = rows[-1].delivered_bytes, max(rows[-1].time_us, ladder.end_us)
    for step in range(1, _PLOT_ROWS + 1):
        time_us = span_us * step // _PLOT_ROWS
        reached = max((row.delivered_bytes for row in rows if row.time_us <= time_us), default=0)
        bar = "#" * (_PLOT_WIDTH * reached // total)
        yield f"{time_us / 1e6:9.3f} s {bar:{_PLOT_WIDTH}} {reached:,}"
