"""What the engine's machine is like. It need not be the one that the runner is on."""

import os
from pathlib import Path


def describe_host() -> dict[str, object]:
    memory = _fields("/proc/meminfo")
    governors = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cpufreq/scaling_governor")
    return {
        "cpu": _fields("/proc/cpuinfo").get("model name", os.uname().machine),
        "cores": _one_cpu_per_core(),
        "allowed_cpus": sorted(os.sched_getaffinity(0)),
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
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(by_core.values())
