"""What a capture cannot tell, and why, in the sentences of `quicrig inspect`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from quicrig.trace.model import Datagram, Packet, PacketType, Trace

_MAX_ETHERNET_PAYLOAD_BYTES = 1472


def gaps_in(trace: Trace, connections: Sequence[Trace]) -> Iterator[str]:
    if cuts := [datagram.cut_at for datagram in trace if datagram.cut_at]:
        yield (
            f"The capture cut {len(cuts):,} frames at {max(cuts)} bytes. Their sizes are right, "
            "but they cannot be decrypted, and coalesced packets after the cut are not counted. "
            "Capture again with no snap length."
        )
    causes: Counter[str] = Counter()
    for connection in connections:
        blind_spot = _blind_spot(connection)
        causes.update(
            blind_spot or _cause(packet)
            for datagram, packet in connection.packets()
            if packet.is_undecrypted and not datagram.cut_at
        )
    for cause, count in causes.items():
        yield f"{count:,} packets are not decrypted: {cause}."
    if any(map(_may_be_a_batch, trace)):
        yield (
            "Datagrams too large for Ethernet may be GSO batches. With no connection ID to split "
            "them by and no secrets, each counts as one packet."
        )
    if any(not _has_client_start(connection) for connection in connections):
        yield (
            "Where a connection's first Initial is not in the capture, the end with port 443, or "
            "else with the lower port, is taken for the server."
        )


def _has_client_start(connection: Trace) -> bool:
    return bool(connection.sent_by("client").holding(PacketType.INITIAL))


def lone_sender(connection: Trace) -> str | None:
    """A client that is never answered sends only Initial and 0-RTT packets."""
    senders = {datagram.sender for datagram in connection}
    is_unanswered = senders == {"client"} and not connection.is_established
    return senders.pop() if len(senders) == 1 and not is_unanswered else None


def _blind_spot(connection: Trace) -> str:
    if sender := lone_sender(connection):
        return f"the capture has only what the {sender} sent, and keys depend on both directions"
    if not _has_client_start(connection):
        return "the capture began after the handshake did, so no secret can be matched to them"
    hellos = connection.holding(PacketType.INITIAL)
    return "the capture cut the hellos" if any(each.cut_at for each in hellos) else ""


def _cause(packet: Packet) -> str:
    if packet.lacking_secret:
        return f"no key log has their connection's {packet.lacking_secret}"
    return "they are damaged, or the hellos are incomplete, or the key log's secret is wrong"


def _may_be_a_batch(datagram: Datagram) -> bool:
    return any(p.is_undecrypted and p.size > _MAX_ETHERNET_PAYLOAD_BYTES for p in datagram.packets)
