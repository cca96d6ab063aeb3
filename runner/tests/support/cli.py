"""Runs the real command line, and looks at what it left in Docker."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "quicrig"]


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    directory: Path | None = None

    @property
    def recorded(self):
        return recorded(self.directory)

    @property
    def cells(self):
        return self.recorded["cells"]

    def cell(self, **wanted):
        [cell] = [cell for cell in self.cells if wanted.items() <= cell.items()]
        return cell

    def assert_passed(self, count):
        assert [(c["outcome"], c["reason"]) for c in self.cells] == [("passed", "")] * count, (
            self.stderr
        )
        assert self.status == 0


def recorded(directory):
    return json.loads((directory / "run.json").read_text())


def quicrig(*arguments, env=None, cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=1500,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Finished(done.returncode, done.stdout, done.stderr)


def run(directory, line, *more, env=None):
    """`line` holds the options that need no quoting."""
    finished = quicrig("run", "-l", directory, *line.split(), *more, env=env)
    finished.directory = directory
    assert (directory / "run.json").exists(), finished.stderr
    return finished


def start(directory, line, *more, env=None):
    command = [*COMMAND, "run", "-l", str(directory), *line.split(), *map(str, more)]
    return subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
    )


def docker(*arguments, stdin=None, timeout_s=900):
    done = subprocess.run(
        ["docker", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout_s,
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout.strip()


def leftovers(directory):
    label = f"--filter=label=quicrig.run={recorded(directory)['id']}"
    return (docker("ps", "-aq", label) + " " + docker("volume", "ls", "-q", label)).split()


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
