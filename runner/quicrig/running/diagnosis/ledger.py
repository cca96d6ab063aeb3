"""How far one connection has got: what each side has sent, and what its peer has of that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from quicrig.checks import peer_of
from quicrig.checks.carriage import is_request_stream
from quicrig.evidence import ROLES, Role
from quicrig.trace import (
    Ack,
    Crypto,
    Frame,
    FrameType,
    Limit,
    OtherFrame,
    Packet,
    PacketType,
    Stream,
    Tls,
    TlsMessage,
)
from quicrig.trace.passages import Fate, Passage
from quicrig.trace.ranges import Ranges
from quicrig.trace.tls import merge_tls

INITIAL, HANDSHAKE, ONE_RTT = PacketType.INITIAL, PacketType.HANDSHAKE, PacketType.ONE_RTT
HANDSHAKE_DONE = OtherFrame(FrameType.HANDSHAKE_DONE)
# The CRYPTO frames of a packet number space, or a stream.
Channel = PacketType | int
# A frame's type, and its stream if it has one.
LimitKey = tuple[int, int | None]
_LEAST_PATIENCE_S = 1.0
_PATIENCE_ROUND_TRIPS = 4


@dataclass
class Flow:
    sent: Ranges = field(default_factory=Ranges)
    delivered: Ranges = field(default_factory=Ranges)
    has_fin: bool = False
    is_fin_delivered: bool = False

    @property
    def is_through(self) -> bool:
        """The peer has all that was sent."""
        return self.delivered.size == self.sent.size and self.has_fin == self.is_fin_delivered

    @property
    def is_complete(self) -> bool:
        return self.is_fin_delivered and self.delivered.first_gap == self.sent.end


@dataclass
class Account:
    """One side's."""

    passages: list[Passage] = field(default_factory=list)
    flows: dict[Channel, Flow] = field(default_factory=lambda: defaultdict(Flow))
    tls: Tls = field(default_factory=Tls)
    messages: set[int] = field(default_factory=set)
    sent_types: set[PacketType] = field(default_factory=set)
    delivered_types: set[PacketType] = field(default_factory=set)
    delivered_limits: dict[LimitKey, int] = field(default_factory=dict)
    has_confirmed: bool = False
    # Its packets that arrived and call for an answer, since the last one that got it.
    unanswered: dict[PacketType, list[tuple[Passage, Packet]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    # Those that came before the peer had their keys. They count once they are acknowledged.
    early: list[Packet] = field(default_factory=list)

    def flow(self, channel: Channel) -> Flow:
        return self.flows.get(channel) or Flow()

    @property
    def streams(self) -> dict[int, Flow]:
        return {id_: flow for id_, flow in self.flows.items() if isinstance(id_, int)}

    @property
    def messages_on_streams(self) -> dict[int, Flow]:
        """A client's requests, or a server's responses."""
        return {id_: flow for id_, flow in self.streams.items() if is_request_stream(id_)}


class Ledger:
    def __init__(self, passages: Sequence[Passage]) -> None:
        """`passages` are one connection's, and there must be one at least."""
        self.passages = passages
        self.accounts: dict[Role, Account] = {role: Account() for role in ROLES}
        self.client, self.server = self.accounts["client"], self.accounts["server"]
        # When each datagram left that brought its receiver something new.
        self.progress_s = [passages[0].unix_s]
        self.has_lost_handshake = False
        for passage in passages:
            self._enter(passage)
        for role, account in self.accounts.items():
            readings = (
                merge_tls(d.tls for p in account.passages if (d := p.beside(side)) and d.tls)
                for side in (role, peer_of(role))
            )
            account.tls = max(readings, key=lambda tls: len(tls.messages))

    @cached_property
    def patience_s(self) -> float:
        """For this long, nothing is overdue."""
        transits_s = (p.arrived.unix_s - p.unix_s for p in self.passages if p.arrived and p.sent)
        return max(_LEAST_PATIENCE_S, _PATIENCE_ROUND_TRIPS * 2 * min(transits_s, default=0))

    @property
    def answered(self) -> int:
        return sum(flow.is_complete for flow in self.server.messages_on_streams.values())

    @property
    def is_finished(self) -> bool:
        return 0 < self.answered == len(self.client.messages_on_streams)

    @property
    def delivered_bytes(self) -> int:
        return sum(flow.delivered.size for flow in self.server.messages_on_streams.values())

    @property
    def stage(self) -> str:
        if not self.can_read("server", ONE_RTT) and not self.delivered_bytes:
            return "in the handshake"
        if self.is_finished:
            return "with every request answered"
        return "in mid-transfer" if self.delivered_bytes else "after the handshake"

    def has_finished_tls(self, role: Role) -> bool:
        """It has sent its Finished."""
        has_client = bool(self.client.flow(HANDSHAKE).sent.size)
        return has_client or (role == "server" and TlsMessage.FINISHED in self.server.messages)

    def can_read(self, role: Role, kind: PacketType) -> bool:
        """Whether it has had the keys for such packets (RFC 9001 4.1.4 and 5.7)."""
        own, peer = self.accounts[role], self.accounts[peer_of(role)]
        if kind is HANDSHAKE:
            hello = self.server.flow(INITIAL)
            return bool(hello.sent.size) and (role == "server" or hello.is_through)
        if kind is not ONE_RTT:
            return kind is INITIAL
        if self.has_finished_tls(peer_of(role)):
            has_answered = role == "client" and self.has_finished_tls("client")
            return has_answered or peer.flow(HANDSHAKE).is_through
        # Without the secrets, only a handshake that lost nothing is known to be through.
        is_sealed = not self.server.flow(HANDSHAKE).sent.size
        has_both = ONE_RTT in own.sent_types and ONE_RTT in peer.sent_types
        return is_sealed and has_both and not self.has_lost_handshake

    def has_dropped(self, role: Role, kind: PacketType) -> bool:
        """Whether it may have discarded the keys for such packets (RFC 9001 4.9)."""
        if kind is INITIAL:
            return HANDSHAKE in (
                self.client.sent_types if role == "client" else self.client.delivered_types
            )
        return kind is HANDSHAKE and self.can_read("server", ONE_RTT)

    def _enter(self, passage: Passage) -> None:
        own, receiver = self.accounts[passage.sender], peer_of(passage.sender)
        own.passages.append(passage)
        for datagram in (passage.sent, passage.arrived):
            own.messages.update(datagram.tls.messages if datagram and datagram.tls else ())
        is_news = False
        for packet in passage.packets:
            is_news |= self._note_sent(passage.sender, packet)
            self.has_lost_handshake |= packet.type is HANDSHAKE and passage.fate != Fate.DELIVERED
        for packet in passage.intact_packets:
            is_news |= packet.type not in own.delivered_types
            own.delivered_types.add(packet.type)
            if not self.can_read(receiver, packet.type):
                own.early.append(packet)
                continue
            is_news |= _note_delivered(own, packet)
            if packet.is_undecrypted or packet.is_ack_eliciting:
                own.unanswered[packet.space].append((passage, packet))
        if is_news:
            self.progress_s.append(passage.unix_s)

    def _note_sent(self, sender: Role, packet: Packet) -> bool:
        """Returns whether it shows that the peer's early packets were read after all."""
        own, peer = self.accounts[sender], self.accounts[peer_of(sender)]
        own.sent_types.add(packet.type)
        is_news = False
        if packet.is_undecrypted or packet.type is PacketType.RETRY:
            # It may hold any acknowledgement, or stands for one.
            peer.unanswered.clear()
        for frame in packet.frames:
            if isinstance(frame, Ack):
                is_news |= _note_acknowledged(peer, packet.space, frame)
            elif isinstance(frame, Stream | Crypto):
                flow = own.flows[channel_of(packet, frame)]
                flow.sent.add(frame.offset, frame.offset + frame.length)
                flow.has_fin |= isinstance(frame, Stream) and frame.fin
        return is_news


def channel_of(packet: Packet, frame: Stream | Crypto) -> Channel:
    return frame.id if isinstance(frame, Stream) else packet.space


def _note_acknowledged(sender: Account, space: PacketType, ack: Ack) -> bool:
    highest = ack.ranges[0].stop - 1 if ack.ranges else -1
    waiting = sender.unanswered[space]
    waiting[:] = [(passage, p) for passage, p in waiting if p.number is None or p.number > highest]

    def is_covered(packet: Packet) -> bool:
        return packet.space is space and packet.number is not None and ack.covers(packet.number)

    read = [*filter(is_covered, sender.early)]
    if read:
        sender.early[:] = [packet for packet in sender.early if not is_covered(packet)]
    return sum(_note_delivered(sender, packet) for packet in read) > 0


def _note_delivered(sender: Account, packet: Packet) -> bool:
    return sum(_deliver(sender, packet, frame) for frame in packet.frames) > 0


def _deliver(sender: Account, packet: Packet, frame: Frame) -> bool:
    """Returns whether the frame told its receiver something new."""
    if isinstance(frame, Stream | Crypto):
        flow = sender.flows[channel_of(packet, frame)]
        is_new_fin = isinstance(frame, Stream) and frame.fin and not flow.is_fin_delivered
        flow.is_fin_delivered |= is_new_fin
        return bool(flow.delivered.add(frame.offset, frame.offset + frame.length)) or is_new_fin
    if isinstance(frame, Limit):
        key, limits = (frame.type, frame.stream_id), sender.delivered_limits
        is_higher = frame.maximum > limits.get(key, 0)
        limits[key] = max(frame.maximum, limits.get(key, 0))
        return is_higher
    if frame == HANDSHAKE_DONE and not sender.has_confirmed:
        sender.has_confirmed = True
        return True
    return False
