"""Runs as CSV, with a row for each sample or for each cell. No I/O."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

from quicrig.basics.progress import printable
from quicrig.evidence import ROLES
from quicrig.reports.shown import shown_cells
from quicrig.results.causes import cause_of
from quicrig.results.conditions import flattened, setup_of
from quicrig.results.estimates import Estimate
from quicrig.results.model import CellResult, Outcome, Run, StackInfo
from quicrig.results.redaction import redacted

CSV_FORMAT = 1
_LEADING_COLUMNS = (
    *("format", "run", "server", "client", "test", "outcome"),
    *("sample", "goodput_mbps", "bytes", "duration_s", "clock", "verified", "limit"),
)
_SUMMARY_COLUMNS = (
    *("format", "run", "server", "client", "test", "outcome", "metric", "unit", "samples"),
    *("median", "interval_low", "interval_high", "confidence", "marks", "warnings"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def samples_csv(runs: Iterable[tuple[str, Run]], every_cell: bool = False) -> str:
    """Each run comes with its name. With `every_cell`, a cell without samples gets a row too."""
    rows = [row for name, run in runs for row in _rows(name, redacted(run), every_cell)]
    return _csv(rows, _LEADING_COLUMNS)


def summary_csv(runs: Iterable[tuple[str, Run]]) -> str:
    rows = [row for name, run in runs for row in _summary_rows(name, redacted(run))]
    return _csv(rows, _SUMMARY_COLUMNS)


def _csv(rows: Sequence[Mapping[str, object]], leading: Sequence[str]) -> str:
    filled = {key for row in rows for key, value in row.items() if value not in (None, "", ())}
    columns = [*leading, *sorted(filled.difference(leading))]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_field, columns))
    writer.writerows([_field(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _rows(name: str, run: Run, every_cell: bool) -> Iterator[dict[str, object]]:
    for cell, shared in zip((*run.cells, *run.unfinished), _shared(name, run), strict=True):
        for number, sample in enumerate(cell.samples, 1):
            values = sample.model_dump(exclude={"latencies_us", "series"})
            # A role's own report must not take the column of the stack's name.
            values["report"] = {role: values.pop(role) for role in ROLES}
            yield flattened(values) | shared | {"sample": number}
        # An imported mean is all the figure that its cell has.
        if not cell.samples and (every_cell or cell.average or cell.figure):
            yield shared


def _summary_rows(name: str, run: Run) -> Iterator[dict[str, object]]:
    for shown, shared in zip(shown_cells(run), _shared(name, run), strict=True):
        row: dict[str, object] = {"warnings": shown.cell.warnings}
        if shown.cell.outcome == Outcome.FAILED:
            cause = cause_of(shown.cell)
            row |= {"at_fault": cause.side, "cause": cause.summary}
        if shared["outcome"] == Outcome.PASSED and shown.headline.name in shown.figures:
            figures = {metric: _statistics(found) for metric, found in shown.figures.items()}
            row |= figures.pop(shown.headline.name) | flattened(figures)
            row |= {"metric": shown.headline.name, "unit": shown.headline.unit}
            row["marks"] = tuple(shown.marks)
        yield shared | row


def _statistics(found: Estimate) -> dict[str, object]:
    spans = {"interval": found.interval, "quartile": found.quartiles, "range": found.extremes}
    return {
        "samples": found.count,
        "median": found.median,
        "mean": found.mean,
        "confidence": found.interval and found.confidence,
        **{
            f"{name}_{end}": value
            for name, span in spans.items()
            for end, value in zip(("low", "high"), span or (), strict=False)
        },
    }


def _shared(name: str, run: Run) -> Iterator[dict[str, object]]:
    """For the finished cells, and then the others."""
    header = {"format": CSV_FORMAT, "run": name, "conditions": setup_of(run)}
    yield from (flattened(header | _circumstances(run, cell)) for cell in run.cells)
    for cell in run.unfinished:
        yield flattened(header | _circumstances(run, cell)) | {"outcome": "unfinished"}


def _circumstances(run: Run, cell: CellResult) -> dict[str, object]:
    own = {"server", "client", "test", "outcome", "reason", "settings", "link", "hardware"}
    stacks = zip(ROLES, (cell.server, cell.client), strict=True)
    return {
        **cell.model_dump(include={*own, "shape", "cores", "average", "figure", "known_failure"}),
        "set_aside": len(cell.set_aside) or None,
        "start_time": run.start_time,
        "profile": run.profile,
        "imported_from": run.imported_from,
        "host": (cell.host or run.host).model_dump(),
        "stack": {role: _stack(run.stacks.get(name, StackInfo())) for role, name in stacks},
    }


def _stack(stack: StackInfo) -> dict[str, object]:
    known = {"image_id", "version", "baseline_of", *(() if stack.source else ("tier", "datapath"))}
    return stack.model_dump(include=known)


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        value = ("; " if any(" " in str(item) for item in value) else " ").join(map(str, value))
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run it as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
