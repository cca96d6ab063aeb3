"""Handshakes that are incomplete or malformed, and endings that are no success."""

import os

from aioquic import tls
from aioquic.quic import connection
from aioquic.quic.packet import QuicErrorCode, QuicFrameType
from aioquic.quic.packet_builder import QuicPacketBuilder
from aioquic.tls import Context, Epoch

from .. import contract
from ..client import Client, Session
from ..paths import MobileConnection
from ..server import Server
from .registry import announce_falsely, assume, configure, fault, patch, returns


def withhold_finished(condition):
    """On each connection that meets the condition, the client acts as if it had sent Finished."""

    @patch(MobileConnection, "client")
    def _push_crypto_data(original, self):
        if condition(self):
            self._crypto_buffers[Epoch.HANDSHAKE].seek(0)
        original(self)

    @patch(Session)
    def is_settled(original, self):
        return self.quic._handshake_complete if condition(self.quic) else original(self)


def accept_small_initials():
    returns(Server, "is_large_enough", True)
    connection.SMALLEST_MAX_DATAGRAM_SIZE = 0


def leave_unpadded(role, condition):
    @patch(QuicPacketBuilder, role)
    def _flush_current_datagram(original, self):
        self._datagram_needs_padding &= not condition(self)
        original(self)


@fault
def never_finishes():
    """The client sends no Finished, and the server reads 1-RTT without it (RFC 9001 5.7)."""
    withhold_finished(lambda _: True)

    @patch(Context, "server")
    def _server_expect_finished(original, self, buffer):
        original(self, buffer)
        suite = self.key_schedule.cipher_suite
        self.update_traffic_key_cb(tls.Direction.DECRYPT, Epoch.ONE_RTT, suite, self._next_dec_key)


@fault
def finishes_one_handshake():
    """One connection carries all files, and the others stop short of Finished (RFC 9001 4.1.1)."""
    first = []

    @patch(MobileConnection)
    def connect(original, self, *arguments):
        first.append(self)
        original(self, *arguments)

    withhold_finished(lambda quic: quic is not first[0])
    returns(Client, "batches", [contract.NAMES, *([] for _ in contract.NAMES[1:])])
    returns(Client, "after_losing", [[]])

    @patch(Session)
    def is_lost(original, self, now):
        return self.quic is not first[0] and original(self, now)


@fault
def no_handshake_done():
    """The server never confirms the handshake (RFC 9001 4.1.2)."""
    returns(MobileConnection, "_write_handshake_done_frame", None)
    returns(Session, "is_settled", True)


@fault
def unpadded_client_initials():
    """The client's Initial datagrams are under 1,200 bytes (RFC 9000 14.1)."""
    accept_small_initials()
    leave_unpadded("client", lambda _: True)


@fault
def unpadded_probes():
    """The client pads its first Initial, but not those that follow (RFC 9000 14.1)."""
    accept_small_initials()
    leave_unpadded("client", lambda builder: builder.packet_number > 1)


@fault
def unpadded_server_initials():
    """The server's ack-eliciting Initial travels alone and unpadded (RFC 9000 14.1)."""

    @patch(MobileConnection, "server")
    def _write_handshake(original, self, builder, epoch, now):
        original(self, builder, epoch, now)
        if epoch == Epoch.INITIAL and builder._packet:
            builder._end_packet()
            builder._datagram_needs_padding = False
            builder._flush_current_datagram()


@fault
def short_first_id():
    """The client's first destination ID has four bytes, not eight (RFC 9000 7.2)."""

    @patch(MobileConnection)
    def connect(original, self, *arguments):
        self._peer_cid.cid = self._original_destination_connection_id = os.urandom(4)
        original(self, *arguments)


@fault
def no_initial_source_id():
    """The client leaves out initial_source_connection_id (RFC 9000 7.3)."""
    announce_falsely("client", initial_source_connection_id=None)
    assume("server", initial_source_connection_id=lambda q: q._remote_initial_source_connection_id)


@fault
def wrong_original_id():
    """The server's original_destination_connection_id is not the client's (RFC 9000 7.3)."""
    announce_falsely("server", original_destination_connection_id=bytes(8))
    assume(
        "client", original_destination_connection_id=lambda q: q.original_destination_connection_id
    )


@fault
def no_alpn():
    """No application protocol is negotiated (RFC 9001 8.1)."""
    configure(alpn_protocols=None)


@fault
def legacy_session_id():
    """The client asks for TLS's middlebox compatibility mode (RFC 9001 8.4)."""

    @patch(Context)
    def _client_send_hello(original, self, buffer):
        self.legacy_session_id = os.urandom(32)
        original(self, buffer)


@fault
def closes_with_protocol_violation():
    """The client has its files, but says that the server broke the protocol (RFC 9000 20.1)."""

    @patch(MobileConnection, "client")
    def close(original, self, *_):
        original(self, QuicErrorCode.PROTOCOL_VIOLATION, QuicFrameType.PADDING)


@fault
def server_closes_with_an_error():
    """The server ends with FLOW_CONTROL_ERROR once it has sent the file (RFC 9000 20.1)."""

    @patch(Server)
    def advance(original, self, quic, now):
        original(self, quic, now)
        if quic._streams_finished:
            quic.close(QuicErrorCode.FLOW_CONTROL_ERROR, QuicFrameType.STREAM_BASE)

    @patch(Session)
    def is_settled(_, self):
        return self.quic._close_event


@fault
def program_missing():
    """A shell exits with 127, and its complaint goes to a file."""
    os.execlp("sh", "sh", "-c", "no-such-program > /logs/log.txt 2>&1")
