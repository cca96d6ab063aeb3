"""`quicrig hw`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Discover, plan and restore a host's network cards.")
