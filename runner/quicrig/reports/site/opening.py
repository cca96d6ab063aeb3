"""Opens the files of runs and sites. Endpoints wrote some of them, so no path is trusted."""

import os
import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO


class RefusedError(Exception):
    """The message says why a file is left out, and appears on the page."""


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
