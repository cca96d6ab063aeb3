"""From tshark's output to a trace."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

from quicrig.basics.errors import HostError
from quicrig.trace.address import Address
from quicrig.trace.flows import Flows, sender_by_port
from quicrig.trace.model import Datagram, Ecn, Packet, Trace
from quicrig.trace.packets import read_packets
from quicrig.trace.strays import Stray
from quicrig.trace.tls import read_tls
from quicrig.trace.tshark import UDP_HEADER_BYTES, Row, innermost, picker

_pick_datagram = picker(
    *("frame_number", "time", "udp_length", "connection", "comment"),
    *("frame_bytes", "captured_bytes"),
)
_pick_start = picker("datagram_start", "datagram_first_byte")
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
        # The UDP that is left out, since neither its port nor a handshake shows it to be QUIC.
        self.strays: list[Stray] = []
        # Frames that the capture cut off inside their UDP header.
        self.headless_frames = 0

    def feed(self, output: bytes) -> None:
        *lines, self._unended = (self._unended + output.decode("ascii", "replace")).split("\n")
        for line in lines:
            try:
                self._read(Row(line))
            except ValueError as error:
                raise HostError(f"cannot read tshark's line {line[:80]!r}: {error}") from None

    def finish(self) -> Trace:
        if self._unended:
            self.feed(b"\n")
        return Trace(tuple(self._datagrams))

    def _read(self, row: Row) -> None:
        number, time, udp_length, connection, comment, whole, kept = _pick_datagram(row.cells)
        if not udp_length:
            self.headless_frames += 1
            return
        source, destination, ecn = _read_route(_pick_route(row.cells))
        size = int(innermost(udp_length)) - UDP_HEADER_BYTES
        packets = read_packets(row, size)
        sender = self._flows.sender(source, destination, size, packets)
        if sender and self._flows.is_reversed(sender, source):
            source, destination = destination, source
        client = source if sender == "client" else destination
        datagram = Datagram(
            frame_number=int(number),
            unix_s=float(time or 0),
            sender=sender or sender_by_port(source, destination),
            source=source,
            destination=destination,
            size=size,
            packets=_with_damage(packets, comment) if comment else packets,
            ecn=ecn,
            connection=self._flows.connection(sender, client, packets, innermost(connection))
            if sender
            else None,
            tls=read_tls(row),
            cut_at=int(kept) if kept != whole else None,
            fingerprint=hash(_pick_start(row.cells)),
        )
        if sender:
            self._datagrams.append(datagram)
        else:
            start = row.last("datagram_first_byte")
            self.strays.append(Stray(datagram, int(start, 16) if start else None))


def parse_trace(output: bytes) -> Trace:
    parser = TraceParser()
    parser.feed(output)
    return parser.finish()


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
