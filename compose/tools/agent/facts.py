"""What the engine's machine is like. It need not be the one that the runner is on."""

import os
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")


def describe_host() -> dict[str, object]:
    memory = _fields("/proc/meminfo")
    governors = _CPUS.glob("cpu[0-9]*/cpufreq/scaling_governor")
    return {
        "cpu": _fields("/proc/cpuinfo").get("model name", os.uname().machine),
        "cores": _one_cpu_per_core(),
        "allowed_cpus": sorted(os.sched_getaffinity(0)),
        "nodes": {cpu: _node_of(cpu) for cpu in os.sched_getaffinity(0)},
        "top_speeds": {cpu: _top_speed_of(cpu) for cpu in os.sched_getaffinity(0)},
        "isolated": _text(_CPUS / "isolated"),
        "kernel": os.uname().release,
        "governor": ", ".join(sorted({file.read_text().strip() for file in governors})),
        "available_memory_bytes": int(memory["MemAvailable"].split()[0]) << 10,
        "free_hugepages": int(memory.get("HugePages_Free", "0")),
        "has_huge_files": Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled").exists(),
    }


def _fields(file: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in Path(file).read_text().splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}


def _one_cpu_per_core() -> list[int]:
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        by_core.setdefault(
            _text(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu), cpu
        )
    return list(by_core.values())


def _node_of(cpu: int) -> int:
    return next((int(link.name[4:]) for link in _CPUS.glob(f"cpu{cpu}/node[0-9]*")), 0)


def _top_speed_of(cpu: int) -> int:
    """In kHz, or 0 if the kernel does not know it."""
    return int(_text(_CPUS / f"cpu{cpu}/cpufreq/cpuinfo_max_freq") or 0)


def _text(file: Path) -> str:
    return file.read_text().strip() if file.exists() else ""
