"""Turns the end of a command into a message and an exit status.

Status 1 tells CI that an endpoint failed or got worse, so nothing else may end with it.
"""

import errno
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress

from quicrig.basics.errors import HostError, QuicrigError, UsageError
from quicrig.basics.progress import printable
from quicrig.cli.stopping import Stopped, stop_on_signals

_BAD_PATH = (
    *(errno.EACCES, errno.EPERM, errno.ENAMETOOLONG, errno.ENOENT),
    *(errno.ENOTDIR, errno.EISDIR, errno.ELOOP),
)


def status_of(command: Callable[[], object]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        stop_on_signals()
        status = _run(command)
        sys.stdout.flush()
    except (Exception, Stopped) as error:
        status, message = _explained(error)
        with suppress(OSError):
            for text in (message, *getattr(error, "__notes__", ())):
                print("quicrig:", "\n".join(map(printable, text.split("\n"))), file=sys.stderr)
        _abandon_unwritable_streams()
    return status


def _run(command: Callable[[], object]) -> int:
    try:
        command()
    except SystemExit as ended:
        # typer and rich both exit with 1 when their reader has gone.
        if isinstance(ended.__context__, BrokenPipeError):
            raise ended.__context__ from None
        if isinstance(ended.code, str):
            raise HostError(ended.code) from None
        return ended.code or 0
    return 0


def _explained(error: BaseException) -> tuple[int, str]:
    if isinstance(error, Stopped):
        return 128 + error.signal_number, "stopped."
    if isinstance(error, QuicrigError):
        return error.exit_status, str(error)
    if isinstance(error, BrokenPipeError):
        return 128 + signal.SIGPIPE, "its output was closed before the end."
    if isinstance(error, MemoryError):
        return HostError.exit_status, "there is not enough memory."
    if isinstance(error, OSError) and error.filename and error.errno in _BAD_PATH:
        return UsageError.exit_status, f"{error.filename}: {error.strerror}. Check the path."
    if isinstance(error, OSError):
        place = error.filename or "cannot write its output"
        return HostError.exit_status, f"{place}: {error.strerror or error}."
    told = "".join(traceback.format_exception(error))
    return HostError.exit_status, f"this is a fault of quicrig's own. Please report it.\n{told}"


def _abandon_unwritable_streams() -> None:
    """Or Python tries again as it exits, and changes the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
