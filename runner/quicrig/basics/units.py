"""Sizes, times and switches as people write them."""

import re
from fractions import Fraction

_BINARY = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_QUANTITY = re.compile(r"(\d{1,20}(?:\.\d{0,20})?(?:e[+-]?\d\d?)?|\.\d{1,20}) *([a-z]*|%)", re.A)
_SWITCHES = {"on": True, "true": True, "yes": True, "1": True}
_SWITCHES |= {"off": False, "false": False, "no": False, "0": False}


def split_unit(text: str) -> tuple[Fraction, str] | None:
    """The number, and its unit in lower case. None for any other text."""
    match = _QUANTITY.fullmatch(text.strip().casefold())
    return (Fraction(match[1]), match[2]) if match else None


def as_switch(text: str) -> bool | None:
    return _SWITCHES.get(text.strip().casefold())


def parse_seconds(text: str) -> float:
    number, unit = split_unit(text) or (0, "")
    if not 0 < (seconds := float(number * _SECONDS.get(unit, 0))) < 1e6:
        raise ValueError("expected a number of seconds above 0, such as 90, or a time such as 2min")
    return seconds


def parse_size(text: str) -> int:
    """`4GiB` and `4G` are powers of two, `4GB` is a power of ten, and a bare number is bytes."""
    quantity = split_unit(text)
    if not (quantity and (match := re.fullmatch(r"(?:([kmgt])(i?))?(b?)", quantity[1]))):
        raise ValueError("expected a size such as 256MiB or 1.5GiB")
    number, (prefix, binary, suffix) = quantity[0], match.groups("")
    if "." in text and not prefix:
        raise ValueError("expected whole bytes without a point, or a size such as 1.5GiB")
    shift = _BINARY[prefix]
    size = int(number * (1000 ** (shift // 10) if suffix and not binary else 1 << shift))
    if size < 1:
        raise ValueError("expected a size of at least one byte")
    return size


def format_size(size: int) -> str:
    """The shortest spelling that `parse_size` reads back exactly."""
    for prefix, shift in reversed(_BINARY.items()):
        if shift and size % (1 << shift) == 0:
            return f"{size >> shift}{prefix.upper()}iB"
    return str(size)


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
