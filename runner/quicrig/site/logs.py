"""Copies log files into a site. Endpoints write them and runs are shared, so no path is trusted."""

import os
import shutil
import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TypedDict
from urllib.parse import quote


class CopiedLog(TypedDict):
    name: str
    # Relative to the folder that it was copied into, and escaped for a URL.
    href: str
    bytes: int


class OmittedLog(TypedDict):
    name: str
    problem: str


class _RefusedError(Exception):
    """The message says why a file is left out, and appears on the page."""


def copy_log(run_folder: Path, logs: str, name: str, target: Path) -> CopiedLog | OmittedLog:
    """Copies `logs/name` from the run's folder to the same place below `target`."""
    relative = PurePosixPath(logs, name)
    try:
        source = _open_inside(run_folder, relative)
    except _RefusedError as refusal:
        return OmittedLog(name=name, problem=str(refusal))
    except OSError as error:
        return OmittedLog(name=name, problem=error.strerror or "cannot be read")
    except ValueError:
        return OmittedLog(name=name, problem="not a valid file name")
    copy = target / relative
    with source:
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as destination:
            shutil.copyfileobj(source, destination)
    return CopiedLog(name=name, href=quote(os.fsencode(relative)), bytes=copy.stat().st_size)


def _open_inside(folder: Path, relative: PurePosixPath) -> BinaryIO:
    """Opens one component at a time, so that a link swapped in meanwhile is not followed."""
    if relative.is_absolute() or ".." in relative.parts:
        raise _RefusedError("outside the run's folder")
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in relative.parts:
            mode = os.lstat(part, dir_fd=descriptor).st_mode
            if stat.S_ISLNK(mode):
                raise _RefusedError("a symbolic link")
            if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
                raise _RefusedError("not a regular file")
            child = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = child
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise _RefusedError("not a regular file")
        return os.fdopen(os.dup(descriptor), "rb")
    finally:
        os.close(descriptor)
