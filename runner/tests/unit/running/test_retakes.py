"""A disturbed sample is marked, taken again, and kept out of the figure."""

import cProfile
import csv
import io
import pstats

from quicrig.reports.sample_table import samples_csv
from quicrig.reports.tables import matrices
from quicrig.results import GOODPUT
from quicrig.results.model import Attempt, Outcome, Sample
from quicrig.results.summary import upstream_result
from quicrig.running.tally import Tally
from quicrig.testcase import Verdict
from support.cells import one_cell
from support.runs import run_of

BUSY = "the host was busy"


def after(rates, *settings, earlier=None):
    """A rate below 10 is disturbed, and one above 1000 short. Also tells if the cell is done."""
    tally = Tally(one_cell(settings=["repetitions=3", *settings]), 0, earlier)
    for rate in rates:
        doubts = {"marks": ["disturbed"], "warnings": [BUSY]} if rate < 10 else {}
        doubts |= {"marks": ["short"]} if rate > 1000 else {}
        sample = Sample(goodput_mbps=rate, verified=True, **doubts)
        made = Attempt(outcome=Outcome.PASSED, repetition=tally.trials_left()[0].repetition)
        tally.add(made, Verdict(sample=sample, warnings=sample.warnings))
    return tally.result(), tally.is_decided


def test_it_is_taken_again_also_after_a_resume():
    begun, is_decided = after([100, 1, 102])
    assert not is_decided
    for cell, is_decided in (after([100, 1, 102, 2, 104]), after([2, 104], earlier=begun)):
        assert (is_decided, cell.values(GOODPUT), cell.warnings) == (True, [100, 102, 104], ())
        assert [sample.repetition for sample in cell.set_aside] == [2, 4]


def test_the_retakes_have_a_limit():
    assert after([100, 1, 2, 3, 4, 5])[1] and after([100, 1, 2], "retakes=0")[1]


def test_a_figure_with_no_sound_sample_is_marked_in_every_output():
    cell, _ = after([1, 2, 3, 4, 5, 6])
    run = run_of(cell)
    assert cell.warnings == (BUSY,)
    assert "(disturbed)" in str(next(matrices(run)).entries)
    assert upstream_result(run, "")["measurements"][0][0]["details"].endswith("Mbps, disturbed")
    rows = csv.DictReader(io.StringIO(samples_csv([("run", run)])))
    assert {(row["marks"], row["warnings"]) for row in rows} == {("disturbed", BUSY)}


def test_a_short_one_is_taken_again_unless_the_user_chose_the_size():
    cell, is_decided = after([2000, 100, 102, 104])
    assert (is_decided, cell.values(GOODPUT)) == (True, [100, 102, 104])
    cell, is_decided = after([2000, 100, 102], "size=1MiB")
    assert (is_decided, cell.values(GOODPUT)) == (True, [2000, 100, 102])


def test_an_attempt_costs_the_same_however_many_went_before():
    tally, calls = Tally(one_cell(settings=["repetitions=10000", "warmup=0"]), 0), []
    verdict = Verdict(sample=Sample(goodput_mbps=1))
    for repetition in range(1, 9001):
        made = Attempt(outcome=Outcome.PASSED, repetition=repetition)
        if repetition not in (10, 9000):
            tally.add(made, verdict)
            continue
        with cProfile.Profile() as profile:
            tally.add(made, verdict)
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[1] <= 2 * calls[0] < 1000
