"""Histograms of times: rising pairs of a value and how often it occurred. No I/O.

Percentiles cannot be averaged, so samples are pooled by merging their histograms.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

Histogram = Sequence[tuple[float, int]]

# The buckets of a coarse histogram are 6% wide.
_BUCKETS_PER_DECADE = 40


def percentile(histogram: Histogram, percent: float) -> float:
    """The least value that so many of all do not exceed."""
    totals = list(itertools.accumulate(count for _, count in histogram))
    rank = math.ceil(round(totals[-1] * percent / 100, 6))
    return next(value for (value, _), total in zip(histogram, totals, strict=True) if total >= rank)


def with_unanswered(histogram: Histogram, count: int, waited: float) -> Histogram:
    """They rank behind every answer, and count as having waited at least that long."""
    longest = max([waited, *(value for value, _ in histogram[-1:])])
    return [*histogram, (longest, count)] if count else histogram


def tail(histogram: Histogram, unanswered: int) -> list[tuple[float, float]]:
    """Each value with the share of all that took at least so long."""
    total = sum(count for _, count in histogram) + unanswered
    faster = itertools.accumulate((count for _, count in histogram), initial=0)
    return [
        (value, (total - count) / total)
        for (value, _), count in zip(histogram, faster, strict=False)
    ]


def merged(histograms: Iterable[Histogram]) -> tuple[tuple[float, int], ...]:
    counts = Counter[float]()
    for value, count in itertools.chain.from_iterable(histograms):
        counts[value] += count
    return tuple(sorted(counts.items()))


def coarsened(histogram: Histogram) -> tuple[tuple[float, int], ...]:
    """Each value goes to the nearest of a fixed scale, so that a record stays small."""

    def nearest(value: float) -> float:
        step = round(math.log10(max(value, 1e-3)) * _BUCKETS_PER_DECADE)
        return float(f"{10 ** (step / _BUCKETS_PER_DECADE):.3g}")

    return merged([[(nearest(value), count) for value, count in histogram]])
