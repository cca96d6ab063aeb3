"""Upstream's Compose project on the engine. Its names are fixed, so an engine has room for one."""

import json
import os
import re
from pathlib import Path

from quicrig.basics.errors import HostError
from quicrig.hosts.docker import Docker
from quicrig.hosts.ownership import OWNER_LABEL, Owner
from quicrig.tasks.upstream.services import Document

_PROJECT_LABEL = "com.docker.compose.project"


class Project:
    def __init__(self, docker: Docker, checkout: Path, original: Document, file: Path) -> None:
        self._docker, self._file = docker, file
        # As Compose would name it, so that we take over what upstream itself has left behind.
        name = os.environ.get("COMPOSE_PROJECT_NAME") or checkout.name
        self._name = re.sub(r"[^a-z0-9_-]", "", name.lower()).lstrip("_-") or "upstream"
        self._containers = {s.get("container_name") for s in original["services"].values()}
        self._networks = {f"{self._name}_{network}" for network in original["networks"]}

    @property
    def variables(self) -> dict[str, str]:
        return {"COMPOSE_FILE": str(self._file), "COMPOSE_PROJECT_NAME": self._name}

    def require_idle(self) -> None:
        columns = f'{{{{.Names}}}}\t{{{{.Label "{OWNER_LABEL}"}}}}'
        for line in self._docker.run("ps", "--format", columns).splitlines():
            name, _, owner = line.partition("\t")
            is_abandoned = owner and Owner.this_process().sees_alive(owner) is False
            if name in self._containers and not is_abandoned:
                raise HostError(
                    f"a container named {name} is running, and upstream needs that name. "
                    f"Wait for its run to end, or remove it with `docker rm --force {name}`."
                )

    def try_out(self, document: Document) -> None:
        """Upstream would blame whatever keeps Compose from working on a stack's compliance."""
        self.remove()
        self.prepare(document | {"services": {"sim": document["services"]["sim"]}})
        blank = {"SCENARIO": "", "WAITFORSERVER": ""}
        self._docker.compose_up(self._name, [self._file], blank, ["sim"])

    def prepare(self, document: Document) -> None:
        """Containers are never reused: their logs would stay, and Compose 1.29 may fail at it."""
        self._remove_containers()
        self._file.write_text(json.dumps(document, indent=1))

    def remove(self) -> None:
        """The networks too, since they claim public addresses on the host."""
        self._remove_containers()
        present = self._docker.run("network", "ls", "--format", "{{.Name}}").split()
        if networks := self._networks.intersection(present):
            self._docker.run("network", "rm", *networks)

    def _remove_containers(self) -> None:
        rows = self._docker.labelled("container", f"{_PROJECT_LABEL}={self._name}")
        done = self._docker.remove("container", [n for [n] in rows if n in self._containers])
        if done.status != 0:
            raise HostError(f"cannot remove upstream's containers: {done.complaint}")
