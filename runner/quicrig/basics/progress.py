"""Shows how far long work has come: a live bar on a terminal, and plain lines in a log."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from quicrig.basics.units import format_duration

_LEAST_STEP_S = 1
_PATIENCE_S = 10


def printable(text: str) -> str:
    """Names and reasons come from users and endpoints, and must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def remaining_s(total_s: float, done_s: float, elapsed_s: float, lanes: int) -> float:
    """Scales the expected time of what is left by how the finished part compared with its own."""
    # The prior keeps the first few steps from swinging the estimate.
    prior_s = max(0.1 * total_s, 1)
    pace = (elapsed_s + prior_s / lanes) / (done_s + prior_s)
    return max(0, total_s - done_s) * pace


@dataclass(frozen=True)
class Step:
    name: str
    began: float
    usual_s: float
    timeout_s: float = 0

    def left_s(self, now: float) -> float:
        """One that is long overdue will most likely run into its timeout."""
        is_overdue = now - self.began > 2 * self.usual_s + _PATIENCE_S
        return self.began + (self.timeout_s if is_overdue else self.usual_s) - now


class Progress:
    def __init__(self, console: Console, is_verbose: bool = False) -> None:
        self._console, self._is_verbose = console, is_verbose
        self._lock = threading.RLock()
        self._running: dict[object, Step] = {}
        self._title = self._detail = ""
        self._count = self._done = self._lanes = 0
        self._total_s = self._done_s = self._began = 0.0

    def say(self, line: str, style: str = "") -> None:
        self._console.print(Text(printable(line), style), soft_wrap=True)

    def debug(self, line: str) -> None:
        if self._is_verbose:
            self.say(line[:2000], "dim")

    def detail(self, line: str) -> None:
        self._detail = line
        self.debug(line)

    @contextmanager
    def phase(self, title: str, count: int, total_s: float, lanes: int = 1) -> Iterator[None]:
        self._title, self._count, self._total_s, self._lanes = title, count, total_s, lanes
        self._done, self._done_s, self._began = 0, 0.0, time.monotonic()
        with ExitStack() as shown:
            if count:
                self.say(
                    f"{title}: {count} to do, about {format_duration(total_s / lanes)}", "bold"
                )
            if count and self._console.is_terminal:
                live = Live(
                    console=self._console,
                    transient=True,
                    refresh_per_second=2,
                    get_renderable=self._render,
                )
                shown.enter_context(live)
            yield
        self._detail = ""

    @contextmanager
    def under_way(self, name: str, expected_s: float, timeout_s: float = 0) -> Iterator[None]:
        key = object()
        with self._lock:
            self._running[key] = Step(name, time.monotonic(), expected_s, timeout_s)
        try:
            yield
        finally:
            with self._lock:
                del self._running[key]

    @contextmanager
    def step(self, name: str, expected_s: float) -> Iterator[None]:
        """A piece of work that is announced when it starts and when it is done."""
        began = time.monotonic()
        if not self._console.is_terminal:
            self.say(f"{name} ...")
        with self.under_way(name, expected_s):
            yield
        self.finished(f"{name}: done in {format_duration(time.monotonic() - began)}", expected_s)

    def add(self, count: int, expected_s: float) -> None:
        """Corrects the total, for retries and for repetitions that will not happen."""
        with self._lock:
            self._count += count
            self._total_s += expected_s

    def finished(self, line: str, expected_s: float, style: str = "") -> None:
        with self._lock:
            self._done += 1
            self._done_s += expected_s
            counted = f"[{self._done}/{self._count}] {line}"
            if not self._console.is_terminal and self._done < self._count:
                counted += f" ({self._time_left()})"
        self.say(counted, style)

    def _time_left(self) -> str:
        seconds = remaining_s(
            self._total_s, self._work_s(), time.monotonic() - self._began, self._lanes
        )
        # More lanes shorten neither the longest step nor the starting of containers.
        seconds = max(seconds, _LEAST_STEP_S * (self._count - self._done))
        now = time.monotonic()
        seconds = max([seconds, *(step.left_s(now) for step in self._running.values())])
        return f"about {format_duration(max(1, round(seconds))).replace('.0 ', ' ')} left"

    def _work_s(self) -> float:
        now = time.monotonic()
        partial = (min(now - step.began, 0.9 * step.usual_s) for step in self._running.values())
        return self._done_s + sum(partial)

    def _render(self) -> RenderableType:
        with self._lock:
            names = [step.name for step in self._running.values()]
            bar = ProgressBar(self._total_s, self._work_s(), width=30)
            counted = f"{self._done}/{self._count}, {self._time_left()}"
        row = Table.grid(padding=(0, 1))
        row.add_row(Text(self._title, "bold"), bar, Text(counted))
        lines = [f"  {printable(line)}" for line in (*names[:8], self._detail) if line]
        return Group(row, *(Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in lines))
