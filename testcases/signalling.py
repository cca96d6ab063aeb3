"""Signals in packet headers: the key phase and ECN."""

from quicrig.checks import cite, missing, peer_of, received, require_keys, require_transfer, sent
from quicrig.evidence import Evidence, Role
from quicrig.testcase import Failed, Inconclusive, KiB, MiB, TestCase, Verdict
from quicrig.trace import Ack, Datagram, Ecn, PacketType, Trace

CLIENT_FIRST: tuple[Role, Role] = ("client", "server")


def check_key_update(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    update = first_in_new_phase(evidence, "client", "client never updated its keys (RFC 9001 6.1)")
    first_in_new_phase(
        evidence,
        "server",
        "server kept its old keys after the client's key update "
        f"({cite('client', update)}; RFC 9001 6.2)",
    )
    before = received(evidence, "client").where(lambda d: d.frame_number < update.frame_number)
    # The margin covers headers, and the packets in flight.
    if before.size > 1.25 * MiB:
        warnings += (
            f"client updated its keys after {before.size:,} bytes, not within the first megabyte "
            f"({cite('client', update)})",
        )
    return Verdict(warnings=warnings)


def first_in_new_phase(evidence: Evidence, role: Role, otherwise: str) -> Datagram:
    datagrams = sent(evidence, role)
    for datagram, packet in datagrams.packets(PacketType.ONE_RTT):
        if packet.key_phase == 1:
            return datagram
    raise missing(otherwise, role, datagrams, PacketType.ONE_RTT)


def check_ecn(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    for role in CLIENT_FIRST:
        require_marks(evidence, role)
    for role in CLIENT_FIRST:
        datagrams = sent(evidence, role)
        marks = len(marked(received(evidence, role)))
        counts = [ack.ecn for _, ack in datagrams.frames(Ack) if ack.ecn is not None]
        if not counts:
            reason = (
                f"{role} received {marks:,} ECN-marked datagrams but sent no ACK with ECN counts "
                "(RFC 9000 13.4.1)"
            )
            raise missing(reason, role, datagrams)
        if not any(count.ect0 or count.ect1 for count in counts):
            warnings += (
                f"{role}'s ECT counts stay at zero, though it received {marks:,} marked datagrams "
                "(RFC 9000 13.4.1)",
            )
    return Verdict(warnings=warnings)


def require_marks(evidence: Evidence, role: Role) -> None:
    """One mark is enough: an endpoint may stop marking while it validates (RFC 9000 13.4.2)."""
    datagrams = sent(evidence, role)
    if congested := datagrams.where(lambda datagram: datagram.ecn is Ecn.CE).datagrams:
        raise Failed(
            f"{role} marked {len(congested):,} of its datagrams CE, which only routers may set "
            f"({cite(role, congested[0], congested[-1])}; RFC 3168 5)"
        )
    if not marked(datagrams):
        raise Failed(
            f"{role} marked none of its {len(datagrams):,} datagrams ECT(0) or ECT(1) "
            "(RFC 9000 13.4)"
        )
    if not marked(received(evidence, peer_of(role))):
        raise Inconclusive(f"the link delivered none of the {role}'s ECN marks")


def marked(trace: Trace) -> Trace:
    return trace.where(lambda datagram: datagram.ecn in (Ecn.ECT0, Ecn.ECT1))


TESTS = [
    TestCase(
        name="keyupdate",
        abbreviation="U",
        description="The client updates its keys during a transfer, and the server follows.",
        check=check_key_update,
        files=(3 * MiB,),
        testcase="keyupdate",
        server_testcase="transfer",
        expected_s=3,
    ),
    TestCase(
        name="ecn",
        abbreviation="E",
        description="Both endpoints mark their packets for ECN, and report the marks they receive.",
        check=check_ecn,
        files=(100 * KiB,),
        testcase="ecn",
        expected_s=0.3,
    ),
]
