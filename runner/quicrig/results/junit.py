"""A recorded run as JUnit XML: a suite for each pair, and a test case for each cell. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from quicrig.basics.progress import printable
from quicrig.results.metrics import Metric
from quicrig.results.model import CellResult, Outcome, Run
from quicrig.results.redaction import redacted
from quicrig.results.summary import mean_figure, shows_nothing, with_settings

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(run: Run) -> str:
    """All text passes through `printable`, since XML cannot hold most control characters."""
    run = redacted(run)
    by_pair: dict[str, list[Element]] = defaultdict(list)
    for cell in run.cells:
        pair = printable(f"server {cell.server}, client {cell.client}")
        by_pair[pair].append(_test_case(cell, pair, run.metrics_of(cell)))
    # Otherwise these runs would look green.
    if lacking := run.lacking_cells:
        message = f"{lacking} of {lacking + len(run.cells)} cells have no result"
        by_pair["quicrig"].append(_error_of_run("complete", message))
    elif shows_nothing(run) and not any(map(_is_red, run.cells)):
        by_pair["quicrig"].append(_error_of_run("tested", "no cell passed"))
    everything = [case for cases in by_pair.values() for case in cases]
    root = Element("testsuites", {"name": "quicrig", **_totals(everything)})
    for pair, cases in by_pair.items():
        SubElement(root, "testsuite", {"name": pair, **_totals(cases)}).extend(cases)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _is_red(cell: CellResult) -> bool:
    return cell.outcome == Outcome.ERROR or (
        cell.outcome == Outcome.FAILED and not cell.known_failure
    )


def _error_of_run(name: str, message: str) -> Element:
    case = Element("testcase", name=name, classname="quicrig", time="0")
    SubElement(case, "error", message=message)
    return case


def _test_case(cell: CellResult, pair: str, metrics: Sequence[Metric]) -> Element:
    name = printable(with_settings(cell))
    case = Element("testcase", name=name, classname=pair, time=f"{cell.duration_s:.3f}")
    said = f"{cell.outcome}: {cell.reason}" if cell.reason else str(cell.outcome)
    if _is_red(cell):
        tag = "failure" if cell.outcome == Outcome.FAILED else "error"
        lines = [said, *([f"To run it again: {cell.command}"] if cell.command else [])]
        message = printable(cell.reason or said)
        SubElement(case, tag, message=message).text = "\n".join(map(printable, lines))
    elif cell.known_failure:
        SubElement(case, "skipped", message=printable(f"known ({cell.known_failure}), {said}"))
    elif cell.outcome != Outcome.PASSED:
        SubElement(case, "skipped", message=printable(said))
    remarks = [f"warning: {warning}" for warning in cell.warnings]
    remarks += ["flaky: it passed after an attempt that failed"] if cell.flaky else []
    remarks += [f"{m.label.lower()}: {mean_figure(cell, m)}" for m in metrics if cell.values(m)]
    if remarks:
        SubElement(case, "system-out").text = "\n".join(map(printable, remarks))
    return case


def _totals(cases: Sequence[Element]) -> dict[str, str]:
    counts = {word: sum(c.find(tag) is not None for c in cases) for word, tag in _COUNTED.items()}
    return {
        "tests": str(len(cases)),
        **{word: str(count) for word, count in counts.items()},
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }
