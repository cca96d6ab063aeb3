"""A second connection that builds on the first: session resumption and 0-RTT."""

from quicrig.checks import (
    Connection,
    Load,
    cite,
    connections_of,
    loads_of,
    missing,
    require_excuse,
    require_keys,
    require_tls,
    require_transfer,
    unread,
)
from quicrig.evidence import Evidence
from quicrig.testcase import Failed, KiB, TestCase, Verdict
from quicrig.trace import Ack, PacketType, Parameter, Stream, TlsMessage

# About half of the 39 requests that belong in 0-RTT.
MAX_LATE_REQUEST_BYTES = 5000
CERTIFICATES = {TlsMessage.CERTIFICATE, TlsMessage.COMPRESSED_CERTIFICATE}
QUIC_EARLY_DATA_SIZE = 0xFFFFFFFF
REMEMBERED_LIMITS = [each for each in Parameter if each.name.startswith("INITIAL_MAX_")]


def require_resumed(evidence: Evidence) -> list[Load]:
    """Returns both connections, with the files that they carried."""
    require_keys(evidence)
    loads = loads_of(evidence, connections_of(evidence))
    first, second = (load.connection.left for load in loads)
    if require_tls(first, "server", TlsMessage.SERVER_HELLO).pre_shared_key:
        raise Failed(
            "client began with a pre-shared key instead of a full handshake "
            f"({cite('client', first.datagrams[0])})"
        )
    where = cite("client", second.datagrams[0])
    offer = require_tls(second, "client", TlsMessage.CLIENT_HELLO)
    if TlsMessage.NEW_SESSION_TICKET not in first.tls("server").messages:
        raise missing(
            "server delivered no session ticket before the first connection ended "
            f"({loads[0].connection.where}; RFC 9001 4.5)",
            "client",
            first.sent_by("server"),
            PacketType.ONE_RTT,
        )
    if not offer.pre_shared_key:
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
    if not loads[1].files:
        raise missing(
            "client fetched none of the files on the resumed connection "
            f"({loads[1].connection.where})",
            "client",
            second.sent_by("server"),
            PacketType.ONE_RTT,
        )
    return loads


def check_resumption(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence, connections=2)
    _, resumed = require_resumed(evidence)
    if early := resumed.connection.left.holding(PacketType.ZERO_RTT).datagrams:
        warnings += (
            f"client sent 0-RTT, which this test does not ask for ({cite('client', early[0])})",
        )
    return Verdict(warnings=warnings)


def check_zero_rtt(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence, connections=2)
    first, resumed = require_resumed(evidence)
    require_accepted(resumed.connection)
    require_promises_kept(first.connection, resumed.connection)
    return Verdict(warnings=warnings + require_early_requests(evidence, first, resumed))


def require_accepted(resumed: Connection) -> None:
    early = resumed.sent("client").packets(PacketType.ZERO_RTT)
    if not early:
        raise Failed(
            "client resumed the session but sent no 0-RTT packet "
            f"({cite('client', resumed.left.datagrams[0])}; RFC 9001 4.6.1)"
        )
    where = cite("client", early[0][0], early[-1][0])
    if not require_tls(resumed.left, "server", TlsMessage.ENCRYPTED_EXTENSIONS).early_data:
        raise Failed(
            "server rejected the client's 0-RTT data: its EncryptedExtensions lack early_data "
            f"({where}; RFC 9001 4.6.2)"
        )
    numbers = [packet.number for _, packet in early if packet.number is not None]
    acks = [ack for _, ack in resumed.sent("server").frames(Ack, PacketType.ONE_RTT)]
    if numbers and acks and not any(ack.covers(number) for ack in acks for number in numbers):
        raise Failed(
            "server said that it accepts 0-RTT, but acknowledged none of it "
            f"({where}; RFC 9001 4.6.2)"
        )


def require_promises_kept(first: Connection, resumed: Connection) -> None:
    before, now = first.tls("server"), resumed.tls("server")
    if wrong := set(before.early_data_sizes) - {QUIC_EARLY_DATA_SIZE}:
        raise Failed(
            f"server's session ticket has a max_early_data_size of 0x{min(wrong):x} "
            f"({first.where}; RFC 9001 4.6.1)"
        )
    for limit in REMEMBERED_LIMITS:
        if now.limit(limit) < before.limit(limit):
            raise Failed(
                f"server accepted 0-RTT, but lowered its {limit.name.lower()} from "
                f"{before.limit(limit):,} to {now.limit(limit):,} ({resumed.where}; RFC 9000 7.4.1)"
            )


def require_early_requests(evidence: Evidence, first: Load, resumed: Load) -> tuple[str, ...]:
    """The requests for the files, all but the first, travelled mostly in 0-RTT."""
    connection, from_client = resumed.connection, resumed.connection.sent("client")
    on_first = first.connection.streams("client")
    first_bytes = sum(on_first[each].size for each in list(first.files)[1:] if each in on_first)
    if first_bytes > MAX_LATE_REQUEST_BYTES:
        raise Failed(
            f"client requested {len(first.files):,} files on the first connection, though all "
            f"but one belong in 0-RTT ({first.connection.where})"
        )
    late = connection.streams("client", PacketType.ONE_RTT)
    late_bytes = first_bytes + sum(late[each].size for each in resumed.files if each in late)
    if late_bytes > MAX_LATE_REQUEST_BYTES or late.keys() >= resumed.files.keys():
        datagrams = (
            from_client.carrying(Stream, PacketType.ONE_RTT).datagrams or from_client.datagrams
        )
        raise Failed(
            f"client sent {late_bytes:,} bytes of requests outside 0-RTT; at most "
            f"{MAX_LATE_REQUEST_BYTES:,} may miss it, and not all "
            f"({cite('client', datagrams[0], datagrams[-1])})"
        )
    if late_bytes + unread(from_client, PacketType.ONE_RTT).size > MAX_LATE_REQUEST_BYTES:
        reason = "client kept its requests for 1-RTT"
        raise missing(reason, "client", from_client, PacketType.ONE_RTT)
    if resumed.files.keys() <= connection.streams("client").keys():
        return ()
    cause = require_excuse(evidence, connection, "client", PacketType.ZERO_RTT)
    return (f"only their absence from 1-RTT shows that the requests were in 0-RTT: {cause}",)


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
