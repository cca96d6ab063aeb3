"""Session tickets and 0-RTT."""

import dataclasses
import os

from aioquic import tls
from aioquic.quic import connection, crypto
from aioquic.tls import Context, Epoch

from .. import contract
from ..client import Client, Session
from ..paths import MobileConnection
from ..server import Server
from .carriage import all_files_on_the_first_connection
from .handshake import withhold_finished
from .registry import fault, patch, returns


def ping_in_0rtt():
    @patch(MobileConnection, "client")
    def connect(original, self, *arguments):
        original(self, *arguments)
        if self.configuration.session_ticket:
            self.send_ping(0)


def drop_early_packets():
    """The client then finds them lost, and repeats its requests in 1-RTT."""

    @patch(MobileConnection, "server")
    def _update_traffic_key(original, self, direction, epoch, *more):
        original(self, direction, epoch, *more)
        self._cryptos[Epoch.ZERO_RTT] = crypto.CryptoPair()


@fault
def ticket_not_offered():
    """The client's second handshake is a full one."""
    returns(Client, "ticket_to_offer", None)


@fault
def ticket_declined():
    """The server issues a ticket that it then does not know."""
    returns(Server, "redeem", None)


@fault
def certificate_on_resumption():
    """The server accepts the ticket and sends its certificate all the same (RFC 8446 2.2)."""

    @patch(Context, "server")
    def _server_handle_hello(original, self, *buffers):
        @patch(tls)
        def push_encrypted_extensions(push, buffer, extensions):
            push(buffer, extensions)
            if self.session_resumed:
                tls.push_certificate(buffer, tls.Certificate(certificates=[(os.urandom(300), b"")]))

        original(self, *buffers)

    @patch(Context, "client")
    def _handle_reassembled_message(original, self, message_type, input_buf, output_buf):
        if self.session_resumed and message_type == tls.HandshakeType.CERTIFICATE:
            self.key_schedule.update_hash(input_buf.data_slice(0, input_buf.capacity))
        else:
            original(self, message_type, input_buf, output_buf)


@fault
def resumed_without_finished():
    """The resumed connection gets its files in 0.5-RTT, and sends no Finished (RFC 9001 4.1.1)."""
    withhold_finished(lambda quic: quic.configuration.session_ticket)


@fault
def only_a_ping_in_0rtt():
    """All files use the first connection, and 0-RTT holds a PING."""
    all_files_on_the_first_connection()
    ping_in_0rtt()


@fault
def one_request_in_0rtt():
    """All files but one use the first connection."""
    returns(Client, "batches", [contract.NAMES[1:], contract.NAMES[:1]])


@fault
def requests_wait_for_1rtt():
    """The client sends a PING in 0-RTT, and its requests after the handshake."""
    ping_in_0rtt()

    @patch(Session)
    def may_ask(original, self):
        return self.quic._handshake_complete and original(self)


@fault
def early_data_rejected():
    """The server resumes the session but declines 0-RTT, which its ticket offered."""
    drop_early_packets()

    @patch(tls, "server")
    def push_encrypted_extensions(original, buffer, extensions):
        original(buffer, dataclasses.replace(extensions, early_data=False))


@fault
def early_data_dropped():
    """The server says that it accepts 0-RTT, and reads none of it (RFC 9001 4.6.2)."""
    drop_early_packets()


@fault
def wrong_early_data_size():
    """The ticket's max_early_data_size is not 0xffffffff (RFC 9001 4.6.1)."""
    connection.MAX_EARLY_DATA = 16384


@fault
def limits_lowered_for_0rtt():
    """The server accepts 0-RTT, but lowers the limits that its ticket gave (RFC 9000 7.4.1)."""
    handshakes = []

    @patch(MobileConnection, "server")
    def announce(original, self, parameters):
        original(self, parameters)
        handshakes.append(self)
        if self is not handshakes[0]:
            parameters.initial_max_data //= 2
            parameters.initial_max_streams_bidi //= 2
