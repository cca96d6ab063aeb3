"""What it means when packets that a check relies on do not decrypt.

tshark follows RFC 9001, so what it decrypts is authentic. Two different images also vouch for
each other's packets, by accepting them. Two copies of one image do not.
"""

from quicrig.checks.captures import cite, unlogged
from quicrig.checks.pairing import Connection
from quicrig.evidence import Evidence, Role
from quicrig.testcase import Failed, Inconclusive, Judgement, Unsupported
from quicrig.trace import PacketType, TlsMessage, Trace
from quicrig.trace.keylog import NEEDED_SECRETS


def unread(trace: Trace, *types: PacketType) -> Trace:
    """The datagrams with an undecrypted packet of these types."""
    return trace.where(lambda d: any(p.is_undecrypted and p.type in types for p in d.packets))


def excuse(evidence: Evidence, connection: Connection, role: Role, kind: PacketType) -> str:
    """Why such packets stay unread even if they are protected rightly. Empty if nothing does."""
    hello = connection.tls("client")
    if TlsMessage.CLIENT_HELLO not in hello.messages:
        initials = connection.sent("client").holding(PacketType.INITIAL)
        is_rightly_protected = not unread(initials, PacketType.INITIAL)
        return "tshark cannot put the ClientHello together" if is_rightly_protected else ""
    logged = evidence.secrets.get(hello.random, frozenset())
    if lacking := NEEDED_SECRETS.get(kind, frozenset()) - logged:
        return unlogged(min(lacking))
    first_address = connection.left.datagrams[0].destination
    packets = unread(connection.received("client"), kind).packets(kind)
    is_moved = all(d.source != first_address and not p.dcid for d, p in packets)
    if role == "server" and packets and is_moved:
        return "tshark cannot follow a server that moves when the client has no connection ID"
    return ""


def require_excuse(evidence: Evidence, connection: Connection, role: Role, kind: PacketType) -> str:
    """For packets that a check needs and cannot read. Returns why that is nobody's fault."""
    if not (cause := excuse(evidence, connection, role, kind)):
        raise undecryptable(evidence, connection, role, kind)
    if evidence.is_one_image:
        raise Unsupported(
            "both roles run one image, so only decryption can show that their packets are right, "
            f"and {cause}"
        )
    return cause


def undecryptable(
    evidence: Evidence, connection: Connection, role: Role, kind: PacketType
) -> Judgement:
    """The judgement on packets that have no excuse. It names the earliest kind that fails."""
    for sender in ("client", "server"):
        initials = connection.either(sender).packets(PacketType.INITIAL)
        if initials and all(packet.is_undecrypted for _, packet in initials):
            role, kind = sender, PacketType.INITIAL
            break
    beside: Role = role if unread(connection.sent(role), kind) else "client"
    datagrams = unread(connection.beside(beside).sent_by(role), kind).datagrams
    keys = "the keys of RFC 9001 5.2" if kind is PacketType.INITIAL else "the logged secrets"
    where = cite(beside, datagrams[0], datagrams[-1]) if datagrams else connection.where
    found = f"{role}'s {kind} packets do not decrypt with {keys} ({where}; RFC 9001 5)"
    if evidence.is_one_image:
        return Failed(f"{found}, though the same image accepts them in the other role")
    return Inconclusive(f"{found}, though its peer accepts them, so a key log may be wrong")
