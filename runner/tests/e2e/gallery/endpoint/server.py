import os
import time

from aioquic.buffer import Buffer
from aioquic.quic import packet
from aioquic.quic.connection import QuicConnectionState
from aioquic.quic.events import ConnectionTerminated, ProtocolNegotiated

from . import contract, udp
from .connection import FULL_SIZE
from .http import Messages
from .paths import MobileConnection


class Server:
    def __init__(self):
        self.configuration = contract.configuration()
        self.sockets = [udp.Socket(contract.PORT), udp.Socket(contract.PREFERRED_PORT)]
        # Each connection, with its messages once it has agreed on a protocol.
        self.connections = {}
        self.by_id = {}
        self.tickets = {}
        # For each Retry token: the client's first destination ID, and the Retry's source ID.
        self.tokens = {}

    def run(self):
        while True:
            timers = [quic.get_timer() for quic in self.connections]
            for data, path, ecn in udp.receive(self.sockets, timers):
                self.receive(data, path, ecn, time.monotonic())
            for quic in list(self.connections):
                self.advance(quic, time.monotonic())

    def receive(self, data, path, ecn, now):
        if len(data) >= FULL_SIZE and packet.is_long_header(data[0]):
            version = int.from_bytes(data[1:5])
            if version and version not in self.configuration.supported_versions:
                destination, source = long_header_ids(data)
                udp.send(self.version_negotiation(version, destination, source), path)
                return
        try:
            header = packet.pull_quic_header(Buffer(data=data), host_cid_length=8)
        except ValueError:
            return
        if quic := self.by_id.get(header.destination_cid):
            quic.receive(data, path, ecn, now)
        elif header.packet_type == packet.QuicPacketType.INITIAL and self.is_large_enough(data):
            if self.wants_retry() and not self.ids_of(header.token):
                udp.send(self.retry(header), path)
            else:
                self.accept(header, data, path, ecn, now)

    def is_large_enough(self, data):
        return len(data) >= FULL_SIZE

    def version_negotiation(self, refused, destination, source):
        return packet.encode_quic_version_negotiation(
            destination, source, self.versions_to_list(refused)
        )

    def versions_to_list(self, refused):
        return self.configuration.supported_versions

    def wants_retry(self):
        return contract.TESTCASE == "retry"

    def retry(self, header):
        token, source = self.new_token(), self.retry_source(header)
        self.tokens[token] = header.destination_cid, source
        return packet.encode_quic_retry(
            header.version, source, header.source_cid, header.destination_cid, token
        )

    def new_token(self):
        return os.urandom(24)

    def retry_source(self, header):
        return os.urandom(8)

    def ids_of(self, token):
        return self.tokens.get(token)

    def accept(self, header, data, path, ecn, now):
        original, retry_source = self.ids_of(header.token) or (header.destination_cid, None)
        quic = MobileConnection(
            configuration=self.configuration,
            original_destination_connection_id=original,
            retry_source_connection_id=retry_source,
            session_ticket_fetcher=self.redeem,
            session_ticket_handler=lambda ticket: self.tickets.update({ticket.ticket: ticket}),
        )
        quic.receive(data, path, ecn, now)
        # A damaged datagram opens nothing.
        if quic._state != QuicConnectionState.FIRSTFLIGHT:
            self.connections[quic] = None
            self.by_id[header.destination_cid] = quic

    def redeem(self, label):
        return self.tickets.pop(label, None)

    def advance(self, quic, now):
        for event in iter(quic.next_event, None):
            if isinstance(event, ConnectionTerminated):
                del self.connections[quic]
                return
            if isinstance(event, ProtocolNegotiated):
                self.connections[quic] = Messages(quic)
            elif messages := self.connections[quic]:
                for stream, request in messages.completed_by(event):
                    name = request.decode().strip().rpartition("/")[2]
                    messages.http.respond(stream, self.body(name))
        self.by_id.update((own.cid, quic) for own in quic._host_cids)
        quic.transmit(now)

    def body(self, name):
        return (contract.WWW / name).read_bytes()


def long_header_ids(data):
    """The destination and the source, which every version has in this place (RFC 8999 5.1)."""
    end = 6 + data[5]
    return data[6:end], data[end + 1 : end + 1 + data[end]]
