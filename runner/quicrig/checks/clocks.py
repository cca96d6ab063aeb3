"""Holds the time that a client reports against a clock that it does not control."""

from collections.abc import Sequence
from dataclasses import dataclass

from quicrig.testcase import Failed, Inconclusive, KiB

# Seconds, and the bytes that had passed by then.
Readings = Sequence[tuple[float, int]]

# What a handshake before the transfer, or a close after it, may account for.
MARGIN_BYTES = 16 * KiB
# Retransmissions may trail the file's last byte.
_TRAILING_SHARE = 0.005
# Less than this before a transfer is no handshake yet, and after it no more of the file.
_DATAGRAM_BYTES = 1200
_SHORTER_BY_SHARE, _SHORTER_BY_S = 0.02, 0.002
# A client may wait for its core with the last packet in its socket.
_LONGER_BY_SHARE, _LONGER_BY_S = 0.04, 0.03
# Below this a sample is marked as short anyway, so a busy host need not cost it the cell.
_BRIEF_S, _BRIEF_LONGER_BY_S = 0.4, 0.25


@dataclass(frozen=True)
class Witness:
    # As the subject of "... for 1.2 s".
    activity: str
    readings: Readings


def inside_transfer(readings: Readings, margin_bytes: float = MARGIN_BYTES) -> list[int]:
    """The positions of the readings that lie surely inside the transfer."""
    first, last = readings[0][1], readings[-1][1]
    return [
        position
        for position, (_, total) in enumerate(readings)
        if first + margin_bytes < total < last - margin_bytes
    ]


def require_witnessed(duration_s: float, size: int, window_bytes: int, witness: Witness) -> None:
    """`window_bytes` is how much the client may have left to read when the last packet comes."""
    claim = f"client reported a transfer of {duration_s:.3f} s, but {witness.activity} for"
    least_s = _least_s(witness.readings, size)
    if duration_s < (1 - _SHORTER_BY_SHARE) * least_s - _SHORTER_BY_S:
        raise Failed(f"{claim} {least_s:.3f} s")
    most_s = _most_s(witness.readings)
    slack_s = max(
        _LONGER_BY_SHARE * most_s, _BRIEF_LONGER_BY_S if most_s < _BRIEF_S else _LONGER_BY_S
    )
    if duration_s * (1 - window_bytes / max(1, size)) > most_s + slack_s:
        raise Inconclusive(
            f"{claim} only {most_s:.3f} s. Either its clock is wrong, or it was held up after the "
            "last packet"
        )


def _least_s(readings: Readings, size: int) -> float:
    inside = inside_transfer(readings, max(MARGIN_BYTES, _TRAILING_SHARE * size))
    return readings[inside[-1]][0] - readings[inside[0]][0] if inside else 0


def _most_s(readings: Readings) -> float:
    first, last = readings[0][1], readings[-1][1]
    began_s = max(time_s for time_s, total in readings if total < first + _DATAGRAM_BYTES)
    ended_s = min(time_s for time_s, total in readings if total > last - _DATAGRAM_BYTES)
    return max(0, ended_s - began_s)
