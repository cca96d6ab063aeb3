"""A host's sysfs and system tools, as root where that can be had."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from quicrig.basics.errors import HostError
from quicrig.basics.notation import LOCAL
from quicrig.hosts.host import CommandTimedOut, Completed, Host

# Binding a driver or making VFs takes some cards most of a minute.
TIMEOUT_S = 120
DEVICES = "/sys/bus/pci/devices"
# All that a run keeps on a host. A reboot empties it.
OWN_FOLDER = "/run/quicrig"
# An SSH session's PATH often lacks the sbin folders.
_ENVIRONMENT = (
    "env",
    "LC_ALL=C",
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
)
_SUDO = ("sudo", "--non-interactive")
# The statuses of `timeout` for a command that it had to stop, or to kill.
_TIMED_OUT = (124, 137)
NOT_FOUND = 127
_WRITE_EACH = 's=0; while read -r path value; do echo "$value" > "$path" || s=1; done; exit $s'


class System:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.name = "this host" if host.name == LOCAL else host.name

    @cached_property
    def _to_root(self) -> tuple[str, ...] | None:
        for prefix in ((), _SUDO):
            if self.host.run(["env", *prefix, "id", "-u"], timeout_s=TIMEOUT_S).stdout == "0\n":
                return prefix
        return None

    @property
    def has_root(self) -> bool:
        return self._to_root is not None

    def privileged(self, command: Sequence[str]) -> list[str]:
        return [*(self._to_root or ()), *_ENVIRONMENT, *command]

    def attempt(self, *command: str, stdin: str = "") -> Completed:
        # The deadline is kept over there, since a signal passes neither SSH nor sudo.
        bounded = self.privileged(["timeout", "--kill-after=5", str(TIMEOUT_S), *command])
        with suppress(CommandTimedOut):
            done = self.host.run(bounded, timeout_s=TIMEOUT_S + 20, stdin=stdin.encode())
            if done.status not in _TIMED_OUT:
                return done
        raise HostError(f"`{shlex.join(command)}` did not end in {TIMEOUT_S} s on {self.name}")

    def run(self, *command: str, stdin: str = "") -> str:
        done = self.attempt(*command, stdin=stdin)
        if done.status != 0:
            raise HostError(f"`{shlex.join(command)}` failed on {self.name}: {done.complaint}")
        return done.stdout

    def ip(self, *arguments: str) -> list[dict[str, Any]]:
        return list(json.loads(self.run("ip", "-json", *arguments) or "[]"))

    def write(self, path: str, value: str) -> None:
        done = self.attempt("tee", path, stdin=f"{value}\n")
        if done.status != 0:
            cause = done.complaint.rpartition(": ")[2]
            raise HostError(f"cannot write {value!r} to {path} on {self.name}: {cause}")

    def write_each(self, values: Mapping[str, str]) -> None:
        """In one command, since a card may have a hundred such files. It goes on past failures."""
        lines = "".join(f"{path} {value}\n" for path, value in values.items())
        self.run("bash", "-c", _WRITE_EACH, stdin=lines)

    def read(self, paths: Iterable[str], *options: str) -> dict[str, str]:
        """The first line of each file, or of each in a folder. Unreadable ones are left out."""
        if not (paths := list(paths)):
            return {}
        done = self.attempt("grep", "-rsHZ", "--max-count=1", *options, "-e", "", "--", *paths)
        return dict(line.split("\0", 1) for line in done.stdout.splitlines() if "\0" in line)

    def value(self, path: str) -> str | None:
        return self.read([path]).get(path)

    def entries(self, folders: Iterable[str], *tests: str, namespace: str = "") -> dict[str, str]:
        """The path of everything in those folders that exist, with its target if it is a link."""
        if not (folders := list(folders)):
            return {}
        shape = ("-mindepth", "1", "-maxdepth", "1", *tests, "-printf", r"%p\t%l\n")
        done = self.attempt(*inside(namespace), "find", "-H", *folders, *shape)
        return dict(line.split("\t", 1) for line in done.stdout.splitlines() if "\t" in line)

    def names_in(self, folder: str) -> list[str]:
        return sorted(map(last_part, self.entries([folder])))

    def settle(self) -> None:
        """Lets udev finish renaming, if the host has it."""
        self.attempt("udevadm", "settle", "--timeout=20")


def inside(namespace: str) -> tuple[str, ...]:
    """What to put before a command, for it to see a named namespace's interfaces in sysfs."""
    return ("ip", "netns", "exec", namespace) if namespace else ()


def last_part(path: str) -> str:
    return path.rpartition("/")[2]
