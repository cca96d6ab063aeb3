"""What the runner itself costs."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from bench.harness import Target, quicrig_run
from quicrig.results import GOODPUT

PAIR = "-s picoquic -c picoquic"


def _handshakes(count: int) -> str:
    return f"{PAIR} -t handshake --sweep seed={','.join(map(str, range(count)))}"


def _bare_container_s() -> float:
    began = time.monotonic()
    subprocess.run(
        ["docker", "run", "--rm", "--network", "none", "quicrig/base", "true"], check=True
    )
    return time.monotonic() - began


def cell_cost() -> Iterator[Target]:
    bare = [_bare_container_s() for _ in range(10)]
    few, many = (quicrig_run(f"{_handshakes(count)} --jobs 1").seconds for count in (2, 32))
    bare_s = statistics.median(bare + [_bare_container_s() for _ in range(10)])
    cell_s = (many - few) / 30
    figures = f"{cell_s:.2f} against {bare_s:.2f} s"
    yield Target(
        "one more handshake cell against a bare container", cell_s / bare_s, figures, at_most=5
    )


def judging() -> Iterator[Target]:
    for stack in ("quiche", "picoquic"):
        [cell] = quicrig_run(
            f"-s {stack} -c {stack} -t goodput --set repetitions=3 --jobs 1"
        ).run.cells
        judging_s = statistics.median(attempt.judging_s for attempt in cell.attempts)
        wire_s = statistics.median(sample.duration_s or 0 for sample in cell.samples)
        figures = f"{judging_s:.2f} against {wire_s:.2f} s"
        yield Target(
            f"{stack}, judging 10 MiB against its time on the wire",
            judging_s / wire_s,
            figures,
            at_most=1 / 3,
        )
        rate = cell.median(GOODPUT) or 0
        yield Target(
            f"{stack}, goodput against the link's rate",
            rate / 10,
            f"{rate * 1000:,.0f} kbit/s",
            0.85,
            0.97,
        )


def diagnosis() -> Iterator[Target]:
    """`transfer` needs nine seconds, and a quiche server stalls after a rebinding."""
    line = "-s quiche -c picoquic -t handshake,transferloss,transfer,rebind-port --jobs 1"
    run = quicrig_run(f"{line} --set seed=1 --set timeout=8", exit_status=1).run
    attempts = [attempt for cell in run.cells for attempt in cell.attempts]
    passed, failed = ([a for a in attempts if a.outcome == word] for word in ("passed", "failed"))
    spent_s, whole_s = sum(a.diagnosing_s for a in passed), sum(a.duration_s for a in passed)
    figures = f"{spent_s:.3f} of {whole_s:.1f} s in {len(passed)} cells"
    yield Target("the diagnosis's share of passing cells", spent_s / whole_s, figures, at_most=0)
    slowest_s = max(attempt.diagnosing_s for attempt in failed)
    figures = " and ".join(f"{attempt.diagnosing_s:.2f} s" for attempt in failed)
    yield Target(
        "the slowest diagnosis of a failure against 2 s", slowest_s / 2, figures, at_most=1
    )


def parallel() -> Iterator[Target]:
    alone, together = (
        quicrig_run(f"{PAIR} -t interop --set seed=1 {jobs}") for jobs in ("--jobs 1", "")
    )
    if [cell.outcome for cell in alone.run.cells] != [cell.outcome for cell in together.run.cells]:
        sys.exit("the verdicts depend on --jobs")
    figures = f"{together.seconds:.0f} against {alone.seconds:.0f} s"
    yield Target(
        "the suite's speed, default --jobs against 1", alone.seconds / together.seconds, figures, 3
    )


def memory() -> Iterator[Target]:
    lines = (f"{_handshakes(count)} --retries 2" for count in (100, 1000))
    few, many = (quicrig_run(line).peak_memory_mib for line in lines)
    figures = f"{many:.0f} against {few:.0f} MiB"
    yield Target("the runner's memory, 1,000 cells against 100", many / few, figures, at_most=1.2)
