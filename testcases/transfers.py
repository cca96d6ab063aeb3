"""Moving files over one connection: large ones, many, and over IPv6."""

from quicrig.checks import (
    cite,
    connections_of,
    missing,
    require_flow_control,
    require_keys,
    require_stream_limit,
    require_tls,
    require_transfer,
    require_true_acknowledgements,
    sent,
)
from quicrig.evidence import ROLES, Evidence
from quicrig.testcase import Failed, KiB, MiB, TestCase, Verdict
from quicrig.trace import FrameType, PacketType, TlsMessage

MAX_INITIAL_STREAMS = 1000


def check_transfer(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    (connection,) = connections_of(evidence)
    require_flow_control(connection)
    require_stream_limit(connection)
    require_true_acknowledgements(evidence, connection)
    return Verdict(warnings=warnings)


def check_multiplexing(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    (connection,) = connections_of(evidence)
    tls = require_tls(connection.left, "server", TlsMessage.ENCRYPTED_EXTENSIONS)
    limit = tls.max_streams_bidi or 0
    if limit > MAX_INITIAL_STREAMS:
        raise Failed(
            f"server's initial_max_streams_bidi is {limit:,}; this test allows "
            f"{MAX_INITIAL_STREAMS:,}, so that the limit has to be raised (RFC 9000 4.6)"
        )
    from_server = sent(evidence, "server")
    if not from_server.carrying(FrameType.MAX_STREAMS_BIDI):
        raise missing(
            f"server served {len(evidence.files):,} requests without raising its limit of "
            f"{limit:,} streams with MAX_STREAMS (RFC 9000 4.6)",
            "server",
            from_server,
            PacketType.ONE_RTT,
        )
    require_stream_limit(connection)
    require_flow_control(connection)
    return Verdict(warnings=warnings)


def check_ipv6(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    # A server only answers where it is addressed.
    for role in reversed(ROLES):
        if over_ipv4 := sent(evidence, role).where(lambda d: not d.source.is_ipv6).datagrams:
            raise Failed(
                f"{role} sent {len(over_ipv4):,} datagrams over IPv4, though the URLs name an IPv6 "
                f"address only ({cite(role, over_ipv4[0], over_ipv4[-1])})"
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
        name="ipv6",
        abbreviation="6",
        description="Two files arrive over IPv6.",
        check=check_ipv6,
        files=(5 * KiB, 10 * KiB),
        host="server6",
        expected_s=0.2,
    ),
]
