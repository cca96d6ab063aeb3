"""The Docker and Compose command lines, behind typed calls."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal

from quicrig.basics.errors import FatalHostError, HostError, UsageError
from quicrig.hosts.docker_config import without_proxies
from quicrig.hosts.engine_support import why_unsupported
from quicrig.hosts.host import CommandMissing, CommandTimedOut, Completed, Host

TIMEOUT_VARIABLE = "QUICRIG_DOCKER_TIMEOUT"
PULL_TIMEOUT_S = 1800
# Upstream's limit on the memory that an endpoint may lock.
MEMLOCK_OPTION = "--ulimit=memlock=67108864"
# A busy engine fails a command now and then.
TRIES = 3
PAUSE_S = 0.3

Kind = Literal["container", "volume"]


@dataclass(frozen=True)
class Image:
    id: str
    created: str
    labels: Mapping[str, str]
    tags: Sequence[str] = ()
    digests: Sequence[str] = ()
    architecture: str = ""


class UnsupportedEngine(FatalHostError):
    pass


class Unreachable(FatalHostError):
    pass


class Docker:
    def __init__(self, host: Host) -> None:
        self.host = host
        # Once one command has met silence, the others need not wait for it too.
        self._silence: FatalHostError | None = None
        self._is_supported = False
        self._grants_memlock: bool | None = None
        self._asking = threading.Lock()
        try:
            self.timeout_s = float(os.environ.get(TIMEOUT_VARIABLE) or 90)
        except ValueError:
            raise UsageError(f"{TIMEOUT_VARIABLE} must be a number of seconds.") from None

    @property
    def patience_s(self) -> float:
        """How long a command that `attempt` does not run is worth waiting for."""
        return 0 if self._silence else self.timeout_s

    def attempt(
        self,
        *arguments: str,
        timeout_s: float | None = None,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
    ) -> Completed:
        """Runs a docker command. Only faults that would spoil every command are raised."""
        if self._silence:
            raise self._silence
        try:
            done = self.host.run(
                ["docker", *arguments],
                timeout_s=timeout_s or self.timeout_s,
                environment=without_proxies() if arguments[0] in ("create", "run") else None,
                stdin=stdin,
            )
        except CommandMissing:
            raise FatalHostError(
                "Docker is not installed: no `docker` command is on the PATH. "
                "Install Docker Engine 20.10 or later, and Compose."
            ) from None
        except CommandTimedOut as error:
            self._silence = FatalHostError(
                f"the Docker engine has stopped answering ({error}). Restart it; `--resume` then "
                "continues a run, and `quicrig clean` removes what is left of one."
            )
            raise self._silence from None
        if done.status != 0:
            _raise_if_fatal(done.stderr)
        return done

    def run(
        self,
        *arguments: str,
        timeout_s: float | None = None,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
    ) -> str:
        done = self.attempt(*arguments, timeout_s=timeout_s, stdin=stdin)
        if done.status != 0:
            raise HostError(f"`docker {arguments[0]}` failed: {done.complaint}")
        return done.stdout.strip()

    def create(self, *arguments: str) -> None:
        """With `--device`, Docker's client gives up if a busy engine is slow to name its system."""
        for _ in range(TRIES):
            if "unknown server OS" not in (done := self.attempt("create", *arguments)).stderr:
                break
        if done.status != 0:
            raise HostError(f"`docker create` failed: {done.complaint}")

    def _ask(self, *arguments: str) -> Completed:
        """For a command that changes nothing, and so can be tried again."""
        for _ in range(TRIES - 1):
            with suppress(Unreachable):
                if (done := self.attempt(*arguments)).status == 0 or _says_absent(done):
                    return done
            time.sleep(PAUSE_S)
        return self.attempt(*arguments)

    def engine_version(self) -> str:
        """Raises if the engine does not answer, or is one that quicrig cannot run on."""
        # An engine that has never answered is most likely not there.
        ask = self._ask if self._is_supported else self.attempt
        done = ask("version", "--format", "{{.Server.Version}}")
        if done.status != 0:
            raise _unreachable(done.complaint)
        version = done.stdout.strip()
        if not self._is_supported:
            server, info = self._json_of("version").get("Server") or {}, self._json_of("info")
            if problem := why_unsupported(version, server, info):
                raise UnsupportedEngine(problem)
            self._is_supported = True
        return version

    def _json_of(self, command: str) -> dict[str, Any]:
        """Nothing from an engine that cannot tell."""
        try:
            return dict(json.loads(self.attempt(command, "--format", "{{json .}}").stdout))
        except (ValueError, TypeError):
            return {}

    def grants_memlock(self, image: str, labels: Mapping[str, str]) -> bool:
        """An engine that lacks SYS_RESOURCE itself may be unable to raise the limit."""
        with self._asking:
            if self._grants_memlock is None:
                options = ("--rm", "--network=none", MEMLOCK_OPTION, *label_options(labels))
                self._grants_memlock = self.attempt("run", *options, image, "true").status == 0
            return self._grants_memlock

    def container(self, name: str) -> dict[str, Any]:
        if (done := self._ask("container", "inspect", name)).status != 0:
            raise HostError(f"cannot inspect the container {name}: {done.complaint}")
        return dict(json.loads(done.stdout)[0])

    def image(self, reference: str) -> Image | None:
        done = self._ask("image", "inspect", "--", reference)
        if done.status != 0:
            return None
        found = json.loads(done.stdout)[0]
        labels = (found.get("Config") or {}).get("Labels") or {}
        tags, digests = found.get("RepoTags") or (), found.get("RepoDigests") or ()
        created, architecture = found.get("Created", ""), found.get("Architecture", "")
        return Image(found["Id"], created, labels, tags, digests, architecture)

    def pull(self, reference: str) -> str:
        """Returns why it failed, or nothing."""
        done = self.attempt("pull", "--quiet", "--", reference, timeout_s=PULL_TIMEOUT_S)
        return done.complaint if done.status else ""

    def labelled(self, kind: Kind, label: str, *wanted: str) -> list[list[str]]:
        """The name and the wanted labels' values of everything that bears the label."""
        columns = ["{{.Names}}" if kind == "container" else "{{.Name}}"]
        columns += [f'{{{{.Label "{name}"}}}}' for name in wanted]
        listing = ("ps", "--all") if kind == "container" else ("volume", "ls")
        done = self._ask(*listing, "--filter", f"label={label}", "--format", "\t".join(columns))
        if done.status != 0:
            raise HostError(f"cannot list Docker's {kind}s: {done.complaint}")
        return [line.split("\t") for line in done.stdout.splitlines()]

    def remove(self, kind: Kind, names: Sequence[str]) -> Completed:
        options = ("--force", "--volumes") if kind == "container" else ("--force",)
        return self.attempt(kind, "rm", *options, *names) if names else Completed(0, "", "")

    @cached_property
    def compose_command(self) -> tuple[str, ...]:
        for command in (("docker", "compose"), ("docker-compose",)):
            try:
                if self.host.run([*command, "version", "--short"], timeout_s=60).status == 0:
                    return command
            except CommandMissing:
                continue
        raise FatalHostError(
            "Docker Compose is not installed: neither `docker compose` nor `docker-compose` "
            "works. Install the Compose plugin, or docker-compose 1.29."
        )

    def compose_up(
        self,
        project: str,
        files: Sequence[Path],
        variables: Mapping[str, str],
        services: Sequence[str],
    ) -> None:
        options = [word for file in files for word in ("--file", str(file))]
        options += ["--project-name", project]
        command = [*self.compose_command, *options, "up", "--detach", *services]
        environment = {**variables, **without_proxies()}
        done = self.host.run(command, timeout_s=2 * self.timeout_s, environment=environment)
        if done.status != 0:
            _raise_if_fatal(done.stderr)
            raise HostError(f"Compose could not start a lane: {done.complaint}")


