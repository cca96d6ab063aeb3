"""The commands that compare, join and convert recorded runs."""

import sys
from collections import Counter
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
from quicrig.reports.compare.comparison_report import as_markdown, as_text
from quicrig.reports.convert import merging
from quicrig.reports.convert.derived_runs import write_run
from quicrig.reports.convert.importing import import_run
from quicrig.reports.sample_table import samples_csv
from quicrig.reports.tables import print_run
from quicrig.results.destinations import STANDARD_OUTPUT, require_writable, write_to
from quicrig.results.model import folder_of, load_run
from quicrig.results.redaction import run_names
from quicrig.results.significance import MIN_EFFECT

Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Directories that `run` wrote.")]
NewRun = Annotated[Path, Option("--log-dir", "-l", metavar="DIR", help="The new run's directory.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
]
Markdown = Annotated[bool, Option("--markdown", "-m", help="Print Markdown.")]


def compare(
    base: Annotated[Path, Argument(help="The earlier run's directory.")],
    new: Annotated[Path, Argument(help="The directory of the run to judge.")],
    min_effect: Annotated[
        str, Option(metavar="PERCENT", help="The least loss that counts.")
    ] = f"{MIN_EFFECT:.0%}",
    known_failures: KnownFailures = None,
    markdown: Markdown = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the Markdown here too.")
    ] = None,
) -> None:
    """Exit with 1 if a test no longer passes, or goodput has fallen.

    Exit with 3 if the runs cannot show that nothing got worse.

    Example: quicrig compare runs/main runs/branch -o comment.md
    """
    least = read_percent("--min-effect", min_effect) / 100
    if output:
        require_writable(output, "-o", (base, new, known_failures))
    known = load_known_failures(known_failures)
    found = comparison.compare(load_run(base), load_run(new), known, least)
    if output:
        write_to(output, as_markdown(found))
    if output != STANDARD_OUTPUT:
        print(as_markdown(found) if markdown else as_text(found), end="")
    raise typer.Exit(found.exit_status)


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
) -> None:
    """Write CSV, with a row for each sample.

    Example: quicrig export runs/first runs/second -o samples.csv
    """
    if output:
        require_writable(output, "-o", runs)
    names = run_names([folder_of(location) for location in runs])
    loaded = list(zip(names, map(load_run, runs), strict=True))
    text = samples_csv(loaded, every_cell)
    if text.count("\n") == 1 and not every_cell:
        print("quicrig: there are no samples. --every-cell gives the outcomes.", file=sys.stderr)
    write_to(output or STANDARD_OUTPUT, text)
