"""What a capture holds, in brief: the output of `quicrig inspect`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from quicrig.trace.address import Address
from quicrig.trace.frames import Close
from quicrig.trace.gaps import gaps_in, lone_sender
from quicrig.trace.model import PROTECTED_TYPES, Datagram, Ecn, PacketType, Trace, version_name
from quicrig.trace.tls import cipher_suite_name

_CONNECTIONS_DESCRIBED = 20
_T = TypeVar("_T")


class ConnectionSummary(BaseModel):
    """None stands for what cannot be told, usually for want of keys."""

    model_config = ConfigDict(frozen=True)

    first_frame: int
    duration_s: float
    # More than one address means a rebinding or a migration.
    client_addresses: tuple[str, ...]
    server_addresses: tuple[str, ...]
    versions: tuple[str, ...]
    established: bool | None
    resumed: bool | None
    cipher_suite: str | None
    alpn: str | None
    # UDP payload.
    client_bytes: int | None
    server_bytes: int | None
    packets: int
    close: str | None


class Summary(BaseModel):
    model_config = ConfigDict(frozen=True)

    connections: int
    versions: tuple[str, ...]
    retries: int
    version_negotiations: int
    zero_rtt_packets: int
    key_updated: bool
    # Each segment of a GSO batch is one.
    datagrams: int
    ecn_marked_datagrams: int
    duration_s: float
    # By packet type.
    packets: dict[str, int]
    undecrypted_packets: int
    # What the capture cannot tell, and why.
    gaps: tuple[str, ...]
    connection_details: tuple[ConnectionSummary, ...]


def summarise(trace: Trace, further_gaps: Iterable[str] = ()) -> Summary:
    packets = [packet for _, packet in trace.packets()]
    counts = Counter(packet.type for packet in packets)
    connections = [*filter(_is_genuine, trace.connections()), *_without_start(trace)]
    connections.sort(key=lambda connection: connection.datagrams[0].frame_number)
    details = tuple(map(_summarise_connection, connections))
    return Summary(
        connections=len(details),
        versions=_distinct(version for detail in details for version in detail.versions),
        retries=counts[PacketType.RETRY],
        version_negotiations=counts[PacketType.VERSION_NEGOTIATION],
        zero_rtt_packets=counts[PacketType.ZERO_RTT],
        key_updated=any(packet.key_phase for packet in packets),
        datagrams=sum(map(_segments, trace)),
        ecn_marked_datagrams=sum(_segments(each) for each in trace if each.ecn is not Ecn.NOT_ECT),
        duration_s=_duration_s(trace),
        packets={kind.value: counts[kind] for kind in PacketType if counts[kind]},
        undecrypted_packets=sum(packet.is_undecrypted for packet in packets),
        gaps=(*gaps_in(trace, connections), *further_gaps),
        connection_details=details,
    )


def _segments(datagram: Datagram) -> int:
    """A short header has no length, so it ends its datagram."""
    return max(1, sum(packet.type is PacketType.ONE_RTT for packet in datagram.packets))


def _without_start(trace: Trace) -> list[Trace]:
    """The connections whose client's first Initial is not in the capture, one for each path."""
    paths: dict[frozenset[Address], list[Datagram]] = defaultdict(list)
    begun: set[Address] = set()
    for datagram in trace:
        client = datagram.source if datagram.sender == "client" else datagram.destination
        if datagram.connection is not None:
            begun.add(client)
        elif client not in begun:
            paths[frozenset((datagram.source, datagram.destination))].append(datagram)
    found = [Trace(tuple(datagrams)) for datagrams in paths.values()]
    # Noise has long headers of every version.
    return [
        each
        for each in found
        if each.holding(*PROTECTED_TYPES)
        and len(each.holding(PacketType.UNKNOWN_VERSION)) < len(each) / 4
    ]


def _is_genuine(connection: Trace) -> bool:
    """A damaged Initial looks like a new attempt, but neither decrypts nor gets an answer."""
    return any(
        datagram.sender == "server" or packet.number is not None or datagram.cut_at
        for datagram, packet in connection.packets(*PROTECTED_TYPES)
    )


