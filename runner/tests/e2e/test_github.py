"""The action's and the workflow's own commands, with quicrig installed outside the checkout."""

from xml.etree import ElementTree

import pytest

from quicrig import __version__
from quicrig.results import load_run
from support.github import Runner


@pytest.fixture(scope="module")
def runner(tmp_path_factory, image):
    for name in ("tools", "sim", "quiche", "picoquic"):
        image(name)
    return Runner(tmp_path_factory.mktemp("runner"))


def test_the_installed_command_is_the_one_that_runs(runner, tmp_path):
    found, version = runner.shell(
        "type -p quicrig; quicrig --version", tmp_path
    ).stdout.splitlines()
    assert (found, version) == (
        str(runner.summary.parent / "quicrig/bin/quicrig"),
        f"quicrig {__version__}",
    )


def test_the_action_gates_a_stack_against_pinned_peers(runner, image, tmp_path):
    def action(log_dir, **inputs):
        common = {"name": "my $(stack)", "role": "client", "servers": "picoquic", "tests": "H"}
        done = runner.action(tmp_path, {**common, "log-dir": log_dir, **inputs})
        assert (tmp_path / log_dir).exists(), done.stderr
        report = ElementTree.parse(tmp_path / log_dir / "junit.xml").getroot()
        return done.returncode, report.get("failures"), load_run(tmp_path / log_dir)

    # In the base, the peer has another image than it would get today.
    *verdict, base = action(
        "the base", image=image("quiche"), arguments="-r picoquic=quicrig/quiche"
    )
    assert verdict == [0, "0"]

    # The base image holds no endpoint.
    broken = {"image": image("base"), "base": "the base"}
    *verdict, run = action("broken", **broken)
    assert verdict == [1, "1"]
    assert run.stacks["picoquic"].image_id == base.stacks["picoquic"].image_id
    comment = (tmp_path / "broken/comparison.md").read_text()
    assert comment.startswith("## 1 regression in 1 cell") and comment in runner.summary.read_text()
    assert r"the image of my \$(stack) changed" in comment and "of picoquic" not in comment

    (tmp_path / "known.yaml").write_text("format: 1\nfailures: [{test: handshake, reason: soon}]")
    *verdict, run = action("excused", **broken, **{"known-failures": "known.yaml"})
    assert (verdict, run.cells[0].outcome) == ([0, "0"], "failed")


def test_the_workflow_fans_out_merges_and_makes_the_site(runner, tmp_path):
    inputs = {"servers": "quiche", "clients": "quiche,picoquic", "tests": "H", "size": "16MiB"}
    for shard in (1, 2):
        context = {"matrix.shard": shard, "strategy.job-total": 2}
        runner.job("interop", tmp_path / f"shard-{shard}", inputs, context)
        assert len(load_run(runner.artifacts / f"run-shard-{shard}").cells) == 1
    runner.job("throughput", tmp_path / "throughput", inputs)
    runner.job("publish", tmp_path / "publish", inputs)

    run = load_run(runner.artifacts / "merged")
    assert sorted((c.test, c.client, c.outcome, len(c.samples)) for c in run.cells) == [
        ("bulkgoodput", "picoquic", "passed", 5),
        ("bulkgoodput", "quiche", "passed", 5),
        ("handshake", "picoquic", "passed", 0),
        ("handshake", "quiche", "passed", 0),
    ]
    assert run.notes == () and "4 of 4 passed" in runner.summary.read_text()
    site = runner.artifacts / "pages"
    assert (site / "index.html").exists() and not [*site.rglob("*.pcap")]
    assert len([*site.rglob("output.txt")]) == 12
