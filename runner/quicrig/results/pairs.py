"""Judges an image against its baseline, from samples that were taken back to back. No I/O.

The order within each pair is random. So whatever the machine does, the logarithms of the pairs'
ratios lie symmetrically about that of the true ratio. The test bets on each to lie above a supposed
value. If that value is the true one the game is fair, and by Ville's inequality the stake ever
grows 40-fold with a chance of at most 1 in 40. That holds however often one looks, so a run may
stop as soon as it can tell.
"""

import math
import statistics
from collections.abc import Iterable, Sequence

from quicrig.results.estimates import CONFIDENCE
from quicrig.results.metrics import Metric
from quicrig.results.model import Sample
from quicrig.results.shifts import Direction, Shift, large_loss

# The stake is divided among these bets: the share that is risked on each pair, and the distance at
# which all of it is won or lost. A pair that is further off, as after a stall, counts for no more.
_BETS = [(share, reach) for share in (0.3, 0.6, 0.9) for reach in (0.005, 0.05)]
_ALLOWANCE = (1 - CONFIDENCE) / 2
_WIDEST = math.log(1000)
_MAX_EXPONENT = 700


def ratios_of(base: Iterable[Sample], new: Iterable[Sample], metric: Metric) -> list[float]:
    before = {sample.repetition: sample.value(metric) for sample in base if sample.repetition}
    pairs = ((before.get(sample.repetition or 0), sample.value(metric)) for sample in new)
    return [after / old for old, after in pairs if old and after and min(old, after) > 0]


def paired_shift(ratios: Sequence[float], metric: Metric, cells: int, min_effect: float) -> Shift:
    """`cells` is the number of such questions that are asked together."""
    if not ratios:
        return Shift(Direction.UNDECIDED, obstacle="it has no pair of samples")
    logs = [*map(math.log, ratios)]
    gains = logs if metric.higher_is_better else _negated(logs)
    middle = math.expm1(statistics.median(gains))
    p_value = min(1.0, cells * _p_of_above(gains if middle > 0 else _negated(gains), 0))
    is_proven = abs(middle) >= min_effect and p_value <= _ALLOWANCE
    is_harmless = _p_of_above(gains, math.log(1 - large_loss(min_effect))) <= _ALLOWANCE
    if is_proven:
        direction = Direction.BETTER if middle > 0 else Direction.WORSE
    elif is_harmless and middle > -min_effect:
        direction = Direction.SAME if middle < min_effect else Direction.UNCLEAR
    else:
        direction = Direction.UNDECIDED
    low, high = _lower_bound(logs), -_lower_bound(_negated(logs))
    return Shift(
        direction,
        change=math.expm1(statistics.median(logs)),
        p_value=p_value,
        obstacle="it takes more pairs" if direction is Direction.UNDECIDED else "",
        pairs=len(ratios),
        interval=(math.expm1(low), math.expm1(high)) if math.isfinite(high - low) else None,
    )


def _negated(values: Iterable[float]) -> list[float]:
    return [-value for value in values]


def _p_of_above(values: Sequence[float], centre: float) -> float:
    """The inverse of what the stake has grown to."""
    grown = (
        sum(math.log1p(share * max(-1, min(1, (value - centre) / reach))) for value in values)
        for share, reach in _BETS
    )
    stake = statistics.fmean(math.exp(min(exponent, _MAX_EXPONENT)) for exponent in grown)
    return 1 / max(1, stake)


def _lower_bound(values: Sequence[float]) -> float:
    """The highest centre that the test refutes."""
    low, high = min(values) - _WIDEST, max(values)
    if _p_of_above(values, low) > _ALLOWANCE:
        return -math.inf
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if _p_of_above(values, middle) <= _ALLOWANCE else (low, middle)
    return low
