"""The quantities of a shaped link, as people write them. A bare number says too little."""

import re
from fractions import Fraction

from quicrig.basics.units import format_size, parse_size, split_unit

MAX_DELAY_MS = 1000
# One thread copies each packet, and could not do more.
MIN_BANDWIDTH_MBPS, MAX_BANDWIDTH_MBPS = 0.1, 25_000
MAX_LOSS_PERCENT = 50
BDP = "bdp"
_MILLISECONDS: dict[str, Fraction | int] = {
    "us": Fraction(1, 1000),
    "ms": 1,
    "s": 1000,
    "sec": 1000,
}
_MEGABITS: dict[str, Fraction | int] = {"k": Fraction(1, 1000), "m": 1, "g": 1000, "t": 1_000_000}
_BITS_PER_S = re.compile(r"([kmgt])(?:|bps|bits?)")
# ns-3 and many people mean bytes by these.
_BYTES_PER_S = re.compile(r"B(?:ps|/s)?$")


def delay_ms(text: str) -> float:
    number, unit = split_unit(text.casefold().replace("\N{GREEK SMALL LETTER MU}", "u")) or (1, "")
    if number and unit not in _MILLISECONDS:
        raise ValueError("expected the time of one way with its unit, such as 10ms")
    if (found := number * _MILLISECONDS.get(unit, 1)) > MAX_DELAY_MS:
        raise ValueError(f"expected {MAX_DELAY_MS}ms at most")
    return float(found)


def bandwidth_mbps(text: str) -> float:
    number, unit = split_unit(re.sub(r"(?i)b(?:its?)?/s$", "bps", text)) or (0, "")
    if _BYTES_PER_S.search(text) or not (match := _BITS_PER_S.fullmatch(unit)):
        raise ValueError("expected bits a second with their unit, such as 500Mbps or 1Gbps")
    if (
        not MIN_BANDWIDTH_MBPS
        <= (found := float(number * _MEGABITS[match[1]]))
        <= MAX_BANDWIDTH_MBPS
    ):
        lowest, highest = map(format_bandwidth, (MIN_BANDWIDTH_MBPS, MAX_BANDWIDTH_MBPS))
        raise ValueError(f"a shaped link carries from {lowest} to {highest}")
    return found


def format_bandwidth(mbps: float) -> str:
    number, prefix = (mbps / 1000, "G") if mbps >= 1000 else (mbps, "M")
    return f"{_plain(mbps * 1000)}kbps" if mbps < 1 else f"{_plain(number)}{prefix}bps"


def loss_share(text: str) -> float:
    number, unit = split_unit(text) or (1, "")
    if (number and unit != "%") or number > MAX_LOSS_PERCENT:
        raise ValueError(f"expected a percentage up to {MAX_LOSS_PERCENT}%, such as 0.1%")
    return float(number / 100)


def queue_bytes(text: str, bdp_bytes: float) -> int:
    number, unit = split_unit(text) or (0, "")
    return round(number * bdp_bytes) if unit == BDP else parse_size(text)


def read_delay(text: str) -> str:
    return f"{_plain(delay_ms(text))}ms"


def read_bandwidth(text: str) -> str:
    return format_bandwidth(bandwidth_mbps(text))


def read_loss(text: str) -> str:
    return f"{_plain(100 * loss_share(text))}%"


def read_queue(text: str) -> str:
    number, unit = split_unit(text) or (0, "")
    try:
        return f"{_plain(float(number))}{BDP}" if unit == BDP else format_size(parse_size(text))
    except ValueError:
        raise ValueError(
            f"expected a size such as 256KiB, or a multiple such as 0.5{BDP}"
        ) from None


def _plain(number: float) -> str:
    return f"{number:.9f}".rstrip("0").rstrip(".")
