"""A run that measures has the engine to itself."""

import os
import signal
import subprocess

import pytest

from support import cli

MEASURING = "-s quiche -c quiche -t bulkgoodput --set size=8MiB --set warmup=0"
TESTING = "-s quiche -c quiche -t handshake --sweep seed=1,2,3,4,5,6,7,8 --jobs 1"


@pytest.fixture(autouse=True)
def images(image):
    for name in ("quiche", "sim", "tools"):
        image(name)


def lanes_of(directory):
    if not (directory / "run.json").exists():
        return []
    label = f"--filter=label=quicrig.run={cli.recorded(directory)['id']}"
    return cli.docker("ps", "--quiet", label, "--filter=label=quicrig.lane").split()


def test_tests_make_way_for_a_measurement_and_then_go_on(tmp_path):
    tested, measured = tmp_path / "tested", tmp_path / "measured"
    with cli.start(tested, TESTING) as testing:
        cli.wait_until(lambda: lanes_of(tested))
        # Or else it might make way before the other has had to wait at all.
        testing.send_signal(signal.SIGSTOP)
        with cli.start(measured, MEASURING) as measuring:
            said_by_measuring = next((line for line in measuring.stderr if "waiting" in line), "")
            testing.send_signal(signal.SIGCONT)
            cli.wait_until(lambda: lanes_of(measured))
            assert lanes_of(tested) == [] and testing.poll() is None
            measuring.communicate(timeout=200)
        _, said_by_testing = testing.communicate(timeout=200)
    assert (testing.returncode, measuring.returncode) == (0, 0)
    assert f"The run {cli.recorded(tested)['id']} is testing" in said_by_measuring
    assert f"The run {cli.recorded(measured)['id']} is measuring" in said_by_testing
    assert len(cli.recorded(tested)["cells"]) == 8
    assert cli.leftovers(tested) == cli.leftovers(measured) == []


def test_a_run_in_another_namespace_waits_until_the_first_is_killed(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    command = [*unshare, *cli.COMMAND, "run", "-l", second, *MEASURING.split()]
    with cli.start(first, f"{MEASURING} --set repetitions=1000") as endless:
        try:
            cli.wait_until(lambda: lanes_of(first))
            waiting = subprocess.Popen(
                [*command, "--set=repetitions=1"], stderr=subprocess.PIPE, text=True
            )
            said = next(line for line in waiting.stderr if "waiting" in line)
            assert cli.recorded(first)["id"] in said and lanes_of(second) == []
        finally:
            endless.kill()
    waiting.communicate(timeout=200)
    assert waiting.returncode == 0
    assert cli.quicrig("clean").status == 0 and cli.leftovers(first) == []
