"""From tshark's output to a trace."""

from quicrig.errors import HostError
from quicrig.trace.address import Address
from quicrig.trace.flows import Flows
from quicrig.trace.model import Datagram, Ecn, Trace
from quicrig.trace.packets import read_packets
from quicrig.trace.tls import read_tls
from quicrig.trace.tshark import Row


def parse_trace(output: bytes) -> Trace:
    """Reads what `tshark_command` printed, leaving out UDP that is not QUIC."""
    flows = Flows()
    datagrams = []
    for line in output.decode("ascii", errors="replace").splitlines():
        try:
            datagram = _read_datagram(Row(line), flows)
        except ValueError as error:
            raise HostError(f"cannot read tshark's line {line[:80]!r}: {error}") from None
        if datagram is not None:
            datagrams.append(datagram)
    return Trace(tuple(datagrams))


def _read_datagram(row: Row, flows: Flows) -> Datagram | None:
    if not row.has("udp_length"):
        return None  # The capture cut this frame off inside its UDP header.
    family = "ipv6" if row.has("ipv6_source") else "ipv4"
    source = Address(row.last(f"{family}_source"), int(row.last("source_port")))
    destination = Address(row.last(f"{family}_destination"), int(row.last("destination_port")))
    size = row.udp_payload_bytes()
    packets = read_packets(row)
    sender = flows.sender(source, destination, size, packets)
    if sender is None:
        return None
    client = source if sender == "client" else destination
    return Datagram(
        frame_number=int(row.last("frame_number")),
        unix_s=float(row.last("time") or 0),
        sender=sender,
        source=source,
        destination=destination,
        size=size,
        packets=packets,
        ecn=Ecn(int(row.last(f"{family}_ecn") or "0", 0)),
        connection=flows.connection(sender, client, packets, row.last("connection")),
        tls=read_tls(row),
    )
