"""Puts STREAM frames together again."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from quicrig.trace.frames import Stream


@dataclass(frozen=True)
class StreamBytes:
    """One direction of a stream."""

    # From its start to its first gap.
    data: bytes = field(repr=False)
    # The distinct bytes, those beyond a gap included.
    size: int
    # It ended with FIN, and nothing is missing.
    is_complete: bool


def reassemble(frames: Iterable[Stream]) -> dict[int, StreamBytes]:
    """By stream ID. The frames are those of one side of one connection, in any order."""
    by_stream = defaultdict(list)
    for frame in frames:
        by_stream[frame.id].append(frame)
    return {stream_id: _join(pieces) for stream_id, pieces in sorted(by_stream.items())}


def _join(frames: list[Stream]) -> StreamBytes:
    data, size, reached = bytearray(), 0, 0
    for frame in sorted(frames, key=lambda frame: frame.offset):
        if frame.offset <= len(data):
            data += frame.data[len(data) - frame.offset :]
        end = max(reached, frame.offset + frame.length)
        size, reached = size + end - max(reached, frame.offset), end
    return StreamBytes(bytes(data), size, reached == len(data) and any(f.fin for f in frames))
