"""Tells a real change from noise and from a slower machine, between two separate runs. No I/O."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from quicrig.results.shifts import MIN_EFFECT, Direction, Shift, large_loss

# The chance that noise alone makes any cell of a whole comparison count as worse.
FALSE_ALARM_RATE = 0.01
MIN_SAMPLES = 3
# A shared machine's speed moves by a quarter between runs. It does not lose this much.
BEYOND_A_MACHINE = 0.35
_MAX_FOR_EXACT_RANKS = 50


@dataclass(frozen=True)
class Series:
    """One cell's values in two runs under the same conditions."""

    base: Sequence[float]
    new: Sequence[float]
    higher_is_better: bool = True
    # The link set the pace, and so the machine's speed did not.
    is_link_limited: bool = False
    # Both of its images are known to be the same in both runs.
    is_control: bool = False
    # Some of its samples are disturbed or too short.
    is_marked: bool = False

    @property
    def ratio(self) -> float | None:
        """Of the medians, and below 1 for a loss."""
        if not (self.base and self.new):
            return None
        before, after = statistics.median(self.base), statistics.median(self.new)
        above, below = (after, before) if self.higher_is_better else (before, after)
        return above / below if below > 0 and before > 0 else None


def shifts(cells: Sequence[Series], min_effect: float = MIN_EFFECT) -> list[Shift]:
    """A run's cells take turns, so the others tell how the machine's speed changed for each."""
    ratios = [cell.ratio for cell in cells]
    witnesses = {
        place: ratio
        for place, ratio in enumerate(ratios)
        if ratio and not (cells[place].is_link_limited or cells[place].is_marked)
    }
    found = []
    for place, (cell, ratio) in enumerate(zip(cells, ratios, strict=True)):
        if ratio is None:
            found.append(Shift(Direction.UNDECIDED, obstacle="a side has no figure above zero"))
            continue
        others = [at for at in witnesses if at != place] if abs(ratio - 1) >= min_effect else []
        controls = [witnesses[at] for at in others if cells[at].is_control]
        machine = _Machine(controls or [witnesses[at] for at in others], bool(controls))
        found.append(_shift(cell, ratio, machine, len(cells), min_effect))
    return found


@dataclass(frozen=True)
class _Machine:
    # Those of the other cells.
    ratios: Sequence[float]
    are_of_controls: bool

    def is_ruled_out(self, ratio: float, min_effect: float) -> bool:
        """For a ratio of one cell."""
        moved = statistics.median(self.ratios or [1])
        # A machine that moved the other way explains nothing.
        moved = min(moved, 1) if ratio < 1 else max(moved, 1)
        if _is_huge(ratio / moved if self.are_of_controls else ratio):
            return True
        return bool(self.ratios) and abs(moved - 1) < min_effect <= abs(ratio / moved - 1)


def _is_huge(ratio: float) -> bool:
    return ratio <= 1 - BEYOND_A_MACHINE or ratio >= 1 / (1 - BEYOND_A_MACHINE)


def _shift(cell: Series, ratio: float, machine: _Machine, cells: int, min_effect: float) -> Shift:
    change = statistics.median(cell.new) / statistics.median(cell.base) - 1
    p_value, obstacle = None, ""
    if min(len(cell.base), len(cell.new)) < MIN_SAMPLES:
        obstacle = f"it takes {MIN_SAMPLES} samples on each side"
    elif ratio == 1 or abs(ratio - 1) < min_effect:
        return Shift(Direction.SAME, change)
    else:
        low, high = (cell.new, cell.base) if change < 0 else (cell.base, cell.new)
        p_value = min(1.0, cells * _p_of_lower(low, high))
        # No test can be sure of so few samples, but noise does not part them as far as this.
        is_plain = max(low) <= (1 - BEYOND_A_MACHINE) * min(high)
        if cell.is_marked and not is_plain:
            obstacle = "some samples are disturbed or too short"
        elif p_value > FALSE_ALARM_RATE and not is_plain:
            obstacle = "the samples are too few for their scatter"
        elif not (cell.is_link_limited or machine.is_ruled_out(ratio, min_effect)):
            obstacle = "the machine's speed may have changed. Let the images take turns"
    if not obstacle:
        return Shift(Direction.WORSE if ratio < 1 else Direction.BETTER, change, p_value)
    is_large = ratio <= 1 - large_loss(min_effect)
    return Shift(Direction.UNDECIDED if is_large else Direction.UNCLEAR, change, p_value, obstacle)


def _p_of_lower(low: Sequence[float], high: Sequence[float]) -> float:
    """The better of two tests, each of which gets half of the allowance.

    Ranks alone can prove nothing with five samples and many cells, however large the loss. Welch's
    test can, but one stalled repetition blinds it.
    """
    # Loading this takes most of a second, which only a comparison of figures should pay.
    from scipy import stats

    is_small = max(len(low), len(high)) <= _MAX_FOR_EXACT_RANKS
    ranks = stats.mannwhitneyu(
        low, high, alternative="less", method="exact" if is_small else "asymptotic"
    )
    means = [statistics.mean(values) for values in (low, high)]
    deviations = [statistics.stdev(values) for values in (low, high)]
    if not any(deviations):
        return 0
    welch = stats.ttest_ind_from_stats(
        means[0], deviations[0], len(low), means[1], deviations[1], len(high), False, "less"
    )
    return 2 * min(float(ranks.pvalue), float(welch.pvalue))
