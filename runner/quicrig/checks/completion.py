"""Whether a handshake completed, and was made as the RFCs say."""

from quicrig.checks.captures import cite, peer_of
from quicrig.checks.pairing import Connection
from quicrig.checks.protection import require_excuse, unread
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed
from quicrig.trace import (
    Ack,
    Crypto,
    Datagram,
    FrameType,
    PacketType,
    Parameter,
    Stream,
    TlsMessage,
)

MIN_DATAGRAM_BYTES = 1200
_MIN_FIRST_ID_BYTES = 8


def require_completed(evidence: Evidence, connection: Connection) -> None:
    """The client sent its Finished, and the server waited for it and confirmed it."""
    for role in ROLES:
        datagrams = connection.either(role)
        if datagrams.carrying(Crypto, PacketType.HANDSHAKE):
            continue
        if unread(datagrams, PacketType.HANDSHAKE):
            require_excuse(evidence, connection, role, PacketType.HANDSHAKE)
            return
        raise Failed(
            f"{role} never sent its Finished, so the handshake did not complete "
            f"({connection.where}; RFC 9001 4.1.1)"
        )
    # With 0-RTT the server may answer early, and the client may close before any confirmation.
    if not connection.left.holding(PacketType.ZERO_RTT):
        _require_server_waited(connection)


def _require_server_waited(connection: Connection) -> None:
    from_server = connection.sent("server")
    answers = [d for d, frame in from_server.frames(Stream) if not frame.is_unidirectional]
    if not answers:
        return
    earlier = connection.received("server").before(answers[0])
    if not (
        earlier.carrying(Crypto, PacketType.HANDSHAKE) or unread(earlier, PacketType.HANDSHAKE)
    ):
        raise Failed(
            "server answered a request before the client's Finished had reached it "
            f"({cite('server', answers[0])}; RFC 9001 5.7)"
        )
    is_confirmed = connection.either("server").carrying(FrameType.HANDSHAKE_DONE)
    if not is_confirmed and not unread(from_server, PacketType.ONE_RTT):
        raise Failed(
            "server answered a request but never sent HANDSHAKE_DONE "
            f"({cite('server', answers[0])}; RFC 9001 4.1.2)"
        )


def is_confirmed_at(connection: Connection, datagram: Datagram) -> bool:
    """Whether the client could hold the handshake confirmed when it sent this (RFC 9001 4.1.2)."""
    earlier = connection.received("client").before(datagram)
    return bool(
        earlier.carrying(FrameType.HANDSHAKE_DONE)
        or earlier.carrying(Ack, PacketType.ONE_RTT)
        or unread(earlier, PacketType.ONE_RTT)
    )


def require_padded_initials(connection: Connection, role: Role) -> None:
    for datagram, packet in connection.sent(role).packets(PacketType.INITIAL):
        if datagram.size < MIN_DATAGRAM_BYTES and (role == "client" or packet.is_ack_eliciting):
            raise Failed(
                f"{role} sent an {'ack-eliciting ' if role == 'server' else ''}Initial in a "
                f"datagram of {datagram.size:,} bytes, not of at least {MIN_DATAGRAM_BYTES:,} "
                f"({cite(role, datagram)}; RFC 9000 14.1)"
            )


def require_sound_hellos(connection: Connection) -> None:
    """As far as they can be read, the hellos name an application and vouch for the IDs."""
    opening, first = connection.sent("client").packets(PacketType.INITIAL)[0]
    where = cite("client", opening)
    if len(first.dcid) < _MIN_FIRST_ID_BYTES:
        raise Failed(
            f"client's first destination connection ID has {len(first.dcid)} bytes, not at least "
            f"{_MIN_FIRST_ID_BYTES} ({where}; RFC 9000 7.2)"
        )
    if connection.tls("client").has_session_id:
        raise Failed(f"client's ClientHello has a legacy_session_id ({where}; RFC 9001 8.4)")
    for role in ROLES:
        if _has_parameters(connection, role) and not connection.tls(role).alpn:
            raise Failed(f"{role} named no application protocol in ALPN ({where}; RFC 9001 8.1)")
        for _, packet in connection.received(peer_of(role)).packets(PacketType.HANDSHAKE)[:1]:
            require_id(connection, role, Parameter.INITIAL_SOURCE_CONNECTION_ID, packet.scid)
    require_id(connection, "server", Parameter.ORIGINAL_DESTINATION_CONNECTION_ID, first.dcid)


def require_id(connection: Connection, role: Role, parameter: Parameter, used: bytes) -> None:
    stated = connection.tls(role).parameters.get(parameter)
    if stated != used and _has_parameters(connection, role):
        raise Failed(
            f"{role}'s {parameter.name.lower()} is "
            f"{'missing' if stated is None else stated.hex() or 'empty'}, but the packets had "
            f"{used.hex() or 'an empty ID'} ({connection.where}; RFC 9000 7.3)"
        )


def _has_parameters(connection: Connection, role: Role) -> bool:
    message = TlsMessage.CLIENT_HELLO if role == "client" else TlsMessage.ENCRYPTED_EXTENSIONS
    return message in connection.tls(role).messages
