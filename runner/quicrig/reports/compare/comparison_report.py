"""A comparison in words, for a terminal or as Markdown for a pull request."""

from collections.abc import Iterator, Sequence

from quicrig.basics.progress import printable
from quicrig.reports import markdown
from quicrig.reports.compare.comparison import Change, Comparison, Kind
from quicrig.results.causes import by_cause
from quicrig.results.estimates import CONFIDENCE
from quicrig.results.metrics import Metric
from quicrig.results.model import CellResult, Outcome
from quicrig.results.summary import median_figure, name_cells, name_of, with_settings

# GitHub refuses a comment of more than 65,536 characters.
_MAX_SECTION_CHARACTERS = 5000
_MAX_REMARK_CHARACTERS = 400
_FAULTS = (Outcome.FAILED, Outcome.ERROR)


def as_text(comparison: Comparison) -> str:
    lines = []
    for kind, changes in _sections(comparison):
        lines.append(f"{kind.value}:")
        for change, *alike in _by_cause(changes):
            remark = f" ({said})" if (said := _remark(change)) else ""
            states = " -> ".join(_states(change))
            lines.append(f"  {name_of(change.cell)}: {states}{remark}")
            if alike:
                others = name_cells(each.cell for each in alike)
                lines.append(f"    and {len(alike)} more with this cause: {others}")
    if warned := _new_warnings(comparison):
        lines += ["New warnings:", *(f"  {name_of(cell)}: {warning}" for cell, warning in warned)]
    lines += [f"note: {note}" for note in comparison.notes]
    return "\n".join(map(printable, [*lines, _verdict(comparison)])) + "\n"


def as_markdown(comparison: Comparison) -> str:
    blocks = [f"## {_verdict(comparison)}"]
    if comparison.notes:
        blocks.append(_shortened([f"- Note: {markdown.escaped(n)}" for n in comparison.notes]))
    for kind, changes in _sections(comparison):
        grouped = [*map(_row, _by_cause(changes))]
        blocks += _section(f"{kind.value} ({len(changes)})", ("Base", "New", "Remark"), grouped)
    if warned := _new_warnings(comparison):
        rows = [(*_identity(cell), _clipped(warning)) for cell, warning in warned]
        blocks += _section(f"New warnings ({len(rows)})", ("Warning",), rows)
    return "\n\n".join(blocks) + "\n"


def _section(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    table = markdown.table(("Test", "Server", "Client", *columns), rows)
    return [f"### {title}", _shortened(table.split("\n"))]


def _by_cause(changes: Sequence[Change]) -> list[list[Change]]:
    """Cells that came to fail in the same way stand together, before the others."""
    failing = {id(c.new): c for c in changes if c.new and c.new.outcome in _FAULTS and not c.excuse}
    causes = by_cause(change.cell for change in failing.values())
    groups = [[failing[id(cell)] for cell in cells] for cells in causes]
    return [*groups, *([change] for change in changes if id(change.new) not in failing)]


def _row(alike: Sequence[Change]) -> tuple[str, ...]:
    columns = zip(*(_identity(change.cell) for change in alike), strict=True)
    names = (", ".join(dict.fromkeys(column)) for column in columns)
    count = f"{len(alike)} cells with one cause, such as: " if alike[1:] else ""
    return *map(_clipped, names), *_states(alike[0]), count + _clipped(_remark(alike[0]))


def _identity(cell: CellResult) -> tuple[str, ...]:
    return with_settings(cell), cell.server, cell.client


def _clipped(remark: str) -> str:
    return remark[:_MAX_REMARK_CHARACTERS] + "..." * (len(remark) > _MAX_REMARK_CHARACTERS)


def _shortened(lines: list[str]) -> str:
    length = 0
    for count, line in enumerate(lines):
        length += len(line) + 1
        if length > _MAX_SECTION_CHARACTERS:
            more = f"And {len(lines) - count} more, which `quicrig compare` prints."
            return "\n".join([*lines[:count], "", more])
    return "\n".join(lines)


def _sections(comparison: Comparison) -> Iterator[tuple[Kind, list[Change]]]:
    for kind in Kind:
        if kind != Kind.UNCHANGED and (changes := comparison.of(kind)):
            yield kind, changes


def _new_warnings(comparison: Comparison) -> list[tuple[CellResult, str]]:
    return [(c.cell, warning) for c in comparison.changes for warning in c.new_warnings]


def _verdict(comparison: Comparison) -> str:
    count, cells = len(comparison.regressions), len(comparison.changes)
    found = f"{count or 'No'} regression{'s' * (count > 1)} in"
    if comparison.exit_status == 3:
        found = "No verdict on"
    never_passed = comparison.of(Kind.ADDED, Kind.OTHER)
    failing = [c for c in never_passed if c.new and c.new.outcome == Outcome.FAILED]
    further = {
        "not judged": comparison.unjudged,
        "with a change that is not proven": comparison.of(Kind.UNCLEAR),
        "with another figure": comparison.of(Kind.OTHER_FIGURE),
        "failing that did not pass before": failing,
        "with new warnings": [change for change in comparison.changes if change.new_warnings],
    }
    others = "".join(f", {len(some)} {words}" for words, some in further.items() if some)
    doubts = f": {'; '.join(comparison.doubts)}" if comparison.doubts else ""
    return f"{found} {cells} cell{'s' * (cells != 1)}{others}{doubts}"


def _states(change: Change) -> list[str]:
    return [_state(cell, change.metric) for cell in (change.base, change.new)]


def _state(cell: CellResult | None, metric: Metric) -> str:
    if cell is None:
        return "missing"
    if cell.outcome == Outcome.PASSED and cell.figure:
        return cell.figure.text
    if cell.outcome != Outcome.PASSED or not (cell.samples or cell.average):
        return cell.outcome
    basis = f"n={len(cell.samples)}" if cell.samples else "a mean"
    return ", ".join((median_figure(cell, metric), basis, *cell.marks))


def _remark(change: Change) -> str:
    if change.shift is None:
        return change.excuse or (change.new.reason if change.new else "")
    found = change.shift
    bounds = " to ".join(f"{bound:+.1%}" for bound in found.interval or ())
    parts = (
        found.change is not None and f"{found.change:+.1%}",
        bounds and f"{CONFIDENCE:.0%} interval {bounds}",
        found.pairs and f"{found.pairs} pair{'s' * (found.pairs > 1)}",
        not found.pairs and found.p_value is not None and f"p={found.p_value:.2g}",
        found.obstacle,
    )
    return ", ".join(part for part in parts if isinstance(part, str) and part)
