"""The cycles that some CPUs spend, on whatever task and in the kernel too."""

import ctypes
import os
import struct
from typing import Self

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
# The type and the config of a `perf_event_attr`.
CYCLES = (0, 0)
_ATTRIBUTE_BYTES = 64
_ANY_PROCESS = _NO_GROUP = -1
_CLOSE_ON_EXEC = 8


class CycleCounter:
    def __init__(self, cpus: list[int], event: tuple[int, int] = CYCLES) -> None:
        kind, config = event
        attribute = struct.pack("=IIQ", kind, _ATTRIBUTE_BYTES, config)
        buffer = ctypes.create_string_buffer(attribute, _ATTRIBUTE_BYTES)
        call, number = ctypes.CDLL(None).syscall, _PERF_EVENT_OPEN[os.uname().machine]
        self._descriptors: list[int] = [
            call(number, buffer, _ANY_PROCESS, cpu, _NO_GROUP, _CLOSE_ON_EXEC) for cpu in cpus
        ]

    def read(self) -> int | None:
        """None where the CPU offers no counter, as in most virtual machines."""
        if min(self._descriptors, default=-1) < 0:
            return None
        return sum(int.from_bytes(os.read(each, 8), "little") for each in self._descriptors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._descriptors:
            if descriptor >= 0:
                os.close(descriptor)
