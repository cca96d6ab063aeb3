"""Version 2, and Version Negotiation packets."""

import ctypes
import os
import time

from aioquic.quic import crypto, packet
from aioquic.quic.packet import QuicVersionInformation

from ..contract import V1, V2
from ..paths import MobileConnection
from ..server import Server
from .protection import relabel
from .registry import announce_falsely, assume, configure, fault, patch, returns

V1_LABELS = {b"quicv2 " + name: b"quic " + name for name in (b"key", b"iv", b"hp")}


def switch_unasked():
    assume("server", version_information=lambda _: QuicVersionInformation(V1, [V1, V2]))


@fault
def version_2_never_offered():
    """The server switches to a version that the client did not list (RFC 9368 2.3)."""
    announce_falsely("client", version_information=QuicVersionInformation(V1, [V1]))
    switch_unasked()


@fault
def client_omits_version_information():
    """The server switches though the client sent no version_information (RFC 9369 4)."""
    announce_falsely("client", version_information=None)
    switch_unasked()


@fault
def server_omits_version_information():
    """Nothing authenticates the server's switch (RFC 9368 4; RFC 9369 4)."""
    announce_falsely("server", version_information=None)


@fault
def wrong_chosen_version():
    """The server speaks version 2, but names version 1 as chosen (RFC 9368 4)."""
    announce_falsely("server", version_information=QuicVersionInformation(V1, [V2, V1]))
    assume("client", version_information=None)


@fault
def begins_in_version_2():
    """The client opens in version 2, so nothing is negotiated."""
    configure("client", original_version=V2)


@fault
def stays_in_version_1():
    """The server does not switch, which is legal, and leaves the test undone."""
    configure("server", supported_versions=[V1])


@fault
def version_1_labels():
    """Version 2's Handshake and 1-RTT keys have version 1's labels (RFC 9369 3.3.2)."""
    relabel(V1_LABELS)


@fault
def version_1_salt():
    """Version 2's Initial secrets come from version 1's salt (RFC 9369 3.3.1)."""
    crypto.INITIAL_SALT_VERSION_2 = crypto.INITIAL_SALT_VERSION_1


@fault
def acknowledges_with_version_1_keys():
    """The client's Initial in version 2 has version 1's keys, and is dropped (RFC 9369 3.3)."""

    @patch(MobileConnection)
    def follow_to_version_2(_, self):
        self._version = V2


@fault
def version_1_packet_types():
    """Version 2's long headers have version 1's type bits (RFC 9369 3.2)."""
    packet.PACKET_LONG_TYPE_ENCODE_VERSION_2 = packet.PACKET_LONG_TYPE_ENCODE_VERSION_1
    packet.PACKET_LONG_TYPE_DECODE_VERSION_2 = packet.PACKET_LONG_TYPE_DECODE_VERSION_1


def answer_with(ids):
    @patch(Server)
    def version_negotiation(original, self, refused, destination, source):
        return original(self, refused, *ids(destination, source))


@fault
def negotiation_to_the_wrong_id():
    """Version Negotiation does not echo the client's source ID (RFC 9000 17.2.1)."""
    answer_with(lambda destination, _: (destination, os.urandom(8)))


@fault
def negotiation_ids_not_swapped():
    """Version Negotiation has the client's IDs in the client's order (RFC 9000 17.2.1)."""
    answer_with(lambda destination, source: (source, destination))


@fault
def lists_the_refused_version():
    """Version Negotiation lists the version that it refuses (RFC 9000 6.2)."""

    @patch(Server)
    def versions_to_list(original, self, refused):
        return [*original(self, refused), refused]


@fault
def lists_no_version():
    """Version Negotiation has an empty list (RFC 9000 6.1)."""
    returns(Server, "versions_to_list", [])


@fault
def lists_only_a_reserved_version():
    """Version Negotiation lists nothing that the server accepts (RFC 9000 6.1)."""
    returns(Server, "versions_to_list", [0x0A0A0A0A])


@fault
def negotiation_ignored():
    """The client goes on sending the version that was refused (RFC 9000 6.2)."""
    returns(MobileConnection, "_receive_version_negotiation_packet", None)


@fault
def crashes_on_negotiation():
    """The client dies of a segmentation fault when the answer comes."""

    @patch(MobileConnection, "client")
    def _receive_version_negotiation_packet(*_, **__):
        ctypes.string_at(0)


@fault
def hangs_on_negotiation():
    """The client neither gives up nor tries another version (RFC 9000 6.2)."""

    @patch(MobileConnection, "client")
    def _receive_version_negotiation_packet(*_, **__):
        time.sleep(3600)
