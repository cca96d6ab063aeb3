"""Follows each datagram from the capture beside its sender to the one beside its receiver."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from quicrig.trace.address import Address
from quicrig.trace.model import Datagram, Packet, Sender, Trace

# With no arrival to go by, a datagram is given this long to cross.
_LONGEST_TRANSIT_S = 1.0
_SERVER_PORT = 443


class Fate(StrEnum):
    DELIVERED = "delivered"
    DAMAGED = "damaged"
    LOST = "lost"
    # It crossed the link, but to an address that its receiver does not have.
    ASTRAY = "astray"
    # The other capture had ended, or there is none.
    UNKNOWN = "unknown"


@dataclass(slots=True)
class Passage:
    sender: Sender
    # When it left, or if that was not captured, when it arrived.
    unix_s: float
    sent: Datagram | None
    arrived: Datagram | None
    fate: Fate
    # From the capture that could read more of them.
    packets: tuple[Packet, ...]
    # As the left capture numbers them.
    connection: int | None = None

    def beside(self, role: Sender) -> Datagram | None:
        return self.sent if role == self.sender else self.arrived

    @property
    def datagram(self) -> Datagram:
        either = self.sent or self.arrived
        assert either is not None
        return either

    @property
    def intact_packets(self) -> Sequence[Packet]:
        """Those that reached the receiver. Damage spares the other packets of a datagram."""
        if self.arrived is None or self.fate is Fate.ASTRAY:
            return ()
        if self.fate is not Fate.DAMAGED:
            return self.packets
        pairs = zip(self.packets, self.arrived.packets, strict=False)
        return [packet for packet, arrived in pairs if not arrived.is_damaged]


def passages_between(left: Trace, right: Trace) -> list[Passage]:
    """In the order of departure. The left capture is beside the client."""
    found = [*_one_way("client", left, right), *_one_way("server", right, left)]
    found.sort(key=attrgetter("unix_s"))
    pairs = [(each.beside("client"), each.beside("server")) for each in found]
    numbers = {
        theirs.connection: own.connection
        for own, theirs in pairs
        if own and theirs and None not in (own.connection, theirs.connection)
    }
    for passage, (own, theirs) in zip(found, pairs, strict=True):
        passage.connection = own.connection if own else None
        if passage.connection is None and theirs:
            passage.connection = numbers.get(theirs.connection)
    return found


def passages_in(capture: Trace) -> list[Passage]:
    """One capture cannot tell what became of a datagram."""
    return [
        Passage(d.sender, d.unix_s, d, None, Fate.UNKNOWN, d.packets, d.connection) for d in capture
    ]


def _one_way(sender: Sender, near: Trace, far: Trace) -> Iterator[Passage]:
    departures, arrivals = near.sent_by(sender).datagrams, far.sent_by(sender).datagrams
    matched, strays = _matched(departures, arrivals)
    transits_s = (arrived.unix_s - departures[place].unix_s for place, arrived in matched.items())
    # The far capture has all that the receiver sent, unless only its start was read.
    ends = [capture.datagrams[-1].unix_s for capture in (near, far) if capture]
    is_cut = len(near) - len(departures) > len(far) - len(arrivals)
    watched_s = min(ends) if is_cut else max(ends, default=0)
    watched_s -= max(transits_s, default=_LONGEST_TRANSIT_S)
    last_arrival, known = max(matched, default=-1), _addresses_of_receiver(sender, far)

    def fate(arrived: Datagram) -> Fate:
        place = arrived.destination
        if place not in known and (sender == "server" or place.port != _SERVER_PORT):
            return Fate.ASTRAY
        return Fate.DAMAGED if any(each.is_damaged for each in arrived.packets) else Fate.DELIVERED

    for place, sent in enumerate(departures):
        if arrived := matched.get(place):
            best = sent if _unread(sent) <= _unread(arrived) else arrived
            yield Passage(sender, sent.unix_s, sent, arrived, fate(arrived), best.packets)
        else:
            is_lost = place < last_arrival or sent.unix_s < watched_s
            ending = Fate.LOST if is_lost else Fate.UNKNOWN
            yield Passage(sender, sent.unix_s, sent, None, ending, sent.packets)
    for arrived in strays:
        yield Passage(sender, arrived.unix_s, None, arrived, fate(arrived), arrived.packets)


def _matched(
    departures: Sequence[Datagram], arrivals: Sequence[Datagram]
) -> tuple[dict[int, Datagram], list[Datagram]]:
    """Each arrival by the place of its departure, and those that have none. A link keeps order."""
    waiting: dict[tuple[int, int], deque[int]] = defaultdict(deque)
    for place, sent in enumerate(departures):
        waiting[sent.size, sent.fingerprint].append(place)
    matched, strays, reached = {}, [], -1
    for arrived in arrivals:
        alike = waiting[arrived.size, arrived.fingerprint]
        while alike and (alike[0] <= reached or _is_earlier(departures[alike[0]], arrived)):
            alike.popleft()
        if alike and departures[alike[0]].unix_s <= arrived.unix_s:
            reached = alike.popleft()
            matched[reached] = arrived
        else:
            strays.append(arrived)
    return matched, strays


def _is_earlier(sent: Datagram, arrived: Datagram) -> bool:
    """A short datagram's fingerprint is only its first byte."""
    if not (sent.packets and arrived.packets):
        return False
    own, other = sent.packets[0], arrived.packets[0]
    is_read = own.number is not None and other.number is not None
    return is_read and (own.type, own.number) != (other.type, other.number)


def _unread(datagram: Datagram) -> int:
    return sum(packet.number is None for packet in datagram.packets)


def _addresses_of_receiver(sender: Sender, far: Trace) -> set[Address]:
    own = [datagram for datagram in far if datagram.sender != sender]
    preferred = (address for d in own if d.tls for address in d.tls.preferred_addresses)
    return {datagram.source for datagram in own}.union(preferred)
