"""What became of each cell between two runs, and whether that is a regression. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from quicrig.circumstances import changed_circumstances
from quicrig.known_failures import KnownFailure, excuse_for, stale_entries
from quicrig.plan import CellKey, cell_key
from quicrig.recorder import key_of
from quicrig.results import CellResult, Outcome, Run
from quicrig.significance import MIN_EFFECT, Direction, Shift, shift

# They say how often and how patiently a cell is tried, and not what is tried.
_INCIDENTAL_SETTINGS = ("repetitions", "timeout", "seed")


class Kind(Enum):
    """Each value is a heading of the report, in its order."""

    BROKEN = "No longer passing"
    SLOWER = "Slower"
    ERROR = "Not judged, through a fault of quicrig or the host"
    UNCLEAR = "Too few samples to tell"
    KNOWN = "Known failures"
    FIXED = "Now passing"
    FASTER = "Faster"
    ADDED = "Not in the base"
    UNCHANGED = "Unchanged"


_BY_DIRECTION = {
    Direction.LOWER: Kind.SLOWER,
    Direction.HIGHER: Kind.FASTER,
    Direction.SAME: Kind.UNCHANGED,
    Direction.UNCLEAR: Kind.UNCLEAR,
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


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    notes: tuple[str, ...]

    def of(self, *kinds: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    @property
    def regressions(self) -> list[Change]:
        return self.of(Kind.BROKEN, Kind.SLOWER)

    @property
    def exit_status(self) -> int:
        return 1 if self.regressions else 3 if self.of(Kind.ERROR) else 0


def compare(
    base: Run, new: Run, known: Sequence[KnownFailure] = (), min_effect: float = MIN_EFFECT
) -> Comparison:
    partners = _partners(base.cells, new.cells)
    pairs = [(cell, partners.get(key_of(cell))) for cell in base.cells]
    matched = [(before, after) for before, after in pairs if after]
    measured = sum(bool(before.samples and after.samples) for before, after in matched)
    changes = [_change(before, after, known, measured, min_effect) for before, after in pairs]
    taken = {key_of(after) for _, after in matched}
    changes += [Change(Kind.ADDED, c, None, c) for c in new.cells if key_of(c) not in taken]
    notes = [] if matched else ["the two runs have no cell in common"]
    notes += [*changed_circumstances(base, new, matched), *stale_entries(new.cells, known)]
    return Comparison(tuple(changes), tuple(notes))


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
        settings = {k: v for k, v in cell.settings.items() if k not in _INCIDENTAL_SETTINGS}
        groups[cell_key(cell.server, cell.client, cell.test, settings)].append(cell)
    return groups


def _change(
    base: CellResult,
    new: CellResult | None,
    known: Sequence[KnownFailure],
    measured_cells: int,
    min_effect: float,
) -> Change:
    cell, passes = new or base, new is not None and new.outcome == Outcome.PASSED
    if base.outcome != Outcome.PASSED:
        return Change(Kind.FIXED if passes else Kind.UNCHANGED, cell, base, new)
    if new and new.outcome == Outcome.ERROR:
        return Change(Kind.ERROR, cell, base, new)
    if not passes:
        excuse = cell.known_failure or excuse_for(cell, known)
        return Change(Kind.KNOWN if excuse else Kind.BROKEN, cell, base, new, excuse=excuse)
    if not (base.samples or base.average or cell.samples or cell.average):
        return Change(Kind.UNCHANGED, cell, base, new)
    found = shift(base.rates_mbps, cell.rates_mbps, measured_cells, min_effect)
    return Change(_BY_DIRECTION[found.direction], cell, base, new, found)
