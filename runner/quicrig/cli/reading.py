"""The commands that read what was recorded."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quicrig.cli.common import AsJson, session
from quicrig.images import INFRASTRUCTURE, Builder
from quicrig.inspection import dissect_file, require_readable
from quicrig.progress import printable
from quicrig.site import write_site
from quicrig.trace import describe, summarise


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Directories that `run` wrote.")],
    output: Annotated[Path, Option("--output", "-o", metavar="SITE", help="The site's folder.")],
) -> None:
    """Write the dashboard, a static site."""
    for problem in write_site(runs, output):
        print(f"quicrig: left out: {printable(problem)}", file=sys.stderr)
    print(f"Open {(output / 'index.html').absolute().as_uri()}")


def inspect(
    capture: Annotated[Path, Argument(help="A pcap or pcapng file.")],
    keylog: Annotated[
        Path | None, Option(metavar="FILE", help="TLS secrets, in NSS format.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Summarise the QUIC connections in a capture."""
    require_readable(capture, keylog)
    docker, progress = session()
    docker.engine_version()
    tools = Builder(docker, progress).ensure([INFRASTRUCTURE["tools"]])["tools"]
    trace, complaint = dissect_file(docker, tools.id, capture, keylog)
    if complaint:
        progress.say(f"warning: {complaint}", "yellow")
    summary = summarise(trace)
    print(summary.model_dump_json(indent=2) if as_json else describe(summary))
