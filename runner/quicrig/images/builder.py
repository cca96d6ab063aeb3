"""Builds the images that are missing or out of date."""

import os
import re
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from quicrig import host
from quicrig.docker import Docker, Image
from quicrig.errors import HostError, UsageError
from quicrig.images.context import context_files, write_archive
from quicrig.images.debian import obtain_debian
from quicrig.images.recipes import BASE, Recipe
from quicrig.libraries import LISTS, with_libraries
from quicrig.progress import Progress

BUILD_TIMEOUT_S = 3 * 3600
BUILDS_AT_ONCE = 2
# Docker passes these to build steps without recording them in the image.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")


class Builder:
    def __init__(self, docker: Docker, progress: Progress) -> None:
        self._docker, self._progress = docker, progress
        self._running: set[subprocess.Popen[bytes]] = set()

    def ensure(self, wanted: Iterable[Recipe]) -> dict[str, Image]:
        """Returns each wanted image by its recipe's name, and points `latest` at it."""
        wanted = list(wanted)
        images: dict[str, Image | None] = {}
        missing: dict[str, Recipe] = {}

        def visit(recipe: Recipe) -> None:
            if recipe.name not in images:
                known = None if recipe.is_users else self._docker.image(recipe.reference)
                images[recipe.name] = known
                if known is None:
                    for parent in recipe.parents.values():
                        visit(parent)
                    missing[recipe.name] = recipe

        for recipe in wanted:
            visit(recipe)
        total_s = sum(recipe.expected_s for recipe in missing.values())
        with self._progress.phase("Building images", len(missing), total_s):
            self._build_all(missing)
        return {recipe.name: self._current(recipe, images[recipe.name]) for recipe in wanted}

    def _current(self, recipe: Recipe, known: Image | None) -> Image:
        image = known or self._docker.image(recipe.reference)
        if image is None:
            raise HostError(f"{recipe.reference} vanished after it was built. Try again.")
        if f"{recipe.repository}:latest" not in image.tags:
            self._docker.run("tag", image.id, recipe.repository)
        return image

    def _build_all(self, waiting: dict[str, Recipe]) -> None:
        """Much of a build keeps just one core busy, so independent ones overlap."""
        waiting = dict(waiting)
        building: dict[Future[None], str] = {}
        if waiting.pop(BASE.name, None):
            # On this thread, where a signal reaches the bootstrap.
            self._build(BASE)
        with ThreadPoolExecutor(BUILDS_AT_ONCE) as pool:
            try:
                while waiting or building:
                    unbuilt = {*waiting, *building.values()}
                    ready = [
                        recipe
                        for recipe in waiting.values()
                        if unbuilt.isdisjoint(parent.name for parent in recipe.parents.values())
                    ]
                    ready.sort(key=lambda recipe: -recipe.expected_s)
                    for recipe in ready[: BUILDS_AT_ONCE - len(building)]:
                        building[pool.submit(self._build, waiting.pop(recipe.name))] = recipe.name
                    for done in wait(building, return_when=FIRST_COMPLETED).done:
                        del building[done]
                        done.result()
            finally:
                while wait(building, timeout=0.1).not_done:
                    for process in list(self._running):
                        process.terminate()

    def _build(self, recipe: Recipe) -> None:
        with self._progress.step(f"build {recipe.repository}", recipe.expected_s):
            arguments = {name: parent.reference for name, parent in recipe.parents.items()}
            if recipe is BASE:
                arguments["DEBIAN_IMAGE"] = obtain_debian(self._docker, self._progress)
            tag = f"{recipe.reference}-unlabelled" if recipe.labels else recipe.reference
            context = recipe.context if recipe.is_users else context_files(recipe)
            self._docker_build(recipe, tag, context, recipe.dockerfile, arguments)
            if recipe.labels:
                self._label(recipe, tag)
            self._docker.run("tag", recipe.reference, recipe.repository)

    def _label(self, recipe: Recipe, unlabelled: str) -> None:
        """Only the finished image knows exactly which libraries it got."""
        options = ("--rm", "--network=none", "--entrypoint=sh")
        command = ("run", *options, unlabelled, "-c", f"cat {LISTS} || true")
        # A user's image need not have a shell.
        listed = (
            self._docker.attempt(*command).stdout if recipe.is_users else self._docker.run(*command)
        )
        labels = with_libraries(recipe.labels, recipe.name, listed)
        # One instruction for all: each `--label` would cost a layer of its own.
        pairs = " ".join(f"{name}={_quoted(value)}" for name, value in labels.items())
        files = {"Dockerfile": f"FROM {unlabelled}\nLABEL {pairs}\n".encode()}
        self._docker_build(recipe, recipe.reference, files, "Dockerfile", {})
        self._docker.attempt("rmi", "--no-prune", unlabelled)

    def _docker_build(
        self,
        recipe: Recipe,
        tag: str,
        context: Mapping[str, bytes] | Path,
        dockerfile: str,
        arguments: Mapping[str, str],
    ) -> None:
        proxies = [
            n for lower in _PROXY_VARIABLES for n in (lower, lower.upper()) if n in os.environ
        ]
        command = [
            *("docker", "build", "--force-rm", f"--tag={tag}"),
            # The host's network reaches a proxy or a package cache wherever the host does.
            "--network=host",
            *(f"--build-arg={name}={value}" for name, value in arguments.items()),
            # By name only, so that a password in one stays out of the process list.
            *(f"--build-arg={name}" for name in proxies),
        ]
        if isinstance(context, Path):
            command += [f"--file={context / dockerfile}", str(context)]
            self._follow(recipe, self._docker.host.start(command))
            return
        with tempfile.TemporaryFile() as archive:
            write_archive(context, archive)
            archive.seek(0)
            command += [f"--file={dockerfile}", "-"]
            self._follow(recipe, self._docker.host.start(command, stdin=archive))

    def _follow(self, recipe: Recipe, process: subprocess.Popen[bytes]) -> None:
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
