"""The statistics and costs of a run's high-rate cells, as rows of text. No I/O."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

from quicrig.evidence import ROLES
from quicrig.reports.shown import cost_values
from quicrig.results.estimates import CONFIDENCE, estimate
from quicrig.results.metrics import (
    FLOW_SHARE,
    GOODPUT,
    LATENCIES,
    QUEUE_DELAY,
    QUEUE_DROPS,
    REQUEST_RATE,
    TCP_GOODPUT,
    Metric,
    format_value,
)
from quicrig.results.model import CellResult, Outcome, Role, Run
from quicrig.results.summary import is_slow_link

_NONE = "-"
_OF_QUEUE = {QUEUE_DELAY: "queue ms", QUEUE_DROPS: "drops %"}
_OF_COMPETITOR = {TCP_GOODPUT: "TCP Mbit/s", FLOW_SHARE: "share %"}
_HEADINGS = {
    REQUEST_RATE: REQUEST_RATE.unit,
    **{metric: f"p{percent} {metric.unit}" for percent, metric in LATENCIES.items()},
    **_OF_QUEUE,
    **_OF_COMPETITOR,
}


def figure_tables(run: Run) -> Iterator[tuple[str, list[list[str]]]]:
    """A title and rows for each headline, with the headings first."""
    measured: dict[tuple[Metric, ...], list[CellResult]] = defaultdict(list)
    for cell in (cell for cell in run.cells if cell.outcome == Outcome.PASSED and cell.samples):
        headline = run.headline_of(cell)
        # Such goodput is the link's, and the matrix says all of it.
        if cell.values(headline) and not (headline == GOODPUT and is_slow_link(cell)):
            of_link = (
                (*_OF_QUEUE, *(_OF_COMPETITOR if cell.shape.competitor else ()))
                if cell.shape
                else ()
            )
            measured[(*run.metrics_of(cell), *of_link)].append(cell)
    for (headline, *further), cells in measured.items():
        has_costs = any(sample.duration_s for cell in cells for sample in cell.samples)
        title = f"{headline.label} in {headline.unit}"
        title += ", and the cost to server / client" * has_costs
        if headline == GOODPUT and run.tcp_ceiling_mbps and not cells[0].shape:
            title += f". TCP reaches {run.tcp_ceiling_mbps:,.0f} on this link"
        yield title, _rows(cells, headline, further, has_costs)


def _rows(
    cells: list[CellResult], metric: Metric, further: list[Metric], has_costs: bool
) -> list[list[str]]:
    facts = [{"test": cell.test, **cell.settings} for cell in cells]
    keys = dict.fromkeys(key for own in facts for key in own)
    varied = [key for key in keys if len({own.get(key) for own in facts}) > 1]
    has_requests = any(sample.requests for cell in cells for sample in cell.samples)
    cost, unit = (
        ("cpu_us_per_request", "µs/request") if has_requests else ("cpu_s_per_gib", "s/GiB")
    )
    headings = ["server", "client", *varied, "n", "median", f"{CONFIDENCE:.0%} interval"]
    # Further metrics take the room of these two.
    headings += [_heading(each) for each in further] or ["mean", "quartiles"]
    rows = [headings + [f"CPU {unit}", "busy", "limit"] * has_costs]
    for cell, own in zip(cells, facts, strict=True):
        row = [cell.server, cell.client, *(own.get(key, _NONE) for key in varied)]
        rows.append([*row, *_figures(cell, metric, further), *[*_costs(cell, cost)] * has_costs])
    return rows


def _heading(metric: Metric) -> str:
    return _HEADINGS.get(metric, f"{metric.label} in {metric.unit}")


def _figures(cell: CellResult, metric: Metric, further: list[Metric]) -> Iterator[str]:
    found = estimate(cell.values(metric))
    is_less_sure = found.interval and found.confidence < CONFIDENCE
    yield from (str(found.count), format_value(found.median))
    yield _span(found.interval) + (f" ({found.confidence:.0%})" if is_less_sure else "")
    for median in map(cell.median, further):
        yield _NONE if median is None else format_value(median)
    if not further:
        yield from (format_value(found.mean), _span(found.quartiles if found.count > 1 else None))


def _costs(cell: CellResult, cost: str) -> Iterator[str]:
    yield " / ".join(_cpu_time(cell, role, cost) for role in ROLES)
    yield " / ".join(_median(cell, role, "busy_share", ".0%") for role in ROLES)
    yield Counter(sample.limit for sample in cell.samples).most_common(1)[0][0] or _NONE


def _cpu_time(cell: CellResult, role: Role, cost: str) -> str:
    whole, useful = (_median(cell, role, name, ".2f") for name in (cost, f"useful_{cost}"))
    return whole if useful == _NONE else f"{whole} ({useful} useful)"


def _span(bounds: tuple[float, float] | None) -> str:
    return " to ".join(map(format_value, bounds)) if bounds else _NONE


def _median(cell: CellResult, role: Role, cost: str, form: str) -> str:
    values = cost_values(cell, role, cost)
    return format(statistics.median(values), form) if values else _NONE
