"""The holder's network namespace, and what the runner needs to see and do inside it."""

import contextlib
import ctypes
import os
import socket
import time
from pathlib import Path

from agent import sampling, watch

CLONE_NEWNET = 0x40000000
GATE_PORT = 57832
EXCHANGE_PORT = 57833
# Upstream's probe: a long header with the version "WAIT", which earns Version Negotiation.
PROBE = b"\xc0WAIT" + bytes(1202)

# Sockets keep a namespace alive, so all of them are closed when it is replaced.
until_renewal = contextlib.ExitStack()
_exchanges: list[socket.socket] = []
_gates: list[socket.socket] = []


def renew_namespace() -> int:
    """Moves to a new, empty namespace, so that nothing an endpoint changed survives.

    Docker finds a container's namespace through its process, so later endpoints join the new one.
    Returns the process ID, by which the other holders can name it.
    """
    sampling.stop_all()
    watch.end_watch()
    until_renewal.close()
    _exchanges.clear()
    enter_new_namespace()
    # The gate's port is an ephemeral one. Unless it is taken from the start, a client that
    # knocks on its own loopback may be given that port, and connect to itself.
    _gates[:] = [until_renewal.enter_context(socket.socket())]
    _gates[0].bind(("", GATE_PORT))
    return os.getpid()


def enter_new_namespace() -> None:
    """It moves the calling thread, and what that starts later."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")


def identify_namespace() -> list[str]:
    """This boot of this machine, and the namespace's name in it."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return [boot, str(Path("/proc/self/ns/net").readlink())]


def exchange(address: str, size: int, timeout_s: float) -> bool:
    """Sends a datagram to the other holder, and tells whether one of that size has come from it."""
    if not _exchanges:
        _exchanges.append(until_renewal.enter_context(socket.socket(type=socket.SOCK_DGRAM)))
        _exchanges[0].bind(("", EXCHANGE_PORT))
    _exchanges[0].settimeout(timeout_s)
    with contextlib.suppress(TimeoutError):
        _exchanges[0].sendto(bytes(size), (address, EXCHANGE_PORT))
        data, (sender, _) = _exchanges[0].recvfrom(size + 1)
        return (len(data), sender) == (size, address)
    return False


def open_gate() -> None:
    """Opens the port for which clients wait before they start."""
    _gates[0].listen(100)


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


def count_echoes(address: str, size: int, wanted: int) -> int:
    """Sends a datagram to the prover, and counts the copies that come back whole."""
    count, question = 0, os.urandom(size)
    with socket.socket(type=socket.SOCK_DGRAM) as asker, contextlib.suppress(TimeoutError):
        asker.settimeout(0.25)
        asker.sendto(question, (address, 443))
        while count < wanted and asker.recv(size + 1) == question:
            count += 1
    return count


def probe_tcp_server(address: str, timeout_s: float) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, 443), timeout_s):
        return True
    return False


def protocol_counters() -> dict[str, int]:
    """The kernel's counters in this namespace, such as "UdpInDatagrams", and "LoInPackets"."""
    tables = (Path("/proc/net", name).read_text() for name in ("snmp", "netstat"))
    rows = [line.split() for table in tables for line in table.splitlines()]
    counters = {
        names[0].rstrip(":") + name: int(value)
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }
    words = Path("/proc/net/snmp6").read_text().split()
    counters |= dict(zip(words[::2], map(int, words[1::2]), strict=True))
    loopback = Path("/proc/net/dev").read_text().partition(" lo:")[2].split()
    return counters | {"LoInPackets": int(loopback[1])}
