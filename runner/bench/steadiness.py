"""That a figure depends neither on the file's size nor on the run that took it."""

import statistics
from collections.abc import Iterator

from bench.harness import Target, Timed, quicrig_run
from quicrig.estimates import estimate
from quicrig.results import CellResult

STACKS = ("quiche", "picoquic")


def _memory_mib(timed: Timed) -> float:
    sample = timed.run.cells[0].samples[0]
    sides = filter(None, (sample.server, sample.client))
    return timed.peak_memory_mib + sum(s.counters["private_memory_bytes"] for s in sides) / 2**20


def _rates(*runs: Timed) -> list[float]:
    return [rate for timed in runs for rate in timed.run.cells[0].sampled_mbps]


def large_file() -> Iterator[Target]:
    for stack in STACKS:
        line = f"-s {stack} -c {stack} -t bulkgoodput --set size={{}}GiB --set repetitions={{}}"
        # Both sizes move as many bytes, since a short transfer is far noisier than a long one.
        before, large, after = (quicrig_run(line.format(*n)) for n in ((1, 15), (10, 3), (1, 15)))
        small_mbps = statistics.median(_rates(before, after))
        large_mbps = statistics.median(_rates(large))
        figures = f"{large_mbps:,.0f} against {small_mbps:,.0f} Mbit/s"
        name = "for 10 GiB against 1 GiB"
        yield Target(f"{stack}, goodput {name}", large_mbps / small_mbps, figures, 0.9, 1.1)
        # With more repetitions the runner would load its statistics, and hide any growth.
        small_mib, large_mib = _memory_mib(quicrig_run(line.format(1, 3))), _memory_mib(large)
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
