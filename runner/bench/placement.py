"""A memif against each stack's own limit, by how far apart its two cores are.

A hypervisor moves virtual cores about, so the distance is taken before and after each transfer.
"""

import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.harness import Target, quicrig_run
from bench.in_memory import in_memory
from bench.speed import MEMIF, SHARE_OF_LIMIT, SWITCHABLE
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.hosts.ownership import RUN_LABEL
from quicrig.lanes.cores import choose_cores
from quicrig.lanes.machine import describe_machine
from quicrig.planning.profiles import load_profile
from quicrig.results import GOODPUT

ROUNDS = 20
# Cores that share a last-level cache take about half of this, and others twice as much.
FAR_NS = 120
PROBE = Path(__file__).with_name("core_latency.c")


@contextmanager
def _latency_probe(cpus: Sequence[str]) -> Iterator[Callable[[], float]]:
    build = "cc -O2 -static -pthread -x c -o /probe - && cat /probe"
    command = ["docker", "run", "--rm", "-i", "--network=none", "quicrig/toolchain", "sh", "-c"]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "probe")
        program.write_bytes(subprocess.check_output([*command, build], input=PROBE.read_bytes()))
        program.chmod(0o700)
        yield lambda: float(subprocess.check_output([str(program), *cpus]))


def placement() -> Iterator[Target]:
    machine = describe_machine(Docker(Host()), "quicrig/tools", {RUN_LABEL: "bench"})
    cpus = [str(cpu) for (cpu,) in choose_cores(load_profile("local"), machine).values()]
    options = f"{MEMIF} -t bulkgoodput --set repetitions=1"
    options += " --set server.core={} --set client.core={}".format(*cpus)
    limits: dict[str, list[float]] = defaultdict(list)
    transfers: dict[tuple[str, bool], list[tuple[float, float]]] = defaultdict(list)
    with in_memory() as limit_mbps, _latency_probe(cpus) as latency_ns:
        for stack in SWITCHABLE * ROUNDS:
            limits[stack].append(limit_mbps(stack))
            before_ns = latency_ns()
            [cell] = quicrig_run(f"-s {stack}-dpdk -c {stack}-dpdk {options}").run.cells
            after_ns = latency_ns()
            if (before_ns > FAR_NS) == (after_ns > FAR_NS):
                transfers[stack, after_ns > FAR_NS].append((cell.values(GOODPUT)[0], after_ns))
    for (stack, is_far), taken in sorted(transfers.items()):
        mbps, apart_ns = map(statistics.median, zip(*taken, strict=True))
        limit = statistics.median(limits[stack])
        name = f"{stack} on memif between {'far' if is_far else 'near'} cores against in memory"
        figures = f"{mbps:,.0f} against {limit:,.0f} Mbit/s; {len(taken)} at {apart_ns:.0f} ns"
        yield Target(name, mbps / limit, figures, SHARE_OF_LIMIT)
