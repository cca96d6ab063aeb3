"""Agreeing on a version: compatibly, and with a Version Negotiation packet."""

from quicrig.checks import (
    cite,
    close_warnings,
    received,
    require_captures,
    require_connections,
    require_files,
    sent,
)
from quicrig.evidence import ROLES, Evidence
from quicrig.testcase import Failed, Inconclusive, KiB, TestCase, Verdict
from quicrig.trace import VERSION_1, VERSION_2, PacketType, version_name

MIN_OPENING_BYTES = 1200


def check_version_2(evidence: Evidence) -> Verdict:
    require_files(evidence)
    require_captures(evidence)
    connection = require_connections(evidence, 1, or_more=True)[-1]
    opening = connection.datagrams[0]
    if (version := opening.packets[0].version) != VERSION_1:
        raise Failed(
            f"client began in version {version_name(version or 0)}, not in version 1 "
            f"({cite('client', opening)}; RFC 9368 2.3)"
        )
    switches = [
        (datagram, packet)
        for datagram, packet in connection.packets(PacketType.INITIAL)
        if packet.version == VERSION_2
    ]
    if not switches:
        client = connection.tls("client")
        if client.messages and VERSION_2 not in client.available_versions:
            raise Failed(
                "client did not list version 2 in its version_information "
                f"({cite('client', opening)}; RFC 9368 3)"
            )
        raise Failed(
            "server stayed in version 1, though the client offered version 2 "
            f"({cite('client', opening)}; RFC 9369 4.1)"
        )
    if switches[0][0].sender == "client":
        raise Failed(
            "client moved to version 2 before the server had, which is not compatible negotiation "
            f"({cite('client', switches[0][0])}; RFC 9369 4.1)"
        )
    for role in ROLES:
        for datagram, packet in sent(evidence, role).packets(PacketType.HANDSHAKE):
            if packet.version != VERSION_2:
                raise Failed(
                    f"{role} sent a Handshake packet in version "
                    f"{version_name(packet.version or 0)} after the switch to version 2 "
                    f"({cite(role, datagram)}; RFC 9369 4.1)"
                )
    return Verdict(warnings=close_warnings(evidence))


def check_version_negotiation(evidence: Evidence) -> Verdict:
    openings = [(d, p) for d, p in sent(evidence, "client").packets() if p.version]
    if not openings:
        raise Failed("client sent no QUIC packet with a long header")
    datagram, opening = openings[0]
    offered = version_name(opening.version or 0)
    where = cite("client", datagram)
    answers = sent(evidence, "server").packets(PacketType.VERSION_NEGOTIATION)
    if not answers:
        if opening.type is not PacketType.UNKNOWN_VERSION:
            raise Failed(
                f"client offered the real version {offered}, which calls for no negotiation "
                f"({where}; RFC 9000 6.3)"
            )
        if max(candidate.size for candidate, _ in openings) < MIN_OPENING_BYTES:
            raise Failed(
                f"client opened with {datagram.size:,} bytes; a server need not answer fewer than "
                f"{MIN_OPENING_BYTES:,} ({where}; RFC 9000 5.2.2)"
            )
        if not received(evidence, "server"):
            raise Inconclusive("the client's packet had not reached the server when the test ended")
        raise Failed(
            f"server did not answer version {offered} with Version Negotiation "
            f"({where}; RFC 9000 6.1)"
        )
    answer_datagram, answer = next(
        ((d, p) for d, p in answers if p.scid == opening.dcid), answers[0]
    )
    where = cite("server", answer_datagram)
    if answer.scid != opening.dcid:
        raise Failed(
            f"server's Version Negotiation has source connection ID {answer.scid.hex() or 'empty'} "
            f"instead of the client's destination ID {opening.dcid.hex() or 'empty'} "
            f"({where}; RFC 9000 17.2.1)"
        )
    warnings = []
    if answer.dcid != opening.scid:
        warnings.append(
            "server's Version Negotiation does not echo the client's source connection ID "
            f"({where}; RFC 9000 17.2.1)"
        )
    if opening.version in answer.supported_versions:
        warnings.append(
            f"server's Version Negotiation lists {offered}, the version that it refuses, "
            f"so the client must discard it ({where}; RFC 9000 6.2)"
        )
    return Verdict(warnings=tuple(warnings))


TESTS = [
    TestCase(
        name="v2",
        abbreviation="V2",
        description="A connection begins in version 1 and is moved to version 2 by the server.",
        check=check_version_2,
        files=(KiB,),
        testcase="v2",
        expected_s=0.2,
    ),
    TestCase(
        name="versionnegotiation",
        abbreviation="V",
        description="The server answers a version that it does not know with Version Negotiation.",
        check=check_version_negotiation,
        files=(),
        testcase="versionnegotiation",
        client_may_fail=True,
        expected_s=0.2,
    ),
]
