"""A recorded run as tables, for a terminal or as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from quicrig.basics.progress import printable
from quicrig.reports import markdown
from quicrig.reports.figures import figure_tables
from quicrig.results.causes import by_cause
from quicrig.results.metrics import GOODPUT, Metric
from quicrig.results.model import Attempt, CellResult, Outcome, Run, Sample, TestInfo
from quicrig.results.redaction import redacted
from quicrig.results.summary import (
    describe_settings,
    median_figure,
    name_cells,
    name_of,
    shows_nothing,
)

_STYLES = {
    Outcome.PASSED: "green",
    Outcome.UNSUPPORTED: "dim",
    Outcome.SKIPPED: "dim",
    Outcome.FAILED: "red",
    Outcome.ERROR: "magenta",
}
_MAX_LISTED = 40

# Lines of text, each with the outcome that it tells of.
Entry = list[tuple[Outcome, str]]


@dataclass(frozen=True)
class Matrix:
    title: str
    # By client, and then by server.
    entries: dict[tuple[str, str], Entry]


def attempt_line(
    cell: CellResult, attempt: Attempt, sample: Sample | None, metric: Metric
) -> tuple[str, str]:
    """What a run says when an attempt has ended, and in which style."""
    told = attempt.reason
    if sample:
        figure = median_figure(cell.model_copy(update={"samples": (sample,)}), metric)
        told = ", ".join((figure, *sample.marks))
    line = f"{attempt.outcome}: {name_of(cell)}" + (f": {told}" if told else "")
    line += "" if attempt.purpose == "result" else f" ({attempt.purpose})"
    return line, _STYLES[attempt.outcome]


def matrices(run: Run) -> Iterator[Matrix]:
    interop: dict[tuple[str, str], dict[Outcome, list[str]]] = defaultdict(
        lambda: defaultdict(list)
    )
    measured: dict[str, dict[tuple[str, str], Entry]] = defaultdict(dict)
    for cell in run.cells:
        unlisted = TestInfo(abbreviation=cell.test, is_measurement=bool(cell.samples))
        test, pair = run.tests.get(cell.test, unlisted), (cell.client, cell.server)
        if test.is_measurement:
            title = f"{cell.test} {describe_settings(cell)}".strip()
            measured[title][pair] = [(cell.outcome, _measured(cell, test.metrics[0]))]
        else:
            interop[pair][cell.outcome].append(test.abbreviation + ("~" if cell.flaky else ""))
    if interop:
        yield Matrix(
            "interop",
            {
                pair: [(o, f"{o}: {' '.join(tests[o])}") for o in Outcome if o in tests]
                for pair, tests in interop.items()
            },
        )
    for title, entries in measured.items():
        yield Matrix(f"{title} (median)", entries)


def _measured(cell: CellResult, metric: Metric) -> str:
    if cell.outcome == Outcome.PASSED and cell.figure:
        return cell.figure.text
    if cell.outcome != Outcome.PASSED or not cell.samples:
        return f"{median_figure(cell, metric)} (mean)" if cell.average else cell.outcome
    is_verified = metric != GOODPUT or all(sample.verified for sample in cell.samples)
    remarks = [*cell.marks, *["unverified"] * (not is_verified)]
    remarks += [f"{len(cell.set_aside)} set aside"] if cell.set_aside else []
    remarks += ["stock clock"] if cell.samples[0].clock == "link-counters" else []
    if tcp := sorted(s.tcp_goodput_mbps for s in cell.samples if s.tcp_goodput_mbps is not None):
        remarks.append(f"TCP {tcp[len(tcp) // 2] * 1000:,.0f}")
    return median_figure(cell, metric) + (f" ({', '.join(remarks)})" if remarks else "")


def closing_lines(run: Run) -> Iterator[tuple[str, str]]:
    """What went wrong and where to look, and the count. Each line comes with its style."""
    bad = [cell for cell in run.cells if cell.outcome in (Outcome.FAILED, Outcome.ERROR)]
    causes = by_cause(bad)
    for cell, *alike in causes[:_MAX_LISTED]:
        known = f" (known: {cell.known_failure})" if cell.known_failure else ""
        yield f"{cell.outcome}: {name_of(cell)}: {cell.reason}{known}", _STYLES[cell.outcome]
        if alike:
            yield f"  and {len(alike)} more with this cause: {name_cells(alike)}", ""
    if unlisted := sum(map(len, causes[_MAX_LISTED:])):
        yield f"... and {unlisted} more in run.json", ""
    warned: dict[str, list[CellResult]] = defaultdict(list)
    for cell in run.cells:
        for warning in cell.warnings:
            warned[warning].append(cell)
    for warning, (first, *more) in list(warned.items())[:_MAX_LISTED]:
        others = f", and {len(more)} more" if more else ""
        yield f"warning: {name_of(first)}{others}: {warning}", "yellow"
    # Where nothing passed, these reasons are all that there is to go by.
    untested = {Outcome.SKIPPED, *([Outcome.UNSUPPORTED] if shows_nothing(run) else [])}
    reasons = Counter((c.outcome, c.reason) for c in run.cells if c.outcome in untested)
    for (outcome, reason), count in reasons.most_common(_MAX_LISTED):
        yield f"{outcome} {count}: {reason}", "dim"
    yield from ((f"note: {note}", "yellow") for note in run.notes)
    counts: Counter[str] = Counter(cell.outcome for cell in run.cells)
    counts["known to fail"] = sum(bool(cell.known_failure) for cell in bad)
    counts["without a result"] = run.lacking_cells
    counts["flaky"] = sum(cell.flaky for cell in run.cells)
    counts["with warnings"] = sum(bool(cell.warnings) for cell in run.cells)
    passed = counts.pop(Outcome.PASSED, 0)
    others = "".join(f", {count} {word}" for word, count in counts.items() if count)
    yield f"{passed} of {len(run.cells) + run.lacking_cells} passed{others}", "bold"


def print_run(run: Run, console: Console, as_markdown: bool) -> None:
    # Markdown is for a job's summary or a comment, which others read.
    run = redacted(run) if as_markdown else run
    for matrix in matrices(run):
        console.print()
        if as_markdown:
            console.out(_markdown(matrix, run.servers, run.clients), highlight=False)
        else:
            console.print(Text(f"{printable(matrix.title)}: clients down, servers across", "bold"))
            console.print(_table(matrix, run.servers, run.clients))
    for title, rows in figure_tables(run):
        console.print()
        _print_figures(title, rows, console, as_markdown)
    console.print()
    for line, style in closing_lines(run):
        text = f"- {markdown.escaped(line)}" if as_markdown else printable(line)
        console.print(Text(text, style), soft_wrap=True)


def _print_figures(
    title: str, rows: Sequence[Sequence[str]], console: Console, as_markdown: bool
) -> None:
    if as_markdown:
        text = f"### {markdown.escaped(title)}\n\n{markdown.table(rows[0], rows[1:])}"
        console.out(text, highlight=False)
        return
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(Text(heading), overflow="fold")
    for row in rows[1:]:
        table.add_row(*(Text(printable(text)) for text in row))
    console.print(Text(printable(title), "bold"), table)


def _table(matrix: Matrix, servers: Sequence[str], clients: Sequence[str]) -> Table:
    table = Table(box=box.ROUNDED, show_lines=matrix.title == "interop")
    for heading in ("", *servers):
        table.add_column(Text(printable(heading)), overflow="fold")
    for client in clients:
        entries = (matrix.entries.get((client, server), []) for server in servers)
        texts = (
            Text("\n").join(Text(printable(t), _STYLES[o]) for o, t in entry) for entry in entries
        )
        table.add_row(Text(printable(client), "bold"), *texts)
    return table


def _markdown(matrix: Matrix, servers: Sequence[str], clients: Sequence[str]) -> str:
    rows = []
    for client in clients:
        entries = (matrix.entries.get((client, server), []) for server in servers)
        rows.append([client, *([text for _, text in entry] for entry in entries)])
    table = markdown.table(["client \\ server", *servers], rows)
    return f"### {markdown.escaped(matrix.title)}\n\n{table}"
