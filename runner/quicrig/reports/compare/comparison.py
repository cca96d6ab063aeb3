"""What became of each cell between two runs, and whether that is a regression. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from quicrig.planning.known_failures import KnownFailure, excuse_for, stale_entries
from quicrig.reports.compare.baselines import baseline_cells, baseline_side, judged_side
from quicrig.reports.compare.circumstances import Matched, changed_circumstances
from quicrig.reports.compare.figures import judged_figures
from quicrig.results.keys import CellKey, cell_key, key_name, key_of
from quicrig.results.metrics import GOODPUT, Metric
from quicrig.results.model import CellResult, Outcome, Run
from quicrig.results.redaction import Redactor
from quicrig.results.shifts import Direction, Shift

_NUMBER = re.compile(r"\b\d[\d,.]*\b")


class Kind(Enum):
    """Each value is a heading of the report, in its order."""

    BROKEN = "No longer passing"
    SLOWER = "Slower"
    ERROR = "Not judged, through a fault of quicrig or the host"
    NO_BASE = "Not judged, since the base has no verdict"
    UNDECIDED = "Cannot tell whether it got worse"
    UNCLEAR = "Not proven, and no large loss"
    OTHER_FIGURE = "Another figure, which is no goodput and is not judged"
    KNOWN = "Known failures"
    FIXED = "Now passing"
    FASTER = "Faster"
    OTHER = "Another outcome, and no pass in either run"
    ADDED = "Not in the base"
    LEVEL = "Level with its baseline"
    UNCHANGED = "Unchanged"


_BY_DIRECTION = {
    Direction.WORSE: Kind.SLOWER,
    Direction.BETTER: Kind.FASTER,
    Direction.SAME: Kind.UNCHANGED,
    Direction.UNCLEAR: Kind.UNCLEAR,
    Direction.UNDECIDED: Kind.UNDECIDED,
}


@dataclass(frozen=True)
class Change:
    kind: Kind
    # The new run's cell, or the base's where the new run lacks it.
    cell: CellResult
    base: CellResult | None
    new: CellResult | None
    shift: Shift | None = None
    excuse: str = ""
    metric: Metric = GOODPUT

    def redacted(self, redactor: Redactor) -> "Change":
        base, new = (redactor.cell(cell) if cell else None for cell in (self.base, self.new))
        cell = new or base or self.cell
        shift = self.shift and replace(self.shift, obstacle=redactor.text(self.shift.obstacle))
        return Change(self.kind, cell, base, new, shift, redactor.text(self.excuse), self.metric)

    @property
    def new_warnings(self) -> list[str]:
        """A warning is an old one if only its numbers differ."""
        old = {_NUMBER.sub("", warning) for warning in _warnings(self.base)}
        return [warning for warning in _warnings(self.new) if _NUMBER.sub("", warning) not in old]


def _warnings(cell: CellResult | None) -> tuple[str, ...]:
    if cell is None:
        return ()
    return (*cell.warnings, *(["it passed only after an attempt that failed"] * cell.flaky))


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    # What keeps the runs as a whole from showing that nothing got worse.
    doubts: tuple[str, ...]

    def of(self, *kinds: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    @property
    def regressions(self) -> list[Change]:
        return self.of(Kind.BROKEN, Kind.SLOWER)

    @property
    def unjudged(self) -> list[Change]:
        return self.of(Kind.ERROR, Kind.NO_BASE, Kind.UNDECIDED)

    @property
    def exit_status(self) -> int:
        return 1 if self.regressions else 3 if self.unjudged or self.doubts else 0


def compare(
    base: Run | None, new: Run, known: Sequence[KnownFailure] = (), min_effect: float | None = None
) -> Comparison:
    """With no `base`, the new run's baseline cells stand for one."""
    twins = {key_of(cell): cell for cell in baseline_cells(new) if _is_measured(cell)}
    base, new = judged_side(base) if base else baseline_side(new), judged_side(new)
    partners = _partners(base.cells, new.cells)
    pairs = [(cell, partners.get(key_of(cell))) for cell in base.cells]
    matched = [(before, after) for before, after in pairs if after]
    measured = [
        (before, after)
        for before, after in matched
        if before.outcome == after.outcome == Outcome.PASSED
        and (_is_measured(before) or _is_measured(after))
    ]
    shifts = judged_figures(base, new, measured, twins, min_effect)
    changes = []
    for before, after in pairs:
        found = shifts.get(key_of(after)) if after else None
        shown = twins.get(key_of(after), before) if after and found else before
        changes.append(_change(shown, after, known, found))
    taken, planned = {key_of(after) for _, after in matched}, set(base.matrix)
    for cell in (cell for cell in new.cells if key_of(cell) not in taken):
        may_be_lost = bool(base.lacking_cells) or key_name(key_of(cell)) in planned
        changes.append(_addition(cell, known, may_be_lost))
    notes = (*changed_circumstances(base, new, matched), *stale_entries(new.cells, known))
    redactor = Redactor([base, new])
    return Comparison(
        tuple(replace(c, metric=new.headline_of(c.cell)).redacted(redactor) for c in changes),
        tuple(map(redactor.text, notes)),
        tuple(_doubts(new, matched)),
    )


