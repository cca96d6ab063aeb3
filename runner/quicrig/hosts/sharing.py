"""How runs share an engine: any number may test at once, but one that measures is alone.

A run's claim is a container that ends with its standard input, and so with the run, however that
ends. Runs that share nothing but the engine, as in two CI containers, still see each other.
"""

import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from quicrig.basics.errors import HostError, Interrupted, UsageError
from quicrig.hosts import host
from quicrig.hosts.docker import PAUSE_S, TRIES, Docker, label_options
from quicrig.hosts.docker_config import without_proxies
from quicrig.hosts.ownership import RUN_LABEL

TURNS_VARIABLE = "QUICRIG_TURNS"
_CLAIM_LABEL = "quicrig.claim"
_MEASURING, _TESTING = "measuring", "testing"
# The engine gives a name to one container only.
_MEASURING_NAME = "quicrig-measuring"
_LOOK_PERIOD_S = 2
# A claim that has not started by then was left by a run that was killed as it made it.
_STARTING_S = 30


def do_tests_take_turns(environment: Mapping[str, str]) -> bool:
    if (value := environment.get(TURNS_VARIABLE) or "all") not in ("all", "measurements"):
        raise UsageError(f"{TURNS_VARIABLE} must be `all` or `measurements`, not {value!r}.")
    return value == "all"


@dataclass
class Sharing:
    docker: Docker
    image: str
    # They name the run.
    labels: Mapping[str, str]
    includes_tests: bool
    say: Callable[[str], None]
    stop: threading.Event
    _next_look: float = 0
    _is_wanted: bool = False

    @contextmanager
    def measuring(self) -> Iterator[None]:
        explained = time.monotonic()
        while time.monotonic() - explained < _STARTING_S:
            with self._claim(_MEASURING, f"--name={_MEASURING_NAME}") as is_held:
                if is_held:
                    if self.includes_tests:
                        self._wait_out(_TESTING)
                    yield
                    return
            if self._wait_out(_MEASURING):
                explained = time.monotonic()
        raise HostError(f"a container that is no run's has the name {_MEASURING_NAME}. Rename it.")

    @contextmanager
    def testing(self) -> Iterator[None]:
        """The claim comes before the look, as a measuring run's does, so one sees the other."""
        while self.includes_tests:
            with self._claim(_TESTING):
                self._next_look, self._is_wanted = 0, False
                if not self.is_wanted_for_measuring():
                    yield
                    return
            self._wait_out(_MEASURING)
        yield

    def is_wanted_for_measuring(self) -> bool:
        """For a run that tests. It should then begin no further cell, and give up its claim."""
        if self.includes_tests and not self._is_wanted and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_PERIOD_S
            self._is_wanted = bool(self._claims(_MEASURING))
        return self._is_wanted

    def _claims(self, kind: str) -> list[list[str]]:
        return self.docker.labelled("container", f"{_CLAIM_LABEL}={kind}", RUN_LABEL)

    @contextmanager
    def _claim(self, kind: str, *options: str) -> Iterator[bool]:
        """Gives False if its name is taken."""
        command = ["docker", "run", "--rm", "--interactive", "--network=none", "--log-driver=none"]
        command += [*label_options({**self.labels, _CLAIM_LABEL: kind}), *options]
        command += [self.image, "sh", "-c", "echo; exec cat"]
        for _ in range(TRIES):
            process = self.docker.host.start(
                command,
                environment=without_proxies(),
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
            try:
                if host.says_hello(process, self.docker.timeout_s):
                    yield True
                    return
            finally:
                said = self._end(process)
            if "already in use" in said:
                yield False
                return
            self.docker.engine_version()
            time.sleep(PAUSE_S)
        raise HostError(f"cannot start the container that claims the engine: {said}")

    def _end(self, process: subprocess.Popen[bytes]) -> str:
        """Returns its complaint."""
        said = b"it does not answer"
        with suppress(subprocess.TimeoutExpired):
            _, said = process.communicate(timeout=self.docker.patience_s)
        host.end(process)
        return " ".join(said.decode(errors="replace").split())

    def _wait_out(self, kind: str) -> bool:
        """Returns whether there was such a claim."""
        for name, run in (claims := self._claims(kind)):
            self.say(f"The run {run} is {kind} on this engine; waiting for its turn to end.")
            began = time.monotonic()
            while [name, run] in self._claims(kind):
                if time.monotonic() - began > _STARTING_S:
                    self.docker.attempt("container", "rm", name)
                self._wait_for_exit(name)
        return bool(claims)

    def _wait_for_exit(self, name: str) -> None:
        """Asking again and again would itself disturb the measurement."""
        process = self.docker.host.start(["docker", "wait", name], stderr=subprocess.DEVNULL)
        try:
            while not self.stop.wait(PAUSE_S):
                if process.poll() is not None:
                    return
            raise Interrupted
        finally:
            host.end(process)
