import pytest

from quicrig.running.scheduler import lanes_worth_starting
from quicrig.running.tally import Trial
from support.cells import planned


@pytest.mark.parametrize(
    ("test", "pairs", "jobs", "lanes"),
    [
        ("interop", 1, 32, 5),
        ("interop", 1, 2, 2),
        ("interop", 10, 8, 8),
        ("handshakeloss", 3, 8, 3),
        ("handshake", 3, 8, 1),
    ],
)
def test_a_lane_is_started_only_if_it_shortens_the_run(test, pairs, jobs, lanes):
    trials = [Trial(cell) for cell in planned(test=test)] * pairs
    assert lanes_worth_starting(trials, jobs) == lanes
