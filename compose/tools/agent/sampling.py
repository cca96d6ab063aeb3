"""Counters that are read again and again while a transfer runs."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from agent.cycles import CycleCounter
from agent.groups import cpu_time_s, memory_bytes, processes_of

_TICKS_PER_S = os.sysconf("SC_CLK_TCK")
_PROMPT_S, _TRIES = 0.001, 3

_running: dict[str, "_Sampler"] = {}


class _Sampler(threading.Thread):
    def __init__(self, period_s: float, read: Callable[[], Any], opened: ExitStack) -> None:
        super().__init__(daemon=True)
        self.stopped = threading.Event()
        self.readings: list[tuple[float, Any]] = []
        self._period_s, self._read, self._opened = period_s, read, opened
        self._began = time.monotonic()
        self._take()
        self.start()

    def run(self) -> None:
        with self._opened:
            while not self.stopped.wait(self._period_s):
                self._take()
            self._take()

    def _take(self) -> None:
        # A thread that loses its core after the reading would give it too late a time.
        for _ in range(_TRIES):
            before, value, after = time.monotonic(), self._read(), time.monotonic()
            if after - before < _PROMPT_S:
                break
        self.readings.append((after - self._began, value))


class _ChangeSampler(_Sampler):
    """Of a quiet stretch, it keeps only the first and the last reading."""

    def _take(self) -> None:
        super()._take()
        last_three = [value for _, value in self.readings[-3:]]
        if last_three == last_three[:1] * 3:
            del self.readings[-2]


def start_sampling(period_s: float, layer: str) -> None:
    """Starts reading how many bytes have arrived at eth0, or at IPv4."""
    opened = ExitStack()
    table = _table("/proc/net/dev" if layer == "interface" else "/proc/net/netstat", opened)

    def read() -> int:
        return (_of_interface if layer == "interface" else _of_ip)(table())[0]

    _running["sampling"] = _ChangeSampler(period_s, read, opened)


def sampled_bytes() -> int:
    """How many have arrived so far."""
    readings = _running["sampling"].readings
    return int(readings[-1][1] - readings[0][1])


def stop_sampling() -> list[tuple[float, int]]:
    return _stop("sampling")


def start_metering(
    period_s: float,
    cpus: list[int],
    container: str,
    irq_shares: list[tuple[int, float]],
    irq_files: list[str],
    link: str,
    reads_memory: bool,
) -> None:
    """Starts reading what these CPUs and the endpoint do, and the traffic beside it.

    `irq_shares` are further ones that take its interrupts, each with the endpoint's share of it.
    `irq_files` say where the interrupts go. `link` is the container of a shaped link, if any.
    """
    opened = ExitStack()
    stat, ip, dev = (_table(f"/proc/{f}", opened) for f in ("stat", "net/netstat", "net/dev"))
    cycles = opened.enter_context(CycleCounter(cpus))
    has_changed = _change_detector(irq_files, opened)

    def read() -> dict[str, float | None]:
        rows = {name: rest for name, _, rest in (r.partition(b" ") for r in stat().splitlines())}

        def ticks_of(cpu: int) -> list[int]:
            return [int(word) for word in rows[b"cpu%d" % cpu].split()]

        ticks = [*map(ticks_of, cpus)]
        return {
            # Idle time is kept exactly, whereas the other columns are sampled at each tick.
            "idle_s": sum(cpu[3] + cpu[4] for cpu in ticks) / _TICKS_PER_S,
            "stolen_s": sum(cpu[7] for cpu in ticks) / _TICKS_PER_S,
            "interrupted_s": sum(cpu[5] + cpu[6] for cpu in ticks) / _TICKS_PER_S,
            "taskless_s": _taskless_s(ticks),
            "irq_cores_s": sum(share * _taskless_s([ticks_of(cpu)]) for cpu, share in irq_shares),
            "are_interrupts_astray": has_changed(),
            "used_s": cpu_time_s(container),
            "link_s": cpu_time_s(link) if link else None,
            "memory_bytes": memory_bytes(container) if reads_memory else None,
            "unix_s": time.time(),
            "runnable": int(rows[b"procs_running"]),
            "cycles": cycles.read(),
            "ip_bytes": sum(_of_ip(ip())),
            "nic_drops": _of_interface(dev())[1],
        }

    _running["metering"] = _Sampler(period_s, read, opened)


def stop_metering() -> list[tuple[float, dict[str, float | None]]]:
    return _stop("metering")


def start_listing(period_s: float, container: str) -> None:
    """Starts noting which processes are the container's."""
    _running["listing"] = _ChangeSampler(period_s, lambda: processes_of(container), ExitStack())


def stop_listing() -> list[int]:
    return sorted({process for _, listed in _stop("listing") for process in listed})


def stop_all() -> None:
    for name in list(_running):
        _stop(name)


def _stop(name: str) -> list[tuple[float, Any]]:
    if (sampler := _running.pop(name, None)) is None:
        return []
    sampler.stopped.set()
    sampler.join()
    return sampler.readings


def _table(path: str, opened: ExitStack, size: int = 1 << 18) -> Callable[[], bytes]:
    descriptor = os.open(path, os.O_RDONLY)
    opened.callback(os.close, descriptor)
    return lambda: os.pread(descriptor, size, 0)


def _taskless_s(cpus: list[list[int]]) -> float:
    """Grows while these CPUs are busy, but with no task. An idle one has no tick to sample that."""
    accounted = sum(sum(cpu[:5]) + cpu[7] for cpu in cpus) / _TICKS_PER_S
    return len(cpus) * time.monotonic() - accounted


def _change_detector(paths: list[str], opened: ExitStack) -> Callable[[], bool]:
    tables = [_table(path, opened, 1 << 10) for path in paths]
    first = [table() for table in tables]

    def has_changed() -> bool:
        try:
            return [table() for table in tables] != first
        except OSError:
            return True

    return has_changed


def _of_interface(table: bytes) -> tuple[int, int | None]:
    """The bytes that eth0 has received, and the packets that it has dropped or missed."""
    row = table.partition(b" eth0:")[2].split(None, 5)
    return (int(row[0]), int(row[3]) + int(row[4])) if row else (0, None)


def _of_ip(table: bytes) -> tuple[int, int]:
    """The bytes that IPv4 has received and sent."""
    names, values = (row.split() for row in table.splitlines() if row.startswith(b"IpExt:"))
    return int(values[names.index(b"InOctets")]), int(values[names.index(b"OutOctets")])
