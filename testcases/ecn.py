"""ECN: marks in both directions, and counts that agree with them (RFC 9000 13.4)."""

from collections import Counter, defaultdict

from quicrig.checks import cite, missing, peer_of, received, require_keys, require_transfer, sent
from quicrig.evidence import Evidence, Role
from quicrig.testcase import Failed, Inconclusive, KiB, TestCase, Verdict
from quicrig.trace import Ack, Datagram, Ecn, PacketType, Trace

CLIENT_FIRST: tuple[Role, Role] = ("client", "server")
# In the order of an ACK frame's counts.
MARKS = {Ecn.ECT0: "ECT(0)", Ecn.ECT1: "ECT(1)", Ecn.CE: "CE"}


def check_ecn(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    for role in CLIENT_FIRST:
        require_marks(evidence, role)
    for role in CLIENT_FIRST:
        datagrams = sent(evidence, role)
        counts = [ack.ecn for _, ack in datagrams.frames(Ack) if ack.ecn is not None]
        if not counts:
            marks = len(marked(received(evidence, role)))
            reason = (
                f"{role} received {marks:,} ECN-marked datagrams but sent no ACK with ECN counts "
                "(RFC 9000 13.4.1)"
            )
            raise missing(reason, role, datagrams)
        require_true_counts(evidence.left if role == "client" else evidence.right, role)
        if not any(map(any, counts)):
            raise Inconclusive(f"the {role} acknowledged no marked packet, so nothing was tested")
    return Verdict(warnings=warnings)


class Ledger:
    """The marks that reached one side in one packet number space."""

    def __init__(self) -> None:
        self.arrived: Counter[Ecn] = Counter()
        self.acknowledged: Counter[Ecn] = Counter()
        self._waiting: dict[int, Ecn] = {}

    def receive(self, number: int | None, mark: Ecn) -> None:
        self.arrived[mark] += 1
        if number is not None:
            self._waiting.setdefault(number, mark)

    def acknowledge(self, ack: Ack) -> None:
        for number, mark in self._waiting.items():
            if mark is not Ecn.NOT_ECT and ack.covers(number):
                self.acknowledged[mark] += 1
                # It stays, so that a copy of the packet is not counted again.
                self._waiting[number] = Ecn.NOT_ECT


def require_true_counts(capture: Trace, role: Role) -> None:
    """Each count lies between the marks on the packets acknowledged and on those that arrived."""
    ledgers: defaultdict[PacketType, Ledger] = defaultdict(Ledger)
    for datagram, packet in capture.packets():
        ledger = ledgers[packet.space]
        if datagram.sender != role:
            ledger.receive(packet.number, datagram.ecn)
            continue
        for ack in packet.frames:
            if isinstance(ack, Ack):
                ledger.acknowledge(ack)
                require_agreement(ack, ledger, datagram, packet.space)


def require_agreement(ack: Ack, ledger: Ledger, datagram: Datagram, space: PacketType) -> None:
    for (mark, name), count in zip(MARKS.items(), ack.ecn or (0, 0, 0), strict=True):
        least, most = ledger.acknowledged[mark], ledger.arrived[mark]
        if not least <= count <= most:
            reported = f"a count of {count:,}" if ack.ecn else "no count"
            truth = f"only {most:,} had arrived" if count > most else f"it acknowledged {least:,}"
            raise Failed(
                f"{datagram.sender} reported {reported} for {space} packets marked {name}, but "
                f"{truth} ({cite(datagram.sender, datagram)}; RFC 9000 13.4.1)"
            )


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
        name="ecn",
        abbreviation="E",
        description="Both endpoints mark their packets for ECN, and report the marks they receive.",
        check=check_ecn,
        files=(100 * KiB,),
        testcase="ecn",
        expected_s=0.3,
    ),
]
