"""What a cell's samples say about its true figure. No I/O."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.95
# With fewer, even the lowest and the highest sample span the median less than 90% of the time.
MIN_SAMPLES_FOR_INTERVAL = 5


@dataclass(frozen=True)
class Estimate:
    count: int
    median: float
    mean: float
    quartiles: tuple[float, float]
    extremes: tuple[float, float]
    # Two of the samples, and the chance that they span the true median, whatever the distribution.
    interval: tuple[float, float] | None
    confidence: float

    @property
    def relative_half_width(self) -> float | None:
        if self.interval is None or not self.median:
            return None
        return (self.interval[1] - self.interval[0]) / 2 / self.median


def estimate(values: Sequence[float]) -> Estimate:
    """There must be one value at least."""
    ordered = sorted(values)
    lower, median, upper = statistics.quantiles(
        ordered if ordered[1:] else ordered * 2, method="inclusive"
    )
    outside, confidence = _left_outside(len(ordered))
    has_interval = len(ordered) >= MIN_SAMPLES_FOR_INTERVAL
    interval = (ordered[outside], ordered[-1 - outside]) if has_interval else None
    mean, extremes = statistics.fmean(ordered), (ordered[0], ordered[-1])
    return Estimate(len(ordered), median, mean, (lower, upper), extremes, interval, confidence)


def _left_outside(count: int) -> tuple[int, float]:
    """How many samples the interval can leave out at each end, and its confidence then.

    The number of samples below the true median is that of heads in so many tosses of a coin.
    """
    outside, ways, missing = 0, 1, 2.0 ** (1 - count)
    while True:
        ways = ways * (count - outside) // (outside + 1)
        if (wider := missing + 2 * ways / 2**count) > 1 - CONFIDENCE:
            return outside, 1 - missing
        outside, missing = outside + 1, wider
