"""`quicrig run`."""

import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from quicrig.cli.common import (
    Debug,
    Implementations,
    KnownFailures,
    ProfileName,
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
from quicrig.errors import UsageError
from quicrig.profiles import built_in_profiles
from quicrig.results import RUN_FILE, Selection
from quicrig.run import Request, perform
from quicrig.summary import run_status
from quicrig.tables import print_run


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
    upstream_images: UpstreamImages = False,
    replace: Replacements = None,
    sources: Sources = None,
    must_include: Annotated[
        str, Option("--must-include", "-i", metavar="NAME", help="Only pairs with this stack.")
    ] = "",
    testcases: Testcases = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Simulated lanes at once. Default: 4 per CPU.")
    ] = None,
    retries: Annotated[int, Option(min=0, help="Further attempts after a failure.")] = 0,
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
    """
    if protocol.casefold() != "quic":
        raise UsageError(f"the protocol {protocol!r} is not supported. Only `-p quic` is.")
    if resume and log_dir is None:
        raise UsageError("--resume needs the run's directory. Add `-l DIR`.")
    is_file = profile not in built_in_profiles() and Path(profile).exists()
    selection = Selection(
        servers=items(server),
        clients=items(client),
        tests=items(test),
        must_include=must_include.strip(),
        settings=tuple(fixed or ()),
        sweeps=tuple(sweep or ()),
        profile=str(Path(profile).absolute()) if is_file else profile,
        implementations=str(implementations.absolute()) if implementations else "",
        upstream_images=upstream_images,
        replacements=items(replace),
        sources=absolute_sources(sources),
        testcases=tuple(str(folder.absolute()) for folder in testcases or ()),
        shard=shard,
        pin=str(pin.absolute()) if pin else "",
        known_failures=str(known_failures.absolute()) if known_failures else "",
    )
    directory = log_dir or Path(time.strftime("logs_%Y-%m-%dT%H:%M:%S"))
    request = Request(selection, directory, resume, jobs, retries, bool(save_files), json_file)
    docker, progress = session(debug)
    try:
        recorded = perform(request, docker, progress)
    except Stopped:
        if (directory / RUN_FILE).exists():
            progress.say(f"Finished cells are kept. To go on: quicrig run --resume -l {directory}")
        raise
    print_run(recorded, new_console(), markdown)
    progress.say(f"Recorded in {directory}")
    raise typer.Exit(run_status(recorded))
