"""Finds an endpoint's control groups, among the host's, which are mounted read-only."""

import functools
import os
import re
from pathlib import Path

_GROUPS = Path("/cgroups")


def file_of(container: str, controller: str, name: str) -> Path | None:
    """It is there only while the container runs. `controller` is that of version 1."""
    own, group = _own_group(controller)
    return Path(group.replace(own, container), name) if group else None


def is_version_1(controller: str) -> bool:
    """That version has a tree for each controller."""
    return (_GROUPS / controller / "tasks").exists()


@functools.cache
def _own_group(controller: str) -> tuple[str, str]:
    """This container's ID and its control group. Every driver names the others' likewise."""
    found = re.search(r"/([0-9a-f]{64})/hostname ", Path("/proc/self/mountinfo").read_text())
    if found is None:
        return "", ""
    root = _GROUPS / controller if is_version_1(controller) else _GROUPS
    return found[1], next((path for path, _, _ in os.walk(root) if found[1] in path), "")


def cpu_time_s(container: str) -> float | None:
    """Of all its processes, in the kernel too."""
    is_old = is_version_1("cpuacct")
    file = file_of(container, "cpuacct", "cpuacct.usage" if is_old else "cpu.stat")
    try:
        words = file.read_text().split() if file else []
        return int(words[0]) / 1e9 if is_old else int(words[words.index("usage_usec") + 1]) / 1e6
    except (OSError, ValueError, IndexError):
        return None


def memory_bytes(container: str) -> int | None:
    """What is resident and backed by no file."""
    key = "total_rss" if is_version_1("memory") else "anon"
    file = file_of(container, "memory", "memory.stat")
    try:
        words = file.read_text().split() if file else []
        return int(words[words.index(key) + 1])
    except (OSError, ValueError):
        return None


def processes_of(container: str) -> list[int]:
    """Only a caller that sees the host's processes learns their IDs."""
    file = file_of(container, "cpuacct", "cgroup.procs")
    try:
        return [*map(int, file.read_text().split())] if file else []
    except OSError:
        return []
