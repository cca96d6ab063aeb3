"""What other people's files say of their conditions reaches every output."""

import csv
import io
import json

import pytest

from quicrig.results.model import StackInfo, load_run
from support.cli import invoke
from support.inputs import INPUTS
from support.runs import measured, result, run_of, saved
from support.sites import listed_runs


@pytest.fixture
def quicrig(tmp_path):
    """Runs a command line in which each input's name stands for the run that it is imported as."""

    def run(line):
        for word in line.split():
            for file in INPUTS.glob(f"{word}.[jc]s*"):
                assert invoke("import", file, "-l", word, cwd=tmp_path).status == 0
        return invoke(*line.split(), cwd=tmp_path)

    return run


def rows_of(finished):
    return [*csv.DictReader(io.StringIO(finished.stdout))]


@pytest.mark.parametrize(
    ("pair", "keys"),
    [
        ("tum-clean tum-lossy", ["delay", "loss"]),
        ("tum-small-buffer tum-large-buffer", ["server_implementation_params.rmem_value"]),
    ],
)
def test_compare_merge_the_csv_and_the_site_name_what_differs(quicrig, tmp_path, pair, keys):
    compared, merged = quicrig(f"compare {pair}"), quicrig(f"merge {pair} -l whole")
    assert merged.status == 2 and not (tmp_path / "whole").exists()
    first, *_, last = rows_of(quicrig(f"export {pair}"))
    assert quicrig(f"report {pair} -o site").status == 0
    variants = [run["variant"] for run in listed_runs(tmp_path / "site")]
    for key in keys:
        assert f"{key} from" in compared.stdout and f"{key} from" in merged.stderr
        assert first[f"conditions.{key}"] != last[f"conditions.{key}"]
        assert f"{key}=" in "".join(variants) and len(set(variants)) == 2


@pytest.mark.parametrize("key", ["bandwidth_limit", "corruption", "reorder_packets", "future_knob"])
def test_every_other_link_setting_is_a_condition(quicrig, tmp_path, key):
    data = json.loads((INPUTS / "tum-clean.json").read_text())
    (tmp_path / "other.json").write_text(json.dumps(data | {key: "7"}))
    quicrig("import other.json -l other")
    assert "from the default to 7" in quicrig("merge tum-clean other -l whole").stderr


def test_a_forks_figures_are_shown_in_their_own_units(quicrig):
    compared = quicrig("compare fork-figures fork-figures-slower")
    assert "9,100 kbit/s, a mean -> 900 kbit/s" in compared.stdout
    assert "70 (± 1) ms -> 700 (± 1) ms" in compared.stdout
    assert compared.status == 3 and "No regression" not in compared.stdout
    rows = {row["test"]: row for row in rows_of(quicrig("export fork-figures --every-cell"))}
    assert (rows["completion"]["figure.mean"], rows["completion"]["figure.unit"]) == ("70.0", "ms")
    assert "9.1" in rows["goodput"].values()


def test_a_fork_may_name_its_tests_only_once(quicrig, tmp_path):
    quicrig("export fork-no-names")
    handshake, sat = load_run(tmp_path / "fork-no-names").cells
    assert (handshake.test, sat.test) == ("handshake", "sat")
    assert [sample.goodput_mbps for sample in sat.samples] == [5.9, 6.0, 6.1]


def test_a_table_of_samples(quicrig):
    rows = rows_of(quicrig("export samples-table"))
    assert [row["goodput_mbps"] for row in rows] == ["4100.5", "4120.0", "4090.2"]


def test_a_file_for_each_repetition_is_pooled_if_the_conditions_agree(quicrig, tmp_path):
    data = json.loads((INPUTS / "tum-clean.json").read_text())
    for number, rate in enumerate((10.0, 20.0, 30.0)):
        data["measurements"][0][0]["details"] = [rate]
        (tmp_path / "one.json").write_text(json.dumps(data))
        quicrig(f"import one.json -l r{number}")
    assert quicrig("merge r0 r1 r2 --pool -l whole").status == 0
    assert [row["goodput_mbps"] for row in rows_of(quicrig("export whole"))] == [
        "10.0",
        "20.0",
        "30.0",
    ]
    assert quicrig("merge r0 tum-lossy --pool -l mixed").status == 2


def test_an_import_invents_no_datapath_and_no_tier(quicrig, tmp_path):
    quicrig("export tum-dpdk-names")
    stacks = load_run(tmp_path / "tum-dpdk-names").stacks.values()
    assert {(stack.datapath, stack.tier) for stack in stacks} == {("unknown", "unknown")}


def test_stacks_that_only_share_a_name_stay_apart(quicrig, tmp_path):
    ours = run_of(
        result(server="quiche", client="quiche"), stacks={"quiche": StackInfo(tier="tuned")}
    )
    saved(tmp_path / "ours", ours)
    quicrig("report ours tum-same-name -o site")
    badges = {f.name: f.read_text() for f in (tmp_path / "site/badges").iterdir()}
    assert len(badges) == 2 and "fail" not in badges["quiche.svg"]


def test_the_samples_of_an_interrupted_measurement_are_exported_as_unfinished(quicrig, tmp_path):
    saved(tmp_path / "cut", run_of(result(), unfinished=[measured([5, 6])]))
    rows = rows_of(quicrig("export cut"))
    assert [(r["goodput_mbps"], r["outcome"]) for r in rows] == [
        ("5.0", "unfinished"),
        ("6.0", "unfinished"),
    ]


def test_logs_that_a_merge_cannot_copy_are_named(quicrig, tmp_path):
    attempts = [{"outcome": "passed", "logs": "a_b/handshake"}]
    for name, client in (("x", "b"), ("y", "c")):
        saved(tmp_path / name, run_of(result(client=client, attempts=attempts)))
    (tmp_path / "x/a_b/handshake").mkdir(parents=True)
    (tmp_path / "x/a_b/handshake/output.txt").symlink_to("gone")
    said = quicrig("merge x y -l whole").stderr
    assert "left out: a_b/handshake/output.txt of x" in said and "a_b/handshake of y" in said


def test_an_experiments_folder_is_exported_and_compared_part_by_part(quicrig, tmp_path):
    for name, rate in (("old", 1000), ("new", 100)):
        saved(tmp_path / name / "same", run_of(measured([1, 2, 3])))
        saved(tmp_path / name / "slower", run_of(measured([rate, rate + 1, rate + 2])))
    assert {row["run"] for row in rows_of(quicrig("export old"))} == {"old/same", "old/slower"}
    compared = quicrig("compare old new")
    assert compared.status == 1 and "Part same\nNo regression" in compared.stdout
    assert [quicrig(f"compare {line}").status for line in ("old new/same", "new/same")] == [2, 2]
