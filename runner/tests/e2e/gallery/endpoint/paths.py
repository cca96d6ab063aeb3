"""Path validation and the preferred address (RFC 9000 8.2 and 9), in place of aioquic's."""

import os

from aioquic.quic.connection import QuicConnectionId, QuicNetworkPath
from aioquic.quic.packet import QuicFrameType, QuicPacketType, QuicPreferredAddress
from aioquic.quic.packet_builder import QuicPacketBuilder
from aioquic.tls import Epoch

from . import contract, udp
from .connection import FULL_SIZE, Connection

CHALLENGE, RESPONSE = QuicFrameType.PATH_CHALLENGE, QuicFrameType.PATH_RESPONSE
CHALLENGE_PERIOD_S = 0.2
# Holds a short header with the longest ID, one such frame and the tag.
SMALLEST_PROBE = 48


class MobileConnection(Connection):
    def __init__(self, **options):
        super().__init__(**options)
        # The paths that are being validated, each with the time of its next challenge.
        self.due = {}
        self.challenges = {}
        self.responses = []
        # The peer's ID on each path that has one of its own.
        self.peer_ids = {}
        self.preferred_path = None
        # The paths whose validation ended with the datagram that is being read.
        self.proven = []

    @property
    def path(self):
        return self._network_paths[0]

    def announce(self, parameters):
        if contract.TESTCASE != "connectionmigration" or self._is_client:
            return
        if self._host_cid_seq == 1:
            self._host_cids.append(QuicConnectionId(os.urandom(8), 1, os.urandom(16), True))
            self._host_cid_seq = 2
        parameters.preferred_address = QuicPreferredAddress(
            (udp.resolve("server4").removeprefix(udp.MAPPED), contract.PREFERRED_PORT),
            (udp.resolve("server6"), contract.PREFERRED_PORT),
            self._host_cids[1].cid,
            self._host_cids[1].stateless_reset_token,
        )

    def change_connection_id(self):
        """aioquic would spend an ID whenever packets of two paths alternate."""

    def receive_datagram(self, data, addr, now):
        known = list(self._network_paths)
        super().receive_datagram(data, addr, now)
        if not known:
            return
        before = known[0]
        for path in self._network_paths:
            if path not in known:
                self.discover(path, before)
        # aioquic has put the path of the latest packet first, unless that was a probe.
        proposed = self.path
        self._put_first(before)
        if proposed is not before and self.follows_peer_to(proposed):
            self.due[before] = None
            self.move_to(proposed)
        while self.proven:
            self.validated(self.proven.pop())

    def discover(self, path, before):
        # This keeps aioquic from sending a challenge of its own.
        path.local_challenge_sent = True
        if path.addr.socket is not before.addr.socket and self._peer_cid_available:
            self.peer_ids[path] = self._peer_cid_available.pop(0)
        if not path.is_validated:
            self.validate(path)

    def validate(self, path):
        self.due[path] = 0

    def follows_peer_to(self, path):
        is_rebinding = path.addr.socket is self.path.addr.socket
        is_preferred = path.addr.socket.getsockname()[1] == contract.PREFERRED_PORT
        return not self._is_client and (is_rebinding or (is_preferred and path.is_validated))

    def move_to(self, path):
        if path.addr.host != self.path.addr.host:
            self._loss._cc.congestion_window = 10 * FULL_SIZE
            self._loss._cc.ssthresh, self._loss._rtt_initialized = None, False
        self.peer_ids[self.path] = self._peer_cid
        self._peer_cid = self.peer_id_on(path)
        self._put_first(path)

    def _put_first(self, path):
        self._network_paths.remove(path)
        self._network_paths.insert(0, path)

    def peer_id_on(self, path):
        return self.peer_ids.get(path, self._peer_cid)

    def may_migrate(self):
        return self.is_confirmed

    def approach(self, preferred):
        host, port = preferred.ipv4_address
        path = QuicNetworkPath(udp.Path(self.path.addr.socket, udp.MAPPED + host, port), True)
        self._network_paths.append(path)
        self.peer_ids[path] = QuicConnectionId(preferred.connection_id, 1)
        self.preferred_path = path
        self.validate(path)

    def validated(self, path):
        if path is self.preferred_path:
            self.move_to(path)

    def datagrams_to_send(self, now):
        preferred = self.peer_parameters and self.peer_parameters.preferred_address
        if preferred and not self.preferred_path and self.may_migrate():
            self.approach(preferred)
        probes = []
        if self._handshake_complete and not self._close_event:
            probes += [self.probe(path, RESPONSE, data) for path, data in self.responses]
            self.responses.clear()
            probes += [
                self.challenge(p, now) for p, at in list(self.due.items()) if now >= (at or 0)
            ]
        return [*filter(None, probes), *super().datagrams_to_send(now)]

    def challenge(self, path, now):
        data = self.challenge_data()
        if probe := self.probe(path, CHALLENGE, data):
            self.challenges[data] = path, len(probe[0])
            # The path that the peer has left is challenged just once (RFC 9000 9.3.3).
            if self.due.pop(path) is not None:
                self.due[path] = now + CHALLENGE_PERIOD_S
        return probe

    def challenge_data(self):
        return os.urandom(8)

    def probe_size(self, path):
        return FULL_SIZE if path.can_send(FULL_SIZE) else SMALLEST_PROBE

    def probe(self, path, frame_type, data):
        size = self.probe_size(path)
        if not path.can_send(size):
            return None
        builder = QuicPacketBuilder(
            host_cid=self.host_cid,
            peer_cid=self.peer_id_on(path).cid,
            version=self._version,
            is_client=self._is_client,
            max_datagram_size=FULL_SIZE,
            packet_number=self._packet_number,
        )
        builder.start_packet(QuicPacketType.ONE_RTT, self._cryptos[Epoch.ONE_RTT])
        frame = builder.start_frame(frame_type)
        frame.push_bytes(data)
        frame.push_bytes(bytes(builder.remaining_buffer_space - (FULL_SIZE - size)))
        [datagram], _ = builder.flush()
        self._packet_number += 1
        path.bytes_sent += size
        return datagram, path.addr

    def _handle_path_challenge_frame(self, context, frame_type, buf):
        self.responses.append((context.network_path, buf.pull_bytes(8)))

    def _handle_path_response_frame(self, context, frame_type, buf):
        path, size = self.challenges.pop(buf.pull_bytes(8), (None, 0))
        if path in self.due:
            path.is_validated = True
            # A small challenge proves the address, but not that the path carries full datagrams.
            if size < self.probe_size(path):
                self.due[path] = 0
            else:
                del self.due[path]
                self.proven.append(path)
