"""HTTP/3: its ALPN, its control streams, and the framing of requests and responses."""

from quicrig.checks import (
    Connection,
    cite,
    connections_of,
    loads_of,
    missing,
    require_keys,
    require_tls,
    require_transfer,
)
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed, KiB, TestCase, Verdict
from quicrig.trace import PacketType, Stream, TlsMessage, http3

# HTTP/2's settings that have no meaning in HTTP/3.
RESERVED_SETTINGS = {0x00, 0x02, 0x03, 0x04, 0x05}


def check_http3(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    (connection,) = connections_of(evidence)
    offer = require_tls(connection.left, "client", TlsMessage.CLIENT_HELLO).alpn
    where = cite("client", connection.left.datagrams[0])
    if "h3" not in offer:
        raise Failed(
            f"client offered ALPN {', '.join(offer) or 'nothing'} instead of h3 "
            f"({where}; RFC 9114 3.1)"
        )
    require_keys(evidence)
    choice = require_tls(connection.left, "server", TlsMessage.ENCRYPTED_EXTENSIONS).alpn
    if choice != ("h3",):
        raise Failed(
            f"server chose ALPN {', '.join(choice) or 'nothing'} instead of h3 "
            f"({where}; RFC 9114 3.1)"
        )
    (load,) = loads_of(evidence, [connection])
    for role in ROLES:
        require_control_stream(connection, role)
        for stream_id, stream in connection.streams(role).items():
            if stream_id in load.files and not begins_with_headers(stream.data):
                raise Failed(
                    f"{role}'s message on stream {stream_id} does not begin with a HEADERS frame "
                    f"({cite_stream(connection, role, stream_id)}; RFC 9114 4.1)"
                )
    return Verdict(warnings=warnings)


def begins_with_headers(data: bytes) -> bool:
    """Frames of unknown types may come first (RFC 9114 9)."""
    known = (f.type for f in http3.read_frames(data) if f.type in (http3.DATA, http3.HEADERS))
    return next(known, None) == http3.HEADERS


def require_control_stream(connection: Connection, role: Role) -> None:
    controls = [
        (stream_id, stream, frames)
        for stream_id, stream in connection.streams(role).items()
        if Stream(stream_id, 0, 0).is_unidirectional
        and (frames := http3.control_frames(stream.data)) is not None
    ]
    if not controls:
        raise missing(
            f"{role} agreed on h3 but opened no HTTP/3 control stream "
            f"({connection.where}; RFC 9114 6.2.1)",
            role,
            connection.sent(role),
            *(PacketType.ZERO_RTT, PacketType.ONE_RTT),
        )
    stream_id, stream, frames = controls[-1]
    where = cite_stream(connection, role, stream_id)
    if len(controls) > 1:
        raise Failed(f"{role} opened a second control stream ({where}; RFC 9114 6.2.1)")
    if not frames or frames[0].type != http3.SETTINGS:
        raise Failed(
            f"{role}'s control stream does not begin with SETTINGS ({where}; RFC 9114 6.2.1)"
        )
    if stream.is_complete:
        raise Failed(f"{role} closed its control stream ({where}; RFC 9114 6.2.1)")
    if reserved := RESERVED_SETTINGS.intersection(http3.setting_ids(frames[0].payload)):
        raise Failed(
            f"{role} sent HTTP/2's setting 0x{min(reserved):x} ({where}; RFC 9114 7.2.4.1)"
        )


def cite_stream(connection: Connection, role: Role, stream_id: int) -> str:
    datagrams = [d for d, frame in connection.sent(role).frames(Stream) if frame.id == stream_id]
    return cite(role, datagrams[0], datagrams[-1])


TESTS = [
    TestCase(
        name="http3",
        abbreviation="3",
        description="Three files arrive over HTTP/3.",
        check=check_http3,
        files=(5 * KiB, 10 * KiB, 500 * KiB),
        testcase="http3",
        expected_s=0.7,
    ),
]
