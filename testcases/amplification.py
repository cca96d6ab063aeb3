"""The limit on what a server sends to an address that it has not validated (RFC 9000 8.1)."""

from dataclasses import dataclass

from quicrig.checks import cite, established, missing, require_keys, require_transfer, sent
from quicrig.evidence import Evidence
from quicrig.testcase import LINK_OPTIONS, Failed, Inconclusive, KiB, TestCase, Verdict
from quicrig.trace import Crypto, Datagram, PacketType, TlsMessage, Trace

RFC_FACTOR = 3
FAILING_FACTOR = 4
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
    require_keys(evidence)
    warnings += require_large_flight(evidence)
    excesses = [balance for balance in balances(evidence.right) if balance.factor > RFC_FACTOR]
    unexcused = [balance for balance in excesses if not balance.client_used_server_id]
    if unexcused:
        worst = max(unexcused, key=lambda balance: balance.factor)
        if worst.factor >= FAILING_FACTOR:
            raise Failed(str(worst))
        warnings += (f"{worst}, which is more than {RFC_FACTOR} times as much",)
    elif excesses:
        warnings += (
            f"{excesses[-1]}, which is allowed only because the client had used its connection ID",
        )
    if not evidence.link.to_server.dropped:
        raise Inconclusive("the link dropped none of the client's datagrams, so nothing was tested")
    if sent(evidence, "server").holding(PacketType.RETRY):
        warnings += ("server validated the address with a Retry, so the limit hardly applied",)
    return Verdict(warnings=warnings)


def require_large_flight(evidence: Evidence) -> tuple[str, ...]:
    """A small flight would fit the limit whatever the server did."""
    from_server = sent(evidence, "server")
    frames = from_server.frames(Crypto, PacketType.HANDSHAKE)
    flight_bytes = max((frame.offset + frame.length for _, frame in frames), default=0)
    if flight_bytes >= MIN_FLIGHT_BYTES:
        return ()
    (connection,) = established(evidence.left)
    if TlsMessage.COMPRESSED_CERTIFICATE in connection.tls("server").messages:
        return (f"certificate compression cut the server's flight to {flight_bytes:,} bytes",)
    raise missing(
        f"server sent only {flight_bytes:,} bytes of Handshake CRYPTO data, where the whole chain "
        f"in /certs/cert.pem takes over {MIN_FLIGHT_BYTES:,}",
        "server",
        from_server,
        PacketType.HANDSHAKE,
    )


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
        scenario=f"droplist {LINK_OPTIONS} --drops_to_server=2,3,4,5,6,7",
        long_chain=True,
        expected_s=4,
    ),
]
