"""Another machine as a `Host`, through OpenSSH with the user's own configuration and keys."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from quicrig.basics.errors import FatalHostError
from quicrig.hosts.host import CommandMissing, Completed, Host, end, says_hello

CONFIG_VARIABLE = "QUICRIG_SSH_CONFIG"
CONNECT_TIMEOUT_S = 60
# A connection that is silent for this long has dropped.
SILENCE_S = 30
_SSH_FAILED = 255
_MASTER_OPTIONS = (
    "BatchMode=yes",
    "ControlMaster=yes",
    "ControlPersist=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    f"ServerAliveInterval={SILENCE_S // 6}",
    "ServerAliveCountMax=5",
)


class ConnectionLost(FatalHostError):
    def __init__(self, host: str) -> None:
        super().__init__(f"the connection to {host} was lost.")


class SshHost(Host):
    """Every command is a session of one connection. A lost connection is never made again."""

    def __init__(
        self,
        name: str,
        on_command: Callable[[str], None],
        folder: Path,
        master: subprocess.Popen[bytes],
    ) -> None:
        super().__init__(on_command)
        self.name, self._folder, self._master = name, folder, master
        self._local = Host(on_command)
        # Without the proxy that fails, ssh would connect anew once the master has gone.
        self._ssh = ["ssh", "-F", os.devnull, "-S", str(folder / "ssh"), "-oProxyCommand=false"]

    @property
    def is_lost(self) -> bool:
        return self._master.poll() is not None

    def run(
        self,
        command: Sequence[str],
        *,
        timeout_s: float,
        environment: Mapping[str, str] | None = None,
        stdin: IO[bytes] | int | bytes = subprocess.DEVNULL,
    ) -> Completed:
        done = super().run(command, timeout_s=timeout_s, environment=environment, stdin=stdin)
        if done.status == _SSH_FAILED and not self._answers():
            raise ConnectionLost(self.name)
        return done

    def start(
        self,
        command: Sequence[str],
        *,
        environment: Mapping[str, str] | None = None,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        stderr: IO[bytes] | int = subprocess.STDOUT,
    ) -> subprocess.Popen[bytes]:
        if environment:
            command = ["env", *(f"{k}={value}" for k, value in environment.items()), *command]
        # SSH has no argument lists. Quoted, each word reaches the program as it is.
        line = [*self._ssh, "-T", "--", self.name, shlex.join(command)]
        return self._local.start(line, stdin=stdin, stderr=stderr)

    def forward(self, remote_socket: str) -> Path:
        """Makes a Unix socket of that host reachable on this one."""
        near = self._folder / "forwarded"
        order = ["-O", "forward", "-L", f"{near}:{remote_socket}", "--", self.name]
        done = self._local.run([*self._ssh, *order], timeout_s=CONNECT_TIMEOUT_S)
        if done.status != 0:
            raise FatalHostError(f"cannot forward {remote_socket} of {self.name}: {done.complaint}")
        return near

    def _answers(self) -> bool:
        """Some programs exit with ssh's own status for a failure."""
        return super().run(["true"], timeout_s=CONNECT_TIMEOUT_S).status == 0


@contextmanager
def connect(name: str, local: Host) -> Iterator[SshHost]:
    config = ["-F", file] if (file := os.environ.get(CONFIG_VARIABLE)) else []
    # A socket's path holds about a hundred bytes, which a deep TMPDIR would exceed.
    with (
        tempfile.TemporaryDirectory(prefix="quicrig-", dir="/tmp") as folder,
        tempfile.TemporaryFile() as errors,
    ):
        options = [*config, "-T", "-S", f"{folder}/ssh", *(f"-o{o}" for o in _MASTER_OPTIONS)]
        # It lasts as long as its input, and so ends even if this process is killed.
        command = ["ssh", *options, "--", name, "echo; exec cat"]
        try:
            master = local.start(command, stdin=subprocess.PIPE, stderr=errors)
        except CommandMissing:
            raise FatalHostError(
                f"reaching {name} needs `ssh`. Install OpenSSH's client."
            ) from None
        try:
            if not says_hello(master, CONNECT_TIMEOUT_S):
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip().splitlines()
                raise FatalHostError(
                    f"cannot connect to {name} ({said[-1].rstrip('.') if said else 'no answer'}). "
                    f"`ssh {name}` must work without asking for anything."
                )
            yield SshHost(name, local.on_command, Path(folder), master)
        finally:
            end(master)
