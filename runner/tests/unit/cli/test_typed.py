"""What people type is read as they mean it, or refused with the cause and the fix."""

import subprocess

import pytest

from support import cli
from support.inputs import INPUTS
from support.runs import measured, run_of, saved

NO_DOCKER = {"PATH": ""}
ONE_PAIR = "-s quiche -c quiche -t bulkgoodput"


def estimate(line, folder, **env):
    return cli.invoke("run", "--estimate", *line.split(), cwd=folder, env=NO_DOCKER | env)


def assert_refused(finished, *words):
    [said] = finished.stderr.splitlines()
    assert finished.status == 2 and all(each in said for each in words), said


def test_an_entry_that_lacks_a_space_excuses_nothing():
    line = "compare run-passed.json run-failed.json --known-failures known-no-space.yaml"
    assert_refused(cli.invoke(*line.split(), cwd=INPUTS), "known-no-space.yaml:4", "`gso: on`")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("sweep-no-brackets.yaml", [":3:", "'1500' has no value", "[a, b]"]),
        ("settings-no-space.yaml", [":3:", "`size: 8GiB`"]),
        ("aliases-in-a-key.yaml", [":2:", "a key must be a word"]),
        ("tum-config.yml", ["TUM's framework", "-s quiche,picoquic", "size=512MiB"]),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused(name, words):
    assert_refused(estimate(name, INPUTS), name, *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("parts: [{name: a, clients: picoquic, quiche}]", [":2:", "'quiche' has no value"]),
        ("settings: {size: 1,5GiB}", [":2:", "a fraction as 1.5"]),
        ("settings:\n  size: 1,5GiB", [":3:", "'1,5GiB'"]),
        ("settings: {size: 1MiB, Size: 2MiB}", [":2:", "'Size' appears twice"]),
        ("sweeps: {size: [1, 2, 4MiB]}", [":2:", "ambiguous"]),
        ("settings: {size: }", [":2:", "no value"]),
        ("colour:", [":2:", "unknown key"]),
        ("tests: *loss", [":2:", "Put the value in quotes"]),
        ("---\nformat: 1", [":3:", "a second YAML document"]),
        ("settings:\n\tsize: 1MiB", [":3:", "not with tabs"]),
    ],
)
def test_a_mistake_in_an_experiment_names_its_line_and_its_fix(tmp_path, text, words):
    (tmp_path / "e.yaml").write_text(f"format: 1\n{text}\n")
    assert_refused(estimate("e.yaml", tmp_path), "e.yaml", *words)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--sweep size=1,2,4MiB", ["ambiguous"]),
        ("--sweep timeout=1,2min", ["ambiguous"]),
        ("-s quiche, picoquic", ["`quiche,picoquic`"]),
        ("--pin absent", ["absent: No such file"]),
        ("--known-failures absent.yaml", ["absent.yaml: No such file"]),
        ("-j absent/result.json", ["its directory does not exist"]),
    ],
)
def test_a_mistake_on_the_command_line_shows_in_an_estimate_too(tmp_path, line, words):
    assert_refused(estimate(line, tmp_path), *words)


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("--sweep size=1048576,4MiB", 2),
        ("--set gso=true", 1),
        ("--sweep gso=on,off,", 2),
        ("--sweep GSO=On,false,off", 2),
        ("--profile LOCAL", 1),
        ("-r QUICHE=other", 1),
    ],
)
def test_ordinary_spellings_are_accepted(tmp_path, line, cells):
    done = estimate(f"{ONE_PAIR} {line}", tmp_path)
    assert done.status == 0 and f"This run: {cells} cell" in done.stderr, done.stderr


def test_yaml_may_merge_keys_and_name_the_home_folder(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "lab.yaml").write_text(
        "format: 1\nserver: &side {attachment: veth}\nclient:\n  <<: *side\n"
    )
    (tmp_path / "e.yaml").write_text(
        "format: 1\nstacks: quiche\nprofile: ~/lab.yaml\nsweeps:\n  mtu: 1280,1400,1500\n"
    )
    done = estimate("e.yaml", tmp_path, HOME=str(home))
    assert done.status == 0 and "3 cells" in done.stderr, done.stderr


def test_a_tilde_is_the_home_folder_and_a_dash_is_standard_output(tmp_path):
    (work := tmp_path / "work").mkdir()
    options = {"cwd": work, "env": {"HOME": str(tmp_path)}}
    assert cli.invoke("import", INPUTS / "tum-clean.json", "--log-dir=~/x", **options).status == 0
    assert "goodput_mbps" in cli.invoke("export", "~/x", "-o", "-", **options).stdout
    assert cli.invoke("compare", "~/x", "~/x", "--min-effect", "5%", **options).status == 0
    assert cli.invoke("export", "", **options).status == 2
    assert list(work.iterdir()) == []


@pytest.mark.parametrize("target", ["run/run.json", ".", "run/junit.xml"])
def test_upstreams_result_cannot_take_the_place_of_something_else(tmp_path, target):
    refused = cli.invoke("run", "-l", "run", "-j", target, cwd=tmp_path, env=NO_DOCKER)
    assert_refused(refused, "-j", "Name another file")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("rate", "status"), [("0.1", 0), ("1%", 0), ("much", 2), ("101", 2)])
def test_a_scenario_is_checked_before_anything_starts(tmp_path, rate, status):
    link = "--delay=15ms --bandwidth=10Mbps --queue=25 --rate_to_server=0"
    (tmp_path / "mine.py").write_text(
        "from quicrig.testcase import TestCase, Verdict\n"
        "TESTS = [TestCase(name='mine', abbreviation='my', description='', files=(1,), "
        f"check=lambda _: Verdict(), scenario='drop-rate {link} --rate_to_client={rate}')]\n"
    )
    done = estimate("--testcases . -t mine", tmp_path)
    assert done.status == status, done.stderr
    assert ("expected a percentage" in done.stderr) == bool(status)


def test_a_bad_path_or_a_full_output_is_a_message_and_never_status_1(tmp_path):
    run = saved(tmp_path / "run", run_of(measured([1, 2])))
    for line in (f"export {'x' * 300}", f"export run -o {'x' * 300}", f"report run -o {'x' * 300}"):
        assert_refused(cli.invoke(*line.split(), cwd=tmp_path), "too long")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [*cli.COMMAND, "compare", run, run]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1) and "No space" in done.stderr


def test_ctrl_c_while_the_commands_load_is_no_traceback():
    script = """if True:
        import os, signal, sys
        from quicrig.cli import main
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == "pydantic":
                os.kill(os.getpid(), signal.SIGINT)
        sys.addaudithook(interrupt)
        main()
    """
    done = subprocess.run([cli.COMMAND[0], "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "quicrig: stopped.\n")
