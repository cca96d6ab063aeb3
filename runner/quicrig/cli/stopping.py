"""Turns the signals that ask a program to stop into an exception."""

import signal
from types import FrameType


class Stopped(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _stop(signal_number: int, _frame: FrameType | None) -> None:
    # A second Ctrl-C must not cut the cleaning up short.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise Stopped(signal_number)


def stop_on_signals() -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
