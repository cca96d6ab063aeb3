"""However a run ends, it leaves a valid directory and, at worst, work for `clean`."""

import contextlib
import os
import signal
import socket
import subprocess
import threading

import pytest

from support import cli
from support.stacks import IS_FULL


def finished_cells(directory):
    return cli.recorded(directory)["cells"] if (directory / "run.json").exists() else []


@contextlib.contextmanager
def under_way(directory, env=None):
    """A run that has finished its first cell."""
    line = "-s quiche -c quiche -t handshake --sweep seed=1,2,3,4 --jobs 1"
    with cli.start(directory, line, env=env) as process:
        try:
            cli.wait_until(lambda: finished_cells(directory) or process.poll() is not None)
            yield process
        finally:
            process.kill()


def assert_resumes(directory):
    before = finished_cells(directory)
    assert 0 < len(before) < 4
    resumed = cli.run(directory, "--resume")
    resumed.assert_passed(4)
    assert resumed.cells[: len(before)] == before
    assert cli.leftovers(directory) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, *[signal.SIGINT] * IS_FULL])
def test_a_signal_leaves_nothing_but_the_finished_cells(tmp_path, number):
    (temporary := tmp_path / "tmp").mkdir()
    with under_way(tmp_path / "run", {"TMPDIR": str(temporary)}) as process:
        process.send_signal(number)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 128 + number
    assert "Traceback" not in errors
    assert cli.leftovers(tmp_path / "run") == []
    assert list(temporary.iterdir()) == []
    assert_resumes(tmp_path / "run")


def test_clean_removes_a_killed_run_and_spares_a_live_one(tmp_path):
    with under_way(tmp_path / "dead") as dead:
        dead.kill()
        dead.wait()
    assert cli.leftovers(tmp_path / "dead") != []
    with under_way(tmp_path / "live") as live:
        live.send_signal(signal.SIGSTOP)
        cleaned = cli.quicrig("clean")
        live.send_signal(signal.SIGCONT)
        assert cli.leftovers(tmp_path / "dead") == []
        assert f"Spared {cli.recorded(tmp_path / 'live')['id']}" in cleaned.stdout
        live.communicate(timeout=300)
    assert live.returncode == 0
    assert_resumes(tmp_path / "dead")


class Relay:
    """Stands between quicrig and the engine, so that the engine can seem to hang."""

    def __init__(self, path):
        self.flowing = threading.Event()
        self.flowing.set()
        self.listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=64)
        endpoint = cli.docker("context", "inspect", "--format={{.Endpoints.docker.Host}}")
        self.engine = endpoint.removeprefix("unix://")
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            near, far = self.listener.accept()[0], socket.socket(socket.AF_UNIX)
            far.connect(self.engine)
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, target):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self.flowing.wait():
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


def test_an_engine_that_stops_answering_ends_the_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hang")
    relay = Relay(folder / "socket")
    env = {"DOCKER_HOST": f"unix://{folder}/socket", "QUICRIG_DOCKER_TIMEOUT": "15"}
    with under_way(folder / "run", env) as process:
        relay.flowing.clear()
        _, errors = process.communicate(timeout=180)
    assert process.returncode == 3
    cause, hint = errors.splitlines()[-2:]
    assert "the Docker engine has stopped answering" in cause
    assert hint.endswith(f"quicrig run --resume -l {folder / 'run'}")
    assert_resumes(folder / "run")


def test_a_full_disk_ends_the_run(tmp_path):
    """The small disk exists only in a mount namespace of the test's own."""
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=140k tmpfs "$disk"
        "$@" -l "$disk/run"; status=$?
        cp -r "$disk/run" "$disk/../run"; exit $status
    """
    (tmp_path / "disk").mkdir()
    line = "run -s quiche -c quiche -t handshake --sweep seed=1,2,3,4 --jobs 1"
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    command = [*unshare, "sh", "-c", script, "sh", tmp_path / "disk", *cli.COMMAND, *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 3
    assert "No space left on device" in done.stderr.splitlines()[-2]
    assert cli.leftovers(tmp_path / "run") == []
    assert_resumes(tmp_path / "run")