def _is_measured(cell: CellResult) -> bool:
    return cell.outcome == Outcome.PASSED and bool(cell.samples or cell.average)


def _doubts(new: Run, matched: Matched) -> Iterator[str]:
    if lacking := new.lacking_cells:
        yield f"the new run lacks {lacking} of its {lacking + len(new.cells)} cells"
    if not matched:
        yield "the two runs have no cell in common"
    elif not any(after.outcome == Outcome.PASSED for _, after in matched):
        yield "no cell that both runs have passes in the new one"


def _partners(base: Sequence[CellResult], new: Sequence[CellResult]) -> dict[CellKey, CellResult]:
    """The new run's cells by the base's keys. More repetitions do not make a cell another one."""
    partners = {key_of(cell): cell for cell in new}
    alike_in_new = _by_essence(new)
    for essence, cells in _by_essence(base).items():
        if len(cells) == len(alike_in_new[essence]) == 1:
            partners[key_of(cells[0])] = alike_in_new[essence][0]
    return partners


def _by_essence(cells: Iterable[CellResult]) -> dict[CellKey, list[CellResult]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell_key(cell.server, cell.client, cell.test, cell.essential_settings)].append(cell)
    return groups


def _change(
    base: CellResult, new: CellResult | None, known: Sequence[KnownFailure], found: Shift | None
) -> Change:
    cell, now = new or base, new.outcome if new else None
    if now == Outcome.ERROR:
        return Change(Kind.ERROR, cell, base, new)
    if now != Outcome.PASSED:
        kind, excuse = _without_pass(base.outcome, now), _excuse(cell, known)
        if excuse and kind in (Kind.BROKEN, Kind.NO_BASE):
            return Change(Kind.KNOWN, cell, base, new, excuse=excuse)
        return Change(kind, cell, base, new)
    if base.outcome != Outcome.PASSED:
        # A pass cannot be worse than what the error hid, but a figure can.
        is_open = base.outcome == Outcome.ERROR and _is_measured(cell)
        return Change(Kind.NO_BASE if is_open else Kind.FIXED, cell, base, new)
    if base.figure != cell.figure:
        return Change(Kind.OTHER_FIGURE, cell, base, new)
    if found is None:
        return Change(Kind.UNCHANGED, cell, base, new)
    is_level = found.pairs and found.direction is Direction.SAME
    return Change(
        Kind.LEVEL if is_level else _BY_DIRECTION[found.direction], cell, base, new, found
    )


def _without_pass(before: Outcome, now: Outcome | None) -> Kind:
    """For a cell that does not pass now. The base must show that it did not pass then either."""
    if before == Outcome.PASSED:
        return Kind.BROKEN
    if before == Outcome.ERROR or (before, now) == (Outcome.SKIPPED, Outcome.FAILED):
        return Kind.NO_BASE
    return Kind.UNCHANGED if before == now else Kind.OTHER


def _addition(cell: CellResult, known: Sequence[KnownFailure], may_be_lost: bool) -> Change:
    """`may_be_lost` says that the base might have had the cell, had it been whole."""
    if cell.outcome == Outcome.ERROR:
        return Change(Kind.ERROR, cell, None, cell)
    if cell.outcome != Outcome.FAILED:
        return Change(Kind.ADDED, cell, None, cell)
    if excuse := _excuse(cell, known):
        return Change(Kind.KNOWN, cell, None, cell, excuse=excuse)
    return Change(Kind.NO_BASE if may_be_lost else Kind.ADDED, cell, None, cell)


def _excuse(cell: CellResult, known: Sequence[KnownFailure]) -> str:
    return cell.known_failure or excuse_for(cell, known)
