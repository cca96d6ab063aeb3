"""Runs a command that is killed, interrupted or finds the disk full at its Nth write."""

import errno
import io
import os
import resource
import signal
import sys

from quicrig.cli import app, main  # noqa: F401  (loaded once, and not in each child)

FAULTS = ("kill", "kill within", "interrupt", "full", "full within")
_NOT_REACHED = 99
_ADDING = ("os.mkdir", "os.rename", "os.link", "os.symlink")
_REMOVING = ("os.remove", "os.rmdir")


def _strike(fault, is_open):
    if fault.endswith("within") and is_open:
        # The file is made, and the kernel refuses all but its first byte.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
    elif fault.startswith("full"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    else:
        os.kill(os.getpid(), signal.SIGINT if fault == "interrupt" else signal.SIGKILL)


def _child(arguments, folder, fault, number):
    count = 0

    def watch(event, details):
        nonlocal count
        is_open = event == "open" and bool(details[2] & (os.O_WRONLY | os.O_RDWR))
        is_write = is_open or event in _ADDING or (event in _REMOVING and "full" not in fault)
        if not is_write or isinstance(details[0], int) or (fault.endswith("within") > is_open):
            return
        if os.path.abspath(details[0]).startswith(str(folder)):  # noqa: PTH100
            count += 1
            if count == number:
                _strike(fault, is_open)

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if "kill" in fault else signal.SIG_IGN)
    os.chdir(folder)
    sys.argv, sys.stdout, sys.stderr = ["quicrig", *arguments], io.StringIO(), io.StringIO()
    sys.addaudithook(watch)
    try:
        main()
    except SystemExit as ended:
        is_a_crash = "Traceback" in sys.stderr.getvalue()
        os._exit(_NOT_REACHED if count < number else 1 if is_a_crash else ended.code)
    finally:
        os._exit(1)


def cut_at(number, fault, line, folder):
    """The exit status, or None if the command has fewer writes within the folder."""
    if not (child := os.fork()):
        _child(line.split(), folder, fault, number)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 1, f"{fault} at write {number} ended with status 1 or a traceback"
    return None if status == _NOT_REACHED else status
