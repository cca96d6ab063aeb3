"""The limit on what a server sends to an address that it has not validated (RFC 9000 8.1)."""

from dataclasses import dataclass

from quicrig.checks import cite, established, missing, require_keys, require_transfer, sent
from quicrig.evidence import Evidence
from quicrig.testcase import LINK_OPTIONS, Failed, Inconclusive, KiB, TestCase, Unsupported, Verdict
from quicrig.trace import Crypto, Datagram, PacketType, TlsMessage, Trace

RFC_FACTOR = 3
MIN_FLIGHT_BYTES = 7500
# A client that uses an ID of this size, chosen by the server, has proven its address.
VALIDATING_ID_BYTES = 8


@dataclass(frozen=True)
class Balance:
    """The totals after one of the server's datagrams."""

    sent_bytes: int
    received_bytes: int
    first: Datagram
    last: Datagram
    client_used_server_id: bool

    def __str__(self) -> str:
        return (
            f"server sent {self.sent_bytes:,} bytes after receiving {self.received_bytes:,} "
            f"({cite('server', self.first, self.last)}; RFC 9000 8.1)"
        )

    @property
    def factor(self) -> float:
        return self.sent_bytes / max(self.received_bytes, 1)


def check_amplification(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    account = balances(evidence.right)
    excesses = [balance for balance in account if balance.factor > RFC_FACTOR]
    if unexcused := [balance for balance in excesses if not balance.client_used_server_id]:
        raise Failed(str(max(unexcused, key=lambda balance: balance.factor)))
    require_keys(evidence)
    require_limit_reached(evidence, account)
    if excesses:
        warnings += (
            f"{excesses[-1]}, which is allowed only because the client had used its connection ID",
        )
    return Verdict(warnings=warnings)


def require_limit_reached(evidence: Evidence, account: list[Balance]) -> None:
    """The server had more to send than it was allowed to, so keeping the limit meant waiting."""
    if retries := sent(evidence, "server").holding(PacketType.RETRY).datagrams:
        raise Unsupported(
            "server validated the client's address with a Retry, so the limit was not tested "
            f"({cite('server', retries[0])})"
        )
    flight_bytes = require_whole_chain(evidence)
    start = next((each for each in account if each.last.holds(PacketType.HANDSHAKE)), None)
    if start is None or start.client_used_server_id:
        raise Inconclusive(
            "the client had proven its address before the server began its flight, so the limit "
            f"was not tested ({cite('server', account[0].first, (start or account[-1]).last)})"
        )
    if flight_bytes <= RFC_FACTOR * start.received_bytes:
        raise Unsupported(
            f"server's flight of {flight_bytes:,} bytes fits the limit for the "
            f"{start.received_bytes:,} that the client opened with, so the limit was not tested "
            f"({cite('server', start.last)})"
        )
    if not evidence.link.to_server.dropped:
        raise Inconclusive("the link dropped none of the client's datagrams, so nothing was tested")


def require_whole_chain(evidence: Evidence) -> int:
    """Returns the size of the server's CRYPTO data. Compression may make the chain smaller."""
    from_server = sent(evidence, "server")
    hello_bytes, chain_bytes = (
        max((frame.offset + frame.length for _, frame in from_server.frames(Crypto, t)), default=0)
        for t in (PacketType.INITIAL, PacketType.HANDSHAKE)
    )
    (connection,) = established(evidence.left)
    is_compressed = TlsMessage.COMPRESSED_CERTIFICATE in connection.tls("server").messages
    if chain_bytes < MIN_FLIGHT_BYTES and not is_compressed:
        raise missing(
            f"server sent only {chain_bytes:,} bytes of Handshake CRYPTO data, where the whole "
            f"chain in /certs/cert.pem takes over {MIN_FLIGHT_BYTES:,}",
            "server",
            from_server,
            PacketType.HANDSHAKE,
        )
    return hello_bytes + chain_bytes


def balances(right: Trace) -> list[Balance]:
    """The server's account, up to the datagram that validates the client's address."""
    found: list[Balance] = []
    sent_bytes = received_bytes = 0
    server_ids: set[bytes] = set()
    retry_tokens: set[bytes] = set()
    used_server_id = False
    for datagram in right:
        packets = datagram.packets
        if datagram.sender == "server":
            sent_bytes += datagram.size
            retry_tokens |= {p.token for p in packets if p.type is PacketType.RETRY and p.token}
            server_ids |= {
                packet.scid
                for packet in packets
                if packet.type is PacketType.INITIAL and len(packet.scid) >= VALIDATING_ID_BYTES
            }
            first = found[0].first if found else datagram
            found.append(Balance(sent_bytes, received_bytes, first, datagram, used_server_id))
        elif datagram.holds(PacketType.HANDSHAKE) or any(p.token in retry_tokens for p in packets):
            return found
        else:
            received_bytes += datagram.size
            # A server that adopts the client's own choice of ID learns nothing from its return.
            chosen = server_ids - {packet.dcid for packet in right.datagrams[0].packets}
            used_server_id |= any(packet.dcid in chosen for packet in packets)
    raise Inconclusive("the right capture ends before the client's first Handshake packet")


TESTS = [
    TestCase(
        name="amplificationlimit",
        abbreviation="A",
        description="The server limits what it sends until it has validated the client's address.",
        check=check_amplification,
        files=(5 * KiB,),
        scenario=f"droplist {LINK_OPTIONS} --drops_to_server=2,3,4,5,6,7 --whole_first_flight",
        long_chain=True,
        expected_s=4,
    ),
]
