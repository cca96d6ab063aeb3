"""What offloads and kernel bypass give each stack, against other programs and its own limit."""

import os
import random
import shlex
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from bench.harness import Target
from bench.in_memory import in_memory
from bench.turns import Pair, open_lanes
from quicrig.results.estimates import estimate
from quicrig.results.model import ROLES, Sample

ROUNDS, OFFLOAD_ROUNDS = 15, 5
STACKS = ("libngtcp2", "lsquic", "msquic", "picoquic", "quiceh", "quiche", "quinn-proto")
# MsQuic's own sockets have no switch for single datagrams, and quiceh is quiche's near twin.
SWITCHABLE = ("lsquic", "picoquic", "quiche")
DEMO = Path(__file__).with_name("picoquicdemo")
MEMIF = "--profile local-memif"
SHARE_OF_LIMIT = 0.8
# Each variable may name a command that moves 1 GiB with somebody else's program, and prints Mbit/s.
OUTSIDE = {"sockets": ("BENCH_ON_SOCKETS", 1.6), "memif": ("BENCH_ON_MEMIF", 1.5)}

_DISCARDING = ("sink=none",)
# These ways take as long with this size as the others do with theirs.
_SMALLER = "size=256MiB"
# A suffix for the stack, settings and a profile.
_WAYS = {
    "plain": ("", ("gso=off", "gro=off", "batch=off", _SMALLER), "local"),
    "sockets": ("", ("gso=on", "gro=on"), "local"),
    "xdp": ("-xdp", (_SMALLER,), "local"),
    "memif": ("-dpdk", (), "local-memif"),
}

Rates = Mapping[Pair, Sequence[float]]


def _pair(way: str, server: str, client: str = "") -> Pair:
    suffix, settings, profile = _WAYS.get(way, ("", (), ""))
    return Pair(way, server + suffix, (client or server) + suffix, settings, profile)


def speed() -> Iterator[Target]:
    stock = [Pair("stock", server, "ngtcp2", _DISCARDING) for server in ("ngtcp2", "nginx")]
    own = [_pair(way, stack) for way in OUTSIDE for stack in STACKS]
    slow = [_pair(way, "lsquic") for way in ("plain", "xdp")]
    with open_lanes([*stock, *own, *slow]) as sample_of, in_memory() as limit_mbps:
        # A trial picks the mixed pairs. Its figures are not used, since they would be lucky ones.
        trial = {pair: sample_of(pair) for pair in own}
        mixed = [_of_the_thriftiest(way, trial) for way in OUTSIDE]
        # MsQuic's roles share one worker in memory, so their times cannot be told apart.
        timeable = (stack for stack in STACKS if stack != "msquic")
        fastest = max(timeable, key=lambda stack: trial[_pair("memif", stack)].goodput_mbps or 0)
        turns = _transfers(sample_of, [*stock, *own, *mixed, *slow])
        turns[_pair("in memory", fastest)] = partial(limit_mbps, fastest)
        for way, (variable, _) in OUTSIDE.items():
            if command := os.environ.get(variable):
                turns[_pair("outside", variable)] = partial(_printed_by, command)
            else:
                print(f"{variable} is not set, so no outside program is measured on {way}")
        rates = _in_rounds(turns, ROUNDS)

    def best(way: str) -> Pair:
        return max((p for p in rates if p.way == way), key=lambda p: statistics.median(rates[p]))

    yield _ratio(rates, best("memif"), best("stock"), 2.8)
    yield _ratio(rates, best("sockets"), best("stock"), 2.5)
    for stack in STACKS:
        yield _ratio(rates, _pair("memif", stack), _pair("sockets", stack), 1.15)
    yield _ratio(rates, _pair("memif", fastest), _pair("in memory", fastest), SHARE_OF_LIMIT)
    yield _ratio(rates, _pair("sockets", "libngtcp2"), stock[0], 2.2)
    yield _ratio(rates, _pair("xdp", "lsquic"), _pair("plain", "lsquic"), 2)
    for way, (variable, at_least) in OUTSIDE.items():
        if _pair("outside", variable) in rates:
            yield _ratio(rates, best(way), _pair("outside", variable), at_least)


def offloads() -> Iterator[Target]:
    demo = Pair("demo", DEMO.name, DEMO.name, _DISCARDING, implementations=str(DEMO))
    pairs = [_pair(way, stack) for way in ("plain", "sockets", "memif") for stack in SWITCHABLE]
    with open_lanes([demo, *pairs]) as sample_of, in_memory() as limit_mbps:
        limits = {_pair("in memory", stack): partial(limit_mbps, stack) for stack in SWITCHABLE}
        rates = _in_rounds({**_transfers(sample_of, [demo, *pairs]), **limits}, OFFLOAD_ROUNDS)
    yield _ratio(rates, _pair("sockets", "picoquic"), demo, 2)
    for stack in SWITCHABLE:
        yield _ratio(rates, _pair("sockets", stack), _pair("plain", stack), 2)
        yield _ratio(rates, _pair("memif", stack), _pair("plain", stack), 3)
        yield _ratio(rates, _pair("memif", stack), _pair("in memory", stack), SHARE_OF_LIMIT)


def _of_the_thriftiest(way: str, trial: Mapping[Pair, Sample]) -> Pair:
    """The server and the client that worked least for their bytes."""

    def work_s(role: str, stack: str) -> float:
        sample = trial[_pair(way, stack)]
        return (sample.costs[role].busy_share or 1) * (sample.duration_s or 0)

    return _pair(way, *(min(STACKS, key=partial(work_s, role)) for role in ROLES))


def _transfers(
    sample_of: Callable[[Pair], Sample], pairs: Iterable[Pair]
) -> dict[Pair, Callable[[], float]]:
    def rate_mbps(pair: Pair) -> float:
        return sample_of(pair).goodput_mbps or 0

    return {pair: partial(rate_mbps, pair) for pair in pairs}


def _printed_by(command: str) -> float:
    return float(subprocess.check_output(shlex.split(command), text=True))


def _in_rounds(turns: Mapping[Pair, Callable[[], float]], rounds: int) -> Rates:
    """In another order each time, so that drift hits all alike."""
    rates: dict[Pair, list[float]] = defaultdict(list, {pair: [] for pair in turns})
    for _ in range(rounds):
        for pair in random.sample([*turns], len(turns)):
            rates[pair].append(turns[pair]())
    for pair, own in rates.items():
        print(f"{pair!s:42}{statistics.median(own):7,.0f}  of", *(f"{rate:.0f}" for rate in own))
    return rates


def _ratio(rates: Rates, ours: Pair, baseline: Pair, at_least: float) -> Target:
    """The median of the rounds' own ratios."""
    found = estimate([own / other for own, other in zip(rates[ours], rates[baseline], strict=True)])
    low, high = found.interval or found.extremes
    medians = " against ".join(f"{statistics.median(rates[p]):,.0f}" for p in (ours, baseline))
    figures = f"{found.confidence:.0%} interval {low:.2f} to {high:.2f}; {medians} Mbit/s"
    return Target(f"{ours} against {baseline}", found.median, figures, at_least)
