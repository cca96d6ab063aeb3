"""The gate between two separate runs."""

import itertools
import random

import pytest

from quicrig.results.significance import Series, shifts

STEADY = [1000, 1010, 990, 1005, 995]
# Real runs of one image in a row, on a machine with two speeds.
EIGHT_RUNS = [
    [84, 99, 96, 97, 96, 96, 78, 76, 72, 73],
    [74, 70, 74, 72, 72, 71, 73, 74, 72, 82],
    [73, 75, 73, 74, 72, 71, 73, 74, 73, 73],
    [75, 76, 74, 75, 74, 69, 68, 75, 74, 75],
    [73, 70, 67, 73, 76, 75, 76, 74, 71, 73],
    [96, 93, 94, 94, 93, 90, 93, 95, 92, 94],
    [91, 92, 93, 94, 93, 94, 93, 90, 92, 95],
    [68, 74, 72, 74, 75, 76, 76, 77, 73, 73],
]


def scaled(rates, factor):
    return [rate * factor for rate in rates]


def moved(factor, **traits):
    return Series(STEADY, scaled(STEADY, factor), **traits)


def first_of(*cells, **options):
    return shifts(cells, **options)[0].direction


def test_it_is_quiet_without_a_change_and_catches_a_loss_of_15_percent_among_64_cells():
    source, trials, alarms, caught = random.Random(1), 40, 0, 0

    def noisy(mean):
        return [source.gauss(mean, 0.04 * mean) for _ in range(10)]

    for _ in range(trials):
        cells = [Series(noisy(1000), noisy(1000 if place else 850)) for place in range(64)]
        lost, *others = (found.direction for found in shifts(cells))
        caught, alarms = caught + (lost == "worse"), alarms + ("worse" in others)
    assert alarms <= 0.05 * trials and caught >= 0.9 * trials


def test_a_machine_with_two_speeds_is_no_regression():
    found = [first_of(Series(*pair)) for pair in itertools.permutations(EIGHT_RUNS, 2)]
    assert len(found) == 56 and "worse" not in found and "undecided" in found


@pytest.mark.parametrize("count", [3, 5])
def test_a_stalled_repetition_does_not_hide_a_loss_of_90_percent(count):
    lost = Series([3000, 6000, 6100, 5900, 6050][:count], [600, 610, 590, 605, 595][:count])
    assert first_of(lost, *[moved(1)] * 15) == "worse"


@pytest.mark.parametrize(
    ("cells", "direction"),
    [
        ([moved(0.8), *[moved(1)] * 63], "worse"),
        ([moved(1.2), *[moved(1)] * 63], "better"),
        ([moved(0.8)], "undecided"),
        ([moved(0.8)] * 64, "undecided"),
        ([moved(0.93)], "unclear"),
        ([moved(0.6)], "worse"),
        ([moved(0.8, is_link_limited=True)], "worse"),
        ([moved(0.8), moved(1, is_link_limited=True)], "undecided"),
        ([moved(0.8), moved(0.8), moved(0.8), moved(1, is_control=True)], "worse"),
        ([moved(0.6), moved(0.6, is_control=True)], "undecided"),
        ([moved(0.8, is_marked=True), moved(1)], "undecided"),
        ([moved(1.25, higher_is_better=False), moved(1)], "worse"),
        ([moved(0.8, higher_is_better=False), moved(1)], "better"),
        # Significant, and too small to matter.
        ([Series(STEADY * 4, scaled(STEADY * 4, 0.97))], "same"),
        ([Series(STEADY[:2], scaled(STEADY[:2], 0.5))], "undecided"),
        ([Series([], STEADY)], "undecided"),
        ([Series([0, 0, 0], STEADY)], "undecided"),
        ([Series(STEADY, [0, 0, 0])], "worse"),
        ([Series([1000] * 3, [800] * 3), moved(1)], "worse"),
        # A stalled repetition on each side hides the loss from a test of means.
        ([Series([*STEADY * 3, 10], [*scaled(STEADY * 3, 0.85), 10]), *[moved(1)] * 63], "worse"),
    ],
)
def test_a_loss_must_be_significant_and_not_the_machines(cells, direction):
    assert first_of(*cells) == direction


def test_what_convinces_among_two_cells_does_not_as_the_worst_of_many():
    lost = Series([960, 980, 1000, 1020, 1040], [840, 860, 880, 900, 920])
    assert (first_of(lost, moved(1)), first_of(lost, *[moved(1)] * 63)) == ("worse", "undecided")


def test_the_minimum_effect_can_be_lowered():
    lost = Series(STEADY * 4, scaled(STEADY * 4, 0.97))
    assert first_of(lost, moved(1), min_effect=0.02) == "worse"
