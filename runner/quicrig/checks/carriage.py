"""Whether QUIC carried the files, and on which connections."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xxhash import xxh3_128_hexdigest

from quicrig.checks.files import list_names
from quicrig.checks.pairing import Connection
from quicrig.checks.protection import excuse, require_excuse, undecryptable, unread
from quicrig.evidence import Content, Evidence
from quicrig.testcase import Failed
from quicrig.trace import PacketType, http3

_APPLICATION = (PacketType.ZERO_RTT, PacketType.ONE_RTT)


@dataclass(frozen=True)
class Load:
    """What the server sent on one connection."""

    connection: Connection
    # By the ID of the stream that holds the whole of each.
    files: Mapping[int, str]
    # On request streams that hold no whole file.
    other_bytes: int
    # Of 1-RTT packets.
    unread_bytes: int


def loads_of(evidence: Evidence, connections: Sequence[Connection]) -> list[Load]:
    """A file that travelled twice counts for the earlier connection."""
    waiting = defaultdict(list)
    for name, content in reversed(list(evidence.files.items())):
        waiting[content].append(name)
    loads = []
    for connection in connections:
        files, other_bytes = {}, 0
        for stream_id, stream in connection.streams("server").items():
            if not is_request_stream(stream_id):
                continue
            if (
                names := waiting[_content(stream.data)]
                or waiting[_content(http3.body(stream.data))]
            ):
                files[stream_id] = names.pop()
            else:
                other_bytes += stream.size
        loads.append(Load(connection, files, other_bytes, _unread_bytes(connection)))
    return loads


def is_request_stream(stream_id: int) -> bool:
    """Opened by the client, in both directions (RFC 9000 2.1)."""
    return stream_id % 4 == 0


def _content(data: bytes) -> Content:
    return Content(len(data), xxh3_128_hexdigest(data))


def _unread_bytes(connection: Connection) -> int:
    packets = connection.received("client").packets(PacketType.ONE_RTT)
    return sum(packet.size for _, packet in packets if packet.is_undecrypted)


def require_carried(evidence: Evidence, loads: Sequence[Load]) -> tuple[str, ...]:
    """Each file is the answer to a request on a stream of its own. Returns warnings."""
    for load in loads:
        _require_requests(evidence, load)
    shown = {name for load in loads for name in load.files.values()}
    if not (rest := [name for name in evidence.files if name not in shown]):
        return ()
    rest_bytes = sum(evidence.files[name].size for name in rest)
    room = sum(load.other_bytes + load.unread_bytes for load in loads)
    if room < rest_bytes or not any(load.unread_bytes for load in loads):
        asked = sum(
            is_request_stream(n) for load in loads for n in load.connection.streams("client")
        )
        is_read = not any(unread(load.connection.sent("client"), *_APPLICATION) for load in loads)
        if is_read and asked < len(evidence.files):
            found = f"client asked on only {asked:,} {'stream' if asked == 1 else 'streams'}"
        elif room < rest_bytes:
            found = f"server sent only {room:,} bytes for {rest_bytes:,}"
        else:
            found = f"server sent {room:,} other bytes"
        raise Failed(
            f"{found}, so QUIC did not carry {len(rest):,} of the {len(evidence.files):,} "
            f"downloads, each on a stream of its own: {list_names(rest)} "
            f"({loads[-1].connection.where})"
        )
    # A stray packet, such as a stateless reset, must not speak for a connection that was read.
    hiding = [load for load in loads if load.unread_bytes and not load.files]
    causes = [
        require_excuse(evidence, load.connection, "server", PacketType.ONE_RTT)
        for load in hiding or [load for load in loads if load.unread_bytes]
    ]
    return (f"only the size of the server's packets shows that QUIC carried files: {causes[0]}",)


def _require_requests(evidence: Evidence, load: Load) -> None:
    connection = load.connection
    if not (unasked := load.files.keys() - connection.streams("client").keys()):
        return
    from_client = connection.sent("client")
    kinds = [k for k in _APPLICATION if unread(from_client, k)]
    if not kinds:
        raise Failed(
            f"server answered on stream {min(unasked)}, where the client had sent no request "
            f"({connection.where}; RFC 9000 19.8)"
        )
    if not excuse(evidence, connection, "client", kinds[0]):
        raise undecryptable(evidence, connection, "client", kinds[0])
