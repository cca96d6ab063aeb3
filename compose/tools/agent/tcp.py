"""One kernel TCP flow between two holders, which shows what their link can carry."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

PORT = 57834
_PATIENCE_S = 20
_CHUNK_BYTES = 1 << 18


def send_tcp_flow(cpus: list[int]) -> None:
    """Returns at once. The first to connect is sent zeros until it hangs up."""
    listener = socket.create_server(("", PORT))
    listener.settimeout(_PATIENCE_S)

    def send() -> None:
        pin_thread(cpus)
        with suppress(OSError), listener, listener.accept()[0] as connection:
            connection.settimeout(_PATIENCE_S)
            chunk = bytes(_CHUNK_BYTES)
            while True:
                connection.sendall(chunk)

    threading.Thread(target=send, daemon=True).start()


def receive_tcp_flow(address: str, cpus: list[int], duration_s: float) -> float:
    """Bits per second over the duration, after a fifth as long to gain speed."""

    def receive() -> float:
        pin_thread(cpus)
        with socket.create_connection((address, PORT), _PATIENCE_S) as connection:
            _rate_bps(connection, duration_s / 5)
            return _rate_bps(connection, duration_s)

    with ThreadPoolExecutor(1) as own_thread:
        return own_thread.submit(receive).result()


def _rate_bps(connection: socket.socket, duration_s: float) -> float:
    began, received, room = time.monotonic(), 0, bytearray(_CHUNK_BYTES)
    while (elapsed_s := time.monotonic() - began) < duration_s:
        received += connection.recv_into(room)
    return 8 * received / elapsed_s


def pin_thread(cpus: list[int]) -> None:
    if cpus:
        os.sched_setaffinity(0, cpus)
