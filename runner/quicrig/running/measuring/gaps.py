"""The spacing of the server's packets, from a capture or from its own report. No I/O."""

import math
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address

from quicrig.results.model import Gaps

_INTERFACE, _STATISTICS, _PACKET = 1, 5, 6
_RESOLUTION_OPTION, _DROP_OPTIONS = 9, (5, 7)
_VLAN, _IPV4, _UDP = b"\x81\x00", b"\x08\x00", 17
_ETHERNET_BYTES = 14
# IPv4 with UDP, and with TCP and its timestamps.
_UDP_HEADERS, _TCP_HEADERS = 28, 52


@dataclass(frozen=True)
class Captured:
    # How many packets followed the one before by so many nanoseconds.
    gaps_ns: Mapping[int, int]
    # Packets that the capture itself could not keep up with.
    missed: int


def distribution(source: str, gaps_ns: Mapping[int, int]) -> Gaps:
    total, so_far, points = sum(gaps_ns.values()), 0, []
    for gap_ns, count in sorted(gaps_ns.items()):
        so_far += count
        points.append((gap_ns / 1000, round(so_far / total, 6)))
    return Gaps(source=source, packets=total + 1, cdf=tuple(points))


def read_capture(pcapng: bytes, sender: str, mtu: int) -> Captured:
    """Reads what dumpcap wrote. A packet that is yet to be segmented counts as a burst."""
    source, gaps = IPv4Address(sender).packed, Counter[int]()
    tick_ns, last_ticks, missed = 1000.0, None, 0
    for kind, body in _blocks(pcapng):
        if kind == _INTERFACE and (value := _options(body[8:]).get(_RESOLUTION_OPTION)):
            tick_ns = 1e9 / (2 ** (value[0] & 0x7F) if value[0] & 0x80 else 10 ** value[0])
        elif kind == _STATISTICS:
            options = _options(body[12:])
            missed = sum(int.from_bytes(options.get(code, b""), "little") for code in _DROP_OPTIONS)
        elif kind == _PACKET:
            high, low, _, length = struct.unpack_from("<4I", body, 4)
            tag = 4 if body[32:34] == _VLAN else 0
            ip = body[20 + _ETHERNET_BYTES + tag :]
            if body[32 + tag : 34 + tag] != _IPV4 or ip[12:16] != source:
                continue
            headers = _UDP_HEADERS if ip[9] == _UDP else _TCP_HEADERS
            payload = length - _ETHERNET_BYTES - tag - headers
            ticks = high << 32 | low
            if last_ticks is not None:
                gaps[_two_digits(max(0, ticks - last_ticks) * tick_ns)] += 1
            last_ticks = ticks
            if payload > mtu - headers:
                gaps[0] += math.ceil(payload / (mtu - headers)) - 1
    return Captured(gaps, missed)


def _two_digits(value: float) -> int:
    return int(float(f"{value:.2g}"))


def _blocks(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 12 <= len(data):
        kind, length = struct.unpack_from("<II", data, at)
        if length < 12 or at + length > len(data):
            return
        yield kind, data[at + 8 : at + length - 4]
        at += length


def _options(data: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 4 <= len(data):
        code, length = struct.unpack_from("<HH", data, at)
        found[code] = data[at + 4 : at + 4 + length]
        at += 4 + length + -length % 4
    return found
