"""A cell with all that is worked out of it, for the site, the plots and the summary. No I/O."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from quicrig.results.conditions import conditions_of
from quicrig.results.estimates import Estimate, estimate
from quicrig.results.histograms import merged, tail
from quicrig.results.metrics import GOODPUT, OF_SHAPED_LINK, Metric
from quicrig.results.model import ROLES, CellResult, Outcome, Role, Run, Series, StackInfo, TestInfo

_UPSTREAM_MEASUREMENTS = ("goodput", "crosstraffic")
_UPSTREAM_LINK_MBPS = 10
_BANDWIDTH = re.compile(r"--bandwidth=(\d+(?:\.\d+)?)([kmg])bps", re.IGNORECASE)
_MBPS_PER_UNIT = {"k": 0.001, "m": 1, "g": 1000}
# Headers and the slow start take the rest.
_FULL_LINK = 0.8
_COSTS = (
    ("cpu_s_per_gib", "CPU time", "s/GiB"),
    ("useful_cpu_s_per_gib", "Useful CPU time", "s/GiB"),
    ("cpu_us_per_request", "CPU time per request", "µs"),
    ("useful_cpu_us_per_request", "Useful CPU time per request", "µs"),
    ("cycles_per_byte", "Cycles", "per byte"),
    ("busy_share", "Busy", "share of the time"),
    ("packets_per_burst", "Packets", "per burst"),
    ("retransmissions", "Retransmissions", "per transfer"),
)
COST_METRICS: Mapping[tuple[Role, str], Metric] = {
    (role, field): Metric(
        name=f"{role}_{field}", label=f"{label}, {role}", unit=unit, higher_is_better=False
    )
    for field, label, unit in _COSTS
    for role in ROLES
}


@dataclass(frozen=True)
class Shown:
    run: Run
    cell: CellResult
    test: TestInfo
    # The simulated link's rate, for a measurement of goodput that crossed one.
    capacity_mbps: float | None
    # Counts the run's cells that differ only in incidental settings, such as the seed.
    ordinal: int = 1

    @property
    def is_direct(self) -> bool:
        return self.test.is_measurement and self.capacity_mbps is None

    @property
    def headline(self) -> Metric:
        return self.test.metrics[0]

    def stack(self, role: Role) -> StackInfo:
        return self.run.stacks.get(getattr(self.cell, role)) or StackInfo(tier="unknown")

    @cached_property
    def values(self) -> dict[str, list[float]]:
        """By the name of a metric or a cost. The samples of a cell that failed are no result."""
        cell = self.cell
        if cell.outcome != Outcome.PASSED or not (cell.samples or cell.average):
            return {}
        metrics = (*self.test.metrics, *(OF_SHAPED_LINK if cell.shape else ()))
        found = {metric.name: cell.values(metric) for metric in metrics}
        found |= {m.name: cost_values(cell, *key) for key, m in COST_METRICS.items()}
        return {name: values for name, values in found.items() if values}

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        return {name: estimate(values) for name, values in self.values.items()}

    @property
    def latency_tail(self) -> list[tuple[float, float]]:
        """Of all samples' requests together, the unanswered ones too."""
        samples = self.cell.samples if self.values else ()
        unanswered = sum((each.failed or 0) + (each.unfinished or 0) for each in samples)
        return tail(merged(each.latencies_us for each in samples), unanswered)

    @property
    def series(self) -> Series | None:
        """That of the sample in the middle. An average would smooth away what they are to show."""
        samples = [each for each in self.cell.samples if each.series and self.values]
        samples.sort(key=lambda sample: sample.value(self.headline) or 0)
        return samples[(len(samples) - 1) // 2].series if samples else None

    @property
    def marks(self) -> list[str]:
        """What a reader must know before comparing the cell's figure with another."""
        cell = self.cell
        if not (figure := self.figures.get(self.headline.name)):
            return []
        if self.capacity_mbps:
            beside = [sample.tcp_goodput_mbps or 0 for sample in cell.samples] or [0]
            is_full = figure.median + statistics.median(beside) >= _FULL_LINK * self.capacity_mbps
        else:
            is_full = 2 * sum(sample.limit == "link" for sample in cell.samples) > len(cell.samples)
        applies = {
            "stock": any(self.stack(role).tier == "stock" for role in ROLES),
            "unverified": self.headline == GOODPUT and not all(s.verified for s in cell.samples),
            "link-limited": is_full,
            "simulated": bool(self.capacity_mbps) and not is_full,
            "mean only": cell.average is not None,
            **dict.fromkeys(cell.marks, True),
            "flaky": cell.flaky,
            "warning": bool(cell.warnings),
        }
        return [mark for mark in applies if applies[mark]]

    @property
    def profile(self) -> str:
        return (self.cell.hardware and self.cell.hardware.profile) or self.run.profile

    @property
    def machine(self) -> str:
        host, cards = self.cell.host or self.run.host, self.cell.hardware
        if cards:
            return " and ".join(dict.fromkeys((cards.server.cpu, cards.client.cpu)))
        return ", ".join(filter(None, (host.cpu, f"{host.cores} cores" * bool(host.cores))))

    @property
    def variant(self) -> str:
        return settings_text(self.cell.essential_settings)

    @property
    def slot(self) -> str:
        """A later cell of the same pair, profile and slot takes this one's place."""
        parts = (self.cell.test, self.variant, self.machine if self.is_direct else "")
        return "/".join(filter(None, parts)) + (f"~{self.ordinal}" if self.ordinal > 1 else "")


def settings_text(settings: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(settings.items()))


def cost_values(cell: CellResult, role: Role, field: str) -> list[float]:
    """A cost from a few of the samples would stand beside a figure that it does not belong to."""
    values = [getattr(s.costs[role], field) for s in cell.samples if role in s.costs]
    known = [value for value in values if value is not None]
    return known if 2 * len(known) > len(values) else []


def tests_of(run: Run) -> dict[str, tuple[TestInfo, float | None]]:
    """In running order, each with its simulated link's rate. A run need not describe its tests."""
    cells: dict[str, list[CellResult]] = defaultdict(list, {name: [] for name in run.tests})
    for cell in (*run.cells, *run.unfinished):
        cells[cell.test].append(cell)
    tests, may_simulate = {}, run.imported_from in ("", "upstream")
    for name, own in cells.items():
        is_known = name in ("bulkgoodput", *_UPSTREAM_MEASUREMENTS)
        has_rates = any(cell.samples or cell.average for cell in own)
        guess = TestInfo(abbreviation=name, is_measurement=is_known or has_rates)
        info = run.tests.get(name, guess)
        has_goodput = info.is_measurement and info.metrics[0] == GOODPUT
        tests[name] = info, _simulated_mbps(name, own) if has_goodput and may_simulate else None
    return tests


def _simulated_mbps(test: str, cells: Sequence[CellResult]) -> float | None:
    if named := next(filter(None, map(_bandwidth_mbps, cells)), None):
        return named
    # Upstream records no link. Its forks keep the test's name on links that are far faster.
    fits = all(rate <= _UPSTREAM_LINK_MBPS for cell in cells for rate in cell.values(GOODPUT))
    return _UPSTREAM_LINK_MBPS if test in _UPSTREAM_MEASUREMENTS and fits else None


def _bandwidth_mbps(cell: CellResult) -> float | None:
    found = _BANDWIDTH.search(cell.link)
    return float(found[1]) * _MBPS_PER_UNIT[found[2].lower()] if found else None


def shown_cells(run: Run) -> list[Shown]:
    """The finished cells, and then the others."""
    tests, counts, found = tests_of(run), defaultdict[object, int](int), []
    for cell in (*run.cells, *run.unfinished):
        test, capacity = tests[cell.test]
        key = cell.server, cell.client, cell.test, *sorted(cell.essential_settings.items())
        counts[key] += 1
        found.append(
            Shown(run, cell, test, capacity and (_bandwidth_mbps(cell) or capacity), counts[key])
        )
    return found


def latest_cells(runs: Iterable[Run]) -> list[Shown]:
    """Each cell's latest result under the same conditions, the oldest first."""
    latest: dict[object, Shown] = {}
    for run in sorted(runs, key=lambda run: run.start_time or 0):
        conditions = tuple(conditions_of(run).items())
        for each in shown_cells(run)[: len(run.cells)]:
            where = conditions if each.is_direct or run.imported_from else ()
            key = each.cell.server, each.cell.client, each.slot, where
            # Skipping a cell does not mend it.
            if each.cell.outcome != Outcome.SKIPPED or key not in latest:
                latest.pop(key, None)
                latest[key] = each
    return [*latest.values()]
