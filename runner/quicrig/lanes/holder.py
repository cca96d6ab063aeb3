"""Talks to the agent inside a holder container; compose/tools/agent is the other side."""

import json
import os
import select
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from quicrig.basics.errors import HostError
from quicrig.hosts import host
from quicrig.hosts.docker import Docker

_CHUNK_BYTES = 4 << 20
_WATCH_PERIOD_S = 0.1


class HolderLost(HostError):
    """The lane cannot be used again."""


class Holder:
    def __init__(self, docker: Docker, container: str) -> None:
        self.container = container
        self._timeout_s = docker.timeout_s
        command = ["docker", "attach", "--sig-proxy=false", container]
        self._process = docker.host.start(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self._process.stdin is not None and self._process.stdout is not None
        self._requests = self._process.stdin.fileno()
        self._replies = self._process.stdout.fileno()
        os.set_blocking(self._requests, False)

    def call(self, operation: str, *, extra_s: float = 0, **arguments: object) -> Any:
        """`extra_s` is added to the deadline, for work that grows with a file's size."""
        deadline = time.monotonic() + self._timeout_s + extra_s
        request = json.dumps({"operation": operation, "arguments": arguments}) + "\n"
        self._write(request.encode(), deadline)
        received = bytearray()
        while (line_end := received.find(b"\n")) < 0:
            received += self._read(deadline)
        reply = json.loads(received[:line_end])
        del received[: line_end + 1]
        while len(received) < reply["payload"]:
            received += self._read(deadline)
        if "error" in reply:
            raise HostError(reply["error"])
        return bytes(received) if reply["result"] is None else reply["result"]

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def chunks(self, path: str, size: int, start: int = 0) -> Iterator[bytes]:
        for offset in range(start, size, _CHUNK_BYTES):
            length = min(_CHUNK_BYTES, size - offset)
            yield self.call("read_file", path=path, offset=offset, length=length)

    def outputs(
        self, commands: Mapping[str, Sequence[str]], timeout_s: float
    ) -> Iterator[tuple[str, bytes]]:
        """Runs commands side by side, each into the file named, and yields what they write."""
        self.call("start_side_by_side", commands=commands)
        deadline, read = time.monotonic() + timeout_s, dict.fromkeys(commands, 0)
        have_ended = False
        while not have_ended:
            if time.monotonic() > deadline:
                program = next(iter(commands.values()))[0]
                raise HostError(f"{program} did not finish within {timeout_s:g} s")
            have_ended, sizes = self.call("watch_side_by_side", patience_s=_WATCH_PERIOD_S)
            for path, size in sizes.items():
                yield from ((path, chunk) for chunk in self.chunks(path, size, read[path]))
            read = sizes

    def close(self) -> None:
        # `docker attach` outlasts SIGTERM while its container runs.
        self._process.kill()
        self._process.wait()
        host.end(self._process)

    def _write(self, data: bytes, deadline: float) -> None:
        while data:
            self._await(self._requests, select.POLLOUT, deadline)
            try:
                data = data[os.write(self._requests, data) :]
            except BrokenPipeError:
                raise HolderLost(f"the container {self.container} has stopped") from None

    def _read(self, deadline: float) -> bytes:
        self._await(self._replies, select.POLLIN, deadline)
        if data := os.read(self._replies, 1 << 20):
            return data
        raise HolderLost(f"the container {self.container} has stopped")

    def _await(self, descriptor: int, event: int, deadline: float) -> None:
        poller = select.poll()
        poller.register(descriptor, event)
        if not poller.poll(1000 * max(0, deadline - time.monotonic())):
            raise HolderLost(f"the container {self.container} does not answer")
