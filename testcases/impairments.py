"""Links that misbehave: an outage, random loss and damaged datagrams."""

from quicrig.checks import (
    cite,
    connections_of,
    loads_of,
    received,
    require_captures,
    require_carried,
    require_completed,
    require_connections,
    require_files,
    require_no_error,
    require_transfer,
    require_true_acknowledgements,
    require_version_1,
    sent,
)
from quicrig.evidence import ROLES, Evidence, Outage
from quicrig.testcase import LINK_OPTIONS, Failed, Inconclusive, KiB, MiB, TestCase, Verdict
from quicrig.trace import PacketType

# A timeout that doubles expires at most twice in the second half of an outage, and allows two
# datagrams each time. The rest is room for other timers.
MAX_LATE_PROBES = 8


def require_recovery(evidence: Evidence) -> tuple[str, ...]:
    warnings = require_transfer(evidence)
    require_true_acknowledgements(evidence, *connections_of(evidence))
    return warnings


def check_blackhole(evidence: Evidence) -> Verdict:
    warnings = require_recovery(evidence)
    outages = [outage for outage in evidence.link.outages if outage.dropped]
    if not outages:
        raise Inconclusive("the link's outage dropped no packet, so nothing was tested")
    times = [d.unix_s for d in received(evidence, "client").holding(PacketType.ONE_RTT)]
    if not any(times and times[0] < o.start_unix_s and o.end_unix_s < times[-1] for o in outages):
        raise Inconclusive("the link's outage did not fall within the transfer")
    for outage in outages:
        require_backoff(evidence, outage)
    return Verdict(warnings=warnings)


def require_backoff(evidence: Evidence, outage: Outage) -> None:
    middle_s = (outage.start_unix_s + outage.end_unix_s) / 2
    for role in ROLES:
        late = sent(evidence, role).where(lambda d: middle_s < d.unix_s < outage.end_unix_s)
        if len(late) > MAX_LATE_PROBES:
            raise Failed(
                f"{role} sent {len(late):,} datagrams in the second half of the outage, so its "
                f"probes did not back off ({cite(role, late.datagrams[0], late.datagrams[-1])}; "
                "RFC 9002 6.2.1)"
            )


def check_handshake_loss(evidence: Evidence) -> Verdict:
    warnings = require_connection_per_file(evidence)
    require_loss(evidence)
    return Verdict(warnings=warnings)


def check_transfer_loss(evidence: Evidence) -> Verdict:
    warnings = require_recovery(evidence)
    require_loss(evidence)
    return Verdict(warnings=warnings)


def check_handshake_corruption(evidence: Evidence) -> Verdict:
    warnings = require_connection_per_file(evidence)
    require_corruption(evidence)
    return Verdict(warnings=warnings)


def check_transfer_corruption(evidence: Evidence) -> Verdict:
    warnings = require_recovery(evidence)
    require_corruption(evidence)
    return Verdict(warnings=warnings)


def require_connection_per_file(evidence: Evidence) -> tuple[str, ...]:
    """Returns warnings. A client may give up any connection that carried no file."""
    require_files(evidence)
    require_captures(evidence)
    require_connections(evidence, len(evidence.files), or_more=True)
    warnings = require_version_1(evidence)
    loads = loads_of(evidence, connections_of(evidence))
    warnings += require_carried(evidence, loads)
    for load in loads:
        if len(load.files) > 1:
            raise Failed(
                f"client fetched {len(load.files):,} files on one connection, and this test takes "
                f"a handshake for each ({load.connection.where})"
            )
    for connection in (load.connection for load in loads if load.files):
        require_completed(evidence, connection)
        require_no_error(connection)
        require_true_acknowledgements(evidence, connection)
    return warnings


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
