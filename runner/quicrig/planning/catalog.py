"""Loads test cases from folders of Python modules. The built-in ones are such a folder."""

import importlib.util
import itertools
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from quicrig.basics import resources
from quicrig.basics.errors import UsageError, unknown
from quicrig.planning.scenarios import scenario_problem
from quicrig.planning.settings import OF_WORKLOADS
from quicrig.results.metrics import Metric
from quicrig.testcase import Perf, TestCase

SUITES: Mapping[str, Callable[[TestCase], bool]] = {
    "interop": lambda test: not test.is_measurement,
    "throughput": lambda test: test.scenario is None and not test.perf,
    "perf": lambda test: test.perf is not None,
    # As upstream's, which has versionnegotiation disabled.
    "onlyTests": lambda test: not test.is_measurement and test.name != "versionnegotiation",
    "onlyMeasurements": lambda test: test.is_measurement and not test.perf,
}
_UPSTREAM_ORDER = "H DC LR C20 M S R Z 3 B U E A L1 L2 C1 C2 6 V2 BP BA CM V G C"
_PACKAGE_NUMBERS = itertools.count()


def load_tests(folders: Iterable[Path] = ()) -> dict[str, TestCase]:
    """By name: upstream's in its order, then the others, and the measurements last."""
    tests: dict[str, TestCase] = {}
    for folder in (resources.TESTCASES, *folders):
        files = sorted(file for file in folder.glob("*.py") if not file.name.startswith("_"))
        if not files:
            raise UsageError(f"{folder} holds no Python file. Name a folder of test case modules.")
        with _importable(folder) as package:
            found = {file: _tests_in(file, package) for file in files}
        for file, own in found.items():
            for test in own:
                if problem := _problem_with(test):
                    raise UsageError(f"{file}: the test {test.name!r}: {problem}")
                for other in tests.values():
                    if test.name == other.name or test.abbreviation == other.abbreviation:
                        raise UsageError(
                            f"{file}: {test.name!r} ({test.abbreviation}) has the name or "
                            f"abbreviation of {other.name!r} ({other.abbreviation}). Rename it."
                        )
                tests[test.name] = test
    return {test.name: test for test in sorted(tests.values(), key=_position)}


def _problem_with(test: TestCase) -> str:
    is_listed = isinstance(test.files, Iterable)
    if not is_listed or not all(isinstance(size, int) and size >= 0 for size in test.files):
        return "`files` must hold sizes in whole bytes, as in `(1024,)`."
    if test.is_bulk and (test.scenario is not None or len(test.files) != 1):
        return "`is_bulk` needs `scenario=None` and exactly one file."
    if test.perf and (problem := _problem_with_perf(test, test.perf)):
        return problem
    if test.timeout_s <= 0 or (test.repetitions is not None and test.repetitions < 1):
        return "`timeout_s` and `repetitions` must be above 0."
    metrics = test.metrics if isinstance(test.metrics, tuple) else ()
    if not (metrics and all(isinstance(metric, Metric) for metric in metrics)):
        return "`metrics` must be a tuple of one quicrig.results.Metric or more."
    return "" if test.scenario is None else scenario_problem(test.scenario)


def _problem_with_perf(test: TestCase, perf: Perf) -> str:
    if test.scenario is not None or not test.is_measurement:
        return "`perf` needs `scenario=None` and `repetitions`."
    if test.is_bulk != (perf.workload == "upload") or bool(test.files) != test.is_bulk:
        return "an upload needs `is_bulk` and one file, and the other workloads neither."
    for name, default in perf.settings.items():
        if name not in OF_WORKLOADS:
            return str(unknown("setting of a workload", name, OF_WORKLOADS))
        try:
            if default and (standard := OF_WORKLOADS[name](default)) != default:
                return f"write the default of {name} as {standard!r}."
        except ValueError as error:
            return f"the default of {name}: {error}."
    return ""


def _position(test: TestCase) -> tuple[bool, int]:
    found = f" {_UPSTREAM_ORDER} ".find(f" {test.abbreviation} ")
    return test.is_measurement, found if found >= 0 else len(_UPSTREAM_ORDER)


@contextmanager
def _importable(folder: Path) -> Iterator[str]:
    """Names the folder's package. Its modules import their neighbours with or without a dot."""
    package = ModuleType(f"quicrig_testcases_{next(_PACKAGE_NUMBERS)}")
    package.__path__ = [str(folder)]
    sys.modules[package.__name__], known = package, set(sys.modules)
    # It comes last, so that a test's file hides no library.
    sys.path.append(str(folder))
    try:
        yield package.__name__
    finally:
        sys.path.remove(str(folder))
        # The next folder may have a module of the same name.
        for name in ({file.stem for file in folder.glob("*.py")} & set(sys.modules)) - known:
            del sys.modules[name]


def _tests_in(file: Path, package: str) -> Sequence[TestCase]:
    name = f"{package}.{file.stem}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None, "a .py file always has a loader"
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == spec.origin]
        line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
        raise UsageError(f"{file}:{line}: {type(error).__name__}: {error}") from None
    tests = getattr(module, "TESTS", None)
    if not isinstance(tests, list | tuple) or not all(isinstance(t, TestCase) for t in tests):
        raise UsageError(f"{file} must define TESTS, a list of quicrig.testcase.TestCase.")
    return tests


def select_tests(words: Sequence[str], tests: Mapping[str, TestCase]) -> list[TestCase]:
    """Takes names, abbreviations and suites. With no words, every test but those of `perf`."""
    meanings = {test.abbreviation.casefold(): [test] for test in tests.values()}
    meanings |= {
        name.casefold(): [*filter(holds, tests.values())] for name, holds in SUITES.items()
    }
    meanings |= {name.casefold(): [test] for name, test in tests.items()}
    for word in words:
        if word.casefold() not in meanings:
            raise unknown("test", word, [*tests, *SUITES])
    chosen = {test.name: test for word in words for test in meanings[word.casefold()]}
    return [*chosen.values()] or [test for test in tests.values() if not test.perf]
