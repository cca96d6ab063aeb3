"""Moving files over one connection: large ones, many, with HTTP/3, and over IPv6."""

from quicrig.checks import (
    cite,
    established,
    missing,
    require_keys,
    require_tls,
    require_transfer,
    sent,
)
from quicrig.evidence import ROLES, Evidence
from quicrig.testcase import Failed, KiB, MiB, TestCase, Verdict
from quicrig.trace import FrameType, OtherFrame, PacketType, Stream, TlsMessage

MAX_INITIAL_STREAMS = 1000


def check_transfer(evidence: Evidence) -> Verdict:
    return Verdict(warnings=require_transfer(evidence))


def check_multiplexing(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    (connection,) = established(evidence.left)
    tls = require_tls(connection, "server", TlsMessage.ENCRYPTED_EXTENSIONS)
    limit = tls.max_streams_bidi or 0
    if limit > MAX_INITIAL_STREAMS:
        raise Failed(
            f"server's initial_max_streams_bidi is {limit:,}; this test allows "
            f"{MAX_INITIAL_STREAMS:,}, so that the limit has to be raised (RFC 9000 4.6)"
        )
    from_server = sent(evidence, "server")
    if not any(f.type == FrameType.MAX_STREAMS_BIDI for _, f in from_server.frames(OtherFrame)):
        raise missing(
            f"server served {len(evidence.files):,} requests without raising its limit of "
            f"{limit:,} streams with MAX_STREAMS (RFC 9000 4.6)",
            "server",
            from_server,
            PacketType.ONE_RTT,
        )
    return Verdict(warnings=warnings)


def check_http3(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    (connection,) = established(evidence.left)
    offer = require_tls(connection, "client", TlsMessage.CLIENT_HELLO).alpn
    if "h3" not in offer:
        raise Failed(
            f"client offered ALPN {', '.join(offer) or 'nothing'} instead of h3 "
            f"({cite('client', connection.datagrams[0])}; RFC 9114 3.1)"
        )
    if not evidence.has_keys and offer == ("h3",):
        unchecked = "with no key log, only the client's offer of h3 alone shows HTTP/3"
        return Verdict(warnings=(*warnings, unchecked))
    require_keys(evidence)
    choice = require_tls(connection, "server", TlsMessage.ENCRYPTED_EXTENSIONS).alpn
    if choice != ("h3",):
        raise Failed(
            f"server chose ALPN {', '.join(choice) or 'nothing'} instead of h3 (RFC 9114 3.1)"
        )
    for role in ROLES:
        datagrams = sent(evidence, role)
        if not any(opens_control_stream(frame) for _, frame in datagrams.frames(Stream)):
            reason = f"{role} agreed on h3 but opened no HTTP/3 control stream (RFC 9114 6.2.1)"
            raise missing(reason, role, datagrams, PacketType.ZERO_RTT, PacketType.ONE_RTT)
    return Verdict(warnings=warnings)


def opens_control_stream(frame: Stream) -> bool:
    # The stream type is 0, as a variable-length integer of any width.
    is_type_zero = frame.first_byte in (0x00, 0x40, 0x80, 0xC0)
    return frame.is_unidirectional and frame.offset == 0 and is_type_zero


def check_ipv6(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    if over_ipv4 := sent(evidence, "server").where(lambda d: not d.source.is_ipv6).datagrams:
        raise Failed(
            f"server sent {len(over_ipv4):,} datagrams over IPv4, though the URLs name its IPv6 "
            f"address only ({cite('server', over_ipv4[0], over_ipv4[-1])})"
        )
    return Verdict(warnings=warnings)


TESTS = [
    TestCase(
        name="transfer",
        abbreviation="DC",
        description="Three large files arrive over one connection, under flow control.",
        check=check_transfer,
        files=(2 * MiB, 3 * MiB, 5 * MiB),
        expected_s=9,
        skims_right_capture=True,
    ),
    TestCase(
        name="multiplexing",
        abbreviation="M",
        description="1,999 small files arrive, for which the server must raise its stream limit.",
        check=check_multiplexing,
        files=(32,) * 1999,
        expected_s=2,
    ),
    TestCase(
        name="http3",
        abbreviation="3",
        description="Three files arrive over HTTP/3.",
        check=check_http3,
        files=(5 * KiB, 10 * KiB, 500 * KiB),
        testcase="http3",
        expected_s=0.7,
    ),
    TestCase(
        name="ipv6",
        abbreviation="6",
        description="Two files arrive over IPv6.",
        check=check_ipv6,
        files=(5 * KiB, 10 * KiB),
        host="server6",
        expected_s=0.2,
    ),
]
