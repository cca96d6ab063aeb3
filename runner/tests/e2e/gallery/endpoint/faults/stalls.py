"""Faults by which the files do not arrive. Each is one side's alone, and meets a real stack."""

import os
import signal
import time
import traceback
from pathlib import Path

from aioquic.quic.recovery import QuicPacketRecovery

from .. import udp
from ..client import Client, Session
from ..connection import OneRttKeys
from ..http import Messages
from ..paths import MobileConnection
from ..server import Server
from .registry import announce_falsely, configure, fault, patch, returns

MID_TRANSFER_BYTES = 300_000
DATAGRAM_BYTES = 1200


def in_mid_transfer(role, action):
    """Runs the action before each of the side's transmissions, once so many bytes have crossed."""
    counts = [0]

    @patch(udp, role)
    def send(original, data, *rest):
        counts[0] += len(data) if role == "server" else 2 * DATAGRAM_BYTES
        original(data, *rest)

    @patch(MobileConnection, role)
    def transmit(original, self, now):
        if counts[0] > MID_TRANSFER_BYTES:
            action(self)
        original(self, now)


@fault
def server_freezes():
    """The server stops dead in mid-transfer."""
    in_mid_transfer("server", lambda _: time.sleep(600))


@fault
def client_freezes():
    """The client stops dead in mid-transfer."""
    in_mid_transfer("client", lambda _: time.sleep(600))


@fault
def server_raises_into_a_log():
    """The server fails an assertion for each Initial, logs the traceback and goes on."""

    @patch(Server, "server")
    def accept(_, self, header, *rest):
        try:
            assert header.token, "no key share that we know"
        except AssertionError:
            with Path("/logs/stderr.log").open("a") as log:
                traceback.print_exc(file=log)


@fault
def client_segfaults():
    """The client dies of a signal in mid-transfer."""

    def die(_):
        # Process 1 gets no signal for which it has no handler.
        os.execvp("sh", ["sh", "-c", f"sh -c 'kill -{signal.SIGSEGV.value} $$'; exit $?"])

    in_mid_transfer("client", die)


@fault
def server_ignores_the_request():
    """The server acknowledges the requests, and answers none."""

    @patch(Server, "server")
    def advance(_, self, quic, now):
        self.by_id.update((own.cid, quic) for own in quic._host_cids)
        quic.transmit(now)


@fault
def client_withholds_its_finished():
    """The client acknowledges the server's flight, and sends nothing of its own after the hello."""

    @patch(MobileConnection, "client")
    def _write_crypto_frame(original, self, builder, space, stream):
        return stream is self._crypto_streams[
            min(self._crypto_streams, key=lambda e: e.value)
        ] and (original(self, builder=builder, space=space, stream=stream))

    returns(Session, "may_ask", False, "client")


@fault
def client_grants_no_credit():
    """The client never raises its limits for flow control (RFC 9000 4.2)."""
    configure("client", max_data=100_000, max_stream_data=1 << 24)
    returns(MobileConnection, "_write_connection_limits", None, "client")


@fault
def server_grants_no_streams():
    """The server allows one stream, and never another (RFC 9000 4.6)."""
    announce_falsely("server", initial_max_streams_bidi=1)


@fault
def server_only_probes():
    """The server sends PINGs, and never again what the link's queue dropped (RFC 9000 13.3)."""
    state = {"pinged": 0}

    @patch(QuicPacketRecovery, "server")
    def _on_packets_lost(original, self, *, packets, **options):
        packets = list(packets)
        for packet in packets:
            packet.delivery_handlers.clear()
        original(self, packets=packets, **options)

    def ping(quic):
        if time.monotonic() > state["pinged"] + 0.5:
            state["pinged"] = time.monotonic()
            quic.send_ping(0)

    in_mid_transfer("server", ping)


@fault
def server_sends_nowhere():
    """In mid-transfer the server's datagrams begin to go to an address that the link lacks."""
    counts = [0]

    @patch(udp, "server")
    def send(original, data, path, *rest):
        counts[0] += len(data)
        is_astray = counts[0] > MID_TRANSFER_BYTES
        original(data, path._replace(host="::ffff:193.167.0.77") if is_astray else path, *rest)


@fault
def server_refuses_the_protocol():
    """The server knows neither hq-interop nor h3."""
    configure("server", alpn_protocols=["other"])


@fault
def client_trusts_nobody():
    """The client ignores the CA that it is given, and sends a TLS alert."""
    configure("client", cafile=None)


@fault
def server_gives_up():
    """The server closes with INTERNAL_ERROR in mid-transfer."""
    in_mid_transfer("server", lambda quic: quic.close(0x1, 0, "out of buffers"))


@fault
def server_alters_the_file():
    """The server sends other bytes than the file has."""

    @patch(Server, "server")
    def body(original, self, name):
        return original(self, name)[::-1]


@fault
def client_alters_the_file():
    """The client stores other bytes than it received."""

    @patch(Client, "client")
    def store(original, self, name, body):
        original(self, name, body[::-1])


@fault
def server_protects_wrongly():
    """The server's 1-RTT packets have a wrong tag, which a real client does not put up with."""

    @patch(OneRttKeys, "server")
    def encrypt_packet(original, *arguments):
        packet = original(*arguments)
        return packet[:-1] + bytes([packet[-1] ^ 1])

    # aioquic reports a repeated request once more, and would crash on answering it twice.
    returns(Messages, "completed_by", (), "server")
