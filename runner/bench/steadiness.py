"""That a figure depends neither on the file's size nor on the run that took it."""

import statistics
from collections.abc import Iterator

from bench.harness import Target, Timed, quicrig_run
from quicrig.estimates import estimate
from quicrig.results import CellResult

STACKS = ("quiche", "picoquic")
LARGE_ROUNDS = 5


def _memory_mib(timed: Timed) -> float:
    sample = timed.run.cells[0].samples[0]
    sides = filter(None, (sample.server, sample.client))
    return timed.peak_memory_mib + sum(s.counters["private_memory_bytes"] for s in sides) / 2**20


def _transfers(stack: str, gib: int, count: int) -> Timed:
    settings = f"--set size={gib}GiB --set repetitions={count} --set warmup=0"
    return quicrig_run(f"-s {stack} -c {stack} -t bulkgoodput {settings}")


def _overall_mbps(*runs: Timed) -> float:
    """All bytes over all time. A long transfer includes slow spells, which a median would hide."""
    return statistics.harmonic_mean([r for timed in runs for r in timed.run.cells[0].sampled_mbps])


def large_file() -> Iterator[Target]:
    for stack in STACKS:
        # A shared host's speed drifts within a minute, so each long transfer is set against the
        # ten short ones around it.
        before, ratios = _transfers(stack, 1, 5), []
        for _ in range(LARGE_ROUNDS):
            large, after = _transfers(stack, 10, 1), _transfers(stack, 1, 5)
            ratios.append(_overall_mbps(large) / _overall_mbps(before, after))
            before = after
        figures = "the median of " + ", ".join(f"{ratio:.2f}" for ratio in ratios)
        name = "for 10 GiB against 1 GiB"
        yield Target(f"{stack}, goodput {name}", statistics.median(ratios), figures, 0.9, 1.1)
        # With more repetitions the runner would load its statistics, and hide any growth.
        small_mib, large_mib = _memory_mib(_transfers(stack, 1, 1)), _memory_mib(large)
        figures = f"{large_mib:.0f} against {small_mib:.0f} MiB"
        name = f"{stack}, memory of runner and endpoints {name}"
        yield Target(name, large_mib / small_mib, figures, at_most=1.25)


def _median_and_bounds(cell: CellResult) -> tuple[float, float, float]:
    found = estimate(cell.sampled_mbps)
    assert found.interval is not None
    return found.median, *found.interval


def back_to_back() -> Iterator[Target]:
    names = ",".join(STACKS)
    line = f"-s {names} -c {names} --same-stack -t bulkgoodput --set repetitions=10"
    first, second = (quicrig_run(line).run.cells for _ in range(2))
    for cells in zip(first, second, strict=True):
        low, high = sorted(map(_median_and_bounds, cells))
        reach = low[2] - low[0] + high[0] - high[1]
        figures = " and ".join("{:,.0f} ({:,.0f} to {:,.0f})".format(*one) for one in (low, high))
        name = f"{cells[0].server}, the distance of two runs against their intervals' reach"
        yield Target(name, (high[0] - low[0]) / reach, f"{figures} Mbit/s", at_most=1)
