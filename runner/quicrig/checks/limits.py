"""Flow control and stream limits (RFC 9000 4).

The left capture shows the client's limits before the server can know them, and the server's as
the client learns them. So whatever exceeds a limit there did exceed it.
"""

from collections import Counter

from quicrig.checks.captures import cite, missing
from quicrig.checks.pairing import Connection
from quicrig.evidence import Role
from quicrig.testcase import Judgement
from quicrig.trace import Datagram, FrameType, Limit, PacketType, Parameter, Stream, TlsMessage


def require_flow_control(connection: Connection) -> None:
    """The server kept to the client's limits, for each response and for all streams together."""
    tls = connection.tls("client")
    total_limit = tls.limit(Parameter.INITIAL_MAX_DATA)
    first_limit = tls.limit(Parameter.INITIAL_MAX_STREAM_DATA_BIDI_LOCAL)
    limits: Counter[int | None] = Counter()
    ends: Counter[int] = Counter()
    total = 0
    for datagram, packet in connection.left.packets(PacketType.ZERO_RTT, PacketType.ONE_RTT):
        for frame in packet.frames:
            if datagram.sender == "client" and isinstance(frame, Limit):
                if frame.type == FrameType.MAX_DATA:
                    total_limit = max(total_limit, frame.maximum)
                elif frame.type == FrameType.MAX_STREAM_DATA:
                    limits[frame.stream_id] = max(limits[frame.stream_id], frame.maximum)
            elif datagram.sender == "server" and isinstance(frame, Stream):
                end = max(ends[frame.id], frame.offset + frame.length)
                total, ends[frame.id] = total + end - ends[frame.id], end
                limit = max(first_limit, limits[frame.id])
                if end > limit and not frame.is_unidirectional:
                    done = f"sent {end:,} bytes on stream {frame.id}"
                    raise _excess(connection, datagram, done, limit, "4.1")
                if total > total_limit:
                    done = f"sent {total:,} bytes on all streams"
                    raise _excess(connection, datagram, done, total_limit, "4.1")


def require_stream_limit(connection: Connection) -> None:
    """The client opened no more request streams than the server had allowed by then."""
    tls = connection.tls("server")
    if TlsMessage.ENCRYPTED_EXTENSIONS not in tls.messages:
        return
    limit = tls.max_streams_bidi or 0
    for datagram, packet in connection.left.packets(PacketType.ONE_RTT):
        for frame in packet.frames:
            if datagram.sender == "server" and isinstance(frame, Limit):
                if frame.type == FrameType.MAX_STREAMS_BIDI:
                    limit = max(limit, frame.maximum)
            elif datagram.sender == "client" and isinstance(frame, Stream):
                opened = frame.id // 4 + 1
                if opened > limit and not frame.is_unidirectional:
                    raise _excess(connection, datagram, f"opened {opened:,} streams", limit, "4.6")


def _excess(
    connection: Connection, datagram: Datagram, done: str, limit: int, section: str
) -> Judgement:
    granter: Role = "client" if datagram.sender == "server" else "server"
    return missing(
        f"{datagram.sender} {done} when the {granter} had allowed {limit:,} "
        f"({cite('client', datagram)}; RFC 9000 {section})",
        "client",
        connection.left.sent_by(granter).before(datagram),
        PacketType.ONE_RTT,
    )
