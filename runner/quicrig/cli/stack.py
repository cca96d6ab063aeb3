"""`quicrig stack new` and `quicrig stack check`."""

import dataclasses
import json
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from quicrig.basics.errors import unknown
from quicrig.basics.outputs import claimed, require_unused
from quicrig.basics.progress import printable
from quicrig.cli.common import AsJson, Debug, Registry, Words, items, new_console, session
from quicrig.cli.words import Command
from quicrig.stacks.entries import DATAPATHS, ROLES_BY_WORD
from quicrig.stacks.scaffold import write_stack
from quicrig.tasks.conformance.examine import (
    PEERS,
    Examination,
    named_entry,
    names_by_datapath,
    obtain,
)
from quicrig.tasks.conformance.points import Point, Status, exit_status
from quicrig.tasks.conformance.rights import granted

app = typer.Typer(no_args_is_help=True, help="Start a stack of your own, and check its image.")

_STYLES = {
    Status.OK: "green",
    Status.ADVICE: "yellow",
    Status.MISSED: "red",
    Status.SKIPPED: "dim",
    Status.ERROR: "magenta",
}


class Roles(StrEnum):
    BOTH = "both"
    SERVER = "server"
    CLIENT = "client"


@app.command(cls=Command)
def new(
    name: Annotated[str, Argument(help="The stack's name, in lower case.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Its folder. Default: ./NAME.")
    ] = None,
    tuned: Annotated[
        bool, Option("--tuned", help="An adapter in C, which also runs on AF_XDP and DPDK.")
    ] = False,
) -> None:
    """Write a manifest, a Dockerfile and a program that work from the start."""
    folder = output or Path(name)
    files = write_stack(name, folder, tuned)
    place = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    print(f"Wrote {', '.join(files)} into {printable(place)}.")
    advice = (
        'Change each place that says "YOUR LIBRARY"'
        if tuned
        else "Put your own program in place of example.py"
    )
    print(f"{advice}. Before and after, try:")
    print(f"  quicrig stack check {printable(place)}")
    pairs = f"-s {name} -c {','.join(PEERS)}"
    print(f"  quicrig run --implementations {printable(place)} {pairs} -t interop")


@app.command(cls=Command)
def check(
    image: Annotated[
        str, Argument(metavar="IMAGE|DIR", help="An image, a stack's folder or a built-in stack.")
    ],
    role: Annotated[
        Roles | None,
        Option(case_sensitive=False, help="Default: what its manifest says, or else both."),
    ] = None,
    datapaths: Annotated[
        Words,
        Option(
            metavar="xdp,dpdk",
            help="Try these too, which gives the image more rights. Default: its manifest's.",
        ),
    ] = None,
    log_dir: Annotated[
        Path | None,
        Option("--log-dir", "-l", metavar="DIR", help="Keep the logs here, even with no miss."),
    ] = None,
    timeout: Annotated[
        int, Option(min=1, max=3600, metavar="SECONDS", help="How long each small test may take.")
    ] = 20,
    as_json: AsJson = False,
    _registry: Registry = None,
    debug: Debug = False,
) -> None:
    """Test an image against the contract point by point, and say how to mend each miss.

    Exits with 0 if nothing is missed, with 1 if something is, and with 3 if the host is at fault.
    """
    entry = named_entry(image)
    # Until the image is inspected, only a manifest has spoken.
    vouched = entry.declared("datapaths")
    asked = [word.casefold() for word in items(datapaths)]
    for word in set(asked) - set(DATAPATHS):
        raise unknown("datapath", word, DATAPATHS)
    directory, status = log_dir or Path(tempfile.mkdtemp(prefix="quicrig-check-")), 0
    try:
        with claimed(directory):
            require_unused(directory)
            docker, progress = session(debug)
            docker.engine_version()
            entry = obtain(entry, docker, progress)
            tried = granted([*names_by_datapath(entry)], asked, vouched)
            if role:
                entry = dataclasses.replace(entry, roles=ROLES_BY_WORD[role])
            points = Examination(entry, tried, directory, timeout, docker, progress).points()
            status = exit_status(points)
    finally:
        if not (log_dir or status):
            shutil.rmtree(directory)
    logs = str(directory) if directory.exists() else None
    if as_json:
        rows = [{**dataclasses.asdict(point), "fix": point.fix} for point in points]
        result = {"image": entry.image, "conforms": status == 0, "logs": logs, "points": rows}
        print(json.dumps(result, indent=2))
    else:
        _print_points(entry.image, points, logs)
    raise typer.Exit(status)


def _print_points(image: str, points: Sequence[Point], logs: str | None) -> None:
    table = Table(box=None, pad_edge=False, show_header=False)
    for is_short in (True, True, True, False):
        table.add_column(no_wrap=is_short, overflow="fold")
    for point in points:
        told = Text(printable(point.finding))
        if point.fix:
            told.append(f"\nFix: {point.fix}", "bold")
        table.add_row(Text(point.status, _STYLES[point.status]), point.role, point.name, told)
    counts = Counter(point.status for point in points)
    summary = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    where = f" The logs are in {logs}" if logs else ""
    console = new_console()
    console.print(table)
    console.print(Text(printable(f"{image}: {summary}.{where}")), soft_wrap=True)
