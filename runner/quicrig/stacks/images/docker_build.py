"""Runs `docker build`, alike with the old builder and with BuildKit."""

import os
import re
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import IO

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.progress import Progress
from quicrig.hosts import host
from quicrig.hosts.docker import Docker
from quicrig.stacks.images.context import context_files, write_archive
from quicrig.stacks.images.recipes import Recipe

BUILD_TIMEOUT_S = 3 * 3600
# Docker passes these to build steps without recording them in the image.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")


class DockerBuilds:
    def __init__(self, docker: Docker, progress: Progress) -> None:
        self._docker, self._progress = docker, progress
        self._running: set[subprocess.Popen[bytes]] = set()

    def build(self, recipe: Recipe, tag: str, arguments: Mapping[str, str]) -> None:
        proxies = [
            n for lower in _PROXY_VARIABLES for n in (lower, lower.upper()) if n in os.environ
        ]
        options = [
            f"--tag={tag}",
            # The host's network reaches a proxy or a package cache wherever the host does.
            "--network=host",
            *(f"--build-arg={name}={value}" for name, value in arguments.items()),
            # By name only, so that a password in one stays out of the process list.
            *(f"--build-arg={name}" for name in proxies),
        ]
        if recipe.is_users:
            options += [f"--file={recipe.context / recipe.dockerfile}", str(recipe.context)]
            self._run(recipe, options, subprocess.DEVNULL)
        else:
            self._run_on(context_files(recipe), recipe, [*options, f"--file={recipe.dockerfile}"])

    def add_labels(self, recipe: Recipe, image: str, tag: str, labels: Mapping[str, str]) -> None:
        # One instruction for all: each `--label` would cost a layer of its own.
        pairs = " ".join(f"{name}={_quoted(value)}" for name, value in labels.items())
        files = {"Dockerfile": f"FROM {image}\nLABEL {pairs}\n".encode()}
        # On the host's network, the old builder would write the host's name into the image.
        self._run_on(files, recipe, [f"--tag={tag}", "--network=none"])

    def terminate(self) -> None:
        for process in list(self._running):
            process.terminate()

    @cached_property
    def _environment(self) -> dict[str, str]:
        return {
            # Only the engine's own builder, which is named after the context, sees the local
            # parents and leaves its result in the engine.
            "BUILDX_BUILDER": self._docker.run("context", "inspect", "--format={{.Name}}"),
            # In the containerd image store, the time in an attestation changes the image's ID.
            "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",
        }

    def _run_on(self, files: Mapping[str, bytes], recipe: Recipe, options: Sequence[str]) -> None:
        with tempfile.TemporaryFile() as archive:
            write_archive(files, archive)
            archive.seek(0)
            self._run(recipe, [*options, "-"], archive)

    def _run(self, recipe: Recipe, options: Sequence[str], stdin: IO[bytes] | int) -> None:
        command = ["docker", "build", "--force-rm", *options]
        process = self._docker.host.start(command, environment=self._environment, stdin=stdin)
        last_lines: deque[str] = deque(maxlen=25)
        watchdog = threading.Timer(BUILD_TIMEOUT_S, process.kill)
        watchdog.start()
        self._running.add(process)
        try:
            for line in process.stdout or ():
                text = re.sub(r"\x1b\[[0-9;]*m", "", line.decode(errors="replace"))
                last_lines.append(text.rstrip().rpartition("\r")[2])
                self._progress.detail(last_lines[-1])
            status = process.wait()
        finally:
            self._running.remove(process)
            watchdog.cancel()
            host.end(process)
        ending = "The build ended with:\n" + "\n".join(f"    {line}" for line in last_lines)
        if status != 0 and recipe.is_users:
            raise UsageError(f"{recipe.context / recipe.dockerfile} does not build. {ending}")
        if status != 0:
            raise HostError(
                f"building {recipe.repository} failed. Behind a proxy, set http_proxy and "
                f"https_proxy; behind a private CA, set QUICRIG_CA_BUNDLE. {ending}"
            )


def _quoted(value: str) -> str:
    """As a Dockerfile takes it literally: on one line, and with no variable expanded."""
    return '"' + re.sub(r'["\\$]', r"\\\g<0>", " ".join(value.split())) + '"'
