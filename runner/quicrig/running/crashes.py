"""Tells a crash from an error that a program reports, by its exit status and output. No I/O."""

import re
from signal import Signals

_RUST_PANIC_STATUS = 101
# A shell, and Docker, add this to the number of the signal that ended a program.
_SIGNALLED = 128
_LAST_STANDARD_SIGNAL = 31
# What shells, supervisors, sanitizers and the runtimes of Rust, Go and Java print.
_SIGN = re.compile(
    r"Segmentation fault|\(core dumped\)|\d (Aborted|Bus error|Illegal instruction)\b"
    r"|exited on signal \d|ERROR: AddressSanitizer|panicked at |^panic: |^fatal error: "
    r"|A fatal error has been detected by the Java"
)
# These may also be a program's way to report an error.
_ASSERTION = re.compile(
    r"[Aa]ssert(ion)?\b.{0,200}\bfailed|Check failed: |terminate called|^Exception in thread "
)
_TRACEBACK = "Traceback (most recent call last):"
_FRAME = re.compile(r' +File "([^"]*)", line (\d+)')
_STOPPED = ("KeyboardInterrupt", "SystemExit", "asyncio.exceptions.CancelledError")
_MAX_TRACEBACK_LINES = 400
_MAX_QUOTED_CHARACTERS = 240


def telling_line(output: str) -> str:
    """What a program said about its first crash, failed assertion or uncaught exception."""
    lines = output.splitlines()
    for place, line in enumerate(lines):
        if line.endswith(_TRACEBACK):
            said = _exception_in(lines[place + 1 : place + _MAX_TRACEBACK_LINES])
        elif _SIGN.search(line) or _ASSERTION.search(line):
            # Rust puts the message below the place, and C++ below the exception's type.
            goes_on = line.rstrip().endswith(":") or "terminate called" in line
            said = " ".join(lines[place : place + 1 + goes_on])
        else:
            continue
        if said:
            return " ".join(said.split())[:_MAX_QUOTED_CHARACTERS]
    return ""


def _exception_in(traceback: list[str]) -> str:
    end = next((n for n, line in enumerate(traceback) if line[:1] not in (" ", "")), None)
    if end is None or traceback[end].startswith(_STOPPED):
        return ""
    frames = [found for line in traceback[:end] if (found := _FRAME.match(line))]
    place = f" (at {frames[-1][1].rpartition('/')[2]}:{frames[-1][2]})" if frames else ""
    return traceback[end] + place


def cause_of(status: int, output: str) -> str:
    """Nothing if the program seems to have exited by its own decision."""
    return cause_in_status(status) or sign_in(output)


def cause_after_stop(status: int | None) -> str:
    """The signals that stop a program are no crash."""
    cause = cause_in_status(status or 0)
    return "" if cause in ("SIGTERM", "SIGKILL", "SIGINT", "SIGHUP") else cause


def sign_in(output: str) -> str:
    """The first line that tells of a crash, which a script around the program may survive."""
    return next((line.strip()[:200] for line in output.splitlines() if _SIGN.search(line)), "")


def cause_in_status(status: int) -> str:
    if 0 < status - _SIGNALLED <= _LAST_STANDARD_SIGNAL:
        return Signals(status - _SIGNALLED).name
    return "a panic" if status == _RUST_PANIC_STATUS else ""