def _summarise_connection(connection: Trace) -> ConnectionSummary:
    from_client, server_tls = connection.sent_by("client"), connection.tls("server")
    packets = [packet for _, packet in connection.packets(*PROTECTED_TYPES)]
    # A damaged version can pass for a draft's, so prefer the packets that are authenticated.
    trusted = [packet for packet in packets if packet.number is not None] or packets
    close = None
    if closes := connection.frames(Close):
        datagram, frame = closes[0]
        layer = "application" if frame.by_application else "transport"
        close = f"{datagram.sender}, {layer} code 0x{frame.error_code:x}"
    ends = [
        (d.source, d.destination) if d.sender == "client" else (d.destination, d.source)
        for d in connection
    ]
    lone = lone_sender(connection)
    is_partial = lone or any(datagram.cut_at for datagram in connection)
    return ConnectionSummary(
        first_frame=connection.datagrams[0].frame_number,
        duration_s=_duration_s(connection),
        client_addresses=tuple(map(str, _distinct(client for client, _ in ends))),
        server_addresses=tuple(map(str, _distinct(server for _, server in ends))),
        versions=_distinct(version_name(packet.version) for packet in trusted if packet.version),
        established=connection.is_established or (None if is_partial else False),
        resumed=server_tls.pre_shared_key or (False if server_tls.messages else None),
        cipher_suite=next(map(cipher_suite_name, server_tls.cipher_suites), None),
        alpn=next(iter(server_tls.alpn), None),
        client_bytes=None if lone == "server" else from_client.size,
        server_bytes=None if lone == "client" else connection.size - from_client.size,
        packets=len(connection.packets()),
        close=close,
    )


def _distinct(values: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(values))


def _duration_s(trace: Trace) -> float:
    times = [datagram.unix_s for datagram in trace]
    return round(max(times, default=0) - min(times, default=0), 6)


def describe(summary: Summary) -> str:
    if not summary.datagrams:
        return "\n".join(("The capture holds no QUIC.", *summary.gaps))
    key_update = "none seen" if summary.undecrypted_packets else "no"
    facts = {
        "Connections": str(summary.connections),
        "Versions": ", ".join(summary.versions) or "none seen",
        "Datagrams": f"{summary.datagrams:,} in {summary.duration_s:.3f} s",
        "Packets": ", ".join(f"{count:,} {kind}" for kind, count in summary.packets.items()),
        "Retries": str(summary.retries),
        "0-RTT packets": str(summary.zero_rtt_packets),
        "Key update": "yes" if summary.key_updated else key_update,
        "ECN-marked": f"{summary.ecn_marked_datagrams:,} datagrams",
    }
    if summary.undecrypted_packets:
        facts["Not decrypted"] = f"{summary.undecrypted_packets:,} packets"
    lines = [f"{label + ':':<15}{value}" for label, value in facts.items()]
    for number, detail in enumerate(summary.connection_details[:_CONNECTIONS_DESCRIBED], 1):
        lines += ["", *_describe_connection(number, detail)]
    if (rest := summary.connections - _CONNECTIONS_DESCRIBED) > 0:
        lines += ["", f"{rest:,} more; --json lists them all."]
    if summary.gaps:
        lines += ["", "What the capture cannot tell", *(f"  {gap}" for gap in summary.gaps)]
    return "\n".join(lines)


def _describe_connection(number: int, detail: ConnectionSummary) -> list[str]:
    states = {True: "established", False: "not established", None: "not seen to be established"}
    traits = (
        states[detail.established],
        "resumed" if detail.resumed else None,
        " then ".join(detail.versions),
        detail.alpn,
        detail.cipher_suite,
    )
    lines = [
        f"Connection {number}, from frame {detail.first_frame}, {detail.duration_s:.3f} s, "
        f"{detail.packets:,} packets",
        f"  {', '.join(filter(None, traits))}",
        f"  client {' then '.join(detail.client_addresses)} {_sent(detail.client_bytes)}",
        f"  server {' then '.join(detail.server_addresses)} {_sent(detail.server_bytes)}",
    ]
    return [*lines, f"  closed by the {detail.close}"] if detail.close else lines


def _sent(size: int | None) -> str:
    return "is not in the capture as a sender" if size is None else f"sent {size:,} bytes"
