"""Tells a real change in goodput from noise. No I/O."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

MIN_EFFECT = 0.05
# The chance that noise alone makes any cell of a whole comparison count as lower.
FALSE_ALARM_RATE = 0.01
MIN_SAMPLES = 3
_MAX_FOR_EXACT_RANKS = 50


class Direction(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    # The medians are closer than the minimum effect.
    SAME = "same"
    # Too few samples, either outright or for their scatter.
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Shift:
    direction: Direction
    # Of the median: -0.15 is a loss of 15%.
    change: float | None = None
    # One-sided, and corrected for the number of cells. None where nothing was tested.
    p_value: float | None = None


def shift(
    base: Sequence[float], new: Sequence[float], cells: int = 1, min_effect: float = MIN_EFFECT
) -> Shift:
    """`cells` is the number of such questions that are asked together."""
    if not (base and new) or (before := statistics.median(base)) <= 0:
        return Shift(Direction.UNCLEAR)
    change = statistics.median(new) / before - 1
    if min(len(base), len(new)) < MIN_SAMPLES:
        return Shift(Direction.UNCLEAR, change)
    if change == 0 or abs(change) < min_effect:
        return Shift(Direction.SAME, change)
    low, high = (new, base) if change < 0 else (base, new)
    p_value = min(1.0, cells * _p_of_lower(low, high))
    if p_value > FALSE_ALARM_RATE:
        return Shift(Direction.UNCLEAR, change, p_value)
    return Shift(Direction.LOWER if change < 0 else Direction.HIGHER, change, p_value)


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
