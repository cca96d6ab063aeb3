"""The statistics and costs of a run's high-rate cells, as rows of text. No I/O."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from quicrig.evidence import ROLES
from quicrig.results.estimates import CONFIDENCE, estimate
from quicrig.results.model import CellResult, Outcome, Run
from quicrig.results.summary import is_slow_link

_NONE = "-"


def figure_rows(run: Run) -> list[list[str]]:
    """The headings come first. There is nothing for a run without such cells."""
    cells = [c for c in run.cells if c.outcome == Outcome.PASSED and c.samples]
    if not (cells := [cell for cell in cells if not is_slow_link(cell)]):
        return []
    keys = dict.fromkeys(key for cell in cells for key in cell.settings)
    varied = [key for key in keys if len({cell.settings.get(key) for cell in cells}) > 1]
    headings = ["server", "client", *varied, "n", "median", f"{CONFIDENCE:.0%} interval", "mean"]
    return [
        [*headings, "quartiles", "CPU s/GiB", "busy", "limit"],
        *(
            [c.server, c.client, *(c.settings.get(key, _NONE) for key in varied), *_figures(c)]
            for c in cells
        ),
    ]


def _figures(cell: CellResult) -> Iterator[str]:
    found = estimate(cell.sampled_mbps)
    yield from (str(found.count), f"{found.median:,.0f}", _span(found.interval))
    yield from (f"{found.mean:,.0f}", _span(found.quartiles if found.count > 1 else None))
    costs = [[s.costs[role] for s in cell.samples if role in s.costs] for role in ROLES]
    yield " / ".join(_median((cost.cpu_s_per_gib for cost in own), ".2f") for own in costs)
    yield " / ".join(_median((cost.busy_share for cost in own), ".0%") for own in costs)
    yield Counter(sample.limit for sample in cell.samples).most_common(1)[0][0] or _NONE


def _span(bounds: tuple[float, float] | None) -> str:
    return f"{bounds[0]:,.0f} to {bounds[1]:,.0f}" if bounds else _NONE


def _median(values: Iterable[float | None], form: str) -> str:
    known = [value for value in values if value is not None]
    return format(statistics.median(known), form) if known else _NONE
