"""`quicrig run`."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, get_args

import typer
from typer import Argument, Option

from quicrig.basics.errors import HostError, UsageError, unknown
from quicrig.basics.outputs import claimed, contents, require_unused, write_whole
from quicrig.basics.progress import Progress
from quicrig.basics.units import as_switch, format_duration
from quicrig.cli.common import (
    Debug,
    Implementations,
    KnownFailures,
    Registry,
    Replacements,
    Sources,
    Testcases,
    UpstreamImages,
    Words,
    absolute_sources,
    items,
    new_console,
    session,
)
from quicrig.cli.stopping import Stopped
from quicrig.lanes.machine import default_jobs
from quicrig.planning.experiments import experiment_file, load_selections
from quicrig.planning.plan import duration_s, make_plan
from quicrig.planning.profiles import lasting_name
from quicrig.planning.selection import choose
from quicrig.reports.compare.baselines import BASELINE_FOLDER, baseline_run
from quicrig.reports.tables import attempt_line, print_run
from quicrig.results.destinations import STANDARD_OUTPUT, require_writable
from quicrig.results.model import RUN_FILE, Collector, Options, Selection
from quicrig.results.summary import run_status
from quicrig.running.resuming import resume_command, was_cut_short
from quicrig.running.run import USE_RESUME, Request, perform
from quicrig.stacks.entries import Entry


def run(
    experiment: Annotated[
        str | None,
        Argument(help="An experiment's name or YAML file. The options override what it says."),
    ] = None,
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
    profile: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE", help="What carries a high-rate test's packets. Default: local."
        ),
    ] = None,
    part: Annotated[Words, Option(metavar="A,B", help="Only these parts of an experiment.")] = None,
    quick: Annotated[bool, Option("--quick", help="Run the experiment's quick variant.")] = False,
    estimate: Annotated[
        bool, Option("--estimate", help="Say how long it would take, and run nothing.")
    ] = False,
    same_stack: Annotated[
        bool, Option("--same-stack", help="Only the pairs of a stack with itself.")
    ] = False,
    collect: Annotated[
        Words, Option(metavar="perf,gaps", help="Also profile the CPU, or time the packets.")
    ] = None,
    fixed: Annotated[
        Words, Option("--set", metavar="KEY=VALUE", help="A setting, such as size=256MiB.")
    ] = None,
    sweep: Annotated[Words, Option(metavar="KEY=V1,V2", help="A cell for each value.")] = None,
    implementations: Implementations = None,
    upstream_images: UpstreamImages = False,
    replace: Replacements = None,
    baseline: Annotated[
        Words,
        Option(metavar="NAME=IMAGE", help="An earlier image that takes turns with this stack."),
    ] = None,
    sources: Sources = None,
    _registry: Registry = None,
    must_include: Annotated[
        str, Option("--must-include", "-i", metavar="NAME", help="Only pairs with this stack.")
    ] = "",
    testcases: Testcases = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Simulated lanes at once. Default: 4 per CPU.")
    ] = None,
    retries: Annotated[
        int | None, Option(min=0, help="Further attempts after a failure. Default: 0.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in -l.")] = False,
    shard: Annotated[str, Option(metavar="I/N", help="Run only the Ith of N even parts.")] = "",
    pin: Annotated[
        Path | None, Option(metavar="RUN", help="Use this run's images, but for those of -r.")
    ] = None,
    known_failures: KnownFailures = None,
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

    Example: quicrig run offloads --quick -l runs/offloads
    """
    if protocol.casefold() != "quic":
        raise UsageError(f"the protocol {protocol!r} is not supported. Only `-p quic` is.")
    if resume and log_dir is None:
        raise UsageError("--resume needs the run's directory. Add `-l DIR`.")
    if (quick or part) and experiment is None:
        flag = "--quick" if quick else "--part"
        raise UsageError(f"{flag} is for an experiment. `quicrig list experiments` names them.")
    collectors = tuple(dict.fromkeys(word.casefold() for word in items(collect)))
    for word in set(collectors) - set(get_args(Collector)):
        raise unknown("collector", word, get_args(Collector))
    saves_files = as_switch(save_files) if save_files else None
    if save_files and saves_files is None:
        raise UsageError(f"-f takes true or false, not {save_files!r}.")
    selected = {
        "servers": items(server),
        "clients": items(client),
        "tests": items(test),
        "must_include": must_include.strip(),
        "settings": tuple(fixed or ()),
        "sweeps": tuple(sweep or ()),
        "profile": profile and lasting_name(profile),
        "same_stack": same_stack,
        "collect": collectors,
        "implementations": str(implementations.absolute()) if implementations else "",
        "upstream_images": upstream_images,
        "replacements": items(replace),
        "baselines": items(baseline),
        "sources": absolute_sources(sources),
        "testcases": tuple(str(folder.absolute()) for folder in testcases or ()),
        "shard": shard,
        "pin": str(pin.absolute()) if pin else "",
        "known_failures": str(known_failures.absolute()) if known_failures else "",
    }
    given = Selection.model_validate({key: value for key, value in selected.items() if value})
    parts = {"": given}
    if experiment is not None:
        parts = load_selections(experiment_file(experiment), given, quick, items(part))
    if json_file and len(parts) > 1:
        raise UsageError("-j takes one run, and each part of this experiment is one. Leave it out.")
    is_json_printed = json_file == STANDARD_OUTPUT
    chosen = {
        "jobs": jobs,
        "retries": retries,
        "saves_files": saves_files,
        "json_file": json_file and str(json_file if is_json_printed else json_file.absolute()),
    }
    options = Options.model_validate({k: value for k, value in chosen.items() if value is not None})
    directory = log_dir or Path(time.strftime("logs_%Y-%m-%dT%H:%M:%S"))
    docker, progress = session(debug)
    if estimate:
        if json_file and json_file.parent.resolve() != directory.resolve():
            require_writable(json_file, "-j")
        _say_duration(parts, jobs, progress, with_notes=True)
        return
    if experiment:
        _say_duration(parts, jobs, progress, with_notes=False)
    statuses = []
    with _requests(parts, directory, options, resume) as requests:
        for request in requests:
            recorded = perform(request, docker, progress, attempt_line)
            print_run(recorded, new_console(stderr=is_json_printed), markdown)
            progress.say(f"Recorded in {request.directory}")
            if request.selection.baselines:
                (folder := request.directory / BASELINE_FOLDER).mkdir(exist_ok=True)
                write_whole(folder / RUN_FILE, baseline_run(recorded).model_dump_json())
                progress.say(f"To judge it: quicrig compare {shlex.quote(str(directory))}")
            statuses.append(run_status(recorded))
    raise typer.Exit(max(statuses))


