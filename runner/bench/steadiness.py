"""That a figure depends neither on the file's size nor on the run that took it."""

import statistics
from collections.abc import Iterator

from bench.harness import Target, quicrig_run
from quicrig.results import GOODPUT
from quicrig.results.estimates import estimate
from quicrig.results.model import CellResult

STACKS = ("quiche", "picoquic")
LARGE_ROUNDS = 30


def _memory_mib(stack: str, gib: int) -> float:
    # With more repetitions the runner would load its statistics, and hide any growth.
    settings = f"--set size={gib}GiB --set repetitions=1"
    timed = quicrig_run(f"-s {stack} -c {stack} -t bulkgoodput {settings}")
    sample = timed.run.cells[0].samples[0]
    sides = filter(None, (sample.server, sample.client))
    return timed.peak_memory_mib + sum(s.counters["private_memory_bytes"] for s in sides) / 2**20


def large_file() -> Iterator[Target]:
    name = "for 10 GiB against 1 GiB"
    # A shared host's speed drifts within a minute, so the sizes take turns.
    sweep = f"--sweep size=1GiB,10GiB --set repetitions={LARGE_ROUNDS}"
    for stack in STACKS:
        cells = quicrig_run(f"-s {stack} -c {stack} -t bulkgoodput {sweep}").run.cells
        # All bytes over all time. A long transfer includes slow spells, which a median would hide.
        small, large = (statistics.harmonic_mean(cell.values(GOODPUT)) for cell in cells)
        medians = " against ".join(
            f"{statistics.median(c.values(GOODPUT)):,.0f}" for c in cells[::-1]
        )
        figures = f"{large:,.0f} against {small:,.0f} Mbit/s; medians {medians}"
        yield Target(f"{stack}, goodput {name}", large / small, figures, 0.9, 1.1)
        small, large = _memory_mib(stack, 1), _memory_mib(stack, 10)
        figures = f"{large:.0f} against {small:.0f} MiB"
        what = f"{stack}, memory of runner and endpoints {name}"
        yield Target(what, large / small, figures, at_most=1.25)


def _median_and_bounds(cell: CellResult) -> tuple[float, float, float]:
    found = estimate(cell.values(GOODPUT))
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
