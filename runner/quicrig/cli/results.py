"""The commands that compare, join and convert recorded runs."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from quicrig.basics.errors import UsageError
from quicrig.basics.progress import printable
from quicrig.cli.common import KnownFailures, new_console
from quicrig.cli.words import read_percent
from quicrig.planning.known_failures import load_known_failures
from quicrig.reports.compare import comparison
from quicrig.reports.compare.baselines import BASELINE_FOLDER, has_baselines
from quicrig.reports.compare.comparison_report import as_markdown, as_text
from quicrig.reports.convert import merging
from quicrig.reports.convert.derived_runs import write_run
from quicrig.reports.convert.importing import import_run
from quicrig.reports.sample_table import samples_csv, summary_csv
from quicrig.reports.tables import print_run
from quicrig.results.destinations import STANDARD_OUTPUT, require_writable, write_to
from quicrig.results.model import Run, folder_of, load_run, parts_of
from quicrig.results.redaction import run_names

Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Directories that `run` wrote.")]
NewRun = Annotated[Path, Option("--log-dir", "-l", metavar="DIR", help="The new run's directory.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
]
Markdown = Annotated[bool, Option("--markdown", "-m", help="Print Markdown.")]


def compare(
    base: Annotated[
        Path, Argument(help="The earlier run's directory, or alone a run made with --baseline.")
    ],
    new: Annotated[Path | None, Argument(help="The directory of the run to judge.")] = None,
    min_effect: Annotated[
        str | None, Option(metavar="PERCENT", help="The least loss that counts. Default: 5%.")
    ] = None,
    known_failures: KnownFailures = None,
    markdown: Markdown = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the Markdown here too.")
    ] = None,
) -> None:
    """Exit with 1 if a test no longer passes, or a figure has got worse.

    Exit with 3 if it cannot tell.

    Example: quicrig compare runs/paired

    Example: quicrig compare runs/main runs/branch -o comment.md
    """
    least = None if min_effect is None else read_percent("--min-effect", min_effect) / 100
    if output:
        require_writable(output, "-o", (base, new, known_failures))
    known = load_known_failures(known_failures)
    found = {
        part: comparison.compare(*runs, known, least) for part, runs in _sides(base, new or base)
    }

    def told(form: Callable[[comparison.Comparison], str], heading: str) -> str:
        return "\n".join(heading.format(part) * bool(part) + form(c) for part, c in found.items())

    as_comment = told(as_markdown, "# {}\n\n")
    if output:
        write_to(output, as_comment)
    if output != STANDARD_OUTPUT:
        print(as_comment if markdown else told(as_text, "Part {}\n"), end="")
    statuses = {each.exit_status for each in found.values()}
    raise typer.Exit(1 if 1 in statuses else max(statuses))


def _sides(base: Path, new: Path) -> Iterator[tuple[str, tuple[Run | None, Run]]]:
    """By the name of their part, if they are experiments. A part that one lacks has no cells."""
    old, now = ({"" if p == own else p.name: p for p in parts_of(own)} for own in (base, new))
    if ("" in old) != ("" in now):
        # It may be no run at all.
        load_run(base if "" in old else new)
        raise UsageError("one of these is an experiment, and one a single run. Name its part.")
    for part in old | now:
        before, after = (
            load_run(own[part]) if part in own else Run(cells=()) for own in (old, now)
        )
        own_sides = (new.resolve(), new.resolve() / BASELINE_FOLDER)
        if base.resolve() in own_sides and has_baselines(after):
            yield part, (None, after)
        elif base is new:
            raise UsageError(f"{now[part]} was made without --baseline. Name a base run before it.")
        else:
            yield part, (before, after)


def merge(
    runs: Runs,
    log_dir: NewRun,
    pool: Annotated[
        bool, Option("--pool", help="Pool the samples of a cell that several runs have.")
    ] = False,
    known_failures: KnownFailures = None,
    markdown: Markdown = False,
) -> None:
    """Join the shards of a matrix. Exit with 1 if a cell is missing or there twice.

    Exit with 3 if a cell is an error, or none passed.

    Example: quicrig merge shards/* -l runs/whole
    """
    names = [str(location) for location in runs]
    if repeated := next((name for name, count in Counter(names).items() if count > 1), None):
        raise UsageError(f"{repeated} is named twice, so each of its cells would be a duplicate.")
    parts = {name: load_run(Path(name)) for name in names}
    merged = merging.merge(parts, load_known_failures(known_failures), pools=pool)
    omitted = write_run(merged.run, log_dir, merged.folders)
    print_run(merged.run, new_console(), markdown)
    for line in (*omitted, *merged.problems):
        print(f"quicrig: {printable(line)}", file=sys.stderr)
    raise typer.Exit(merged.exit_status)


def import_(
    file: Annotated[
        Path,
        Argument(help="A result.json of upstream's or of TUM's framework, or a CSV of samples."),
    ],
    log_dir: NewRun,
) -> None:
    """Turn another runner's results into a run, for `report` and `compare`.

    Example: quicrig import result.json -l runs/upstream
    """
    run = import_run(file / "result.json" if file.is_dir() else file)
    write_run(run, log_dir)
    samples = sum(len(cell.samples) for cell in run.cells)
    for note in run.notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    print(printable(f"Recorded {len(run.cells)} cells and {samples} samples in {log_dir}"))


def export(
    runs: Runs,
    output: Output = None,
    every_cell: Annotated[
        bool, Option("--every-cell", help="Add a row for each cell that has no sample.")
    ] = False,
    summary: Annotated[
        bool, Option("--summary", help="A row for each cell: its median, interval and marks.")
    ] = False,
) -> None:
    """Write CSV, with a row for each sample.

    Example: quicrig export runs/first runs/second -o samples.csv
    """
    if output:
        require_writable(output, "-o", runs)
    runs = [part for location in runs for part in parts_of(location)]
    names = run_names([folder_of(location) for location in runs])
    loaded = list(zip(names, map(load_run, runs), strict=True))
    text = summary_csv(loaded) if summary else samples_csv(loaded, every_cell)
    if text.count("\n") == 1 and not (every_cell or summary):
        print("quicrig: there are no samples. --every-cell gives the outcomes.", file=sys.stderr)
    write_to(output or STANDARD_OUTPUT, text)
