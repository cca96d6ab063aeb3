"""Packet numbers, on which all recovery from loss rests."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator

from quicrig.checks.captures import cite, peer_of
from quicrig.checks.pairing import Connection
from quicrig.checks.protection import excuse, undecryptable, unread
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed
from quicrig.trace import Ack, Datagram, Packet, PacketType


def require_true_acknowledgements(evidence: Evidence, connection: Connection) -> None:
    """No packet number is used twice, and none is acknowledged before it has arrived intact."""
    for role in ROLES:
        _require_distinct_numbers(connection, role)
        if false_claim := _first_false_claim(connection, role):
            _judge_claim(evidence, connection, role, *false_claim)


def _require_distinct_numbers(connection: Connection, role: Role) -> None:
    firsts: dict[tuple[PacketType, int], tuple[Datagram, Packet]] = {}
    for datagram, packet in connection.sent(role).packets():
        if packet.number is not None:
            earlier, same = firsts.setdefault((packet.space, packet.number), (datagram, packet))
            # An exact copy is one packet, as a closing endpoint may send it (RFC 9000 10.2.1).
            if same.frames != packet.frames:
                raise Failed(
                    f"{role} sent two different {packet.space} packets under the number "
                    f"{packet.number} ({cite(role, earlier, datagram)}; RFC 9000 12.3)"
                )


def _first_false_claim(
    connection: Connection, role: Role
) -> tuple[Datagram, PacketType, int] | None:
    arrived: defaultdict[PacketType, list[int]] = defaultdict(list)
    # tshark may take a datagram's last packet for padding.
    overlooked = 0
    for datagram in connection.beside(role):
        if datagram.sender != role:
            overlooked += datagram.size > sum(packet.size for packet in datagram.packets)
            for packet in datagram.packets:
                numbers, number = arrived[packet.space], packet.number
                if number is not None and not _count(numbers, number, number + 1):
                    insort(numbers, number)
            continue
        for space, claimed in _claims(datagram):
            numbers = arrived[space]
            while _count(numbers, claimed.start, claimed.stop) < claimed.stop - claimed.start:
                absent = next(n for n in claimed if not _count(numbers, n, n + 1))
                if not overlooked:
                    return datagram, space, absent
                overlooked -= 1
                insort(numbers, absent)
    return None


def _claims(datagram: Datagram) -> Iterator[tuple[PacketType, range]]:
    for packet in datagram.packets:
        for ack in (frame for frame in packet.frames if isinstance(frame, Ack)):
            yield from ((packet.space, claimed) for claimed in ack.ranges)


def _count(ordered: list[int], start: int, stop: int) -> int:
    return bisect_left(ordered, stop) - bisect_left(ordered, start)


def _judge_claim(
    evidence: Evidence,
    connection: Connection,
    role: Role,
    datagram: Datagram,
    space: PacketType,
    number: int,
) -> None:
    """The packet may have arrived after all, among those that could not be decrypted."""
    peer = peer_of(role)
    kinds = (PacketType.ZERO_RTT, space) if space is PacketType.ONE_RTT else (space,)
    suspects = [kind for kind in kinds if unread(connection.received(role), kind)]
    is_known = any(packet.number == number for _, packet in connection.sent(peer).packets(*kinds))
    if not suspects:
        raise Failed(
            f"{role} acknowledged {space} packet {number}, which had not reached it intact "
            f"({cite(role, datagram)}; RFC 9000 13.1)"
        )
    if not is_known and not excuse(evidence, connection, peer, suspects[0]):
        raise undecryptable(evidence, connection, peer, suspects[0])
