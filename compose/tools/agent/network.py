"""The holder's network namespace, and what the runner needs to see and do inside it."""

import contextlib
import ctypes
import os
import socket
import threading
import time
from pathlib import Path

CLONE_NEWNET = 0x40000000
GATE_PORT = 57832
# Upstream's probe: a long header with the version "WAIT", which earns Version Negotiation.
PROBE = b"\xc0WAIT" + bytes(1202)

# Sockets keep a namespace alive, so all of them are closed when it is replaced.
_in_namespace = contextlib.ExitStack()
_samplers: list["_Sampler"] = []


def renew_namespace() -> int:
    """Moves to a new, empty namespace, so that nothing an endpoint changed survives.

    Docker finds a container's namespace through its process, so later endpoints join the new one.
    Returns the process ID, by which the other holders can name it.
    """
    stop_sampling()
    _in_namespace.close()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    return os.getpid()


def open_gate() -> None:
    """Opens the port for which clients wait before they start."""
    _in_namespace.enter_context(socket.create_server(("", GATE_PORT), backlog=100))


def probe_server(address: str, timeout_s: float) -> bool:
    """Whether a QUIC server answers within the time."""
    deadline = time.monotonic() + timeout_s
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.settimeout(0.01)
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                probe.sendto(PROBE, (address, 443))
                if probe.recv(2048)[1:5] == bytes(4):
                    return True
    return False


def probe_tcp_server(address: str, timeout_s: float) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, 443), timeout_s):
        return True
    return False


def protocol_counters() -> dict[str, int]:
    """The kernel's counters in this namespace, such as "UdpInDatagrams"."""
    rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    return {
        names[0].rstrip(":") + name: int(value)
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }


class _Sampler(threading.Thread):
    def __init__(self, period_s: float) -> None:
        super().__init__(daemon=True)
        self.period_s = period_s
        self.stopped = threading.Event()
        self.readings: list[tuple[float, int]] = []
        self._devices = os.open("/proc/net/dev", os.O_RDONLY)
        self._began = time.monotonic()
        self._read()

    def run(self) -> None:
        while not self.stopped.wait(self.period_s):
            self._read()
        self._read()
        os.close(self._devices)

    def _read(self) -> None:
        row = os.pread(self._devices, 1 << 16, 0).partition(b" eth0:")[2]
        reading = (time.monotonic() - self._began, int(row.split(None, 1)[0]) if row else 0)
        # Of a quiet stretch, only the first and the last reading matter.
        if [total for _, total in self.readings[-2:]] == [reading[1]] * 2:
            self.readings.pop()
        self.readings.append(reading)


def start_sampling(period_s: float) -> None:
    """Starts reading how many bytes eth0 has received."""
    _samplers.append(_Sampler(period_s))
    _samplers[-1].start()


def stop_sampling() -> list[tuple[float, int]]:
    if not _samplers:
        return []
    sampler = _samplers.pop()
    sampler.stopped.set()
    sampler.join()
    return sampler.readings
