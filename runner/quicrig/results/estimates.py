"""What a cell's samples say about its true figure. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.95
# With fewer, even the lowest and the highest sample span the median less than 90% of the time.
MIN_SAMPLES_FOR_INTERVAL = 5
_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    count: int
    median: float
    mean: float
    quartiles: tuple[float, float]
    # The median's bootstrap confidence interval.
    interval: tuple[float, float] | None

    @property
    def relative_half_width(self) -> float | None:
        if self.interval is None or not self.median:
            return None
        return (self.interval[1] - self.interval[0]) / 2 / self.median


def estimate(values: Sequence[float]) -> Estimate:
    """The same values, of which there must be one at least, always give the same estimate."""
    # Loading numpy and scipy takes most of a second, which only a measurement should pay.
    import numpy as np

    ordered = np.sort(values)
    lower, median, upper = map(float, np.percentile(ordered, [25, 50, 75]))
    interval = None
    if len(ordered) >= MIN_SAMPLES_FOR_INTERVAL:
        from scipy.stats import bootstrap

        bounds = bootstrap(
            (ordered,),
            np.median,
            n_resamples=_RESAMPLES,
            confidence_level=CONFIDENCE,
            method="percentile",
            rng=np.random.default_rng(0),
        ).confidence_interval
        interval = (float(bounds.low), float(bounds.high))
    return Estimate(len(ordered), median, float(ordered.mean()), (lower, upper), interval)
