"""How soon input past a limit is refused, and how the readers grow with their input."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench.harness import Target
from tests.support.inputs import PAST_A_LIMIT, past_a_limit

ROUNDS = 5
_MEMORY_CAP_BYTES = 1 << 30
# Starting takes half a second or less, so this is 2 s at most.
_REFUSAL_PER_START = 4
# Ten times, and a fifth for the machine's noise.
_LINEAR = 12


class Cost(NamedTuple):
    seconds: float
    memory_mib: float


def _cost(arguments: list[str], folder: Path, status: int) -> Cost:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_CAP_BYTES, _MEMORY_CAP_BYTES))

    command, began = [sys.executable, "-m", "quicrig", *arguments], time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, preexec_fn=cap
        )
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            output.seek(0)
            sys.exit(f"`quicrig {arguments[0]}` exited with {process.returncode}: {output.read()}")
    return Cost(time.monotonic() - began, usage.ru_maxrss / 1024)


def refusals() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as name:
        for limit in PAST_A_LIMIT:
            lines = (["--version"], 0), (past_a_limit(limit, Path(name)), 2)
            turns = [[_cost(words, Path(name), s).seconds for words, s in lines] for _ in range(3)]
            start_s, refusal_s = map(statistics.median, zip(*turns, strict=True))
            yield Target(
                f"refusing too many {limit}, over starting",
                refusal_s / start_s,
                f"{refusal_s:.2f} s against {start_s:.2f} s",
                at_most=_REFUSAL_PER_START,
            )


def _table(folder: Path, scale: int) -> str:
    rows = (f"s{n % 20},c{n % 19},{4000 + n % 97}.5\n" for n in range(10_000 * scale))
    (folder / "table.csv").write_text("server,client,goodput\n" + "".join(rows))
    return "import table.csv -l {new}"


def _upstreams_result(folder: Path, scale: int) -> str:
    servers, clients = [f"s{n}" for n in range(16 * scale)], [f"c{n}" for n in range(16)]
    row = [{"name": f"t{n}", "abbr": f"T{n}", "result": "succeeded"} for n in range(22)]
    results = [row] * (len(servers) * len(clients))
    data = {"servers": servers, "clients": clients, "results": results}
    (folder / "result.json").write_text(json.dumps(data))
    return "import result.json -l {new}"


def _of_a_run(line: str) -> Callable[[Path, int], str]:
    def prepare(folder: Path, scale: int) -> str:
        for source, name in ((_upstreams_result, "matrix"), (_table, "samples")):
            _cost(source(folder, scale).format(new=name).split(), folder, 0)
        return line

    return prepare


def _known_failures(folder: Path, scale: int) -> str:
    entries = (f"- {{test: ecn, server: quiche, reason: r{n}}}\n" for n in range(200 * scale))
    (folder / "known.yaml").write_text("format: 1\nfailures:\n" + "".join(entries))
    return "run --estimate -t ecn --known-failures known.yaml"


def _sweep(_folder: Path, scale: int) -> str:
    seeds = ",".join(map(str, range(50 * scale)))
    stacks = "lsquic,msquic,picoquic,quiche,quiceh"
    return f"run --estimate -s {stacks} -c {stacks} -t handshake --sweep seed={seeds}"


# Each writes an input of the usual size times `scale`, and returns the command that reads it.
_READERS: dict[str, Callable[[Path, int], str]] = {
    "importing a table": _table,
    "importing upstream's result": _upstreams_result,
    "reading known failures": _known_failures,
    "expanding a sweep": _sweep,
    "export": _of_a_run("export samples matrix --every-cell -o {new}"),
    "merge": _of_a_run("merge matrix -l {new}"),
    "compare": _of_a_run("compare matrix matrix"),
    "report": _of_a_run("report matrix samples -o {new}"),
}


def growth() -> Iterator[Target]:
    """The cost of starting is taken off, or it would hide all but the worst."""
    for name, prepare in _READERS.items():
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            lines = [("--version", small), (prepare(Path(small), 1), small)]
            lines.append((prepare(Path(large), 10), large))
            turns = [
                [_cost(line.format(new=f"new{n}").split(), Path(at), 0) for line, at in lines]
                for n in range(ROUNDS)
            ]
        for field, unit in (("seconds", "s"), ("memory_mib", "MiB")):
            start, usual, tenfold = (
                min(getattr(cost, field) for cost in costs) for costs in zip(*turns, strict=True)
            )
            yield Target(
                f"{name}: {unit} at ten times the size",
                (tenfold - start) / (usual - start),
                f"{tenfold:.2f} against {usual:.2f}, of which starting takes {start:.2f}",
                at_most=_LINEAR,
            )
