"""Agreeing on a version: compatibly, and with a Version Negotiation packet."""

from quicrig.checks import (
    Connection,
    cite,
    connections_of,
    received,
    require_captures,
    require_connections,
    require_delivery,
    require_files,
    require_keys,
    require_tls,
    sent,
)
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed, Inconclusive, KiB, TestCase, Verdict
from quicrig.trace import VERSION_1, VERSION_2, Packet, PacketType, TlsMessage, version_name

MIN_OPENING_BYTES = 1200
# What a client sends within this time of an answer's arrival may have been on its way already.
REACTION_S = 0.2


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
    client = connection.tls("client")
    if client.messages and VERSION_2 not in client.available_versions:
        raise Failed(
            "client did not list version 2 in its version_information "
            f"({cite('client', opening)}; RFC 9368 3)"
        )
    switches = [
        datagram for datagram, packet in connection.packets() if packet.version == VERSION_2
    ]
    known = [version for version in client.available_versions if version in (VERSION_1, VERSION_2)]
    if not switches and known[:1] == [VERSION_1]:
        raise Failed(
            "client listed version 1 before version 2, and the server followed that preference "
            f"({cite('client', opening)}; RFC 9368 3)"
        )
    if not switches:
        raise Failed(
            "server stayed in version 1, though the client offered version 2 "
            f"({cite('client', opening)}; RFC 9369 4.1)"
        )
    if switches[0].sender == "client":
        raise Failed(
            "client moved to version 2 before the server had, which is not compatible negotiation "
            f"({cite('client', switches[0])}; RFC 9369 4.1)"
        )
    for role in ROLES:
        for datagram, packet in sent(evidence, role).packets(PacketType.HANDSHAKE):
            if packet.version != VERSION_2:
                raise Failed(
                    f"{role} sent a Handshake packet in version "
                    f"{version_name(packet.version or 0)} after the switch to version 2 "
                    f"({cite(role, datagram)}; RFC 9369 4.1)"
                )
    warnings = require_delivery(evidence)
    require_keys(evidence)
    switched = connections_of(evidence)[-1]
    for role in ROLES:
        require_keys_of_version_2(switched, role)
    require_chosen_version(switched, "client", TlsMessage.CLIENT_HELLO, VERSION_1)
    require_chosen_version(switched, "server", TlsMessage.ENCRYPTED_EXTENSIONS, VERSION_2)
    return Verdict(warnings=warnings)


def require_keys_of_version_2(connection: Connection, role: Role) -> None:
    """A handshake survives a wrongly protected Initial that only acknowledges."""
    packets = connection.sent(role).packets(PacketType.INITIAL)
    initials = [(datagram, packet) for datagram, packet in packets if packet.version == VERSION_2]
    if initials and all(packet.is_undecrypted for _, packet in initials):
        raise Failed(
            f"{role}'s Initial packets of version 2 do not decrypt with that version's keys "
            f"({cite(role, initials[0][0], initials[-1][0])}; RFC 9369 3.3)"
        )


def require_chosen_version(
    connection: Connection, role: Role, message: TlsMessage, used: int
) -> None:
    """Only version_information tells a true switch from an attacker's downgrade."""
    chosen = require_tls(connection.left, role, message).chosen_version
    if chosen is None:
        raise Failed(f"{role} sent no version_information ({connection.where}; RFC 9369 4)")
    if chosen != used:
        raise Failed(
            f"{role}'s version_information names {version_name(chosen)} as chosen, not "
            f"{version_name(used)} ({connection.where}; RFC 9368 4)"
        )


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
    require_acceptable(answer, opening, cite("server", answer_datagram))
    require_abandoned(evidence, opening)
    return Verdict()


def require_acceptable(answer: Packet, opening: Packet, where: str) -> None:
    if answer.scid != opening.dcid:
        raise Failed(
            f"server's Version Negotiation has source connection ID {answer.scid.hex() or 'empty'} "
            f"instead of the client's destination ID {opening.dcid.hex() or 'empty'} "
            f"({where}; RFC 9000 17.2.1)"
        )
    if answer.dcid != opening.scid:
        raise Failed(
            "server's Version Negotiation does not echo the client's source connection ID "
            f"({where}; RFC 9000 17.2.1)"
        )
    if opening.version in answer.supported_versions:
        raise Failed(
            f"server's Version Negotiation lists {version_name(opening.version or 0)}, the version "
            f"that it refuses, so the client must discard it ({where}; RFC 9000 6.2)"
        )
    if VERSION_1 not in answer.supported_versions:
        listed = ", ".join(map(version_name, answer.supported_versions[:8])) or "nothing"
        raise Failed(
            f"server's Version Negotiation lists {listed}, and not version 1 "
            f"({where}; RFC 9000 6.1)"
        )


def require_abandoned(evidence: Evidence, opening: Packet) -> None:
    answers = received(evidence, "client").holding(PacketType.VERSION_NEGOTIATION).datagrams
    if not answers:
        return
    for datagram, packet in sent(evidence, "client").packets():
        is_repeat = (packet.version, packet.dcid) == (opening.version, opening.dcid)
        if is_repeat and datagram.unix_s > answers[0].unix_s + REACTION_S:
            raise Failed(
                "client went on with the version that the server had refused "
                f"({cite('client', answers[0], datagram)}; RFC 9000 6.2)"
            )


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
