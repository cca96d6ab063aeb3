import random

import pytest

from quicrig.reports.compare.comparison import compare
from quicrig.results.significance import Direction, shift
from support.runs import measured, run_of

STEADY = [1000, 1010, 990, 1005, 995]


def scaled(rates, factor):
    return [rate * factor for rate in rates]


def simulated(random_source, loss_in_first=0.0):
    """64 cells of different speeds, each with 10 samples and 4% noise."""
    means = [500 * (1 + index) for index in range(64)]
    means[0] *= 1 - loss_in_first
    return run_of(
        *(
            measured(
                [random_source.gauss(mean, 0.04 * mean) for _ in range(10)], server=f"s{index}"
            )
            for index, mean in enumerate(means)
        )
    )


def test_the_gate_is_quiet_without_a_change_and_catches_a_loss_of_15_percent():
    source, trials, alarms, caught = random.Random(1), 100, 0, 0
    for _ in range(trials):
        base = simulated(source)
        alarms += compare(base, simulated(source)).exit_status
        found = compare(base, simulated(source, loss_in_first=0.15)).regressions
        caught += "s0" in (change.cell.server for change in found)
    assert alarms <= 0.05 * trials
    assert caught >= 0.9 * trials


@pytest.mark.parametrize(
    ("base", "new", "cells", "direction"),
    [
        (STEADY, scaled(STEADY, 0.8), 64, "lower"),
        (STEADY, scaled(STEADY, 1.2), 64, "higher"),
        # Significant, and too small to matter.
        (STEADY * 4, scaled(STEADY * 4, 0.97), 1, "same"),
        (STEADY[:2], scaled(STEADY[:2], 0.5), 1, "unclear"),
        ([], STEADY, 1, "unclear"),
        ([0, 0, 0], STEADY, 1, "unclear"),
        ([1000] * 3, [800] * 3, 64, "lower"),
        # A stalled repetition on each side hides the loss from a test of means.
        ([*STEADY * 3, 10], [*scaled(STEADY * 3, 0.85), 10], 64, "lower"),
        # What convinces for one cell does not when it is the worst of many.
        ([960, 980, 1000, 1020, 1040], [860, 880, 900, 920, 940], 1, "lower"),
        ([960, 980, 1000, 1020, 1040], [860, 880, 900, 920, 940], 64, "unclear"),
    ],
)
def test_a_shift_must_be_both_significant_and_large(base, new, cells, direction):
    assert shift(base, new, cells).direction == direction


def test_the_minimum_effect_can_be_lowered():
    found = shift(STEADY * 4, scaled(STEADY * 4, 0.97), min_effect=0.02)
    assert (found.direction, found.change) == (Direction.LOWER, pytest.approx(-0.03))