@contextmanager
def _requests(
    parts: dict[str, Selection], directory: Path, options: Options, resume: bool
) -> Iterator[list[Request]]:
    """A run for each part. If they are cut short, the error says how to go on."""
    try:
        if "" in parts:
            yield [Request(parts[""], directory, options, resume)]
            return
        with claimed(directory):
            begun = {name for name in parts if (directory / name / RUN_FILE).exists()}
            is_used = any(path.name not in parts or contents(path) for path in contents(directory))
            if is_used and not (resume or was_cut_short(directory, parts)):
                require_unused(directory, USE_RESUME)
            settled: dict[str, Entry] = {}
            yield [
                Request(own, directory / name, options, name in begun, settled)
                for name, own in parts.items()
            ]
    except (Stopped, HostError, OSError) as error:
        if any(os.path.lexists(directory / name / RUN_FILE) for name in parts):
            how = f"repeat this command with --resume -l {shlex.quote(str(directory))}"
            how = resume_command(directory) if "" in parts else how
            error.add_note(f"finished cells are kept. To go on: {how}")
        raise


def _say_duration(
    parts: dict[str, Selection], jobs: int | None, progress: Progress, with_notes: bool
) -> None:
    """Planning every part first also shows a mistake in the last before the first has run."""
    total_s = further_s = 0.0
    for choice in [*map(choose, parts.values())]:
        selection, cells = choice.selection, make_plan(choice).cells
        for note in choice.notes if with_notes else ():
            progress.say(f"note: {note}", "yellow")
        seconds = duration_s(cells, jobs or default_jobs(os.cpu_count() or 1))
        total_s += seconds
        further_s += sum(cell.most_further_s for cell in cells)
        skipped = sum(bool(cell.skip_reason) for cell in cells)
        count = len(cells) - skipped
        progress.say(
            f"{selection.experiment or 'This run'}: {count} cell{'s' * (count != 1)}"
            + (f" and {skipped} skipped" if skipped else "")
            + f", about {format_duration(seconds)}"
        )
    progress.say(
        f"About {format_duration(total_s)} in all, once the images are built.",
        "bold",
    )
    if further_s:
        progress.say(f"Further repetitions can add up to {format_duration(further_s)}.", "bold")
