"""A fault of Docker or of the host is an error, and `--resume` never mixes conditions."""

import json
import signal
import time

import pytest

from support import cli
from support.stacks import IS_FULL
from support.wrapped_docker import wrapped_docker

HANDSHAKE = "-s quiche -c quiche -t handshake"
BULK = "-s quiche -c quiche -t bulkgoodput --set size=16MiB --set repetitions=6 --set warmup=0"
VETH = "format: 1\nmtu: 1500\nserver: {attachment: veth}\nclient: {attachment: veth}\n"


@pytest.fixture(autouse=True)
def images(image):
    for name in ("quiche", "sim", "tools"):
        image(name)


def failing(folder, pattern, times):
    """A Docker, with Compose, that fails so many of the calls whose arguments match."""
    folder.mkdir(exist_ok=True)
    return wrapped_docker(
        folder,
        f"""
        if [[ " $* " == {pattern} ]] \\
          && (($({{ flock 3; echo >&3; wc -l < {folder}/calls; }} 3>> {folder}/calls) <= {times}))
        then echo "Error response from daemon: it is busy" >&2; exit 1; fi
        if [ "$1" = compose ] && ! "$real" compose version &> /dev/null
        then exec docker-compose "${{@:2}}"; fi
        """,
    )


def test_a_start_that_fails_is_an_error_which_resume_repeats_with_the_runs_options(tmp_path):
    directory, copy = tmp_path / "my run", tmp_path / "copy.json"
    env = failing(tmp_path, '" start "*', 99)
    broken = cli.run(directory, f"{HANDSHAKE} --retries 1 -j", copy, env=env)
    [cell] = broken.cells
    assert (broken.status, cell["outcome"]) == (3, "error") and "it is busy" in cell["reason"]

    copy.unlink()
    resumed = cli.run(directory, "--resume", env=failing(tmp_path / "once", '" start "*', 1))
    resumed.assert_passed(1)
    outcomes = [attempt["outcome"] for attempt in resumed.cells[0]["attempts"]]
    assert (outcomes, resumed.cells[0]["flaky"]) == (["error"] * 3 + ["passed"], False)
    assert json.loads(copy.read_text())["results"][0][0]["result"] == "succeeded"


@pytest.mark.parametrize("pattern", ['*" up "*', '" ps "*', *['*" inspect "*'] * IS_FULL])
def test_one_failed_call_is_tried_again(tmp_path, pattern):
    cli.run(tmp_path / "run", HANDSHAKE, env=failing(tmp_path, pattern, 1)).assert_passed(1)
    assert (tmp_path / "calls").exists() and cli.leftovers(tmp_path / "run") == []


def test_a_container_is_created_again_if_the_engine_was_slow_to_answer(tmp_path):
    once = f"[ $1 = create ] && mkdir {tmp_path}/was-slow 2> /dev/null"
    slow = wrapped_docker(tmp_path, f"{once} && {{ echo 'unknown server OS: .' >&2; exit 125; }}")
    cli.run(tmp_path / "run", HANDSHAKE, env=slow).assert_passed(1)
    assert (tmp_path / "was-slow").exists()


def test_lanes_that_never_start_end_the_run_with_the_way_to_resume(tmp_path):
    ended = cli.run(tmp_path / "my run", HANDSHAKE, env=failing(tmp_path, '*" up "*', 99))
    assert ended.status == 3 and cli.leftovers(tmp_path / "my run") == []
    assert ended.stderr.endswith(f"quicrig run --resume -l '{tmp_path}/my run'\n")


def containers_of(directory):
    if not (directory / "run.json").exists():
        return []
    label = f"--filter=label=quicrig.run={cli.recorded(directory)['id']}"
    return cli.docker("ps", label, "--filter=label=quicrig.lane", "--format={{.Names}}").split()


@pytest.mark.parametrize("victim", ["holder", "simulator"])
def test_a_holder_or_the_simulator_that_dies_is_named_at_once(tmp_path, victim):
    line = "-s quiche -c quiche -t goodput --set repetitions=1 --set timeout=300"
    with cli.start(directory := tmp_path / "run", line) as process:
        cli.wait_until(lambda: len(containers_of(directory)) == 5)
        [holder] = [name for name in containers_of(directory) if "sim" in name]
        if victim == "holder":
            cli.docker("kill", holder)
        else:
            script = "kill -9 $(grep -lsx quicrig-sim /proc/[0-9]*/comm | cut -d/ -f3)"
            cli.docker("exec", holder, "sh", "-c", script)
        began = time.monotonic()
        process.communicate(timeout=200)
    [cell] = cli.recorded(directory)["cells"]
    assert (process.returncode, cell["outcome"]) == (3, "error") and time.monotonic() - began < 100
    assert {"holder": holder, "simulator": "the simulator has stopped"}[victim] in cell["reason"]


def test_a_second_run_cannot_enter_a_directory_in_which_the_first_has_written_nothing(tmp_path):
    gate = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    with cli.start(tmp_path / "run", HANDSHAKE, env=wrapped_docker(tmp_path, gate)) as first:
        cli.wait_until((tmp_path / "began").exists)
        second = cli.quicrig("run", *HANDSHAKE.split(), "-l", tmp_path / "run")
        (tmp_path / "go").touch()
        first.communicate(timeout=200)
    assert (first.returncode, second.status) == (0, 2) and "another command" in second.stderr


def test_resume_refuses_other_conditions_and_export_keeps_the_unfinished_samples(tmp_path):
    (profile := tmp_path / "lab.yaml").write_text(VETH)
    directory = tmp_path / "run"

    def has_a_sample():
        begun = (directory / "run.json").exists() and cli.recorded(directory)["unfinished"]
        return begun and begun[0]["samples"]

    with cli.start(directory, BULK, "--set=retakes=0", "--profile", profile) as process:
        cli.wait_until(has_a_sample)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert ",unfinished," in cli.quicrig("export", directory).stdout
    before = (directory / "run.json").read_bytes()

    profile.write_text(VETH.replace("1500", "9000"))
    refused = cli.run(directory, "--resume")
    assert refused.status == 2 and "mtu from the default to 9000" in refused.stderr
    profile.write_text(VETH)
    refused = cli.run(directory, "--resume", env={"CRON": "1"})
    assert refused.status == 2 and "CRON" in refused.stderr
    assert (directory / "run.json").read_bytes() == before

    resumed = cli.run(directory, "--resume")
    resumed.assert_passed(1)
    assert len(resumed.cell()["samples"] + resumed.cell()["set_aside"]) == 6
