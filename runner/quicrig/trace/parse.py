"""From tshark's output to a trace."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

from quicrig.basics.errors import HostError
from quicrig.trace.address import Address
from quicrig.trace.flows import Flows
from quicrig.trace.model import Datagram, Ecn, Packet, Trace
from quicrig.trace.packets import read_packets
from quicrig.trace.tls import read_tls
from quicrig.trace.tshark import UDP_HEADER_BYTES, Row, innermost, picker

_pick_datagram = picker("frame_number", "time", "udp_length", "connection", "comment")
_pick_route = picker(
    *("source_port", "destination_port"),
    *("ipv4_source", "ipv4_destination", "ipv4_ecn"),
    *("ipv6_source", "ipv6_destination", "ipv6_ecn"),
)
# The simulator's comment on a frame.
_DAMAGE = re.compile(r"damaged at byte (\d{1,5})")


class TraceParser:
    """Reads what `tshark_command` prints, in pieces of any size, and leaves out all but QUIC."""

    def __init__(self) -> None:
        self._flows = Flows()
        self._datagrams: list[Datagram] = []
        self._unended = ""

    def feed(self, output: bytes) -> None:
        *lines, self._unended = (self._unended + output.decode("ascii", "replace")).split("\n")
        for line in lines:
            try:
                datagram = _read_datagram(Row(line), self._flows)
            except ValueError as error:
                raise HostError(f"cannot read tshark's line {line[:80]!r}: {error}") from None
            if datagram is not None:
                self._datagrams.append(datagram)

    def finish(self) -> Trace:
        if self._unended:
            self.feed(b"\n")
        return Trace(tuple(self._datagrams))


def parse_trace(output: bytes) -> Trace:
    parser = TraceParser()
    parser.feed(output)
    return parser.finish()


def _read_datagram(row: Row, flows: Flows) -> Datagram | None:
    frame_number, time, udp_length, connection, comment = _pick_datagram(row.cells)
    if not udp_length:
        return None  # The capture cut this frame off inside its UDP header.
    source, destination, ecn = _read_route(_pick_route(row.cells))
    size = int(innermost(udp_length)) - UDP_HEADER_BYTES
    packets = read_packets(row, size)
    sender = flows.sender(source, destination, size, packets)
    if sender is None:
        return None
    client = source if sender == "client" else destination
    return Datagram(
        frame_number=int(frame_number),
        unix_s=float(time or 0),
        sender=sender,
        source=source,
        destination=destination,
        size=size,
        packets=_with_damage(packets, comment) if comment else packets,
        ecn=ecn,
        connection=flows.connection(sender, client, packets, innermost(connection)),
        tls=read_tls(row),
    )


def _with_damage(packets: tuple[Packet, ...], comment: str) -> tuple[Packet, ...]:
    """The capture may show the datagram as it was before the damage."""
    if not (found := _DAMAGE.fullmatch(comment)):
        return packets
    ends = accumulate(packet.size for packet in packets)
    return tuple(
        replace(packet, number=None, key_phase=None, frames=(), is_damaged=True)
        if end - packet.size <= int(found[1]) < end
        else packet
        for packet, end in zip(packets, ends, strict=True)
    )


# A capture has few routes, and thousands of datagrams on each.
@lru_cache(maxsize=256)
def _read_route(cells: tuple[str, ...]) -> tuple[Address, Address, Ecn]:
    source_port, destination_port, *ip = map(innermost, cells)
    source, destination, ecn = ip[3:] if ip[3] else ip[:3]
    return (
        Address(source, int(source_port)),
        Address(destination, int(destination_port)),
        Ecn(int(ecn or "0", 0)),
    )
