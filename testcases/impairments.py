"""Links that misbehave: an outage, random loss and damaged datagrams."""

from quicrig.checks import (
    received,
    require_captures,
    require_connections,
    require_files,
    require_transfer,
    require_version_1,
)
from quicrig.evidence import Evidence
from quicrig.testcase import LINK_OPTIONS, Inconclusive, KiB, MiB, TestCase, Verdict
from quicrig.trace import PacketType


def check_blackhole(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    outages = [outage for outage in evidence.link.outages if outage.dropped]
    if not outages:
        raise Inconclusive("the link's outage dropped no packet, so nothing was tested")
    times = [d.unix_s for d in received(evidence, "client").holding(PacketType.ONE_RTT)]
    if not any(times and times[0] < o.start_unix_s and o.end_unix_s < times[-1] for o in outages):
        raise Inconclusive("the link's outage did not fall within the transfer")
    return Verdict(warnings=warnings)


def check_handshake_loss(evidence: Evidence) -> Verdict:
    warnings = require_connection_per_file(evidence)
    require_loss(evidence)
    return Verdict(warnings=warnings)


def check_transfer_loss(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_loss(evidence)
    return Verdict(warnings=warnings)


def check_handshake_corruption(evidence: Evidence) -> Verdict:
    warnings = require_connection_per_file(evidence)
    require_corruption(evidence)
    return Verdict(warnings=warnings)


def check_transfer_corruption(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_corruption(evidence)
    return Verdict(warnings=warnings)


def require_connection_per_file(evidence: Evidence) -> tuple[str, ...]:
    """A client may give a connection up and try again, so close codes are not remarked on."""
    require_files(evidence)
    require_captures(evidence)
    require_connections(evidence, len(evidence.files), or_more=True)
    return require_version_1(evidence)


def require_loss(evidence: Evidence) -> None:
    if not evidence.link.to_client.dropped + evidence.link.to_server.dropped:
        raise Inconclusive("the link lost no datagram at random, so nothing was tested")


def require_corruption(evidence: Evidence) -> None:
    if not evidence.link.to_client.corrupted + evidence.link.to_server.corrupted:
        raise Inconclusive("the link damaged no datagram, so nothing was tested")


def random_faults(scenario: str, percent: int) -> str:
    return (
        f"{scenario} {LINK_OPTIONS} --rate_to_server={percent} --rate_to_client={percent} "
        "--burst_to_server=3 --burst_to_client=3"
    )


TESTS = [
    TestCase(
        name="blackhole",
        abbreviation="B",
        description="A transfer survives two seconds in which the link carries nothing.",
        check=check_blackhole,
        skims_right_capture=True,
        files=(10 * MiB,),
        scenario=f"blackhole {LINK_OPTIONS} --on=5s --off=2s",
        expected_s=13,
    ),
    TestCase(
        name="handshakeloss",
        abbreviation="L1",
        description="Fifty handshakes complete while 30% of datagrams are lost.",
        check=check_handshake_loss,
        files=(KiB,) * 50,
        scenario=random_faults("drop-rate", 30),
        testcase="multiconnect",
        timeout_s=300,
        expected_s=60,
    ),
    TestCase(
        name="transferloss",
        abbreviation="L2",
        description="A transfer completes while 2% of datagrams are lost.",
        check=check_transfer_loss,
        files=(2 * MiB,),
        scenario=random_faults("drop-rate", 2),
        expected_s=6,
    ),
    TestCase(
        name="handshakecorruption",
        abbreviation="C1",
        description="Fifty handshakes complete while 30% of datagrams arrive damaged.",
        check=check_handshake_corruption,
        files=(KiB,) * 50,
        scenario=random_faults("corrupt-rate", 30),
        testcase="multiconnect",
        timeout_s=300,
        expected_s=60,
    ),
    TestCase(
        name="transfercorruption",
        abbreviation="C2",
        description="A transfer completes while 2% of datagrams arrive damaged.",
        check=check_transfer_corruption,
        files=(2 * MiB,),
        scenario=random_faults("corrupt-rate", 2),
        expected_s=6,
    ),
]
