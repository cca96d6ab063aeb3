"""The parameters of a measurement of requests, and which settings it can do nothing with."""

import itertools
from collections.abc import Sequence

from quicrig.basics.errors import UsageError
from quicrig.planning.settings import OF_SHAPE, OF_WORKLOADS, Choices, Settings, as_told, for_test
from quicrig.testcase import Perf, TestCase

MAX_REQUESTS_IN_FLIGHT = 100_000
# With one, a late answer would hold the next departures back.
_OPEN_LOOP_STREAMS = 100


def parameters(perf: Perf, settings: Settings) -> dict[str, str]:
    """The test's defaults, as the settings change them."""
    chosen = {**perf.settings}
    if "load" in settings or chosen.get("load"):
        connections = int(settings.get("connections") or chosen.get("connections") or 1)
        chosen["streams"] = str(min(_OPEN_LOOP_STREAMS, MAX_REQUESTS_IN_FLIGHT // connections))
    chosen |= {name: value for name, value in settings.items() if name in OF_WORKLOADS}
    return {name: value for name, value in chosen.items() if value}


def in_bytes(chosen: Settings) -> dict[str, str]:
    """With each size as a plain number."""
    return {name: as_told(name, value) for name, value in chosen.items()}


def require_sensible(choices: Choices, tests: Sequence[TestCase]) -> None:
    """A figure must not stand under a setting that had no effect on it."""
    has_perf = any(test.perf for test in tests)
    concerning = {key for test in tests for key in for_test(choices, test)}
    for key in choices:
        if key not in concerning and (has_perf or key in OF_WORKLOADS or key in OF_SHAPE):
            raise UsageError(f"the setting {key} makes no sense for {_named(tests)}. Leave it out.")
    for test in tests:
        if test.perf:
            _require_few_in_flight(test.name, test.perf, for_test(choices, test))


def _require_few_in_flight(name: str, perf: Perf, choices: Choices) -> None:
    counts = {key: choices[key] for key in ("connections", "streams", "load") if key in choices}
    for row in itertools.product(*counts.values()):
        chosen = parameters(perf, dict(zip(counts, row, strict=True)))
        connections, streams = (int(chosen.get(key, 1)) for key in ("connections", "streams"))
        if connections * streams > MAX_REQUESTS_IN_FLIGHT:
            raise UsageError(
                f"{name} would have {connections:,} connections with {streams:,} requests each in "
                f"flight, and the limit is {MAX_REQUESTS_IN_FLIGHT:,} in all. Lower `streams`."
            )


def _named(tests: Sequence[TestCase]) -> str:
    return " or ".join(test.name for test in tests) if len(tests) <= 5 else "the selected tests"
