"""Address validation with a Retry (RFC 9000 8.1.2 and 17.2.5)."""

from quicrig.checks import (
    Connection,
    cite,
    connections_of,
    missing,
    require_captures,
    require_connections,
    require_delivery,
    require_files,
    require_id,
    require_sound_hellos,
    require_version_1,
    sent,
)
from quicrig.evidence import Evidence
from quicrig.testcase import Failed, KiB, TestCase, Verdict
from quicrig.trace import Datagram, Packet, PacketType, Parameter


def check_retry(evidence: Evidence) -> Verdict:
    require_files(evidence)
    require_captures(evidence)
    require_connections(evidence, 1)
    (connection,) = connections_of(evidence)
    retries = sent(evidence, "server").packets(PacketType.RETRY)
    # This goes first, since tshark decrypts nothing after a Retry that went wrong.
    retry = require_followed(connection, retries) if retries else None
    warnings = require_version_1(evidence) + require_delivery(evidence)
    if retry is None:
        raise Failed("server completed the handshake without sending a Retry (RFC 9000 8.1.2)")
    require_sound_hellos(connection)
    require_id(connection, "server", Parameter.RETRY_SOURCE_CONNECTION_ID, retry.scid)
    return Verdict(warnings=warnings)


def require_followed(connection: Connection, retries: list[tuple[Datagram, Packet]]) -> Packet:
    """Returns the Retry that the client answered."""
    for datagram, retry in retries:
        if not retry.token:
            raise Failed(
                f"server sent a Retry with no token ({cite('server', datagram)}; RFC 9000 17.2.5.2)"
            )
    initials = connection.sent("client").packets(PacketType.INITIAL)
    tokens = {retry.token for _, retry in retries}
    position = next((i for i, (_, packet) in enumerate(initials) if packet.token in tokens), None)
    if position is None:
        raise Failed(
            "client sent no Initial that carries the token of the server's Retry "
            f"({cite('server', retries[0][0])}; RFC 9000 8.1.2)"
        )
    answer = initials[position][1]
    # Each datagram of a ClientHello may draw a Retry, and those may share a token.
    candidates = [(d, retry) for d, retry in retries if retry.token == answer.token]
    datagram, retry = next(((d, r) for d, r in candidates if r.scid == answer.dcid), candidates[0])
    require_valid(datagram, retry, initials[0][1], is_first=datagram is retries[0][0])
    require_answer(connection, retry, position)
    require_server_waited(connection, retry)
    return retry


def require_valid(datagram: Datagram, retry: Packet, opening: Packet, *, is_first: bool) -> None:
    where = cite("server", datagram)
    # tshark holds a later Retry against the ID that the first one brought.
    if retry.has_bad_tag and is_first:
        raise Failed(f"server's Retry has a wrong integrity tag ({where}; RFC 9001 5.8)")
    if retry.scid == opening.dcid:
        raise Failed(
            "server's Retry has the client's destination connection ID as its source "
            f"({where}; RFC 9000 17.2.5.1)"
        )


def require_answer(connection: Connection, retry: Packet, position: int) -> None:
    """`position` is that of the client's first Initial with the token."""
    from_client = connection.sent("client")
    initials = from_client.packets(PacketType.INITIAL)
    datagram, answer = initials[position]
    where = cite("client", datagram)
    if answer.dcid != retry.scid:
        raise Failed(
            f"client did not take the Retry's source connection ID ({where}; RFC 9000 17.2.5.2)"
        )
    for later, packet in initials[position:]:
        if packet.token != retry.token:
            raise Failed(
                "client left the Retry's token out of a later Initial "
                f"({cite('client', later)}; RFC 9000 8.1.2)"
            )
    if answer.number is None:
        reason = "client reset its packet number after the Retry"
        raise missing(reason, "client", from_client, PacketType.INITIAL)
    highest = max((p.number for _, p in initials[:position] if p.number is not None), default=-1)
    if answer.number <= highest:
        raise Failed(
            f"client sent packet number {answer.number} after the Retry, having reached "
            f"{highest} before it ({where}; RFC 9000 17.2.5.3)"
        )


def require_server_waited(connection: Connection, retry: Packet) -> None:
    for datagram in connection.right:
        if datagram.sender == "client" and any(p.token == retry.token for p in datagram.packets):
            return
        if datagram.sender == "server" and datagram.holds(PacketType.HANDSHAKE):
            raise Failed(
                "server went on with the handshake before its token had come back "
                f"({cite('server', datagram)}; RFC 9000 8.1.2)"
            )


TESTS = [
    TestCase(
        name="retry",
        abbreviation="S",
        description="The server sends a Retry, and the client returns its token.",
        check=check_retry,
        files=(10 * KiB,),
        testcase="retry",
        expected_s=0.3,
    ),
]
