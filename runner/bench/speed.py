"""What offloads and kernel bypass give each stack, and that a very large file is no different."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from bench.harness import Target, quicrig_run

STACKS = ("quiche", "picoquic")
ROUNDS = 5
MODES = {
    "plain": "-s {0} -c {0} --set gso=off --set gro=off --set batch=off",
    "GSO and GRO": "-s {0} -c {0} --set gso=on --set gro=on",
    "DPDK on memif": "-s {0}-dpdk -c {0}-dpdk --profile local-memif",
}
SPEED_UPS = {"GSO and GRO": 2.0, "DPDK on memif": 2.5}


def goodput() -> Iterator[Target]:
    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    # Interleaved, so that drift hits every mode alike.
    for _ in range(ROUNDS):
        for stack in STACKS:
            for mode, options in MODES.items():
                line = f"{options.format(stack)} -t bulkgoodput --set repetitions=1"
                rates[stack, mode].append(quicrig_run(line).run.cells[0].samples[0].goodput_mbps)
    for stack in STACKS:
        plain = statistics.median(rates[stack, "plain"])
        for mode, at_least in SPEED_UPS.items():
            rate = statistics.median(rates[stack, mode])
            figures = f"{rate:,.0f} against {plain:,.0f} Mbit/s"
            yield Target(f"{stack}, {mode} against plain sockets", rate / plain, figures, at_least)


def large_file() -> Iterator[Target]:
    for stack in STACKS:
        peaks = []
        for size in ("1GiB", "8GiB"):
            timed = quicrig_run(
                f"-s {stack} -c {stack} -t bulkgoodput --set repetitions=1 --set size={size}"
            )
            [sample] = timed.run.cells[0].samples
            sides = filter(None, (sample.server, sample.client))
            peaks.append(
                timed.peak_memory_mib
                + sum(s.counters["private_memory_bytes"] for s in sides) / 2**20
            )
        figures = f"{peaks[1]:.0f} against {peaks[0]:.0f} MiB, at {sample.goodput_mbps:,.0f} Mbit/s"
        name = f"{stack}, memory of runner and endpoints for 8 GiB against 1 GiB"
        yield Target(name, peaks[1] / peaks[0], figures, at_most=1.25)
