"""Marks what a run makes in Docker, and removes it again by those marks alone."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import HostError
from quicrig.hosts.docker import Docker, Kind

RUN_LABEL = "quicrig.run"
OWNER_LABEL = "quicrig.owner"
LANE_LABEL = "quicrig.lane"
# Volumes can go only after the containers that use them.
_KINDS: tuple[Kind, Kind] = ("container", "volume")
_REMOVAL_TRIES = 10


@dataclass(frozen=True)
class Owner:
    """A runner's process, named so that no later process can be taken for it."""

    machine: str
    boot: str
    pid_namespace: str
    pid: str
    started: str

    @classmethod
    def this_process(cls) -> "Owner":
        pid, namespace = str(os.getpid()), Path("/proc/self/ns/pid")
        return cls(
            machine=os.uname().nodename,
            boot=_read("/proc/sys/kernel/random/boot_id"),
            pid_namespace=str(namespace.stat().st_ino) if namespace.exists() else "",
            pid=pid,
            started=_start_time(pid),
        )

    def label(self) -> str:
        return "/".join((self.machine, self.boot, self.pid_namespace, self.pid, self.started))

    def sees_alive(self, label: str) -> bool | None:
        """Whether the labelled owner still runs; None if that cannot be seen from here."""
        parts = label.split("/")
        if len(parts) != 5:
            return False
        other = Owner(*parts)
        if other.boot != self.boot:
            return False if other.machine == self.machine else None
        if other.pid_namespace != self.pid_namespace or not other.started:
            return None
        return _start_time(other.pid) == other.started


def labels_of(run_id: str) -> dict[str, str]:
    """For a run of this process."""
    return {RUN_LABEL: run_id, OWNER_LABEL: Owner.this_process().label()}


def _start_time(pid: str) -> str:
    fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields[19] if fields and fields[0] != "Z" else ""


def _read(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def runs_in_docker(docker: Docker) -> dict[str, bool | None]:
    """Each run that has something in Docker, and whether its runner is alive."""
    me = Owner.this_process()
    rows = [r for kind in _KINDS for r in docker.labelled(kind, RUN_LABEL, RUN_LABEL, OWNER_LABEL)]
    return {run: me.sees_alive(owner) for _, run, owner in rows}


def remove_labelled(docker: Docker, label: str, value: str, kinds: Sequence[Kind] = _KINDS) -> None:
    for kind in kinds:
        complaint = ""
        # A removal that is already under way makes a second one fail for a moment.
        for _ in range(_REMOVAL_TRIES):
            names = [row[0] for row in docker.labelled(kind, f"{label}={value}")]
            if (done := docker.remove(kind, names)).status == 0:
                break
            complaint = done.complaint
            time.sleep(0.3)
        else:
            raise HostError(f"cannot remove a {kind} ({complaint}). Try `quicrig clean`.")
