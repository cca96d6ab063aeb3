"""The rules that nearly every test shares: how many connections, in which version."""

from quicrig.checks.captures import capture_beside, cite, peer_of, require_captures, sent
from quicrig.checks.files import require_files
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed, Inconclusive
from quicrig.trace import (
    VERSION_1,
    VERSION_2,
    Close,
    PacketType,
    Tls,
    TlsMessage,
    Trace,
    version_name,
)

_H3_NO_ERROR = 0x100
# What any application's close becomes in an Initial or Handshake packet (RFC 9000 10.2.3).
_APPLICATION_ERROR = 0x0C


def established(trace: Trace) -> list[Trace]:
    """The connections that came about, leaving out attempts that were given up."""
    return [connection for connection in trace.connections() if connection.is_established]


def require_transfer(evidence: Evidence, connections: int = 1) -> tuple[str, ...]:
    """The files arrived over this many connections of version 1. Returns warnings."""
    require_files(evidence)
    require_captures(evidence)
    require_connections(evidence, connections)
    return require_version_1(evidence) + close_warnings(evidence)


def require_connections(evidence: Evidence, count: int, *, or_more: bool = False) -> list[Trace]:
    """Returns the established connections, as the left capture shows them."""
    found = established(evidence.left)
    if not found:
        raise Inconclusive("the left capture shows no completed handshake, so it is incomplete")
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


def close_warnings(evidence: Evidence) -> tuple[str, ...]:
    """Remarks on closes with an error code. A missing close may just not have been captured."""
    return tuple(filter(None, (_close_warning(evidence, role) for role in ROLES)))


def _close_warning(evidence: Evidence, role: Role) -> str:
    # The capture beside the sender may have been read only in part.
    for beside in (role, peer_of(role)):
        for datagram, close in capture_beside(evidence, beside).sent_by(role).frames(Close):
            harmless = _H3_NO_ERROR if close.by_application else _APPLICATION_ERROR
            if close.error_code not in (0, harmless):
                layer = "application" if close.by_application else "transport"
                return (
                    f"{role} closed with {layer} error 0x{close.error_code:x} "
                    f"({cite(beside, datagram)}; RFC 9000 20)"
                )
    return ""


def require_tls(connection: Trace, role: Role, message: TlsMessage) -> Tls:
    """What an endpoint said in TLS, provided that this message of it could be read.

    No handshake completes without its hellos and EncryptedExtensions, so their absence is ours.
    """
    tls = connection.tls(role)
    if message not in tls.messages:
        name = message.name.title().replace("_", "")
        raise Inconclusive(
            f"could not decrypt or reassemble the {role}'s {name} on the connection "
            f"that begins at frame {connection.datagrams[0].frame_number}"
        )
    return tls
