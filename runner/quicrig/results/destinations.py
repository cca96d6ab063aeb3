"""The files that a user names for a command's output, with -o or -j."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from quicrig.basics.errors import UsageError
from quicrig.basics.outputs import write_whole
from quicrig.results.model import RUN_FILE

STANDARD_OUTPUT = Path("-")


def require_writable(file: Path, option: str, spared: Iterable[Path | str | None] = ()) -> None:
    """`spared` are the command's inputs and other outputs."""
    if file == STANDARD_OUTPUT or (_is_stream(file) and file.exists()):
        return
    target = file.resolve()
    if target.name == RUN_FILE:
        problem = "that is the name of a run's own record"
    elif target.is_dir():
        problem = "that is a directory"
    elif target in {Path(other).resolve() for other in spared if other}:
        problem = "this command reads that file, or writes something else there"
    elif not target.parent.is_dir():
        problem = "its directory does not exist"
    elif not all(os.access(path, os.W_OK) for path in (target, target.parent) if path.exists()):
        problem = "you may not write there"
    else:
        return
    raise UsageError(f"{option} {file}: {problem}. Name another file.")


def write_to(file: Path, text: str) -> None:
    if file == STANDARD_OUTPUT:
        sys.stdout.write(text)
    elif _is_stream(file):
        with file.open("a", encoding="utf-8", newline="") as stream:
            stream.write(text)
    else:
        write_whole(file.resolve(), text)


def _is_stream(file: Path) -> bool:
    """It cannot be replaced. A descriptor's name counts even where it leads to a regular file."""
    is_descriptor = str(file).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return file == STANDARD_OUTPUT or is_descriptor or file.is_fifo() or file.is_char_device()
