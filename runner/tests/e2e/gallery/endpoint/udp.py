"""Sockets for both IP versions, which carry the ECN bits."""

import select
import socket
import sys
import time
from typing import NamedTuple

NOT_ECT, ECT1, ECT0, CE = range(4)
MAPPED = "::ffff:"


class Path(NamedTuple):
    """What aioquic takes for the peer's address. It also tells which of our sockets is meant."""

    socket: "Socket"
    host: str
    port: int


class Socket(socket.socket):
    def __init__(self, port=0):
        super().__init__(socket.AF_INET6, socket.SOCK_DGRAM)
        self.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        self.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVTCLASS, 1)
        self.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.bind(("::", port))

    def waiting(self):
        """Each datagram that has arrived, with its path and its ECN bits."""
        for _ in range(32):
            try:
                data, control, _, sender = self.recvmsg(2048, 64, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            yield data, Path(self, *sender[:2]), int.from_bytes(control[-1][2], sys.byteorder) & 3


def send(data, path, ecn=NOT_ECT):
    option = (
        (socket.IPPROTO_IP, socket.IP_TOS)
        if path.host.startswith(MAPPED)
        else (socket.IPPROTO_IPV6, socket.IPV6_TCLASS)
    )
    path.socket.sendmsg([data], [(*option, ecn.to_bytes(4, sys.byteorder))], 0, path[1:])


def receive(sockets, deadlines):
    """Waits until there are datagrams, or until the earliest deadline."""
    now = time.monotonic()
    wait_s = max(min([now + 0.05, *filter(None, deadlines)]) - now, 0.001)
    for ready in select.select(sockets, [], [], wait_s)[0]:
        yield from ready.waiting()


def resolve(name):
    """IPv4 is preferred, and written as IPv6 for the sockets' sake."""
    hosts = {family: address[0] for family, *_, address in socket.getaddrinfo(name, None)}
    return MAPPED + hosts[socket.AF_INET] if socket.AF_INET in hosts else hosts[socket.AF_INET6]
