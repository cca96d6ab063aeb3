"""Whose move it is on a connection, by the order in which QUIC and a download proceed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from quicrig.checks import peer_of
from quicrig.evidence import Role
from quicrig.running.diagnosis.ledger import (
    HANDSHAKE,
    HANDSHAKE_DONE,
    INITIAL,
    ONE_RTT,
    Channel,
    Ledger,
    channel_of,
)
from quicrig.trace import (
    Crypto,
    FrameType,
    Limit,
    Packet,
    PacketType,
    Parameter,
    Stream,
    TlsMessage,
)
from quicrig.trace.model import AMPLIFICATION_FACTOR

# RFC 8446 4.1.3.
_HELLO_RETRY_RANDOM = bytes.fromhex(
    "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c"
)
_FULL_DATAGRAM_BYTES = 1500


@dataclass(frozen=True)
class Debt:
    role: Role
    what: str
    # Whether a packet would settle it. Only a debt that may have been sent and lost has this.
    is_in: Callable[[Packet], bool] = lambda _: False
    is_credit: bool = False


def debt_on(ledger: Ledger, is_more_wanted: bool, needs_ticket: bool) -> Debt | None:
    """None if the captures do not show it. `is_more_wanted` tells of files yet to be asked for."""
    steps = (_hellos(ledger), _flights(ledger), _transfer(ledger, is_more_wanted, needs_ticket))
    return next((debt for step in steps for debt in step), None)


def _hellos(ledger: Ledger) -> Iterator[Debt | None]:
    client, server = ledger.client, ledger.server
    if HANDSHAKE in client.sent_types:
        return
    if PacketType.RETRY in server.sent_types and INITIAL not in server.sent_types:
        packets = [packet for each in client.passages for packet in each.intact_packets]
        if PacketType.RETRY not in server.delivered_types:
            yield None
        if not any(packet.token for packet in packets):
            yield Debt("client", "an Initial with the Retry's token", lambda p: bool(p.token))
    yield from _undelivered(ledger, "client", INITIAL, "ClientHello")
    if not server.flow(INITIAL).sent.size:
        is_whole = TlsMessage.CLIENT_HELLO in client.messages
        yield Debt("server", "its ServerHello") if is_whole else None
    yield from _undelivered(ledger, "server", INITIAL, "ServerHello")
    if server.tls.random == _HELLO_RETRY_RANDOM and HANDSHAKE not in server.sent_types:
        if client.tls.messages.count(TlsMessage.CLIENT_HELLO) < 2:
            yield Debt("client", "a new ClientHello after the HelloRetryRequest")
        yield Debt("server", "its ServerHello after its HelloRetryRequest")


def _flights(ledger: Ledger) -> Iterator[Debt | None]:
    if ledger.can_read("server", ONE_RTT):
        return
    if not ledger.has_finished_tls("client"):
        if _has_unread(ledger, HANDSHAKE):
            yield None
        yield from _undelivered(ledger, "server", HANDSHAKE, "handshake")
        if not ledger.has_finished_tls("server"):
            yield _within_amplification(ledger, Debt("server", "the rest of its handshake"))
        yield Debt("client", "its Finished")
    yield from _undelivered(ledger, "client", HANDSHAKE, "Finished")


def _transfer(ledger: Ledger, is_more_wanted: bool, needs_ticket: bool) -> Iterator[Debt | None]:
    client, server = ledger.client, ledger.server
    if _has_unread(ledger, ONE_RTT):
        yield None
    for role in ("client", "server"):
        for stream_id in sorted(ledger.accounts[role].streams):
            yield from _undelivered(ledger, role, stream_id, f"stream {stream_id}")
    requests = client.messages_on_streams
    waiting = [id_ for id_ in sorted(requests) if not server.flow(id_).is_complete]
    for stream_id in waiting:
        if not requests[stream_id].has_fin and not server.flow(stream_id).sent.size:
            yield from _credit(ledger, "server", stream_id)
            yield Debt("client", f"the end of its request on stream {stream_id}")
    # A server may serve one stream at a time, and wait for its credit.
    for stream_id in waiting:
        yield from _credit(ledger, "client", stream_id)
    for stream_id in waiting:
        done = server.flow(stream_id).sent.end
        part = f"the rest of stream {stream_id}, from byte {done:,}"
        yield Debt("server", part if done else f"its answer on stream {stream_id}")
    if not server.has_confirmed:
        yield Debt("server", "HANDSHAKE_DONE", lambda packet: HANDSHAKE_DONE in packet.frames)
    if needs_ticket and is_more_wanted and requests:
        yield from _undelivered(ledger, "server", ONE_RTT, "session ticket")
        if not server.flow(ONE_RTT).sent.size:
            yield Debt("server", "a session ticket")
    if is_more_wanted:
        opened = max(requests, default=-4) // 4 + 1
        kind, first = FrameType.MAX_STREAMS_BIDI, Parameter.INITIAL_MAX_STREAMS_BIDI
        yield from _limit(ledger, "server", kind, None, first, opened, "streams")
    yield Debt("client", "its next request" if is_more_wanted else "nothing but its exit")


def _has_unread(ledger: Ledger, kind: PacketType) -> bool:
    return any(p.type is kind and p.is_undecrypted for e in ledger.passages for p in e.packets)


def _undelivered(ledger: Ledger, role: Role, channel: Channel, name: str) -> Iterator[Debt]:
    flow = ledger.accounts[role].flow(channel)
    if flow.is_through:
        return
    gap = flow.delivered.first_gap

    def is_in(packet: Packet) -> bool:
        return any(
            isinstance(frame, Stream | Crypto)
            and channel_of(packet, frame) == channel
            and frame.offset <= gap < frame.offset + frame.length + getattr(frame, "fin", False)
            for frame in packet.frames
        )

    own = "" if isinstance(channel, int) else "its "
    what = f"{own}{name} again{f' from byte {gap:,}' * bool(gap)}, which had not got through"
    yield _within_amplification(ledger, Debt(role, what, is_in))


def _within_amplification(ledger: Ledger, debt: Debt) -> Debt:
    """A server that has used up its allowance must wait for the client (RFC 9002 6.2.2.1)."""
    client, server = ledger.client, ledger.server
    if debt.role == "client" or HANDSHAKE in client.delivered_types:
        return debt
    received = sum(each.datagram.size for each in client.passages if each.intact_packets)
    sent = sum(each.datagram.size for each in server.passages)
    if AMPLIFICATION_FACTOR * received - sent >= _FULL_DATAGRAM_BYTES:
        return debt
    return Debt("client", "a datagram to lift the server's amplification limit", lambda _: True)


def _credit(ledger: Ledger, granter: Role, stream_id: int) -> Iterator[Debt]:
    sender = ledger.accounts[peer_of(granter)]
    first = (
        Parameter.INITIAL_MAX_STREAM_DATA_BIDI_LOCAL
        if granter == "client"
        else Parameter.INITIAL_MAX_STREAM_DATA_BIDI_REMOTE
    )
    used, unit = sender.flow(stream_id).sent.end, f"bytes on stream {stream_id}"
    yield from _limit(ledger, granter, FrameType.MAX_STREAM_DATA, stream_id, first, used, unit)
    used, first = sum(flow.sent.end for flow in sender.streams.values()), Parameter.INITIAL_MAX_DATA
    yield from _limit(ledger, granter, FrameType.MAX_DATA, None, first, used, "bytes in all")


def _limit(
    ledger: Ledger,
    granter: Role,
    kind: FrameType,
    stream_id: int | None,
    first: Parameter,
    used: int,
    unit: str,
) -> Iterator[Debt]:
    account = ledger.accounts[granter]
    limit = max(account.tls.limit(first), account.delivered_limits.get((kind, stream_id), 0))
    # Some senders keep the last few bytes of a window unused.
    slack = 0 if unit == "streams" else min(_FULL_DATAGRAM_BYTES, limit // 8)
    if not account.tls.parameters or used + slack < limit:
        return

    def is_in(packet: Packet) -> bool:
        limits = (frame for frame in packet.frames if isinstance(frame, Limit))
        return any((f.type, f.stream_id) == (kind, stream_id) and f.maximum > limit for f in limits)

    yield Debt(granter, f"{kind.name} beyond {limit:,} {unit}", is_in, is_credit=True)
