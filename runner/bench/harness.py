"""Runs quicrig as a user would, and times it."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from quicrig.results.model import Run, load_run


@dataclass(frozen=True)
class Target:
    name: str
    ratio: float
    # The two figures behind the ratio.
    figures: str
    at_least: float = 0
    at_most: float = float("inf")

    @property
    def is_met(self) -> bool:
        return self.at_least <= self.ratio <= self.at_most

    def __str__(self) -> str:
        bounds = [f"at least {self.at_least:.3g}"] if self.at_least else []
        bounds += [f"at most {self.at_most:.3g}"] if self.at_most < float("inf") else []
        bound = " and ".join(bounds) or "no target"
        verdict = ("met" if self.is_met else "MISSED") if bounds else ""
        return f"{verdict:6} {self.name}: {self.ratio:.2f} ({bound}); {self.figures}"


@dataclass(frozen=True)
class Timed:
    run: Run
    seconds: float
    # The runner's own, without the programs that it starts.
    peak_memory_mib: float


def quicrig_run(line: str, exit_status: int = 0) -> Timed:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", "quicrig", "run", "-l", folder, *line.split()]
        began, peak_kib = time.monotonic(), 0
        with subprocess.Popen(command, stdout=output, stderr=output) as process:
            while process.poll() is None:
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak_kib = int(status.partition("VmHWM:")[2].split()[0])
                time.sleep(0.05)
        seconds = time.monotonic() - began
        if process.returncode != exit_status:
            output.seek(0)
            sys.exit(
                f"`quicrig run {line}` exited with {process.returncode}:\n{output.read()[-3000:]}"
            )
        return Timed(load_run(Path(folder)), seconds, peak_kib / 1024)
