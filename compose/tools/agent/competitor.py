"""A kernel TCP flow that competes on a shaped link.

Its two ends have namespaces of their own, so no endpoint sees its packets or pays for them.
"""

import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from agent import network
from agent.processes import run_in_turn
from agent.tcp import PORT, pin_thread

_ADDRESSES = {"server": "192.0.2.1", "client": "192.0.2.2"}
# Without ARP a frame goes to its sender's own address, so both ends have the same.
_MAC = "02:00:00:00:02:01"
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33
_CHUNK_BYTES = 1 << 18

_flows: list["_Flow"] = []


class _Flow:
    def __init__(self, listener: socket.socket, receiver: socket.socket, address: str) -> None:
        self._listener, self._receiver, self._address = listener, receiver, address
        self._sockets = [listener, receiver]
        self._threads: list[threading.Thread] = []
        self._is_stopping = False
        self._problem = ""

    def start(self, cpus: list[int]) -> None:
        def guarded(work: Callable[[], None]) -> None:
            pin_thread(cpus)
            try:
                work()
            except OSError as error:
                self._problem = self._problem or ("" if self._is_stopping else str(error))

        for work in (self._send, self._receive):
            self._threads.append(threading.Thread(target=guarded, args=[work], daemon=True))
            self._threads[-1].start()

    def stop(self) -> str:
        self._is_stopping = True
        while running := [thread for thread in self._threads if thread.is_alive()]:
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
            running[0].join(0.05)
        for each in self._sockets:
            each.close()
        return self._problem and f"the competing TCP flow broke off: {self._problem}"

    def _send(self) -> None:
        self._sockets.append(connection := self._listener.accept()[0])
        chunk = bytes(_CHUNK_BYTES)
        while True:
            connection.sendall(chunk)

    def _receive(self) -> None:
        self._receiver.connect((self._address, PORT))
        room = bytearray(_CHUNK_BYTES)
        while not self._is_stopping:
            self._receiver.recv_into(room, 0, socket.MSG_TRUNC)


def prepare_competitor(
    sender: str, controller: str, window_bytes: int, uses_ecn: bool, mtu: int
) -> None:
    """Leaves this namespace with the interfaces `tcp-server` and `tcp-client`."""
    ends = {}
    for role in _ADDRESSES:
        # Only the thread moves, and the socket then keeps its namespace alive.
        with ThreadPoolExecutor(1) as own_thread:
            ends[role] = own_thread.submit(_in_new_namespace, role, uses_ecn, mtu).result()
        network.until_renewal.enter_context(ends[role])
        run_in_turn(_brought_up(f"tcp-{role}"))
        for option in (_SO_SNDBUFFORCE, _SO_RCVBUFFORCE):
            ends[role].setsockopt(socket.SOL_SOCKET, option, window_bytes)
    listener = ends.pop(sender)
    [receiver] = ends.values()
    try:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, controller.encode())
    except FileNotFoundError:
        raise RuntimeError(
            f"the kernel lacks {controller}. Try `modprobe tcp_{controller}`"
        ) from None
    # These two spare the shared core a window's worth of copying, and most of its wake-ups.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 4 * _CHUNK_BYTES)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _CHUNK_BYTES // 4)
    listener.bind(("", PORT))
    listener.listen()
    _flows.append(_Flow(listener, receiver, _ADDRESSES[sender]))
    network.until_renewal.callback(stop_competitor)


def start_competitor(cpus: list[int]) -> None:
    _flows[-1].start(cpus)


def stop_competitor() -> str:
    """Returns what went wrong with the flow, if there was one."""
    return _flows.pop().stop() if _flows else ""


def _in_new_namespace(role: str, uses_ecn: bool, mtu: int) -> socket.socket:
    network.enter_new_namespace()
    own = ["eth0", "address", _MAC, "mtu", str(mtu), "arp", "off"]
    far = ["name", f"tcp-{role}", "mtu", str(mtu), "netns", str(os.getpid())]
    route = ["ip", "route", "add", "192.0.2.0/24", "dev", "eth0", *["features", "ecn"] * uses_ecn]
    run_in_turn(
        [
            ["ip", "link", "add", *own, "type", "veth", "peer", *far],
            ["ip", "address", "add", _ADDRESSES[role], "dev", "eth0"],
            *_brought_up("eth0"),
            route,
        ]
    )
    return socket.socket()


def _brought_up(device: str) -> list[list[str]]:
    return [["ip", "link", "set", device, *words] for words in (["addrgenmode", "none"], ["up"])]
