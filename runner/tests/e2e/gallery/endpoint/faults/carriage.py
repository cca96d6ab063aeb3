"""The right files arrive, but not over QUIC, or not over the connection that the test is about."""

import os
import socket
import socketserver
import threading

from .. import contract, udp
from ..client import Client, Session
from ..server import Server
from .registry import configure, fault, patch, returns

# It begins like a packet with a short header.
PLAIN_UDP = b"\x40not-quic"
CHUNK, CHUNKS_AT_ONCE = 1100, 16


def serve_tcp():
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            name, offset = self.rfile.readline().decode().split()
            self.wfile.write((contract.WWW / name).read_bytes()[int(offset) :])

    class Listener(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6

    if not contract.IS_CLIENT:
        listener = Listener(("::", contract.PORT), Handler)
        threading.Thread(target=listener.serve_forever, daemon=True).start()


def over_tcp(name, offset=0):
    with socket.create_connection((contract.URLS[0].hostname, contract.PORT)) as connection:
        connection.sendall(f"{name} {offset}\n".encode())
        return connection.makefile("rb").read()


def over_udp(host, name):
    body = bytearray()
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as plain:
        while True:
            plain.sendto(PLAIN_UDP + f"{name} {len(body)}".encode(), (host, contract.PORT))
            for _ in range(CHUNKS_AT_ONCE):
                chunk = plain.recv(2048).removeprefix(PLAIN_UDP)
                body += chunk
                if len(chunk) < CHUNK:
                    return body


def beside_a_decoy(decoy, real):
    """QUIC carries `decoy(file)`, and the client stores `real(client, name, what QUIC carried)`."""

    @patch(Server)
    def body(original, self, name):
        return decoy(original(self, name))

    @patch(Client)
    def store(original, self, name, body):
        original(self, name, real(self, name, body))


@fault
def files_over_tcp():
    """The files come over TCP, and QUIC carries a few bytes of each."""
    serve_tcp()
    beside_a_decoy(lambda file: file[:16], lambda _, name, __: over_tcp(name))


@fault
def last_tenth_over_tcp():
    """QUIC carries nine tenths of each file, and TCP the rest."""
    serve_tcp()
    beside_a_decoy(
        lambda file: file[: len(file) * 9 // 10],
        lambda _, name, head: head + over_tcp(name, len(head)),
    )


@fault
def decoy_of_the_right_size():
    """The files come over TCP, and QUIC carries as many random bytes."""
    serve_tcp()
    beside_a_decoy(lambda file: os.urandom(len(file)), lambda _, name, __: over_tcp(name))


@fault
def files_over_plain_udp():
    """The files come in datagrams from QUIC's port that only look like QUIC."""
    beside_a_decoy(lambda file: file[:16], lambda self, name, _: over_udp(self.server_host(), name))

    @patch(Server)
    def receive(original, self, data, path, *more):
        if not data.startswith(PLAIN_UDP):
            original(self, data, path, *more)
            return
        name, offset = data.removeprefix(PLAIN_UDP).decode().split()
        with (contract.WWW / name).open("rb") as file:
            file.seek(int(offset))
            for _ in range(CHUNKS_AT_ONCE):
                udp.send(PLAIN_UDP + (chunk := file.read(CHUNK)), path)
                if len(chunk) < CHUNK:
                    break


@fault
def falls_back_to_tcp():
    """QUIC's handshake fails, and the client quietly uses TCP."""
    serve_tcp()
    configure("client", alpn_protocols=["unheard-of"])

    @patch(Client)
    def after_losing(_, self, session):
        for name in session.missing():
            self.store(name, over_tcp(name))
        return []


@fault
def only_tcp():
    """The client never tries QUIC."""
    serve_tcp()

    @patch(Client)
    def fetch(_, self, batches):
        for name in contract.NAMES:
            self.store(name, over_tcp(name))


@fault
def connection_for_each_file():
    """The client opens several connections where the test takes one."""
    returns(Client, "batches", [[name] for name in contract.NAMES])


@fault
def reconnects_after_silence():
    """The client does not sit out an outage, but starts again on a new connection."""

    @patch(Session)
    def is_lost(_, self, now):
        return self.quic.is_confirmed and now > self.last_heard + 0.9

    @patch(Client)
    def after_losing(_, self, session):
        return [session.missing()]


@fault
def all_files_on_the_first_connection():
    """The other connections shake hands and carry nothing."""

    @patch(Client)
    def batches(original, self):
        return [contract.NAMES, *([] for _ in original(self)[1:])]

    @patch(Session)
    def is_lost(original, self, now):
        return not self.missing() and original(self, now)

    @patch(Client)
    def after_losing(_, self, session):
        return [[]]


@fault
def later_connections_fetch_decoys():
    """One connection carries all files, and each other asks for a byte of no file."""
    all_files_on_the_first_connection()

    @patch(Session)
    def __init__(original, self, client, names):
        original(self, client, names or ["x" * 250] * (len(contract.NAMES) // 2))

    @patch(Client)
    def store(original, self, name, body):
        if name in contract.NAMES:
            original(self, name, body)

    @patch(Server)
    def body(original, self, name):
        return original(self, name) if (contract.WWW / name).exists() else b"?"


@fault
def uses_ipv4():
    """The client connects over IPv4, though the URLs name an IPv6 address."""

    @patch(Client)
    def server_host(_, self):
        return udp.resolve("server4")


@fault
def only_shakes_hands_over_ipv6():
    """The client moves to IPv4 as soon as the handshake is confirmed, and then asks."""

    @patch(Session)
    def may_ask(original, self):
        if self.quic.is_confirmed:
            self.quic.path.addr = self.quic.path.addr._replace(host=udp.resolve("server4"))
        return self.quic.is_confirmed and original(self)
