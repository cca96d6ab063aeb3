"""The command line."""

import io
import json
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from types import FrameType
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from quicrig import __version__, listings
from quicrig.docker import Docker
from quicrig.doctor import examine
from quicrig.errors import HostError, QuicrigError, UsageError, unknown
from quicrig.host import Host
from quicrig.images import INFRASTRUCTURE, Builder, stack_recipes
from quicrig.inspection import dissect_file, require_readable
from quicrig.ownership import RUN_LABEL, remove_labelled, runs_in_docker
from quicrig.profiles import built_in_profiles, load_profile
from quicrig.progress import Progress, printable
from quicrig.results import RUN_FILE, Selection
from quicrig.run import Request, perform
from quicrig.site import write_site
from quicrig.stacks import built_in_entries, stacks_of
from quicrig.summary import exit_status
from quicrig.tables import print_run
from quicrig.trace import describe, summarise

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Words = list[str] | None
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Debug = Annotated[bool, Option("--debug", "-d", help="Show every command and all build output.")]
Implementations = Annotated[
    Path | None, Option(metavar="FILE", help="More stacks, in upstream's JSON.")
]
ProfileName = Annotated[
    str, Option("--profile", metavar="NAME|FILE", help="What carries a high-rate test's packets.")
]
Testcases = Annotated[list[Path] | None, Option(metavar="DIR", help="A folder of more tests.")]


class Listed(StrEnum):
    STACKS = "stacks"
    TESTS = "tests"
    PROFILES = "profiles"


