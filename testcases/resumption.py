"""A second connection that builds on the first: session resumption and 0-RTT."""

from collections import defaultdict

from quicrig.checks import cite, established, missing, require_keys, require_tls, require_transfer
from quicrig.evidence import Evidence
from quicrig.testcase import Failed, KiB, TestCase, Verdict
from quicrig.trace import PacketType, Stream, TlsMessage, Trace

# About half of the 39 requests that belong in 0-RTT.
MAX_LATE_REQUEST_BYTES = 5000
CERTIFICATES = {TlsMessage.CERTIFICATE, TlsMessage.COMPRESSED_CERTIFICATE}


def require_resumed(evidence: Evidence) -> Trace:
    """Returns the second connection."""
    require_keys(evidence)
    first, second = established(evidence.left)
    if require_tls(first, "server", TlsMessage.SERVER_HELLO).pre_shared_key:
        raise Failed(
            "the first connection used a pre-shared key instead of a full handshake "
            f"({cite('client', first.datagrams[0])})"
        )
    where = cite("client", second.datagrams[0])
    if not require_tls(second, "client", TlsMessage.CLIENT_HELLO).pre_shared_key:
        if TlsMessage.NEW_SESSION_TICKET not in first.tls("server").messages:
            raise missing(
                "server delivered no session ticket before the first connection ended "
                f"({cite('client', first.datagrams[0], first.datagrams[-1])}; RFC 9001 4.5)",
                "client",
                first.sent_by("server"),
                PacketType.ONE_RTT,
            )
        raise Failed(
            "client received a session ticket but did not offer it on the second connection "
            f"({where}; RFC 8446 4.2.11)"
        )
    server = require_tls(second, "server", TlsMessage.SERVER_HELLO)
    if not server.pre_shared_key:
        raise Failed(
            f"server declined the session ticket that the client offered ({where}; RFC 8446 4.2.11)"
        )
    if CERTIFICATES.intersection(server.messages):
        raise Failed(
            f"server sent its certificate on the resumed connection ({where}; RFC 8446 2.2)"
        )
    return second


def check_resumption(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence, connections=2)
    if early := require_resumed(evidence).holding(PacketType.ZERO_RTT).datagrams:
        warnings += (
            f"client sent 0-RTT, which this test does not ask for ({cite('client', early[0])})",
        )
    return Verdict(warnings=warnings)


def check_zero_rtt(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence, connections=2)
    resumed = require_resumed(evidence)
    from_client = resumed.sent_by("client")
    early = from_client.holding(PacketType.ZERO_RTT).datagrams
    if not early:
        raise Failed(
            "client resumed the session but sent no 0-RTT packet "
            f"({cite('client', resumed.datagrams[0])}; RFC 9001 4.6.1)"
        )
    if not require_tls(resumed, "server", TlsMessage.ENCRYPTED_EXTENSIONS).early_data:
        raise Failed(
            "server rejected the client's 0-RTT data: its EncryptedExtensions lack early_data "
            f"({cite('client', early[0], early[-1])}; RFC 9001 4.6.2)"
        )
    late = [
        (datagram, frame)
        for datagram, frame in from_client.frames(Stream, PacketType.ONE_RTT)
        if not frame.is_unidirectional
    ]
    late_bytes = distinct_bytes([frame for _, frame in late])
    if late_bytes > MAX_LATE_REQUEST_BYTES:
        raise Failed(
            f"client sent {late_bytes:,} bytes of requests in 1-RTT packets on the resumed "
            f"connection; at most {MAX_LATE_REQUEST_BYTES:,} may miss 0-RTT "
            f"({cite('client', late[0][0], late[-1][0])})"
        )
    unread_bytes = sum(
        packet.size
        for _, packet in from_client.packets(PacketType.ONE_RTT)
        if packet.is_undecrypted
    )
    if late_bytes + unread_bytes > MAX_LATE_REQUEST_BYTES:
        reason = "client kept its requests for 1-RTT"
        raise missing(reason, "client", from_client, PacketType.ONE_RTT)
    return Verdict(warnings=warnings)


def distinct_bytes(frames: list[Stream]) -> int:
    """Counts each stream byte once, however often it was sent."""
    total = 0
    reached: defaultdict[int, int] = defaultdict(int)
    for frame in sorted(frames, key=lambda frame: frame.offset):
        end = max(reached[frame.id], frame.offset + frame.length)
        total += end - max(reached[frame.id], frame.offset)
        reached[frame.id] = end
    return total


TESTS = [
    TestCase(
        name="resumption",
        abbreviation="R",
        description="A second connection resumes the TLS session of the first.",
        check=check_resumption,
        files=(5 * KiB, 10 * KiB),
        testcase="resumption",
        expected_s=0.5,
    ),
    TestCase(
        name="zerortt",
        abbreviation="Z",
        description="A resumed connection sends its requests in 0-RTT, which the server accepts.",
        check=check_zero_rtt,
        files=(32,) * 40,
        testcase="zerortt",
        file_name_length=250,
        expected_s=0.5,
    ),
]
