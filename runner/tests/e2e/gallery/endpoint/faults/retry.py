"""Retry packets, and what a client does about them."""

from aioquic.quic import connection, packet
from aioquic.quic.connection import QuicConnection

from .. import udp
from ..paths import MobileConnection
from ..server import Server
from .registry import announce_falsely, assume, fault, patch, returns


def accept_any_token():
    @patch(Server)
    def ids_of(_, self, token):
        return next(iter(self.tokens.values()), None) if token else None


@fault
def unasked_retry():
    """The server sends a Retry in every test."""
    returns(Server, "wants_retry", True)


@fault
def wrong_retry_tag():
    """The Retry's integrity tag is all zeros, and the client takes it (RFC 9001 5.8)."""
    for module in (packet, connection):
        returns(module, "get_retry_integrity_tag", bytes(16))


@fault
def no_retry_source_id():
    """The server leaves out retry_source_connection_id (RFC 9000 7.3)."""
    announce_falsely("server", retry_source_connection_id=None)
    assume("client", retry_source_connection_id=lambda quic: quic._retry_source_connection_id)


@fault
def wrong_retry_source_id():
    """The server's retry_source_connection_id is not its Retry's (RFC 9000 7.3)."""
    announce_falsely("server", retry_source_connection_id=bytes(8))
    assume("client", retry_source_connection_id=lambda quic: quic._retry_source_connection_id)


@fault
def retry_keeps_the_id():
    """The Retry's source ID is the one that the client chose (RFC 9000 17.2.5.1)."""

    @patch(Server)
    def retry_source(_, self, header):
        return header.destination_cid


@fault
def empty_retry_token():
    """The Retry has no token, and the client goes on (RFC 9000 17.2.5.2)."""
    returns(Server, "new_token", b"")


@fault
def packet_number_reset():
    """The client counts from zero again after the Retry (RFC 9000 17.2.5.3)."""

    @patch(MobileConnection, "client")
    def _connect(original, self, now):
        original(self, now)
        self._packet_number = 0


@fault
def token_cut_short():
    """The client returns half of the token, and the server never checks (RFC 9000 17.2.5.2)."""
    accept_any_token()

    @patch(MobileConnection, "client")
    def _connect(original, self, now):
        original(self, now)
        self._peer_token = self._peer_token[:12]


@fault
def token_sent_once():
    """The client's later Initials lack the token (RFC 9000 8.1.2)."""

    @patch(MobileConnection, "client")
    def transmit(original, self, now):
        original(self, now)
        self._peer_token = b""


@fault
def retry_source_ignored():
    """The client returns the token, but to its first destination ID (RFC 9000 17.2.5.2)."""

    @patch(MobileConnection, "client")
    def _connect(original, self, now):
        self._peer_cid.cid = self.original_destination_connection_id
        original(self, now)


@fault
def new_hello_after_retry():
    """The client starts TLS afresh. `retry` is not about that, but must still decrypt the rest."""
    MobileConnection._connect = QuicConnection._connect


@fault
def retry_for_show():
    """The server sends a Retry and goes on without waiting for the token (RFC 9000 8.1.2)."""
    returns(Server, "wants_retry", False)
    returns(MobileConnection, "_receive_retry_packet", None)

    @patch(Server)
    def accept(original, self, header, data, path, *more):
        udp.send(self.retry(header), path)
        original(self, header, data, path, *more)
