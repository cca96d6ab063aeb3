"""The command that draws figures for a paper."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from quicrig.basics.errors import UsageError
from quicrig.basics.outputs import write_whole
from quicrig.basics.progress import printable
from quicrig.cli.common import Words, items
from quicrig.cli.results import Runs
from quicrig.reports.plots.panels import Kind, Request, Style, panels_for
from quicrig.results.destinations import require_writable
from quicrig.results.model import load_run, parts_of
from quicrig.results.redaction import redacted

_FORMATS = ("pdf", "svg", "png")
# One column of ACM's two.
_COLUMN_IN = 3.33


def plot(
    runs: Runs,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="It ends in .pdf, .svg or .png.")
    ],
    kind: Annotated[
        Kind | None, Option(case_sensitive=False, help="Default: the first that the runs can fill.")
    ] = None,
    style: Annotated[
        Style, Option(case_sensitive=False, help="For datapaths and settings.")
    ] = Style.BARS,
    metric: Annotated[
        str, Option(metavar="NAME", help="A metric or a cost. Default: the test's first metric.")
    ] = "",
    tests: Annotated[Words, Option("--test", "-t", metavar="NAME", help="Only these.")] = None,
    servers: Annotated[Words, Option("--server", "-s", metavar="NAME", help="Only these.")] = None,
    clients: Annotated[Words, Option("--client", "-c", metavar="NAME", help="Only these.")] = None,
    width: Annotated[float, Option(min=2, max=20, metavar="INCHES")] = _COLUMN_IN,
) -> None:
    """Draw a figure for a paper, from each cell's latest result.

    Example: quicrig plot runs/veth runs/memif -o goodput.pdf

    Example: quicrig plot runs/gso --kind settings --style boxes -o gso.svg
    """
    form = output.suffix.lower().removeprefix(".")
    if form not in _FORMATS:
        raise UsageError(f"-o {output}: the name must end in .pdf, .svg or .png.")
    require_writable(output, "-o", runs)
    loaded = [redacted(load_run(part)) for location in runs for part in parts_of(location)]
    request = Request(kind, style, metric, items(tests), items(servers), items(clients))
    kind, panels = panels_for(loaded, request)
    # It takes half a second to import, which no other command should pay.
    from quicrig.reports.plots.drawing import drawn

    write_whole(output.resolve(), drawn(panels, width, form))
    for panel in panels:
        print(f"For the caption: {printable(panel.caption)}", file=sys.stderr)
    print(printable(f"Drew {kind} in {output}"))
