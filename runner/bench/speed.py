"""What offloads and kernel bypass give each stack, against stock programs and its own limit."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from bench.harness import Target, quicrig_run
from bench.in_memory import in_memory
from quicrig.results import GOODPUT

ROUNDS = 5
STACKS = ("libngtcp2", "lsquic", "msquic", "picoquic", "quiceh", "quiche", "quinn-proto")
# MsQuic's own sockets have no switch for single datagrams, and quiceh is quiche's near twin.
SWITCHABLE = ("lsquic", "picoquic", "quiche")
DEMO = Path(__file__).with_name("picoquicdemo")
PLAIN = "--set gso=off --set gro=off --set batch=off"
MEMIF = "--profile local-memif"
SHARE_OF_LIMIT = 0.8

# A mode, a server and a client.
Key = tuple[str, str, str]


def _rates(mode: str, options: str) -> dict[Key, float]:
    cells = quicrig_run(f"{options} -t bulkgoodput --set repetitions=1").run.cells
    return {(mode, cell.server, cell.client): cell.values(GOODPUT)[0] for cell in cells}


def _pairs(stacks: tuple[str, ...], suffix: str = "") -> str:
    names = ",".join(stack + suffix for stack in stacks)
    return f"-s {names} -c {names}"


def _lines() -> list[tuple[str, str]]:
    same = "--same-stack"
    lines = [
        ("stock", "-s nginx,ngtcp2 -c ngtcp2 --set sink=none"),
        ("demo", f"--implementations {DEMO} -s picoquicdemo -c picoquicdemo --set sink=none"),
        ("plain", f"{_pairs(SWITCHABLE)} {same} {PLAIN}"),
        ("sockets", f"{_pairs(STACKS)} {same} --set gso=on --set gro=on"),
        ("xdp", _pairs(("lsquic",), "-xdp")),
        ("memif", f"{_pairs(STACKS, '-dpdk')} {same} {MEMIF}"),
    ]
    # A trial picks the best mixed pair. Its figure is not used, since it would be a lucky one.
    for mode, suffix, profile in (("sockets", "", ""), ("memif", "-dpdk", MEMIF)):
        trial = _rates(mode, f"{_pairs(STACKS, suffix)} {profile} --set size=256MiB")
        _, server, client = max((key for key in trial if key[1] != key[2]), key=trial.__getitem__)
        lines.append((mode, f"-s {server} -c {client} {profile}"))
    return lines


def speed() -> Iterator[Target]:
    rates: dict[Key, list[float]] = defaultdict(list)
    lines = _lines()
    # Interleaved, so that drift hits every mode alike.
    with in_memory() as limit_mbps:
        for _ in range(ROUNDS):
            for mode, options in lines:
                for key, rate in _rates(mode, options).items():
                    rates[key].append(rate)
            for stack in SWITCHABLE:
                rates["in memory", stack, stack].append(limit_mbps(stack))
    for (mode, server, client), samples in rates.items():
        print(f"{mode:10}{server:>14} to {client:14}", *(f"{rate:7,.0f}" for rate in samples))
    yield from targets({key: statistics.median(samples) for key, samples in rates.items()})


def targets(medians: Mapping[Key, float]) -> Iterator[Target]:
    def own(mode: str, stack: str) -> Key:
        name = stack + {"memif": "-dpdk", "xdp": "-xdp"}.get(mode, "")
        return mode, name, name

    def best(mode: str) -> Key:
        return max((key for key in medians if key[0] == mode), key=medians.__getitem__)

    def ratio(ours: Key, baseline: Key, at_least: float) -> Target:
        name = " against ".join(f"{key[1]} to {key[2]} ({key[0]})" for key in (ours, baseline))
        figures = f"{medians[ours]:,.0f} against {medians[baseline]:,.0f} Mbit/s"
        return Target(name, medians[ours] / medians[baseline], figures, at_least)

    for stack in ("picoquic", "quiche"):
        yield ratio(own("sockets", stack), own("plain", stack), 2.0)
    yield ratio(best("memif"), best("stock"), 2.0)
    yield ratio(best("sockets"), best("stock"), 1.3)
    yield ratio(own("sockets", "picoquic"), own("demo", "picoquicdemo"), 2.0)
    for stack in SWITCHABLE:
        yield ratio(own("memif", stack), own("plain", stack), 3.0)
    for stack in SWITCHABLE:
        yield ratio(own("memif", stack), own("in memory", stack), SHARE_OF_LIMIT)
    yield ratio(own("memif", "msquic"), own("sockets", "msquic"), 1.1)
    yield ratio(own("xdp", "lsquic"), own("plain", "lsquic"), 1.5)
