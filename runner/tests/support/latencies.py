"""Runs of `latency`, made up."""

from quicrig.planning.catalog import load_tests
from quicrig.results.model import Cost, Sample, StackInfo, TestInfo
from support.runs import result, run_of

METRICS = load_tests()["latency"].metrics


def timed(stack, median_us, unfinished=0, link="veth", **settings):
    """Of each sample's hundred answers, one takes ten times the median."""
    samples = [
        Sample(
            metrics=dict(zip([m.name for m in METRICS], (us, 5 * us, 10 * us, 1000), strict=True)),
            duration_s=3,
            requests=100,
            failed=0,
            unfinished=unfinished,
            latencies_us=((median_us, 99), (10 * median_us, 1)),
            costs={"server": Cost(cpu_us_per_request=2.5)},
        )
        for us in (median_us * (1 + step / 1000) for step in range(-5, 6))
    ]
    settings = {key: str(value) for key, value in settings.items()}
    return result("passed", "latency", stack, stack, samples=samples, link=link, settings=settings)


def latency_run(*cells, **fields):
    test = TestInfo(abbreviation="LT", is_measurement=True, metrics=METRICS)
    stacks = {
        cell.server: StackInfo(tier="tuned", datapath="dpdk" if "-" in cell.server else "udp")
        for cell in cells
    }
    return run_of(*cells, tests={"latency": test}, stacks=stacks, **fields)


def under_load():
    """Sockets give way at the higher load, and DPDK on a memif does not."""
    sockets = [timed("a", 40, load=1000), timed("a", 9000, unfinished=100, load=50_000)]
    dpdk = [timed("a-dpdk", 10, link="memif", load=load) for load in (1000, 50_000)]
    return latency_run(*sockets, profile="local"), latency_run(*dpdk, profile="local-memif")
