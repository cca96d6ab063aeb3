"""Checks a scenario before a run starts, by the rules of the simulator's own parser. No I/O."""

import re
from collections.abc import Callable, Mapping

from quicrig.basics.errors import did_you_mean, unknown

_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "": 1, "min": 60, "h": 3600}
_PREFIXES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
_BITS = {"bps": 1, "b/s": 1, "Bps": 8, "B/s": 8}
_RATES = {"": 1} | {
    p + unit: f * bits for p, f in _PREFIXES.items() for unit, bits in _BITS.items()
}
_DAY_S = 86_400
_MAX_COUNT = 2**32 - 1

# Whether a value is valid, and what is expected.
Rule = tuple[Callable[[str], bool], str]


def _quantity(units: Mapping[str, float], lowest: float, highest: float) -> Callable[[str], bool]:
    def holds(text: str) -> bool:
        match = re.fullmatch(_NUMBER + "(.*)", text, re.ASCII)
        if not (match and match[2] in units):
            return False
        return lowest <= float(match[1]) * units[match[2]] <= highest

    return holds


def _whole(lowest: int, highest: int) -> Rule:
    def holds(text: str) -> bool:
        return bool(re.fullmatch("[0-9]{1,20}", text)) and lowest <= int(text) <= highest

    return holds, f"a whole number from {lowest} to {highest}"


def _one_of(*words: str) -> Rule:
    return words.__contains__, " or ".join(word for word in words if word)


def _both_ways(stem: str, rule: Rule) -> dict[str, Rule]:
    return {f"{stem}_to_client": rule, f"{stem}_to_server": rule}


_DURATION: Rule = _quantity(_SECONDS, 0, _DAY_S), "a duration such as 15ms, of at most 24h"
_PERIOD: Rule = _quantity(_SECONDS, 1e-3, _DAY_S), "a duration from 1ms to 24h"
_INTERVAL: Rule = (
    lambda text: _quantity(_SECONDS, 0, 0)(text) or _PERIOD[0](text),
    f"0, or {_PERIOD[1]}",
)
_RATE: Rule = _quantity(_RATES, 1, 100e9), "a rate such as 10Mbps, up to 100Gbps"
_PERCENT: Rule = _quantity({"": 1, "%": 1}, 0, 100), "a percentage from 0 to 100"
_FLAG = _one_of("", "true", "1", "false", "0")
_POSITIONS: Rule = (
    lambda text: not text or all(map(_whole(1, _MAX_COUNT)[0], text.removesuffix(",").split(","))),
    "positions such as 1,2,5",
)
_LINK = {"delay": _DURATION, "bandwidth": _RATE, "queue": _whole(1, 1_000_000)}
_DAMAGE = _both_ways("rate", _PERCENT), _both_ways("burst", _whole(0, _MAX_COUNT))
# The options that each needs beside those of the link, and those that it may have.
_SCENARIOS: Mapping[str, tuple[Mapping[str, Rule], Mapping[str, Rule]]] = {
    "simple-p2p": ({}, {}),
    "drop-rate": _DAMAGE,
    "corrupt-rate": _DAMAGE,
    "droplist": ({}, {**_both_ways("drops", _POSITIONS), "whole_first_flight": _FLAG}),
    "blackhole": (
        {"on": _DURATION, "off": _PERIOD},
        {"repeat": _whole(1, 1_000_000), "direction": _one_of("both", "toclient", "toserver")},
    ),
    "rebind": ({"first-rebind": _PERIOD}, {"rebind-freq": _INTERVAL, "rebind-addr": _FLAG}),
    "tcp-cross-traffic": ({}, {}),
    "udp-cross-traffic": ({"crossdatarate": _RATE}, {"crossstart": _DURATION}),
}


def scenario_problem(scenario: str) -> str:
    """Empty if the simulator takes it."""
    name, *words = scenario.split() or [""]
    if name not in _SCENARIOS:
        return str(unknown("scenario", name, _SCENARIOS))
    needed, optional = {**_LINK, **_SCENARIOS[name][0]}, _SCENARIOS[name][1]
    rules, given = {**needed, **optional}, set()
    for word in words:
        option, _, value = word.removeprefix("--").partition("=")
        if not word.startswith("--"):
            return f"expected --option=value, not {word}."
        if option not in rules:
            return f"{name} has no option --{option}. {did_you_mean(option, rules)}"
        if option in given:
            return f"--{option} is given twice."
        holds, expected = rules[option]
        if not holds(value):
            return f"{word}: expected {expected}."
        given.add(option)
    return next((f"{name} needs --{option}." for option in needed if option not in given), "")
