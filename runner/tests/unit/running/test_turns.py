"""An image and its baseline: their cells, their order, and when they have had turns enough."""

import random

import pytest

from quicrig.basics.errors import UsageError
from quicrig.planning.plan import make_plan
from quicrig.planning.selection import choose, command_for
from quicrig.results import GOODPUT
from quicrig.results.model import Attempt, Outcome, Sample, Selection
from quicrig.results.pairs import paired_shift, ratios_of
from quicrig.running.tally import Tally
from quicrig.running.turns import further_turns, in_turns, partners_in
from quicrig.testcase import Verdict


def plan_of(servers=("quiche",), clients=("quiche",), **fields):
    fields = {"tests": ["bulkgoodput"], "baselines": ["quiche=old"], **fields}
    return make_plan(choose(Selection(servers=servers, clients=clients, **fields)))


def test_each_cell_of_the_stack_gets_its_like_with_the_earlier_image():
    plan = plan_of(["quiche-dpdk", "lsquic"], ["quiche", "picoquic"])
    assert [(cell.server.name, cell.client.name) for cell in plan.cells] == [
        ("quiche-dpdk", "quiche"),
        ("quiche-base-dpdk", "quiche-base"),
        ("lsquic", "quiche"),
        ("lsquic", "quiche-base"),
        ("quiche-dpdk", "picoquic"),
        ("quiche-base-dpdk", "picoquic"),
        ("lsquic", "picoquic"),
    ]
    assert len(partners_in(plan.cells)) == 6 and not any(c.skip_reason for c in plan.cells)
    again = command_for(plan.choice.selection, plan.cells[1], 0)
    assert "-s quiche-dpdk -c quiche " in again and again.endswith("-r quiche=old")


@pytest.mark.parametrize("shard", ["1/3", "2/3", "3/3"])
def test_a_shard_has_both_or_neither(shard):
    cells = plan_of(clients=["quiche", "picoquic", "lsquic"], shard=shard).cells
    assert len(cells) == len(partners_in(cells)) == 2


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"baselines": ["lsquic=old"]}, "no selected pair includes 'lsquic'"),
        ({"baselines": ["quiche"]}, "--baseline takes NAME=IMAGE"),
        ({"baselines": ["quiche=a", "QUICHE=b"]}, "there is one already"),
        ({"settings": ["precision=1%"]}, "Leave out precision"),
    ],
)
def test_a_baseline_that_cannot_be_meant_is_refused(fields, said):
    with pytest.raises(UsageError, match=said):
        plan_of(**fields)


def played(cells, seed, factor):
    """On a machine that changes between two speeds. Returns the trials and the gate's finding."""
    source, speed = random.Random(seed), 1
    tallies = {cell.key: Tally(cell, 0, is_paired=True) for cell in cells}
    trials = in_turns([trial for each in tallies.values() for trial in each.trials_left()], seed)
    for trial in trials:
        speed = 1.75 - speed if source.random() < 0.1 else speed
        rate = speed * source.gauss(1000, 30) * (1 if trial.cell.is_baseline else factor)
        made = Attempt(outcome=Outcome.PASSED, purpose=trial.purpose, repetition=trial.repetition)
        tallies[trial.cell.key].add(made, Verdict(sample=Sample(goodput_mbps=rate)))
        trials += further_turns(*tallies.values(), 1, seed)
    new, old = tallies.values()
    return trials, paired_shift(ratios_of(old.samples, new.samples, GOODPUT), GOODPUT, 1, 0.05)


def test_the_order_is_random_and_balanced():
    cells, beginnings = plan_of().cells, set()
    for seed in range(10):
        trials = [t for t in played(cells, seed, 1)[0] if t.purpose == "result"]
        assert [t.repetition for t in trials] == [n // 2 + 1 for n in range(len(trials))]
        firsts = [trial.cell.is_baseline for trial in trials[::2]]
        assert firsts[::2] == [not first for first in firsts[1::2]]
        beginnings.add(tuple(firsts[:6]))
    assert len(beginnings) > 3


@pytest.mark.parametrize(
    ("factor", "directions"), [(1, "same"), (0.85, "worse"), (1.2, "better unclear")]
)
def test_it_stops_once_it_can_tell_and_its_interval_holds_although_it_stopped(factor, directions):
    cells = plan_of().cells
    found = [played(cells, seed, factor)[1] for seed in range(40)]
    assert sum(each.direction in directions.split() for each in found) >= 38
    assert sum(each.interval[0] <= factor - 1 <= each.interval[1] for each in found) >= 38
    assert min(each.pairs for each in found) == 8


def test_it_gives_up_at_the_limit():
    _, found = played(plan_of(settings=["max_repetitions=6"]).cells, 1, 0.5)
    assert (found.direction, found.pairs, found.interval) == ("undecided", 6, None)
