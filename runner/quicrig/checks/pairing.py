"""One connection, as both captures show it."""

from dataclasses import dataclass
from functools import cached_property

from quicrig.checks.captures import cite, peer_of
from quicrig.evidence import Evidence, Role
from quicrig.trace import PacketType, Stream, StreamBytes, Tls, Trace, reassemble


@dataclass(frozen=True)
class Connection:
    left: Trace
    right: Trace

    def beside(self, role: Role) -> Trace:
        return self.left if role == "client" else self.right

    def sent(self, role: Role) -> Trace:
        return self.beside(role).sent_by(role)

    def received(self, role: Role) -> Trace:
        return self.beside(role).sent_by(peer_of(role))

    def either(self, role: Role) -> Trace:
        """A side's datagrams from both captures, as one may be skimmed or lack a hello."""
        return Trace(self.left.sent_by(role).datagrams + self.right.sent_by(role).datagrams)

    def tls(self, role: Role) -> Tls:
        return max(self.left.tls(role), self.right.tls(role), key=lambda tls: len(tls.messages))

    def streams(self, role: Role, *types: PacketType) -> dict[int, StreamBytes]:
        """What a side sent in packets of these types, or of all."""
        return reassemble(frame for _, frame in self.either(role).frames(Stream, *types))

    @cached_property
    def where(self) -> str:
        return cite("client", self.left.datagrams[0], self.left.datagrams[-1])


def established(trace: Trace) -> list[Trace]:
    """The connections that came about, leaving out attempts that were given up."""
    return [connection for connection in trace.connections() if connection.is_established]


def connections_of(evidence: Evidence) -> list[Connection]:
    """The established connections. Each capture numbers them in its own way."""
    lefts = established(evidence.left)
    if len(lefts) == len(evidence.left.connections()) == 1:
        return [Connection(lefts[0], evidence.right.where(lambda d: d.connection is not None))]
    owners = {dcid: number for number, left in enumerate(lefts) for dcid in _initial_ids(left)}
    owner_of = {
        right.datagrams[0].connection: owners[dcid]
        for right in evidence.right.connections()
        for dcid in reversed(_initial_ids(right))
        if dcid in owners
    }
    rights = [
        Trace(tuple(d for d in evidence.right if owner_of.get(d.connection) == number))
        for number in range(len(lefts))
    ]
    return list(map(Connection, lefts, rights))


def _initial_ids(connection: Trace) -> list[bytes]:
    initials = connection.sent_by("client").packets(PacketType.INITIAL)
    return [packet.dcid for _, packet in initials if packet.dcid]
