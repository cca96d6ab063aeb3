"""One endpoint's container, from creation to removal."""

import os
import re
import secrets
import signal
import threading
import time
from collections.abc import Mapping, Sequence

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.hosts import host
from quicrig.hosts.docker import Docker, require_kept
from quicrig.testcase import MiB

MAX_CONSOLE_BYTES = 1 * MiB
# As upstream's.
_GRACE_S = 10
_FIRST_LOOK_S = 1
# The runtime's words for an image whose entry point, user or working directory is amiss.
_FAULT_OF_IMAGE = re.compile(
    r'exec: "|exec format error|executable file|unable to find (user|group)|chdir to cwd'
    r"|no matching entries in|exec user process|exec /"
)


class Console:
    """Keeps the start and the end of an output of any length."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - MAX_CONSOLE_BYTES) > 0:
            del self._kept[MAX_CONSOLE_BYTES // 2 : MAX_CONSOLE_BYTES // 2 + excess]
            self._left_out += excess

    @property
    def size(self) -> int:
        return len(self._kept) + self._left_out

    def text(self) -> str:
        gap = f"\n[{self._left_out:,} bytes of output left out]\n" if self._left_out else ""
        half = MAX_CONSOLE_BYTES // 2
        whole = self._kept[:half] + gap.encode() + self._kept[half:]
        return whole.decode(errors="replace").replace("\r\n", "\n")


class Container:
    def __init__(self, docker: Docker, name_prefix: str, on_exit: threading.Event) -> None:
        self.name = f"{name_prefix}-{secrets.token_hex(3)}"
        self.id = ""
        self.console = Console()
        self.was_signalled = False
        # Both are known once it has exited.
        self.status: int | None = None
        self.lifetime_s = 0.0
        self._docker = docker
        self._on_exit = on_exit
        self._follower: threading.Thread | None = None

    def create(self, options: Sequence[str], image: str, resources: Mapping[str, object]) -> None:
        """`resources` are read back, as `require_kept` takes them."""
        self._docker.create(f"--name={self.name}", *options, image)
        created = self._docker.container(self.name)
        require_kept(created, resources)
        self.id = created["Id"]

    def start(self) -> None:
        started = time.monotonic()
        process = self._docker.host.start(["docker", "start", "--attach", self.name])

        def follow() -> None:
            assert process.stdout is not None
            while data := os.read(process.stdout.fileno(), 1 << 18):
                self.console.add(data)
            process.wait()
            self.lifetime_s = time.monotonic() - started
            self.status = process.returncode
            host.end(process)
            self._on_exit.set()

        self._follower = threading.Thread(target=follow, daemon=True)
        self._follower.start()

    @property
    def is_running(self) -> bool:
        return self._follower is not None and self.status is None

    def stop(self) -> None:
        """SIGTERM, and after the grace SIGKILL."""
        deadline = time.monotonic() + _GRACE_S + self._docker.timeout_s
        self._signal("TERM", deadline)
        # A shell script as process 1 never gets SIGTERM, and its grace would be wasted.
        if not self._ends_within(_FIRST_LOOK_S) and self._takes_sigterm():
            self._ends_within(_GRACE_S - _FIRST_LOOK_S)
        while self.is_running:
            self._signal("KILL", deadline)
            self._ends_within(1)

    def _signal(self, name: str, deadline: float) -> None:
        """One that comes too early is sent again."""
        while self.is_running:
            if time.monotonic() > deadline:
                raise FatalHostError("the Docker engine cannot stop a container. Restart it.")
            if self._docker.attempt("kill", f"--signal={name}", self.name).status == 0:
                self.was_signalled = True
                return
            self._ends_within(0.1)

    def _ends_within(self, patience_s: float) -> bool:
        if self._follower is not None:
            self._follower.join(patience_s)
        return not self.is_running

    def _takes_sigterm(self) -> bool:
        """Whether process 1 has a handler for it, or waits for it. In doubt, it does."""
        listed = self._docker.attempt("top", self.name, "-o", "pid,ppid,caught,blocked").stdout
        rows = [line.split() for line in listed.splitlines()[1:]]
        pids = {row[0] for row in rows}
        masks = [int(mask, 16) for _, parent, *both in rows if parent not in pids for mask in both]
        return not masks or any(mask >> (signal.SIGTERM - 1) & 1 for mask in masks)

    def remove(self) -> None:
        self._docker.remove("container", [self.name])

    def faults(self) -> tuple[str, bool]:
        """Why the image's program cannot be run, and whether memory ran out.

        `docker start` passes on the program's exit status, but has one of its own when it fails.
        """
        state = self._docker.container(self.name)["State"]
        if not _FAULT_OF_IMAGE.search(state["Error"]) and self._follower:
            has_run = state["Status"] != "created" and not state["Error"]
            is_own = self.was_signalled or state["ExitCode"] == self.status
            if not (has_run and is_own and not state["Running"]):
                said = state["Error"] or self.console.text().strip().rpartition("\n")[2][-300:]
                raise HostError(f"`docker start` failed for {self.name}: {said or self.status}")
        return state["Error"], state["OOMKilled"]
