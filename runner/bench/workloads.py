"""What bypass gains for requests, how they scale with connections, and what our code costs."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from bench.harness import Target, quicrig_run
from bench.speed import DEMO, MEMIF, STACKS
from quicrig.results.metrics import format_value
from quicrig.results.model import Sample

ROUNDS = 5
ONCE = "--set repetitions=1 --set retakes=0 --set duration=1.5"
WAYS = {"sockets": ("", ""), "polling": ("", "--set busy_poll=on"), "memif": ("-dpdk", MEMIF)}
LOADS = {
    "latency": "-t latency",
    "10": "-t requestrate --set connections=10 --set streams=1",
    "1000": "-t requestrate --set connections=1000 --set streams=1",
    # An answer of one packet, for which GSO can do nothing.
    "small": "-t RR --set connections=1000 --set streams=1 --set request=64 --set response=512",
}

# A load, a way and the server's stack.
Key = tuple[str, str, str]


def _same_stack(suffix: str = "", stacks: Sequence[str] = STACKS) -> str:
    names = ",".join(stack + suffix for stack in stacks)
    return f"-s {names} -c {names} --same-stack"


def _lines() -> Iterator[tuple[str, str, str]]:
    for load, test in LOADS.items():
        for way, (suffix, options) in WAYS.items():
            if (load, way) != ("10", "polling"):
                yield load, way, f"{_same_stack(suffix)} {test} {options}"
    # One client for both, with the requests in flight that `requestrate` has by default.
    yield "usual", "sockets", f"--implementations {DEMO} -s picoquic,picoquicdemo -c lsquic -t RR"


def workloads() -> Iterator[Target]:
    samples: dict[Key, list[Sample]] = defaultdict(list)
    # Interleaved, so that drift hits every way alike.
    for _ in range(ROUNDS):
        for load, way, line in _lines():
            for cell in quicrig_run(f"{line} {ONCE}").run.cells:
                samples[load, way, cell.server.removesuffix("-dpdk")] += cell.samples

    def medians(figure: Callable[[Sample], float | None]) -> dict[Key, float]:
        known = {key: [*filter(None, map(figure, own))] for key, own in samples.items()}
        return {key: statistics.median(values) for key, values in known.items() if values}

    rates = medians(lambda sample: sample.metrics["requests_per_s"])
    latencies, costs = medians(lambda sample: sample.metrics["latency_p50_us"]), medians(_cost_us)
    print(f"{'load':8}{'way':8}{'stack':13} requests/s   p50 µs  server µs  limits")
    for (load, way, stack), own in samples.items():
        figures = (each.get((load, way, stack), 0) for each in (rates, latencies, costs))
        columns = "".join(f"{format_value(figure):>10}" for figure in figures)
        print(f"{load:8}{way:8}{stack:13}{columns} ", *(sample.limit for sample in own))
    yield from _targets(rates, latencies, costs)


def _cost_us(sample: Sample) -> float | None:
    cost = sample.costs["server"]
    return cost.useful_cpu_us_per_request or cost.cpu_us_per_request


def _targets(
    rates: Mapping[Key, float], latencies: Mapping[Key, float], costs: Mapping[Key, float]
) -> Iterator[Target]:
    def ratio(what: str, of: Mapping[Key, float], ours: Key, base: Key, **bound: float) -> Target:
        names = (f"{stack} ({way}, {load})" for load, way, stack in (ours, base))
        figures = f"{format_value(of[ours])} against {format_value(of[base])}"
        return Target(f"{what}, {' against '.join(names)}", of[ours] / of[base], figures, **bound)

    def among(load: str, *ways: str) -> list[Key]:
        return [(load, way, stack) for way in ways for stack in STACKS]

    quickest = {way: min(among("latency", way), key=latencies.__getitem__) for way in WAYS}
    yield ratio("latency", latencies, quickest["memif"], quickest["sockets"], at_most=1 / 3)
    yield ratio("latency", latencies, quickest["memif"], quickest["polling"])
    for load, bound in (("1000", {"at_least": 1.5}), ("small", {})):
        memif, sockets = (
            max(among(load, *ways), key=rates.__getitem__)
            for ways in (["memif"], ["sockets", "polling"])
        )
        yield ratio("rate", rates, memif, sockets, **bound)
    for load, way, stack in among("1000", "sockets", "memif"):
        yield ratio("server's cost", costs, (load, way, stack), ("10", way, stack), at_most=2)
    ours, demo = (("usual", "sockets", stack) for stack in ("picoquic", "picoquicdemo"))
    yield ratio("rate", rates, ours, demo, at_least=3)


def own_code() -> Iterator[Target]:
    """quicrig's share of the two fastest servers' work. Their C is never inlined into it."""
    loads = {"usual": "-t requestrate", "1000": LOADS["1000"], "handshakes": "-t handshakerate"}
    for way, (load, test) in itertools.product(("sockets", "memif"), loads.items()):
        suffix, options = WAYS[way]
        line = f"{_same_stack(suffix, ('lsquic', 'picoquic'))} {test} {options} {ONCE}"
        for cell in quicrig_run(f"{line} --collect perf").run.cells:
            profile = cell.cpu_profiles["server"]
            figures = ", ".join(f"{name} {share:.0%}" for name, share in profile.categories.items())
            name = f"own code's share of {cell.server}'s work ({load})"
            yield Target(name, profile.own_code_share or math.nan, figures, at_most=0.1)
