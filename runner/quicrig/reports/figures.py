"""The statistics and costs of a run's high-rate cells, as rows of text. No I/O."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

from quicrig.evidence import ROLES
from quicrig.reports.shown import cost_values
from quicrig.results.estimates import CONFIDENCE, estimate
from quicrig.results.metrics import GOODPUT, Metric, format_value
from quicrig.results.model import CellResult, Outcome, Role, Run
from quicrig.results.summary import is_slow_link

_NONE = "-"


def figure_tables(run: Run) -> Iterator[tuple[str, list[list[str]]]]:
    """A title and rows for each metric, with the headings first."""
    measured: dict[Metric, list[CellResult]] = defaultdict(list)
    for cell in (cell for cell in run.cells if cell.outcome == Outcome.PASSED and cell.samples):
        for metric in run.metrics_of(cell):
            # Such goodput is the link's, and the matrix says all of it.
            if cell.values(metric) and not (metric == GOODPUT and is_slow_link(cell)):
                measured[metric].append(cell)
    for metric, cells in measured.items():
        title = f"{metric.label} in {metric.unit}, and the cost to server / client"
        if metric == GOODPUT and run.tcp_ceiling_mbps:
            title += f". TCP reaches {run.tcp_ceiling_mbps:,.0f} on this link"
        yield title, _rows(cells, metric)


def _rows(cells: list[CellResult], metric: Metric) -> list[list[str]]:
    facts = [{"test": cell.test, **cell.settings} for cell in cells]
    keys = dict.fromkeys(key for own in facts for key in own)
    varied = [key for key in keys if len({own.get(key) for own in facts}) > 1]
    headings = ["server", "client", *varied, "n", "median", f"{CONFIDENCE:.0%} interval", "mean"]
    return [
        [*headings, "quartiles", "CPU s/GiB", "busy", "limit"],
        *(
            [c.server, c.client, *(own.get(key, _NONE) for key in varied), *_figures(c, metric)]
            for c, own in zip(cells, facts, strict=True)
        ),
    ]


def _figures(cell: CellResult, metric: Metric) -> Iterator[str]:
    found = estimate(cell.values(metric))
    is_less_sure = found.interval and found.confidence < CONFIDENCE
    yield from (str(found.count), format_value(found.median))
    yield _span(found.interval) + (f" ({found.confidence:.0%})" if is_less_sure else "")
    yield from (format_value(found.mean), _span(found.quartiles if found.count > 1 else None))
    yield " / ".join(_cpu_time(cell, role) for role in ROLES)
    yield " / ".join(_median(cell, role, "busy_share", ".0%") for role in ROLES)
    yield Counter(sample.limit for sample in cell.samples).most_common(1)[0][0] or _NONE


def _cpu_time(cell: CellResult, role: Role) -> str:
    whole = _median(cell, role, "cpu_s_per_gib", ".2f")
    useful = _median(cell, role, "useful_cpu_s_per_gib", ".2f")
    return whole if useful == _NONE else f"{whole} ({useful} useful)"


def _span(bounds: tuple[float, float] | None) -> str:
    return " to ".join(map(format_value, bounds)) if bounds else _NONE


def _median(cell: CellResult, role: Role, cost: str, form: str) -> str:
    values = cost_values(cell, role, cost)
    return format(statistics.median(values), form) if values else _NONE
