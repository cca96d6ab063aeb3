"""QUIC's variable-length integers (RFC 9000 16)."""


def read_varint(data: bytes, start: int) -> tuple[int, int] | None:
    """The value and the position after it, or None if the data ends first."""
    if start >= len(data):
        return None
    size = 1 << (data[start] >> 6)
    if start + size > len(data):
        return None
    return int.from_bytes(data[start : start + size]) & (1 << 8 * size - 2) - 1, start + size
