"""The commands that read what was recorded."""

import sys
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quicrig.basics.errors import UsageError
from quicrig.basics.progress import printable
from quicrig.cli.common import AsJson, session
from quicrig.reports.site import follow, prune_site, require_site, serving, start_site, write_site
from quicrig.stacks.images import INFRASTRUCTURE, Builder
from quicrig.tasks.inspection import opened, read_capture, recorded_ladder
from quicrig.trace import describe, summarise
from quicrig.trace.ladder import Ladder, ladder_lines, ladder_of
from quicrig.trace.passages import passages_in


def report(
    output: Annotated[Path, Option("--output", "-o", metavar="SITE", help="The site's folder.")],
    runs: Annotated[
        list[Path] | None, Argument(metavar="RUN...", help="Directories that `run` wrote.")
    ] = None,
    keep_logs: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Remove the site's logs of all but its newest N runs."),
    ] = None,
) -> None:
    """Write the dashboard, a static site, or add runs to one."""
    if runs or keep_logs is None:
        written = write_site(runs or [], output, keep_logs)
        pruned = written.pruned
        for problem in written.unreadable:
            _remark(f"left out: {problem}")
    else:
        pruned = prune_site(output, keep_logs)
    if keep_logs is not None:
        print(f"Removed the logs of {pruned} {'run' if pruned == 1 else 'runs'}")
    print(f"Open {(output / 'index.html').absolute().as_uri()}")


def serve(
    site: Annotated[Path, Argument(help="A folder that `report` wrote.")],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    followed: Annotated[
        list[Path] | None,
        Option("--follow", metavar="RUN", help="Keep reporting this run into the site."),
    ] = None,
) -> None:
    """Serve the dashboard on loopback, until Ctrl-C."""
    if not followed:
        require_site(site)
    with serving(site, port, is_following=bool(followed)) as url:
        if followed:
            start_site(site)
        print(f"Serving {url}", flush=True)
        if followed:
            follow(followed, site, _remark)
        threading.Event().wait()


def _remark(text: str) -> None:
    print(f"quicrig: {printable(text)}", file=sys.stderr)


def inspect(
    capture: Annotated[
        Path,
        Argument(help="A pcap or pcapng file, - for standard input, or an attempt's folder."),
    ],
    keylog: Annotated[
        Path | None, Option(metavar="FILE", help="TLS secrets, in NSS format.")
    ] = None,
    packets: Annotated[
        bool, Option("--packets", help="List every datagram. A folder adds which were lost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Summarise the QUIC connections in a capture, or list its packets."""
    if capture.is_dir():
        if keylog or not packets:
            raise UsageError(
                f"{capture} is a folder. Name a capture in it, or give only --packets with it."
            )
        _print_ladder(recorded_ladder(capture), as_json, has_both_captures=True)
        return
    with opened(capture, keylog) as content:
        docker, progress = session()
        docker.engine_version()
        tools = Builder(docker, progress).ensure([INFRASTRUCTURE["tools"]])["tools"]
        trace, gaps = read_capture(docker, tools.id, content)
    summary = summarise(trace, gaps)
    if packets:
        _print_ladder(ladder_of(passages_in(trace)), as_json, has_both_captures=False)
        for gap in summary.gaps:
            _remark(gap)
    else:
        print(summary.model_dump_json(indent=2) if as_json else describe(summary))


def _print_ladder(ladder: Ladder, as_json: bool, has_both_captures: bool) -> None:
    lines = [ladder.model_dump_json()] if as_json else ladder_lines(ladder, has_both_captures)
    sys.stdout.writelines(f"{line if line.isprintable() else printable(line)}\n" for line in lines)
