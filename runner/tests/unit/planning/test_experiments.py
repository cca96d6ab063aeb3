"""Experiment files, and the repetitions and placements that their settings call for."""

import pytest

from quicrig.basics.errors import UsageError
from quicrig.lanes.attach import Needs, Wiring, placed
from quicrig.planning.experiments import built_in_experiments, load_selections
from quicrig.planning.plan import duration_s, make_plan
from quicrig.planning.selection import choose
from quicrig.results.model import Attempt, Outcome, Sample, Selection
from quicrig.running.tally import Tally
from quicrig.testcase import Verdict
from support import cli
from support.cells import one_cell

TWO_PARTS = """\
format: 1
title: Offloads
stacks: quiche, picoquic
pairs: Same
settings: {size: 8GiB, GSO: on}
quick: {size: 1MiB}
parts:
  - {name: swept, sweeps: {gso: [on, off]}, collect: Perf}
  - {name: lab, clients: [quiche], pairs: all, profile: lab.yaml}
"""


def loaded(tmp_path, text, is_quick=False, **given):
    (tmp_path / "e.yaml").write_text(text)
    return load_selections(tmp_path / "e.yaml", Selection(**given), is_quick)


@pytest.mark.parametrize("is_quick", [False, True])
@pytest.mark.parametrize("name", built_in_experiments())
def test_every_cell_of_a_built_in_experiment_can_run(name, is_quick):
    for selection in load_selections(built_in_experiments()[name], Selection(), is_quick).values():
        plan = make_plan(choose(selection))
        assert len(plan.cells) > 1 and not plan.choice.notes
        assert {cell.skip_reason for cell in plan.cells} == {""}


def test_a_part_overrides_its_experiment(tmp_path):
    swept, lab = loaded(tmp_path, TWO_PARTS).values()
    assert (swept.settings, swept.sweeps) == (("size=8GiB",), ("gso=on,off",))
    assert (swept.same_stack, swept.collect, swept.profile) == (True, ("perf",), "local")
    assert (lab.servers, lab.clients, lab.same_stack) == (
        ("quiche", "picoquic"),
        ("quiche",),
        False,
    )
    assert (lab.profile, lab.experiment) == (str(tmp_path / "lab.yaml"), "Offloads: lab")


def test_quick_overrides_the_parts_and_the_command_line_all(tmp_path):
    given = {"settings": ["gso = auto"], "profile": "local", "servers": ["lsquic"]}
    for selection in loaded(tmp_path, TWO_PARTS, True, **given).values():
        assert (selection.settings, selection.sweeps) == (("size=1MiB", "gso = auto"), ())
        assert (selection.profile, selection.servers) == ("local", ("lsquic",))


@pytest.mark.parametrize(
    ("is_quick", "given", "kept"),
    [(False, [], ["Precision=1%"]), (True, [], []), (True, ["precision=5%"], ["precision=5%"])],
)
def test_quick_seeks_no_precision_unless_told_to(tmp_path, is_quick, given, kept):
    text = TWO_PARTS.replace("GSO: on", "Precision: 1%")
    for selection in loaded(tmp_path, text, is_quick, settings=given).values():
        assert [item for item in selection.settings if item.endswith("%")] == kept


@pytest.mark.parametrize(
    ("given", "wanted", "pairs"),
    [
        ({"servers": ["picoquic"]}, [], {"sockets": {"picoquic"}, "dpdk": {"picoquic-dpdk"}}),
        ({"must_include": "Quiche"}, [], {"sockets": {"quiche"}, "dpdk": {"quiche-dpdk"}}),
        ({"clients": ["quiche-dpdk"]}, [], {"dpdk": {"quiche-dpdk"}}),
        (
            {"servers": ["nginx", "quiceh"], "clients": ["quiceh"]},
            ["Sockets"],
            {"sockets": {"quiceh"}},
        ),
    ],
)
def test_the_command_line_narrows_each_part_to_its_own_datapath(given, wanted, pairs):
    parts = load_selections(built_in_experiments()["offloads"], Selection(**given), False, wanted)
    lineups = {name: choose(selection).lineup for name, selection in parts.items()}
    assert {name: {s.name for s, _ in own.pairs} for name, own in lineups.items()} == pairs


def test_an_unknown_part_is_named():
    with pytest.raises(UsageError, match="Did you mean 'dpdk'"):
        load_selections(built_in_experiments()["offloads"], Selection(), False, ["dpkd"])


def test_an_experiment_may_bring_its_own_stacks(tmp_path):
    (tmp_path / "stacks.json").write_text('{"otter": {"image": "otter"}}')
    [selection] = loaded(
        tmp_path, "format: 1\nimplementations: stacks.json\nstacks: otter"
    ).values()
    assert list(choose(selection).lineup.entries) == ["otter"]


