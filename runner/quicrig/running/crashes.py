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


def cause_of(status: int, output: str) -> str:
    """Nothing if the program seems to have exited by its own decision."""
    return _cause_in(status) or sign_in(output)


def cause_after_stop(status: int | None) -> str:
    """The signals that stop a program are no crash."""
    cause = _cause_in(status or 0)
    return "" if cause in ("SIGTERM", "SIGKILL", "SIGINT", "SIGHUP") else cause


def sign_in(output: str) -> str:
    """The first line that tells of a crash, which a script around the program may survive."""
    return next((line.strip()[:200] for line in output.splitlines() if _SIGN.search(line)), "")


def _cause_in(status: int) -> str:
    if 0 < status - _SIGNALLED <= _LAST_STANDARD_SIGNAL:
        return Signals(status - _SIGNALLED).name
    return "a panic" if status == _RUST_PANIC_STATUS else ""
