"""The figures of other runners, which come as text such as `9392 (± 3) kbps`. No I/O."""

import re
from collections.abc import Sequence

from quicrig.results.model import Figure

_NUMBER = r"\d{1,12}(?:\.\d+)?"
_FIGURE = re.compile(rf"({_NUMBER})\s*(?:\(?\s*(?:±|\+/?-)\s*({_NUMBER})\s*\)?)?\s*([^\s\d(]*)")
_RATE = re.compile(r"([kmg]?)(?:bps|b/s|bit/s|bits/s|bit/sec)", re.IGNORECASE)
_BITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def read_figure(text: str, values: Sequence[float] = ()) -> Figure:
    if not (match := _FIGURE.fullmatch(text := text.strip())):
        return Figure(text=text, values=tuple(values))
    deviation = float(match[2]) if match[2] else None
    return Figure(
        text=text, mean=float(match[1]), deviation=deviation, unit=match[3], values=tuple(values)
    )


def is_rate(unit: str) -> bool:
    """`MB/s` and `MBps` count bytes, or were meant to count bits. They stay as they are."""
    return bool(_RATE.fullmatch(unit)) and not re.search("B(ps|/s)", unit)


def in_mbps(value: float, unit: str) -> float:
    match = _RATE.fullmatch(unit)
    assert match is not None, "only a rate is converted"
    bits = _BITS[match[1].casefold()]
    # Multiplying and dividing again could alter the last digit.
    return value * (bits // 10**6) if bits >= 10**6 else value / (10**6 // bits)
