"""Turns the signals that ask a program to stop into an exception."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType


class Stopped(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WAKING_PERIOD_S = 0.05


def _stop(signal_number: int, _frame: FrameType | None) -> None:
    # A second Ctrl-C must not cut the cleaning up short.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise Stopped(signal_number)


def _wake_main_thread(arrivals: int) -> None:
    """Any thread may take a signal, and the main one, which runs the handler, then sleeps on."""
    while (number := os.read(arrivals, 1)[0]) not in _STOP_SIGNALS:
        pass
    # Once is not enough: it also sleeps through a signal that comes just before its wait begins.
    while signal.getsignal(number) is _stop:
        signal.pthread_kill(threading.main_thread().ident or 0, number)
        time.sleep(_WAKING_PERIOD_S)


def _exit(signal_number: int, _frame: FrameType | None) -> None:
    with suppress(OSError):
        os.write(2, b"quicrig: stopped.\n")
    os._exit(128 + signal_number)


def _handle_with(handler: Callable[[int, FrameType | None], None]) -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def exit_on_signals() -> None:
    """For as long as there is nothing to clean up. An import might swallow an exception."""
    _handle_with(_exit)


def stop_on_signals() -> None:
    arrivals, announcements = os.pipe()
    os.set_blocking(announcements, False)
    signal.set_wakeup_fd(announcements, warn_on_full_buffer=False)
    threading.Thread(target=_wake_main_thread, args=(arrivals,), daemon=True).start()
    _handle_with(_stop)
