"""Runs the real command line, and looks at what it left in Docker."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from quicrig import cli as command_line
from quicrig.cli import ending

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


def invoke(*arguments, env=None, cwd=None):
    """As `quicrig`, in this process, which saves half a second. It leaves the signals alone."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(command_line, "exit_on_signals"),
        mock.patch.object(ending, "stop_on_signals"),
        mock.patch.object(sys, "argv", ["quicrig", *map(str, arguments)]),
        mock.patch.dict(os.environ, env or {}),
        contextlib.chdir(cwd or "."),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as ended,
    ):
        command_line.main()
    return Finished(ended.value.code or 0, stdout.getvalue(), stderr.getvalue())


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


def try_docker(*arguments, stdin=None, timeout_s=900, env=None, text=True):
    return subprocess.run(
        ["docker", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=text,
        timeout=timeout_s,
        env=env,
    )


def docker(*arguments, **options):
    done = try_docker(*arguments, **options)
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
