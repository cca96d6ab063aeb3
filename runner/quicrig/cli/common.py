"""The options and the helpers that several commands share."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Option

from quicrig.basics.inputs import typed_path
from quicrig.basics.progress import Progress
from quicrig.basics.typed_files import split_list
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.stacks.images import REGISTRY_VARIABLE, repository_in

Words = list[str] | None
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Debug = Annotated[bool, Option("--debug", "-d", help="Show every command and all build output.")]
Implementations = Annotated[
    Path | None,
    Option(metavar="FILE|DIR", help="More stacks: upstream's JSON, or a folder from `stack new`."),
]
Replacements = Annotated[
    Words, Option("--replace", "-r", metavar="NAME=IMAGE", help="Swap a stack's image.")
]
UpstreamImages = Annotated[
    bool,
    Option(
        "--upstream-images",
        help="Add upstream's public images. One with a built-in name becomes NAME-upstream.",
    ),
]
ProfileName = Annotated[
    str, Option("--profile", metavar="NAME|FILE", help="What carries a high-rate test's packets.")
]
Testcases = Annotated[list[Path] | None, Option(metavar="DIR", help="A folder of more tests.")]
KnownFailures = Annotated[
    Path | None, Option(metavar="FILE", help="A list of failures that do not count.")
]
Sources = Annotated[
    Words, Option("--source", metavar="NAME=DIR", help="Build a stack's library from this folder.")
]


def _choose_registry(repository: str | None) -> None:
    """The option stands for the variable, which the builder reads wherever a command needs one."""
    if repository is not None:
        os.environ[REGISTRY_VARIABLE] = repository and repository_in(repository, "--registry")


Registry = Annotated[
    str | None,
    Option(
        "--registry",
        metavar="REPOSITORY",
        callback=_choose_registry,
        help=f"Pull the images that `build --push` published there. Default: {REGISTRY_VARIABLE}.",
    ),
]


def new_console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    # A log has no width, and should not have its tables folded to 80 columns.
    return Console(stderr=stderr, highlight=False, width=None if stream.isatty() else 200)


def session(debug: bool = False) -> tuple[Docker, Progress]:
    progress = Progress(new_console(stderr=True), debug)
    return Docker(Host(progress.debug)), progress


def items(values: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(item for value in values or () for item in split_list(value))


def absolute_sources(sources: Words) -> tuple[str, ...]:
    """A run may be resumed from another directory."""
    pairs = (item.partition("=") for item in sources or ())
    return tuple(
        f"{name.strip().casefold()}={typed_path(folder).absolute()}" if folder else name
        for name, _, folder in pairs
    )
