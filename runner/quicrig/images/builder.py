"""Builds the images that are missing or out of date."""

import io
import json
import os
import re
import ssl
import subprocess
import tarfile
import tempfile
import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from quicrig import host
from quicrig.docker import Docker, Image
from quicrig.errors import HostError, UsageError
from quicrig.images.debian import obtain_debian
from quicrig.images.recipes import BASE, INFRASTRUCTURE, Recipe
from quicrig.progress import Progress

BUILD_TIMEOUT_S = 3 * 3600
BUILDS_AT_ONCE = 2
# Docker passes these to build steps without recording them in the image.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
_CA_VARIABLES = ("QUICRIG_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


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
                images[recipe.name] = self._docker.image(recipe.reference)
                if images[recipe.name] is None:
                    for parent in recipe.parents:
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
                        r for r in waiting.values() if unbuilt.isdisjoint(p.name for p in r.parents)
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
            command = self._command(recipe)
            with tempfile.TemporaryFile() as context:
                context.write(context_archive(recipe))
                context.seek(0)
                self._follow(recipe, self._docker.host.start(command, stdin=context))

    def _command(self, recipe: Recipe) -> list[str]:
        arguments = {
            f"{parent.name.upper()}_IMAGE": parent.reference
            for parent in recipe.parents
            if parent.name in INFRASTRUCTURE
        }
        if recipe is BASE:
            arguments["DEBIAN_IMAGE"] = obtain_debian(self._docker, self._progress)
        proxies = [
            n for lower in _PROXY_VARIABLES for n in (lower, lower.upper()) if n in os.environ
        ]
        return [
            *("docker", "build", "--force-rm", f"--file={recipe.dockerfile}"),
            # The host's network reaches a proxy or a package cache wherever the host does.
            "--network=host",
            *(f"--tag={tag}" for tag in (recipe.reference, recipe.repository)),
            *([f"--target={recipe.stage}"] if recipe.stage else []),
            *(f"--build-arg={name}={value}" for name, value in arguments.items()),
            # By name only, so that a password in one stays out of the process list.
            *(f"--build-arg={name}" for name in proxies),
            "-",
        ]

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
        if status != 0:
            raise HostError(
                f"building {recipe.repository} failed. Behind a proxy, set http_proxy and "
                "https_proxy; behind a private CA, set QUICRIG_CA_BUNDLE. The build ended with:\n"
                + "\n".join(f"    {line}" for line in last_lines)
            )


def context_archive(recipe: Recipe) -> bytes:
    """Modes and times are left out, so that every checkout and wheel hits the same cache."""
    contents = {name: path.read_bytes() for name, path in recipe.files.items()}
    if recipe.labels:
        # One instruction for all: each `--label` would cost a layer of its own.
        pairs = (f"{name}={json.dumps(value)}" for name, value in recipe.labels.items())
        contents[recipe.dockerfile] += f"\nLABEL {' '.join(pairs)}\n".encode()
    if recipe.downloads:
        contents["host-ca.crt"] = _ca_bundle()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def _ca_bundle() -> bytes:
    """The system's authorities, and any that the environment names."""
    named = {name: os.environ[name] for name in _CA_VARIABLES if os.environ.get(name)}
    for name, file in named.items():
        if not Path(file).is_file():
            raise UsageError(f"{name} names {file}, which is not a file. Correct or unset it.")
    system = [ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_BUNDLES]
    files = dict.fromkeys(
        Path(f).resolve() for f in (*system, *named.values()) if Path(f).is_file()
    )
    if not files:
        raise HostError("no CA certificates were found. Set QUICRIG_CA_BUNDLE to a PEM file.")
    return b"\n".join(file.read_bytes() for file in files)
