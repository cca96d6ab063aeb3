"""Reaches a host and its Docker engine, and gives back what a run has left changed there."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.basics.notation import LOCAL
from quicrig.basics.progress import Progress
from quicrig.hosts import host, ssh
from quicrig.hosts.docker import PULL_TIMEOUT_S, Docker, UnsupportedEngine
from quicrig.hosts.ownership import RUN_LABEL, Owner, remove_labelled
from quicrig.lanes.hardware import lock
from quicrig.lanes.hardware.journal import Journal
from quicrig.lanes.hardware.survey import missing_packages
from quicrig.lanes.hardware.system import System
from quicrig.lanes.lane import Engine

_COPIES = "quicrig/copy"


class Access:
    def __init__(self, system: System, local: Docker) -> None:
        self.system, self._local = system, local

    @property
    def is_lost(self) -> bool:
        return isinstance(self.system.host, ssh.SshHost) and self.system.host.is_lost

    @property
    def restore_command(self) -> str:
        name = self.system.host.name
        return "quicrig hw restore" + ("" if name == LOCAL else f" --host {name}")

    @cached_property
    def engine(self) -> Engine:
        """Another host's is driven from here through its socket, so it needs no Compose."""
        remote = self.system.host
        if not isinstance(remote, ssh.SshHost):
            return Engine(self._local)
        ask = ["docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}"]
        done = remote.run(ask, timeout_s=self._local.timeout_s)
        if done.status != 0 or not done.stdout.startswith("unix://"):
            raise FatalHostError(f"{remote.name} has no Docker ({done.complaint}). Install it.")
        socket = remote.forward(done.stdout.strip().removeprefix("unix://"))
        variables = {"DOCKER_HOST": f"unix://{socket}"}
        variables |= dict.fromkeys(("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"), "")
        docker = Docker(host.Host(remote.on_command, variables))
        try:
            docker.engine_version()
        except UnsupportedEngine as error:
            raise FatalHostError(f"on {remote.name}, {error}") from None
        except FatalHostError:
            raise FatalHostError(
                f"Docker on {remote.name} does not answer through SSH. It must be running, you "
                "must be in its group `docker`, and its sshd must allow forwarding."
            ) from None
        return Engine(docker)

    def require_tools(self) -> None:
        if missing := missing_packages(self.system):
            raise HostError(f"{self.system.name} lacks tools. Install: {', '.join(missing)}.")

    def require_root(self) -> None:
        if not self.system.has_root:
            raise HostError(
                f"changing the devices of {self.system.name} takes root. Be root there, or let "
                "`sudo` work without a password."
            )

    def require_untouched(self, is_locked_by_us: bool = False) -> None:
        if (journal := Journal.found_on(self.system)) is None:
            return
        if not is_locked_by_us and lock.is_locked(self.system):
            raise self._in_use(journal)
        raise HostError(
            f"the run {journal.header.run} ended without giving back the devices of "
            f"{self.system.name}. Run `{self.restore_command}` first."
        )

    def supply(self, image: str, progress: Progress) -> None:
        """Copies a local image to the host, unless it has the one with that digest."""
        docker, found = self.engine.docker, self._local.image(image)
        if docker is self._local or found is None:
            return
        # Engines with different image stores give one image different IDs, so a tag names ours.
        tag = f"{_COPIES}:{found.id.rpartition(':')[2]}"
        if copy := docker.image(found.id) or docker.image(tag):
            self.engine.copies[image] = copy.id
            return
        name = min(found.tags, key=lambda tag: not tag.startswith("quicrig/"), default=image)
        progress.say(f"Copying {name} to {self.system.name} ...")
        # By its ID it travels without tags, and so replaces none of anyone's there.
        saving = self._local.host.start(["docker", "save", found.id], stderr=subprocess.DEVNULL)
        try:
            assert saving.stdout is not None
            said = docker.run("load", "--quiet", stdin=saving.stdout, timeout_s=PULL_TIMEOUT_S)
        finally:
            host.end(saving)
        self.engine.copies[image] = said.split()[-1]
        docker.run("tag", self.engine.copies[image], tag)

    def restore(self, say: Callable[[str], None]) -> None:
        """Finishes for a run that could not."""
        name = self.system.name
        if (journal := Journal.found_on(self.system)) is None:
            say(f"Nothing to restore on {name}.")
            return
        self.require_root()
        if lock.is_locked(self.system):
            if Owner.this_process().sees_alive(journal.header.owner):
                raise self._in_use(journal)
            say(f"Waiting up to {lock.LEASE_S} s for the lock on {name} to lapse ...")
        with lock.locked(self.system, lock.LEASE_S + 5) as require_lock:
            # Its owner, or someone else, may have been quicker.
            if journal := Journal.found_on(self.system):
                journal.require_lock, undone = require_lock, [*journal.open.values()]
                remove_labelled(self.engine.docker, RUN_LABEL, journal.header.run)
                journal.close()
                for entry in reversed(undone):
                    say(f"Undone: {entry.text}")
        say(f"Restored {name}.")

    def _in_use(self, journal: Journal) -> HostError:
        header = journal.header
        return HostError(
            f"the run {header.run}, started from {header.owner.partition('/')[0]}, has locked "
            f"{self.system.name} and is using {' and '.join(header.devices)}. Wait for it to end; "
            f"if it is dead, run `{self.restore_command}`."
        )


@contextmanager
def reach(name: str, local: Docker) -> Iterator[Access]:
    if name == LOCAL:
        yield Access(System(local.host), local)
        return
    with ssh.connect(name, local.host) as remote:
        yield Access(System(remote), local)