def test_an_estimate_shares_the_simulated_cells_among_the_jobs():
    cells = make_plan(choose(Selection(servers=["quiche"], tests=["handshake", "retry"]))).cells
    assert duration_s(cells, 1) == 4 * duration_s(cells, 4) > 4 * duration_s(cells, 999) > 0


def test_quick_sweeps_no_precision(tmp_path):
    text = TWO_PARTS.replace("gso: [on, off]", "precision: [1%, 2%]")
    for is_quick, swept in ((False, {"precision=1%,2%"}), (True, set())):
        selections = loaded(tmp_path, text, is_quick).values()
        assert {item for selection in selections for item in selection.sweeps} == swept


def test_an_estimate_says_what_precision_can_add():
    line = "run -s quiche -c quiche -t bulkgoodput --set size=500MB --estimate"
    assert "precision" not in cli.invoke(*line.split()).stderr
    done = cli.invoke(*line.split(), "--set", "precision=1%")
    assert "Further repetitions can add up to 1 min 30 s" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("8GiB", "big", "e.yaml:5: settings.size: 'big'"),
        ("GSO", "gos", "e.yaml:5: settings.gos: unknown setting 'gos'. Did you mean 'gso'"),
        ("[on, off]", "[on, maybe]", "e.yaml:8: parts.0.sweeps.gso: 'maybe'"),
        ("collect", "colect", "e.yaml:8: parts.0.colect: unknown key. Did you mean 'collect'"),
        ("name: lab", "name: SWEPT", "e.yaml:9: parts.1.name: another part has this name"),
        ("name: lab", "name: ../up", "e.yaml:9: parts.1.name"),
        ("1MiB", "0", "e.yaml:6: quick.size"),
        ("format: 1", "format: 2", "Upgrade it"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, said):
    with pytest.raises(UsageError) as raised:
        loaded(tmp_path, TWO_PARTS.replace(old, new))
    assert said in str(raised.value)


def test_an_estimate_needs_no_docker_and_makes_no_directory(tmp_path):
    done = cli.invoke("run", "matrix", "--estimate", env={"PATH": ""}, cwd=tmp_path)
    assert done.status == 0 and "64 cells, about " in done.stderr
    assert list(tmp_path.iterdir()) == []


def played(cell, rates):
    """The folders of the trials in the order in which they are called for, and the result."""
    tally, folders, rates = Tally(cell, retries=0), [], iter(rates)
    while left := tally.trials_left():
        trial = left[0]
        folders.append(trial.folder.rpartition("/")[2])
        made = Attempt(outcome=Outcome.PASSED, purpose=trial.purpose, repetition=trial.repetition)
        tally.add(made, Verdict(sample=Sample(goodput_mbps=next(rates))))
    return folders, tally.result()


def test_warming_up_and_collecting_give_no_sample():
    folders, result = played(one_cell(collect=["perf", "gaps"]), range(8))
    assert folders == ["warmup-1", "1", "2", "3", "4", "5", "perf-1", "gaps-1"]
    assert [sample.goodput_mbps for sample in result.samples] == [1, 2, 3, 4, 5]
    assert [sample.goodput_mbps for sample in result.warmups] == [0]
    assert played(one_cell(settings=["repetitions=2"]), [1, 2])[0] == ["1", "2"]


def test_repetitions_go_on_until_the_interval_is_narrow_enough_or_say_that_it_is_not():
    cell = one_cell(settings=["precision=2%", "max_repetitions=30", "warmup=0"])
    _, steady = played(cell, [100] * 99)
    _, settling = played(cell, [80, 120, 90, 110] + [100] * 99)
    _, wild = played(cell, [50, 150] * 99)
    assert len(steady.samples) == 5 < len(settling.samples) < 30 == len(wild.samples)
    assert steady.warnings == settling.warnings == ()
    assert "after 30 samples the interval is still wider than ±2%" in wild.warnings[0]


@pytest.mark.parametrize(
    ("settings", "cores"),
    [
        ([], [(3,), (2,)]),
        (["server.core=0"], [(0,), (2,)]),
        (["server.core=2"], [(2,), (3,)]),
        (["core=1"], [(1,), (1,)]),
        (["core=any", "client.core=0"], [(), (0,)]),
    ],
)
def test_the_setting_core_places_the_roles(settings, cores):
    wiring = Wiring(
        "", (), {"server": Needs(cores=(3,)), "client": Needs(cores=(2,))}, {}, "client"
    )
    needs = placed(wiring, one_cell(settings=settings), is_one_host=True).needs
    assert [needs[role].cores for role in ("server", "client")] == cores
