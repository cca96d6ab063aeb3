"""quicrig installed outside the checkout: by the GitHub action, from a wheel, and from git."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from quicrig import __version__
from quicrig.basics import resources
from quicrig.results.model import load_run
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images import all_recipes
from support import manual
from support.github import Runner
from support.runs import result, run_of, saved
from support.stacks import IS_FULL
from support.users import UID, as_ordinary_user, python_for_all

PRINT_IMAGES = """
from quicrig.basics import resources
from quicrig.stacks import entries, images
print(resources.ROOT)
print(*sorted(r.reference for r in images.all_recipes(entries.built_in_entries()).values()))
"""

CRASHING_CHECK = """
from dataclasses import replace
from quicrig.planning.catalog import load_tests

TESTS = [replace(load_tests()["handshake"], name="crash", abbreviation="X", check=lambda _: 1 / 0)]
"""


@pytest.fixture(scope="module")
def shared_folder():
    """Unlike pytest's own folders, another user can enter it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def runner(shared_folder, image):
    for name in ("tools", "sim", "quiche", "picoquic"):
        image(name)
    return Runner(shared_folder, python_for_all().parent)


def call(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(folder):
    build = ("hatchling", "build", "--target=wheel", f"--directory={folder}")
    call(sys.executable, "-m", *build, cwd=resources.ROOT)
    [built] = folder.glob("*.whl")
    return built


def git_url(folder):
    """A repository of the files as they are now, since the checkout may be none, or be behind."""
    git = ("git", f"--git-dir={folder}/quicrig.git", "-c", "user.name=t", "-c", "user.email=t@t")
    call(*git, "init", "--quiet", "--bare")
    for step in (("add", "--all"), ("commit", "--quiet", "--no-verify", "--message=all")):
        call(*git, "--work-tree=.", *step, cwd=resources.ROOT)
    return f"git+file://{folder}/quicrig.git"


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

    # This image holds no endpoint.
    broken = {"image": image("runtime"), "base": "the base"}
    *verdict, run = action("broken", **broken)
    assert verdict == [1, "1"]
    assert run.stacks["picoquic"].image_id == base.stacks["picoquic"].image_id
    comment = (tmp_path / "broken/comparison.md").read_text()
    assert comment.startswith("## 1 regression in 1 cell") and comment in runner.summary.read_text()
    assert r"the image of my \$(stack) changed" in comment and "of picoquic" not in comment

    (tmp_path / "known.yaml").write_text("format: 1\nfailures: [{test: handshake, reason: soon}]")
    *verdict, run = action("excused", **broken, **{"known-failures": "known.yaml"})
    assert (verdict, run.cells[0].outcome) == ([3, "0"], "failed"), "nothing passed"


def test_a_default_peers_own_fault_leaves_the_job_green(runner, image, tmp_path):
    inputs = {"name": "mine", "image": image("debian-quic-go"), "role": "client"}
    # The stall would last a minute.
    done = runner.action(tmp_path, {**inputs, "tests": "H,BP", "arguments": "--set timeout=25"})
    assert (done.returncode, runner.outputs) == (0, {"complete": "true"}), done.stdout + done.stderr
    failed = [cell for cell in load_run(tmp_path / "quicrig-run").cells if cell.outcome != "passed"]
    assert [(cell.server, cell.test, cell.outcome) for cell in failed] == [
        ("quiche", "rebind-port", "failed")
    ]
    assert "too large" not in failed[0].reason, "the adapter keeps to quic-go's limit"


def test_the_action_gates_a_stack_against_its_base_image(runner, image, tmp_path):
    inputs = {"name": "mine", "role": "client", "servers": "picoquic", "tests": "H"}
    # The image `runtime` holds no endpoint.
    for new, old, status in (("runtime", "quiche", 1), ("quiche", "runtime", 0)):
        images = {"image": image(new), "base-image": image(old), "log-dir": new}
        assert runner.action(tmp_path, inputs | images).returncode == status
    assert "### Now passing (1)" in (tmp_path / "quiche/comparison.md").read_text()


def test_a_run_with_an_error_is_compared_but_is_no_base(runner, image, tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/crash.py").write_text(CRASHING_CHECK)
    saved(tmp_path / "base", run_of(result(test="crash", server="picoquic", client="mine")))
    inputs = {"name": "mine", "image": image("quiche"), "role": "client", "servers": "picoquic"}
    inputs |= {"tests": "crash", "arguments": "--testcases tests", "base": "base", "pin": "false"}
    done = runner.action(tmp_path, inputs)
    assert (done.returncode, runner.outputs) == (3, {"complete": "false"}), done.stderr
    assert "the check crashed" in (tmp_path / "quicrig-run/comparison.md").read_text()


def test_the_workflow_fans_out_merges_and_makes_the_site(runner, tmp_path):
    inputs = {"servers": "quiche", "clients": "picoquic", "tests": "H,S", "size": "16MiB"}
    for shard in (1, 2):
        context = {"matrix.shard": shard, "strategy.job-total": 2}
        runner.job("interop", tmp_path / f"shard-{shard}", inputs, context)
        assert len(load_run(runner.artifacts / f"run-shard-{shard}").cells) == 1
    runner.job("throughput", tmp_path / "throughput", inputs)
    runner.job("publish", tmp_path / "publish", inputs)

    run = load_run(runner.artifacts / "merged")
    assert sorted((c.test, c.client, c.outcome) for c in run.cells) == [
        (test, "picoquic", "passed") for test in ("bulkgoodput", "handshake", "retry")
    ]
    # Each disturbed one is taken again.
    assert 5 <= sum(len(cell.samples + cell.set_aside) for cell in run.cells) <= 10
    assert run.notes == () and "3 of 3 passed" in runner.summary.read_text()
    site = runner.artifacts / "pages"
    assert (site / "index.html").exists() and not [*site.rglob("*.pcap")]
    assert len([*site.rglob("output.txt")]) == sum(len(cell.attempts) for cell in run.cells)


@pytest.mark.parametrize("package", [wheel, git_url] if IS_FULL else [wheel])
def test_an_ordinary_user_runs_an_installed_copy_anywhere(runner, shared_folder, tmp_path, package):
    programs, home = runner.venv / "bin", shared_folder / f"{package.__name__} home"
    pip = ("env", "--unset=PYTHONPATH", programs / "pip")
    call(*pip, "install", "--quiet", "--no-deps", "--force-reinstall", package(tmp_path))
    home.mkdir()
    shutil.chown(home, UID)

    # Equal digests mean that the package holds every source of every image.
    root, images = as_ordinary_user(home, programs / "python", "-c", PRINT_IMAGES).splitlines()
    assert Path(root).is_relative_to(runner.venv)
    assert images.split() == sorted(r.reference for r in all_recipes(built_in_entries()).values())

    line = "run -s quiche -c picoquic -t H,BG --set size=16MiB --set repetitions=1 -l run"
    line += " --set retakes=0"
    as_ordinary_user(home, programs / "quicrig", *line.split())
    as_ordinary_user(home, programs / "quicrig", "report", "run", "-o", "site")
    cells = json.loads((home / "run/run.json").read_text())["cells"]
    assert [(cell["outcome"], len(cell["samples"])) for cell in cells] == [
        ("passed", 0),
        ("passed", 1),
    ]
    assert (home / "site/index.html").exists() and [*home.glob("run/*/*/sim/*.pcap")]
    assert {os.lstat(path).st_uid for path in home.rglob("*")} == {UID}


def test_the_tutorial_takes_a_stack_to_dpdk_from_the_installed_package(runner, tmp_path):
    def follow(heading):
        commands = manual.blocks("bypass.md", heading, "sh")
        # Its downloads need not be long here.
        commands = commands.replace("-t bulkgoodput", "--set size=16MiB -t bulkgoodput")
        commands = commands.replace("repetitions=3", "repetitions=1 --set retakes=0")
        commands = commands.replace("duration=1", "duration=0.3")
        return manual.follow(commands, tmp_path, [runner.venv / "bin/quicrig"])

    said, _ = follow("Start with a stack that works")
    assert re.search(r"^quicrig/mine: \d+ ok\.$", said, re.MULTILINE), said
    assert all(f" {name} " in said for name in ("memif", "clock", "repeat", "workload"))
    _, runs = follow("Measure it")
    outcomes = {
        (run["profile"], cell["server"], cell["test"]): cell["outcome"]
        for run in runs.values()
        for cell in run["cells"]
        if cell["server"].startswith("mine")
    }
    places = [("local", "mine"), ("local", "mine-xdp"), ("local-memif", "mine-dpdk")]
    tests = ("bulkgoodput", "requestrate")
    assert outcomes == {(*place, test): "passed" for place in places for test in tests}
    assert "mine-dpdk" in (tmp_path / "site/history/index.js").read_text()
