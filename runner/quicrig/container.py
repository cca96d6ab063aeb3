"""One endpoint's container, from creation to removal."""

import os
import secrets
import threading
import time
from collections.abc import Sequence

from quicrig import host
from quicrig.docker import Docker
from quicrig.errors import FatalHostError
from quicrig.testcase import MiB

MAX_CONSOLE_BYTES = 1 * MiB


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

    def text(self) -> str:
        gap = f"\n[{self._left_out:,} bytes of output left out]\n" if self._left_out else ""
        half = MAX_CONSOLE_BYTES // 2
        whole = self._kept[:half] + gap.encode() + self._kept[half:]
        return whole.decode(errors="replace").replace("\r\n", "\n")


class Container:
    def __init__(self, docker: Docker, name_prefix: str, on_exit: threading.Event) -> None:
        self.name = f"{name_prefix}-{secrets.token_hex(3)}"
        self.console = Console()
        # Both are known once it has exited.
        self.status: int | None = None
        self.lifetime_s = 0.0
        self._docker = docker
        self._on_exit = on_exit
        self._follower: threading.Thread | None = None

    def create(self, options: Sequence[str], image: str) -> None:
        self._docker.run("create", f"--name={self.name}", *options, image)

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

    def stop(self, grace_s: float) -> None:
        """SIGTERM, and after the grace SIGKILL. A signal that comes too early is sent again."""
        deadline = time.monotonic() + grace_s + self._docker.timeout_s
        signal, patience_s = "TERM", grace_s
        while self._follower is not None and self.is_running:
            if time.monotonic() > deadline:
                raise FatalHostError("the Docker engine cannot stop a container. Restart it.")
            is_delivered = self._docker.attempt("kill", f"--signal={signal}", self.name).status == 0
            self._follower.join(patience_s if is_delivered else 0.1)
            if is_delivered:
                signal, patience_s = "KILL", 1

    def remove(self) -> None:
        self._docker.remove("container", [self.name])

    def start_error(self) -> str:
        """Why the engine could not run the image's program, if it could not."""
        return self._docker.run("container", "inspect", "--format={{.State.Error}}", self.name)
