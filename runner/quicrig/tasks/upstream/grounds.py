"""Keeps results that have no grounds out of upstream's JSON and its exit status."""

from collections.abc import Callable, Sequence
from pathlib import Path

from quicrig.basics.inputs import load_json
from quicrig.evidence import LinkReport

_TRIES = 2


def on_faithful_link(attempt: Callable[[], object], logs: Path, say: Callable[[str], None]) -> bool:
    """Whether the last attempt counts. The logs of one that does not are moved aside."""
    for number in range(1, _TRIES + 1):
        attempt()
        file = logs / "sim/link.json"
        if not (file.exists() and (fault := LinkReport.model_validate(load_json(file)).unfaithful)):
            return True
        logs.rename(logs.with_name(f"{logs.name}-unfaithful-{number}"))
        sequel = "the test is repeated" if number < _TRIES else "the test has no result"
        say(f"the link was not faithful, so {sequel}: {fault}")
    return False


def exit_status(failed_tests: int, tests: Sequence[str], measurements: Sequence[str]) -> int:
    """Upstream counts only failed tests. Results are in its words, or empty if there is none."""
    if failures := failed_tests + measurements.count("failed"):
        return failures
    results = {*tests, *measurements}
    return 0 if "succeeded" in results and "" not in results else 3
