"""Finds QUIC that has neither port 443 nor its handshake in the capture.

All that such a flow shows is the first byte of each short header: its top bit is clear, the next is
set unless it is greased, and header protection makes the lowest five random.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from quicrig.trace.address import Address
from quicrig.trace.model import Datagram, Trace

_LONG_HEADER, _QUIC_BIT, _PROTECTED_BITS = 0x80, 0x40, 0x1F
# Header protection needs this much to sample (RFC 9001 5.4.2).
_LEAST_PACKET_BYTES = 21
# Random bytes fit this many bits once in a thousand flows.
_LEAST_FITTING_BITS = 10


@dataclass(frozen=True, slots=True)
class Stray:
    datagram: Datagram
    first_byte: int | None


def with_late_flows(trace: Trace, strays: Iterable[Stray]) -> Trace:
    flows: dict[frozenset[Address], list[Stray]] = defaultdict(list)
    for stray in strays:
        flows[frozenset((stray.datagram.source, stray.datagram.destination))].append(stray)
    late = [stray.datagram for flow in flows.values() if _looks_like_quic(flow) for stray in flow]
    return Trace(tuple(sorted((*trace, *late), key=lambda datagram: datagram.frame_number)))


def _looks_like_quic(flow: Sequence[Stray]) -> bool:
    firsts = [_LONG_HEADER if stray.first_byte is None else stray.first_byte for stray in flow]
    fitting_bits = len(firsts) * (2 if all(first & _QUIC_BIT for first in firsts) else 1)
    # Other protocols begin with one of a few types.
    is_varied = len({first & _PROTECTED_BITS for first in firsts}) >= min(len(firsts) / 2, 16)
    return (
        not any(first & _LONG_HEADER for first in firsts)
        and all(stray.datagram.size >= _LEAST_PACKET_BYTES for stray in flow)
        and fitting_bits >= _LEAST_FITTING_BITS
        and is_varied
    )
