"""Whether the paired gate, the clocks and the costs hold up on this machine's own noise."""

import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from bench.harness import Target, quicrig_run
from quicrig.results import GOODPUT
from quicrig.results.model import load_run
from quicrig.results.pairs import ratios_of

SOUND = "quicrig/quiche"
_QUICRIG = (sys.executable, "-m", "quicrig")
_GATED = "-s quiche-dpdk -c picoquic-dpdk --profile local-memif -t bulkgoodput --set size=512MiB"
_STEERED = {
    "offloads": "--set size=1GiB",
    "plain": "--set size=256MiB --set gso=off --set gro=off",
}
_UNCHANGED_RUNS, _PLANTED_RUNS, _HONEST_TRANSFERS, _COST_TURNS = 40, 10, 100, 5


class Decision(NamedTuple):
    status: int
    seconds: float
    ratios: list[float]


def _burdened(argument: str) -> str:
    folder = Path(__file__).parent / "burdened"
    command = ["docker", "build", "--quiet", f"--build-arg={argument}", str(folder)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def _decide(image: str) -> Decision:
    with tempfile.TemporaryDirectory() as folder:
        line = f"run {_GATED} -r quiche={image} --baseline quiche={SOUND} -l {folder}"
        began = time.monotonic()
        ran = subprocess.run([*_QUICRIG, *line.split()], capture_output=True, text=True)
        compared = subprocess.run([*_QUICRIG, "compare", folder], capture_output=True)
        if ran.returncode:
            sys.exit(f"`quicrig {line}` exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
        new, old = sorted(load_run(Path(folder)).cells, key=lambda cell: "base" in cell.server)
    ratios = ratios_of(old.samples + old.set_aside, new.samples + new.set_aside, GOODPUT)
    return Decision(compared.returncode, time.monotonic() - began, ratios)


def _figures(decisions: list[Decision]) -> str:
    change = statistics.median(ratio for each in decisions for ratio in each.ratios) - 1
    pairs, seconds = [len(d.ratios) for d in decisions], [d.seconds for d in decisions]
    return (
        f"statuses {''.join(str(each.status) for each in decisions)}; all pairs {change:+.1%}; "
        f"{min(pairs)} to {max(pairs)} pairs, in a median of {statistics.median(seconds):.0f} s"
    )


def false_alarms() -> Iterator[Target]:
    decisions = [_decide(SOUND) for _ in range(_UNCHANGED_RUNS)]
    share = statistics.mean(each.status != 0 for each in decisions)
    yield Target("an image against itself, share not 0", share, _figures(decisions), at_most=0.05)


def planted_losses() -> Iterator[Target]:
    for percent, least in ((15, 0.9), (5, 0)):
        image = _burdened(f"BURDEN_US={100 * percent}")
        decisions = [_decide(image) for _ in range(_PLANTED_RUNS)]
        share = statistics.mean(each.status == 1 for each in decisions)
        yield Target(f"a burden of {percent}%, share caught", share, _figures(decisions), least)


def honest_clocks() -> Iterator[Target]:
    """A refusal would end the run, and the bench with it."""
    for profile, suffix in (("local", ""), ("local-memif", "-dpdk")):
        stacks = ",".join(
            name + suffix for name in ("lsquic", "msquic", "picoquic", "quiche", "quiceh")
        )
        line = f"-s {stacks} -c {stacks} --profile {profile} -t bulkgoodput --set size=768MiB"
        cells = quicrig_run(
            f"{line} --set repetitions={_HONEST_TRANSFERS // 25} --set retakes=0"
        ).run.cells
        samples = [sample for cell in cells for sample in (*cell.samples, *cell.set_aside)]
        held = sum(sample.checks[-1].endswith("-time") for sample in samples)
        name = f"{profile}, share of honest times that another clock confirmed"
        yield Target(name, held / _HONEST_TRANSFERS, f"{held} transfers", at_least=1)


def _waiting_servers_cost(image: str, busy_processes: int) -> float:
    line = f"-s quiche -c lsquic -r quiche={image} -t bulkgoodput --set size=128MiB"
    with ExitStack() as running:
        for _ in range(busy_processes):
            process = running.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            running.callback(process.kill)
        [cell] = quicrig_run(f"{line} --set repetitions=1 --set retakes=0").run.cells
    cost = cell.samples[0].costs["server"].cpu_s_per_gib
    assert cost is not None
    return cost


def _cost_of_both(profile: Path, settings: str) -> float:
    line = f"-s lsquic -c lsquic -t bulkgoodput {settings} --set core=0"
    [cell] = quicrig_run(
        f"{line} --profile {profile} --set repetitions=1 --set retakes=0"
    ).run.cells
    return sum(cost.cpu_s_per_gib or math.nan for cost in cell.samples[0].costs.values())


def steering() -> Iterator[Target]:
    """Both roles share core 0, so that two cores leave one for the kernel's receive work.

    Unsteered, that work is the sender's, so only the sum of both roles' costs can be compared. With
    offloads there is so little of it that only plain sockets would show if it went uncounted.
    """
    with tempfile.TemporaryDirectory() as folder:
        profiles = [Path(folder, name) for name in ("unsteered.yaml", "steered.yaml")]
        for file, keys in zip(profiles, ("", ", tuning: {irq_cores: 1}"), strict=True):
            side = f"{{attachment: veth{keys}}}"
            file.write_text(f"format: 1\nserver: {side}\nclient: {side}\n")
        for way, settings in _STEERED.items():
            turns = [[_cost_of_both(p, settings) for p in profiles] for _ in range(_COST_TURNS)]
            ratio = statistics.median(steered / unsteered for unsteered, steered in turns)
            figures = ", ".join(f"{steered:.2f} against {alone:.2f}" for alone, steered in turns)
            name = f"a veth's cost with its receive work on another core, over that without ({way})"
            yield Target(name, ratio, f"{figures} CPU s/GiB", at_least=0.85, at_most=1.15)


def bystanders() -> Iterator[Target]:
    image = _burdened("RATE=500mbit")
    turns = [[_waiting_servers_cost(image, busy) for busy in (0, 2)] for _ in range(_COST_TURNS)]
    alone, crowded = map(statistics.median, zip(*turns, strict=True))
    name = "a waiting server's cost beside two busy processes, over its cost alone"
    yield Target(name, crowded / alone, f"{crowded:.2f} against {alone:.2f} CPU s/GiB", at_most=1.3)
