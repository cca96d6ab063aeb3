"""`quicrig upstream`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from quicrig.cli.common import Debug, Registry, Words, session
from quicrig.tasks.upstream.checkout import load_checkout
from quicrig.tasks.upstream.plug_in import run_upstream

# An exit status has eight bits, and 256 failures must not read as none.
_HIGHEST_STATUS = 255


def upstream(
    checkout: Annotated[Path, Argument(help="A checkout of the QUIC Interop Runner.")],
    arguments: Annotated[Words, Argument(metavar="[-- ARGS]", help="For its run.py.")] = None,
    settings: Annotated[
        Words, Option("--set", metavar="KEY=VALUE", help="A setting of bulkgoodput.")
    ] = None,
    _registry: Registry = None,
    debug: Debug = False,
) -> None:
    """Run the QUIC Interop Runner itself, with our stacks and bulkgoodput added.

    Example: quicrig upstream ../quic-interop-runner -- -s quiche -c quic-go -t bulkgoodput
    """
    docker, progress = session(debug)
    loaded = load_checkout(checkout, docker.host, progress)
    status = run_upstream(loaded, arguments or (), settings or (), docker, progress)
    raise typer.Exit(min(status, _HIGHEST_STATUS))
