"""A key update, which the client begins and the server follows (RFC 9001 6)."""

from itertools import pairwise

from quicrig.checks import (
    Connection,
    cite,
    connections_of,
    is_confirmed_at,
    missing,
    require_keys,
    require_transfer,
    require_true_acknowledgements,
)
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed, MiB, TestCase, Verdict
from quicrig.trace import Ack, Close, Datagram, Packet, PacketType

ONE_RTT = PacketType.ONE_RTT


def check_key_update(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    (connection,) = connections_of(evidence)
    require_true_acknowledgements(evidence, connection)
    if not (updates := phase_changes(connection, "client")):
        reason = "client never updated its keys (RFC 9001 6.1)"
        raise missing(reason, "client", connection.sent("client"), ONE_RTT)
    update, first_updated = updates[0]
    where = cite("client", update)
    if not is_confirmed_at(connection, update):
        raise Failed(
            f"client updated its keys before the handshake was confirmed ({where}; RFC 9001 6.1)"
        )
    require_server_followed(connection, first_updated, where)
    for role in ROLES:
        require_acknowledged_phases(connection, role)
    before = connection.received("client").before(update)
    # The margin covers headers, and the packets in flight.
    if before.size > 1.25 * MiB:
        warnings += (
            f"client updated its keys after {before.size:,} bytes, not within the first megabyte "
            f"({where})",
        )
    return Verdict(warnings=warnings)


def phase_changes(connection: Connection, role: Role) -> list[tuple[Datagram, Packet]]:
    """The first packet that a side sent in each new key phase."""
    changes: list[tuple[Datagram, Packet]] = []
    for datagram, packet in connection.sent(role).packets(ONE_RTT):
        if packet.key_phase == 1 - len(changes) % 2:
            changes.append((datagram, packet))
    return changes


def require_server_followed(connection: Connection, first_updated: Packet, where: str) -> None:
    from_server, changes = connection.sent("server"), phase_changes(connection, "server")
    with_old_keys = from_server.before(changes[0][0]) if changes else from_server
    for datagram, ack in with_old_keys.frames(Ack, ONE_RTT):
        if ack.ranges and ack.ranges[0].stop > (first_updated.number or 0):
            raise Failed(
                "server kept its old keys when it acknowledged the client's key update "
                f"({cite('server', datagram)}; RFC 9001 6.2)"
            )
    if not changes and not had_occasion(connection):
        raise missing(
            f"client updated its keys too late for the server to answer ({where}; RFC 9001 6.2)",
            "server",
            connection.received("server"),
            ONE_RTT,
        )
    if not changes:
        raise missing(
            f"server sent nothing with new keys after the client's key update ({where}; "
            "RFC 9001 6.2)",
            "server",
            from_server,
            ONE_RTT,
        )


def had_occasion(connection: Connection) -> bool:
    """The server had to answer a packet with the new keys, or went on sending after one."""
    updated = [(d, p) for d, p in connection.received("server").packets(ONE_RTT) if p.key_phase]
    later = connection.sent("server").after(updated[0][0]).packets() if updated else []
    return any(p.is_ack_eliciting for _, p in updated) or any(not p.has(Close) for _, p in later)


def require_acknowledged_phases(connection: Connection, role: Role) -> None:
    """A side begins a further update only when its present keys have been acknowledged."""
    changes = phase_changes(connection, role)
    for (_, current), (datagram, updated) in pairwise(changes):
        heard = connection.received(role).before(datagram)
        phases = [packet.key_phase for _, packet in heard.packets(ONE_RTT)]
        is_acknowledged = any(
            ack.ranges and ack.ranges[0].stop > (current.number or 0)
            for _, ack in heard.frames(Ack, ONE_RTT)
        )
        is_following = current.key_phase in phases and phases[-1] == updated.key_phase
        if not is_acknowledged and not is_following:
            raise Failed(
                f"{role} updated its keys again before the last update was acknowledged "
                f"({cite(role, datagram)}; RFC 9001 6.1)"
            )


TESTS = [
    TestCase(
        name="keyupdate",
        abbreviation="U",
        description="The client updates its keys during a transfer, and the server follows.",
        check=check_key_update,
        files=(3 * MiB,),
        testcase="keyupdate",
        server_testcase="transfer",
        expected_s=3,
    ),
]
