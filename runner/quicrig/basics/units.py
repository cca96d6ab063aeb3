"""Sizes and times as people write them."""

import re
from fractions import Fraction

_BINARY = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}


def parse_size(text: str) -> int:
    """`4GiB` and `4G` are powers of two, `4GB` is a power of ten, and a bare number is bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?(b?)", text.strip().casefold(), re.A)
    if match is None:
        raise ValueError("expected a size such as 256MiB or 8GiB")
    number, prefix, binary, suffix = match.groups("")
    shift = _BINARY[prefix]
    size = int(Fraction(number) * (1000 ** (shift // 10) if suffix and not binary else 1 << shift))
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
