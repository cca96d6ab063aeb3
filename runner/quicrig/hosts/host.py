"""Runs commands on a machine. Each is an argument list with a deadline; none meets a shell."""

import os
import select
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from quicrig.basics.errors import HostError
from quicrig.basics.notation import LOCAL


class CommandMissing(HostError):
    pass


class CommandTimedOut(HostError):
    pass


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return " ".join(lines[-3:]) or f"exit status {self.status}"


class Host:
    """The local machine. `quicrig.hosts.ssh` has the same for another."""

    name = LOCAL

    def __init__(
        self,
        on_command: Callable[[str], None] = lambda _: None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """`environment` is added to that of every command."""
        self.on_command = on_command
        self._environment = dict(environment or {})

    def run(
        self,
        command: Sequence[str],
        *,
        timeout_s: float,
        environment: Mapping[str, str] | None = None,
        stdin: IO[bytes] | int | bytes = subprocess.DEVNULL,
    ) -> Completed:
        source, data = (subprocess.PIPE, stdin) if isinstance(stdin, bytes) else (stdin, None)
        process = self.start(command, environment=environment, stdin=source, stderr=subprocess.PIPE)
        try:
            stdout, stderr = process.communicate(data, timeout_s)
        except subprocess.TimeoutExpired:
            name = shlex.join(command[:2])
            raise CommandTimedOut(f"`{name}` did not end within {timeout_s:g} s") from None
        finally:
            end(process)
        return Completed(process.returncode, _text(stdout), _text(stderr))

    def start(
        self,
        command: Sequence[str],
        *,
        environment: Mapping[str, str] | None = None,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        stderr: IO[bytes] | int = subprocess.STDOUT,
    ) -> subprocess.Popen[bytes]:
        """The process has its own session, so that Ctrl-C leaves the order of stopping to us."""
        self.on_command(shlex.join(command))
        environment = {**self._environment, **(environment or {})}
        try:
            return subprocess.Popen(
                command,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={**os.environ, **environment} if environment else None,
                start_new_session=True,
            )
        except (FileNotFoundError, PermissionError):
            raise CommandMissing(f"the command `{command[0]}` was not found") from None


def end(process: subprocess.Popen[bytes]) -> None:
    """Ends a process that `Host.start` gave, with its children, and closes its pipes."""
    for signal_number, patience_s in ((signal.SIGTERM, 10), (signal.SIGKILL, None)):
        if process.poll() is None:
            # What sudo has started is not ours to signal.
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal_number)
                process.wait(patience_s)
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe is not None:
            with suppress(OSError):
                pipe.close()


def says_hello(process: subprocess.Popen[bytes], timeout_s: float) -> bool:
    """Whether the process prints something in time. Those that stay do so once they are ready."""
    assert process.stdout is not None
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    return bool(poller.poll(1000 * timeout_s) and os.read(process.stdout.fileno(), 1 << 16))


def _text(output: bytes) -> str:
    return output.decode(errors="replace")
