"""Goodput on the simulated link, alone and against kernel TCP."""

from bisect import bisect_left
from collections.abc import Sequence

from quicrig.checks import received, require_transfer
from quicrig.evidence import Evidence
from quicrig.results import Sample
from quicrig.testcase import Inconclusive, MiB, TestCase, Verdict
from quicrig.trace import PacketType, Stream

# The TCP flow's readings are periodic, so they may end a little before the transfer does.
MIN_TCP_COVERAGE = 0.9
MAX_ACK_BYTES = 100


def check_goodput(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    return Verdict(warnings=warnings, sample=measure(evidence))


def check_cross_traffic(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    tcp_mbps = tcp_goodput_mbps(evidence.link.tcp_flow, *interval(evidence))
    return Verdict(warnings=warnings, sample=measure(evidence, tcp_mbps))


def interval(evidence: Evidence) -> tuple[float, float]:
    """From the first 1-RTT packet that reached the client to the last of the file, in Unix seconds.

    Undecrypted, the last of the file is taken to be the last that is too large for a mere ACK.
    """
    delivered = received(evidence, "client").holding(PacketType.ONE_RTT)
    file_bytes = sum(content.size for content in evidence.files.values())
    if delivered.size < file_bytes:
        raise Inconclusive(
            f"the left capture holds {delivered.size:,} bytes of the server's 1-RTT packets for a "
            f"download of {file_bytes:,}, so it is incomplete"
        )
    carrying = delivered.carrying(Stream) or delivered.where(lambda d: d.size > MAX_ACK_BYTES)
    start_s, end_s = delivered.datagrams[0].unix_s, (carrying or delivered).datagrams[-1].unix_s
    if end_s <= start_s:
        raise Inconclusive("the left capture's clock did not advance during the transfer")
    return start_s, end_s


def measure(evidence: Evidence, tcp_mbps: float | None = None) -> Sample:
    start_s, end_s = interval(evidence)
    file_bytes = sum(content.size for content in evidence.files.values())
    return Sample(
        goodput_mbps=megabits(file_bytes) / (end_s - start_s),
        clock="capture",
        bytes=file_bytes,
        duration_s=end_s - start_s,
        verified=True,
        checks=("digest",),
        tcp_goodput_mbps=tcp_mbps,
    )


def tcp_goodput_mbps(flow: Sequence[tuple[float, int]], start_s: float, end_s: float) -> float:
    if not flow:
        raise Inconclusive("the competing TCP flow did not run")
    from_s, to_s = max(start_s, flow[0][0]), min(end_s, flow[-1][0])
    if to_s - from_s < MIN_TCP_COVERAGE * (end_s - start_s):
        raise Inconclusive(
            f"the competing TCP flow ran for {max(to_s - from_s, 0):.1f} s "
            f"of the transfer's {end_s - start_s:.1f} s"
        )
    carried = bytes_by(flow, to_s) - bytes_by(flow, from_s)
    if carried <= 0:
        raise Inconclusive("the competing TCP flow carried nothing during the transfer")
    return megabits(carried) / (to_s - from_s)


def bytes_by(flow: Sequence[tuple[float, int]], unix_s: float) -> float:
    """Interpolates between the readings on either side."""
    after = bisect_left(flow, unix_s, key=lambda reading: reading[0])
    if after == 0:
        return flow[0][1]
    (earlier_s, earlier), (later_s, later) = flow[after - 1], flow[after]
    return earlier + (later - earlier) * (unix_s - earlier_s) / (later_s - earlier_s)


def megabits(byte_count: float) -> float:
    return byte_count * 8 / 1e6


TESTS = [
    TestCase(
        name="goodput",
        abbreviation="G",
        description="Goodput of a 10 MiB download over a 10 Mbit/s link.",
        check=check_goodput,
        files=(10 * MiB,),
        repetitions=5,
        expected_s=9,
        skims_right_capture=True,
    ),
    TestCase(
        name="crosstraffic",
        abbreviation="C",
        description="Goodput of a 25 MiB download that shares a 10 Mbit/s link with a TCP flow.",
        check=check_cross_traffic,
        files=(25 * MiB,),
        repetitions=5,
        kernel_tcp=True,
        timeout_s=180,
        expected_s=45,
    ),
]
