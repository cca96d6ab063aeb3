"""The rules that nearly every test shares."""

from quicrig.checks.captures import cite, require_captures, sent, unreadable
from quicrig.checks.carriage import loads_of, require_carried
from quicrig.checks.closes import close_warnings, require_no_error
from quicrig.checks.completion import require_completed
from quicrig.checks.files import require_files
from quicrig.checks.pairing import connections_of, established
from quicrig.evidence import Evidence, Role
from quicrig.testcase import Failed
from quicrig.trace import VERSION_1, VERSION_2, PacketType, Tls, TlsMessage, Trace, version_name


def require_transfer(evidence: Evidence, connections: int = 1) -> tuple[str, ...]:
    """The files arrived over this many sound connections of version 1. Returns warnings."""
    require_files(evidence)
    require_captures(evidence)
    require_connections(evidence, connections)
    return require_version_1(evidence) + require_delivery(evidence)


def require_delivery(evidence: Evidence) -> tuple[str, ...]:
    """Every connection completed, none ended in an error, and they carried the files."""
    connections = connections_of(evidence)
    for connection in connections:
        require_completed(evidence, connection)
        require_no_error(connection)
    return require_carried(evidence, loads_of(evidence, connections)) + close_warnings(evidence)


def require_connections(evidence: Evidence, count: int, *, or_more: bool = False) -> list[Trace]:
    """Returns the established connections, as the left capture shows them."""
    found = established(evidence.left)
    if not found:
        attempts = evidence.left.datagrams
        where = f" ({cite('client', attempts[0], attempts[-1])})" if attempts else ""
        raise Failed(f"client completed no handshake, so QUIC did not carry the files{where}")
    if len(found) < count or (len(found) > count and not or_more):
        where = cite("client", found[0].datagrams[0], found[-1].datagrams[0])
        raise Failed(
            f"client completed {len(found)} {'handshake' if len(found) == 1 else 'handshakes'}, "
            f"and this test takes {'at least' if or_more else 'exactly'} {count} ({where})"
        )
    return found


def require_version_1(evidence: Evidence) -> tuple[str, ...]:
    """Connections begin in version 1. Returns a warning if the server moves one to version 2."""
    for connection in established(evidence.left):
        initials = connection.sent_by("client").packets(PacketType.INITIAL)
        if initials and all(packet.version != VERSION_1 for _, packet in initials):
            datagram, packet = initials[0]
            raise Failed(
                f"client connected with version {version_name(packet.version or 0)} "
                f"instead of {version_name(VERSION_1)} ({cite('client', datagram)})"
            )
    warnings: tuple[str, ...] = ()
    for datagram, packet in sent(evidence, "server").packets(PacketType.HANDSHAKE):
        if packet.version == VERSION_2:
            warnings = warnings or (
                "server switched to version 2, so version 1 was not tested "
                f"({cite('server', datagram)}; RFC 9368 2.3)",
            )
        elif packet.version != VERSION_1:
            raise Failed(
                f"server answered with version {version_name(packet.version or 0)} "
                f"instead of {version_name(VERSION_1)} ({cite('server', datagram)})"
            )
    return warnings


def require_tls(connection: Trace, role: Role, message: TlsMessage) -> Tls:
    """What an endpoint said in TLS, provided that this message of it could be read.

    No handshake completes without its hellos and EncryptedExtensions, so their absence is ours.
    """
    tls = connection.tls(role)
    if message not in tls.messages:
        name = message.name.title().replace("_", "")
        raise unreadable(
            f"could not decrypt or reassemble the {role}'s {name} on the connection "
            f"that begins at frame {connection.datagrams[0].frame_number}",
            connection.sent_by(role),
            PacketType.HANDSHAKE,
        )
    return tls