class Stopped(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    # A log has no width, and should not have its tables folded to 80 columns.
    return Console(stderr=stderr, highlight=False, width=None if stream.isatty() else 200)


def _session(debug: bool = False) -> tuple[Docker, Progress]:
    progress = Progress(_console(stderr=True), debug)
    return Docker(Host(progress.debug)), progress


def _items(values: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(
        item.strip() for value in values or () for item in value.split(",") if item.strip()
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"quicrig {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Runs QUIC stacks against each other in containers: do they interoperate, and how fast?"""


@app.command()
def run(
    server: Annotated[Words, Option("--server", "-s", metavar="A,B", help="Default: all.")] = None,
    client: Annotated[Words, Option("--client", "-c", metavar="A,B", help="Default: all.")] = None,
    test: Annotated[
        Words,
        Option(
            "--test", "-t", metavar="A,B", help="Tests, or `interop` or `throughput`. Default: all."
        ),
    ] = None,
    log_dir: Annotated[
        Path | None, Option("--log-dir", "-l", metavar="DIR", help="Where the run is recorded.")
    ] = None,
    profile: ProfileName = "local",
    fixed: Annotated[
        Words, Option("--set", metavar="KEY=VALUE", help="A setting, such as size=256MiB.")
    ] = None,
    sweep: Annotated[Words, Option(metavar="KEY=V1,V2", help="A cell for each value.")] = None,
    implementations: Implementations = None,
    replace: Annotated[
        Words, Option("--replace", "-r", metavar="NAME=IMAGE", help="Swap a stack's image.")
    ] = None,
    must_include: Annotated[
        str, Option("--must-include", "-i", metavar="NAME", help="Only pairs with this stack.")
    ] = "",
    testcases: Testcases = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Simulated lanes at once. Default: 4 per CPU.")
    ] = None,
    retries: Annotated[int, Option(min=0, help="Further attempts after a failure.")] = 0,
    resume: Annotated[bool, Option("--resume", help="Continue the run in -l.")] = False,
    json_file: Annotated[
        Path | None,
        Option("--json", "-j", metavar="FILE", help="Write upstream's result here too."),
    ] = None,
    markdown: Annotated[bool, Option("--markdown", "-m", help="Print Markdown tables.")] = False,
    save_files: Annotated[
        str, Option("--save-files", "-f", metavar="true", help="Keep a failed cell's files.")
    ] = "",
    protocol: Annotated[str, Option("--protocol", "-p", hidden=True)] = "quic",
    _no_auto_unsupported: Annotated[str, Option("--no-auto-unsupported", "-n", hidden=True)] = "",
    debug: Debug = False,
) -> None:
    """Run tests for each pair of server and client, and print the matrix.

    Example: quicrig run -s quiche -c picoquic,quiche-dpdk -t handshake,bulkgoodput -l runs/first
    """
    if protocol != "quic":
        raise UsageError(f"the protocol {protocol!r} is not supported. Only `-p quic` is.")
    if resume and log_dir is None:
        raise UsageError("--resume needs the run's directory. Add `-l DIR`.")
    is_file = profile not in built_in_profiles() and Path(profile).exists()
    selection = Selection(
        servers=_items(server),
        clients=_items(client),
        tests=_items(test),
        must_include=must_include,
        settings=tuple(fixed or ()),
        sweeps=tuple(sweep or ()),
        profile=str(Path(profile).absolute()) if is_file else profile,
        implementations=str(implementations.absolute()) if implementations else "",
        replacements=_items(replace),
        testcases=tuple(str(folder.absolute()) for folder in testcases or ()),
    )
    directory = log_dir or Path(time.strftime("logs_%Y-%m-%dT%H:%M:%S"))
    request = Request(selection, directory, resume, jobs, retries, bool(save_files), json_file)
    docker, progress = _session(debug)
    try:
        recorded = perform(request, docker, progress)
    except Stopped:
        if (directory / RUN_FILE).exists():
            progress.say(f"Finished cells are kept. To go on: quicrig run --resume -l {directory}")
        raise
    print_run(recorded, _console(), markdown)
    progress.say(f"Recorded in {directory}")
    raise typer.Exit(exit_status(recorded.cells))


@app.command()
def build(
    names: Annotated[
        Words, Argument(metavar="[STACK]...", help="Default: all that a run needs.")
    ] = None,
    debug: Debug = False,
) -> None:
    """Build the images whose sources have changed."""
    entries = built_in_entries()
    recipes = {name: stack_recipes(stack.entry)[1] for name, stack in stacks_of(entries).items()}
    recipes |= {
        r.name: r for entry in entries.values() for r in stack_recipes(entry)
    } | INFRASTRUCTURE
    wanted = _items(names) or ("tools", "sim", *entries)
    for name in wanted:
        if name not in recipes:
            raise unknown("stack or image", name, recipes)
    docker, progress = _session(debug)
    docker.engine_version()
    images = Builder(docker, progress).ensure(recipes[name] for name in ("base", *wanted))
    progress.say(f"Up to date: {', '.join(f'quicrig/{name}' for name in images)}")


@app.command("list")
def list_(
    what: Listed,
    as_json: AsJson = False,
    implementations: Implementations = None,
    testcases: Testcases = None,
) -> None:
    """List the stacks, tests or profiles."""
    rows = {
        Listed.STACKS: lambda: listings.stacks(implementations, _session()[0]),
        Listed.TESTS: lambda: listings.tests(testcases or ()),
        Listed.PROFILES: listings.profiles,
    }[what]()
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        _console().print(_listing(rows))


def _listing(rows: Sequence[dict[str, str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(heading, overflow="fold", no_wrap=heading == "name")
    for row in rows:
        table.add_row(*(Text(printable(value)) for value in row.values()))
    return table


@app.command()
def doctor(profile: ProfileName = "local") -> None:
    """Check that this machine can run quicrig, and say how to mend what it lacks."""
    console, levels = _console(), set()
    for finding in examine(_session()[0], load_profile(profile)):
        style = {"ok": "green", "note": "yellow", "problem": "red"}[finding.level]
        console.print(Text.assemble((f"{finding.level:8}", style), finding.text), soft_wrap=True)
        levels.add(finding.level)
    raise typer.Exit(HostError.exit_status if "problem" in levels else 0)


@app.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Directories that `run` wrote.")],
    output: Annotated[Path, Option("--output", "-o", metavar="SITE", help="The site's folder.")],
) -> None:
    """Write the dashboard, a static site."""
    for problem in write_site(runs, output):
        print(f"quicrig: left out: {printable(problem)}", file=sys.stderr)
    print(f"Open {(output / 'index.html').absolute().as_uri()}")


@app.command()
def inspect(
    capture: Annotated[Path, Argument(help="A pcap or pcapng file.")],
    keylog: Annotated[
        Path | None, Option(metavar="FILE", help="TLS secrets, in NSS format.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Summarise the QUIC connections in a capture."""
    require_readable(capture, keylog)
    docker, progress = _session()
    docker.engine_version()
    tools = Builder(docker, progress).ensure([INFRASTRUCTURE["tools"]])["tools"]
    trace, complaint = dissect_file(docker, tools.id, capture, keylog)
    if complaint:
        progress.say(f"warning: {complaint}", "yellow")
    summary = summarise(trace)
    print(summary.model_dump_json(indent=2) if as_json else describe(summary))


@app.command()
def clean(
    everything: Annotated[
        bool, Option("--all", help="Also runs whose runner cannot be seen from here.")
    ] = False,
) -> None:
    """Remove the containers and volumes of killed runs. Live runs are spared."""
    docker, _ = _session()
    runs = runs_in_docker(docker)
    for run_id, is_alive in runs.items():
        if is_alive:
            print(f"Spared {printable(run_id)}: it is running.")
        elif is_alive is None and not everything:
            print(
                f"Spared {printable(run_id)}: it was started elsewhere. If it is dead, use --all."
            )
        else:
            remove_labelled(docker, RUN_LABEL, run_id)
            print(f"Removed {printable(run_id)}.")
    if not runs:
        print("Nothing to remove.")


_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _stop(signal_number: int, _frame: FrameType | None) -> None:
    # A second Ctrl-C must not cut the cleaning up short.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise Stopped(signal_number)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        app()
    except QuicrigError as error:
        print("quicrig:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status)
    except Stopped as stopped:
        print("quicrig: stopped.", file=sys.stderr)
        sys.exit(128 + stopped.signal_number)
