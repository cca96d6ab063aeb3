"""The spacing of the server's packets, from a capture or from its own report. No I/O."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from dpkt import NeedData, pcapng

from quicrig.results.model import Gaps

# By the interface, and by the operating system.
_DROP_OPTIONS = (5, 7)
_VLAN, _IPV4, _UDP = b"\x81\x00", b"\x08\x00", 17
_ETHERNET_BYTES = 14
# IPv4 with UDP, and with TCP and its timestamps.
_UDP_HEADERS, _TCP_HEADERS = 28, 52


class _StatisticsBlock(pcapng.PcapngBlockLE):  # type: ignore[misc]
    __hdr__ = tuple(
        (name, "I", 0) for name in ("type", "len", "iface_id", "ts_high", "ts_low", "_len")
    )


_BLOCKS = {
    pcapng.PCAPNG_BT_IDB: pcapng.InterfaceDescriptionBlockLE,
    5: _StatisticsBlock,
    pcapng.PCAPNG_BT_EPB: pcapng.EnhancedPacketBlockLE,
}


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


def read_capture(capture: bytes, sender: str, mtu: int) -> Captured:
    """Reads what dumpcap wrote. A packet that is yet to be segmented counts as a burst."""
    source, gaps = IPv4Address(sender).packed, Counter[int]()
    tick_ns, last_ticks, missed = 1000.0, None, 0
    for block in _blocks(capture):
        if isinstance(block, pcapng.InterfaceDescriptionBlockLE):
            for unit in _options(block, pcapng.PCAPNG_OPT_IF_TSRESOL):
                tick_ns = 1e9 / (2 ** (unit & 0x7F) if unit & 0x80 else 10**unit)
        elif isinstance(block, _StatisticsBlock):
            missed = sum(_options(block, *_DROP_OPTIONS))
        else:
            # A capture holds a million frames, and dissecting each would take a minute.
            frame = block.pkt_data
            start = _ETHERNET_BYTES + (4 if frame[12:14] == _VLAN else 0)
            ip = frame[start:]
            if frame[start - 2 : start] != _IPV4 or ip[12:16] != source:
                continue
            headers = _UDP_HEADERS if ip[9] == _UDP else _TCP_HEADERS
            payload = block.pkt_len - start - headers
            ticks = block.ts_high << 32 | block.ts_low
            if last_ticks is not None:
                gaps[_two_digits(max(0, ticks - last_ticks) * tick_ns)] += 1
            last_ticks = ticks
            if payload > mtu - headers:
                gaps[0] += math.ceil(payload / (mtu - headers)) - 1
    return Captured(gaps, missed)


def _two_digits(value: float) -> int:
    return int(float(f"{value:.2g}"))


def _blocks(capture: bytes) -> Iterator[Any]:
    """dpkt's own reader rounds times to a quarter of a microsecond, and hides the drops."""
    at, header = 0, pcapng.PcapngBlockLE()
    # A capture that was stopped may end inside a block.
    with suppress(NeedData):
        while at + header.__hdr_len__ <= len(capture):
            header.unpack_hdr(capture[at : at + header.__hdr_len__])
            if kind := _BLOCKS.get(header.type):
                yield kind(capture[at : at + header.len])
            at += max(header.len, header.__hdr_len__)


def _options(block: Any, *codes: int) -> list[int]:
    return [int.from_bytes(option.data, "little") for option in block.opts if option.code in codes]
