"""Copies log files into a site. Endpoints write them and runs are shared, so no path is trusted."""

import os
import shutil
import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TypedDict
from urllib.parse import quote

# Any other file gains `.txt`: a browser would run the scripts in an endpoint's `x.html`.
_INERT_SUFFIXES = frozenset(
    (".txt", ".log", ".json", ".csv", ".pcap", ".pcapng", ".qlog", ".sqlog", ".gz", ".zst")
)


class CopiedLog(TypedDict):
    name: str
    # Relative to the folder that it was copied into, and escaped for a URL.
    href: str
    bytes: int


class OmittedLog(TypedDict):
    name: str
    problem: str


class RefusedError(Exception):
    """The message says why a file is left out, and appears on the page."""


def copy_log(
    run_folder: Path, logs: str, name: str, target: Path, earlier: Path
) -> CopiedLog | OmittedLog:
    """Copies `logs/name` from the run's folder to the same place below `target`.

    `earlier` is the target of the run's last report, whose unchanged files are taken over.
    """
    relative = PurePosixPath(logs, name)
    try:
        source = open_inside(run_folder, relative)
    except RefusedError as refusal:
        return OmittedLog(name=name, problem=str(refusal))
    if relative.suffix not in _INERT_SUFFIXES:
        relative = relative.with_name(f"{relative.name[-60:]}.txt")
    copy = target / relative
    with source:
        status = os.fstat(source.fileno())
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        if not _take_over(earlier / relative, copy, status):
            with copy.open("wb") as destination:
                shutil.copyfileobj(source, destination)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    return CopiedLog(name=name, href=quote(os.fsencode(relative)), bytes=status.st_size)


def _take_over(earlier: Path, copy: Path, wanted: os.stat_result) -> bool:
    try:
        found = earlier.lstat()
        if (found.st_size, found.st_mtime_ns) != (wanted.st_size, wanted.st_mtime_ns):
            return False
        os.link(earlier, copy, follow_symlinks=False)
    except OSError:
        return False
    return True


def open_inside(folder: Path, relative: PurePosixPath) -> BinaryIO:
    """Opens a regular file below the folder, or says why not."""
    if relative.is_absolute() or ".." in relative.parts:
        raise RefusedError("outside the run's folder")
    try:
        return _open_stepwise(folder, relative)
    except OSError as error:
        raise RefusedError(error.strerror or "cannot be read") from None
    except ValueError:
        raise RefusedError("not a valid file name") from None


def _open_stepwise(folder: Path, relative: PurePosixPath) -> BinaryIO:
    """Opens one component at a time, so that a link swapped in meanwhile is not followed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in relative.parts:
            mode = os.lstat(part, dir_fd=descriptor).st_mode
            if stat.S_ISLNK(mode):
                raise RefusedError("a symbolic link")
            if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
                raise RefusedError("not a regular file")
            child = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = child
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise RefusedError("not a regular file")
        return os.fdopen(os.dup(descriptor), "rb")
    finally:
        os.close(descriptor)