def label_options(labels: Mapping[str, str]) -> list[str]:
    return [f"--label={name}={value}" for name, value in labels.items()]


def require_kept(container: Mapping[str, Any], asked: Mapping[str, object]) -> None:
    """`asked` holds keys of its HostConfig. An engine drops what it cannot apply, and goes on."""
    for key, value in asked.items():
        if (got := container["HostConfig"].get(key)) != value:
            raise HostError(
                f"the engine did not apply {key}={value} to a container, which has "
                f"{got or 'none'}. `docker info` warns of the control groups that it lacks."
            )


def _raise_if_fatal(stderr: str) -> None:
    said = stderr.strip().partition("\n")[0]
    folded = stderr.casefold()
    if "permission denied" in folded and ("docker daemon" in folded or "docker api" in folded):
        raise FatalHostError(
            "you may not use the Docker engine. Join the group `docker` "
            "(`sudo usermod -aG docker $USER`) and log in again."
        )
    if "connect to the docker" in folded or "error during connect" in folded:
        raise _unreachable(said)
    if "no space left on device" in folded:
        raise FatalHostError(f"Docker's disk is full ({said}). Free some space.")


def _says_absent(done: Completed) -> bool:
    return any(words in done.stderr.casefold() for words in ("no such", "invalid reference"))


def _unreachable(said: str) -> FatalHostError:
    return Unreachable(
        f"the Docker engine is not running or cannot be reached ({said}). "
        "Start it (`sudo systemctl start docker`), or correct DOCKER_HOST."
    )
