"""aioquic's connection, with ECN, and mended where it strays from the RFCs."""

import copy
from collections import Counter, defaultdict

from aioquic.buffer import Buffer
from aioquic.quic import crypto, packet
from aioquic.quic.connection import QuicConnection
from aioquic.quic.packet import QuicFrameType
from aioquic.quic.rangeset import RangeSet
from aioquic.tls import Epoch

from . import contract, udp

FULL_SIZE = 1200
MAX_ACK_RANGES = 12


class OneRttKeys(crypto.CryptoPair):
    """Still reads packets of the phase before a key update (RFC 9001 6.1)."""

    previous = None

    def decrypt_packet(self, *arguments):
        try:
            return super().decrypt_packet(*arguments)
        except crypto.CryptoError:
            if self.previous is None:
                raise
            return self.previous.decrypt_packet(*arguments)[:3]

    def _update_key(self, trigger):
        self.previous = copy.copy(self.recv)
        super()._update_key(trigger)


class Connection(QuicConnection):
    def __init__(self, **options):
        super().__init__(**options)
        self._ack_delay = 0.005
        self.marks = defaultdict(Counter)
        self.peer_parameters = None

    @property
    def is_confirmed(self):
        return self._handshake_confirmed

    def receive(self, data, path, ecn, now):
        self._arriving_mark = ecn
        self.receive_datagram(data, path, now)

    def transmit(self, now):
        if (timer := self.get_timer()) and timer <= now:
            self.handle_timer(now)
        for data, path in self.datagrams_to_send(now):
            udp.send(data, path, self.mark())

    def mark(self):
        return udp.ECT0 if contract.TESTCASE == "ecn" else udp.NOT_ECT

    def ecn_counts(self, space):
        return [self.marks[space][mark] for mark in (udp.ECT0, udp.ECT1, udp.CE)]

    def acknowledged(self, space):
        return RangeSet(list(space.ack_queue)[-MAX_ACK_RANGES:])

    def announce(self, parameters):
        """Changes our transport parameters before they are sent."""

    def learn(self, parameters):
        """Changes the peer's transport parameters before aioquic checks and applies them."""
        if not self._is_client and (versions := parameters.version_information):
            # aioquic picks the first that it knows.
            versions.available_versions.sort(key=lambda version: version != contract.V2)

    def _serialize_transport_parameters(self):
        parameters = decoded(super()._serialize_transport_parameters())
        self.announce(parameters)
        return encoded(parameters)

    def _parse_transport_parameters(self, data, from_session_ticket=False):
        self.peer_parameters = decoded(data)
        self.learn(self.peer_parameters)
        super()._parse_transport_parameters(encoded(self.peer_parameters), from_session_ticket)

    def _initialize(self, peer_cid):
        super()._initialize(peer_cid)
        self._cryptos[Epoch.ONE_RTT] = OneRttKeys()

    def _connect(self, now):
        if not self._retry_count:
            super()._connect(now)
            return
        # The same ClientHello follows a Retry (RFC 9000 17.2.5.3).
        for version, keys in self._cryptos_initial.items():
            keys.setup_initial(self._peer_cid.cid, is_client=True, version=version)
        self._loss.reschedule_data(now=now)

    def _payload_received(self, context, plain, crypto_frame_required=False):
        epoch = Epoch.ONE_RTT if context.epoch == Epoch.ZERO_RTT else context.epoch
        self.marks[self._spaces[epoch]][self._arriving_mark] += 1
        if self._is_client and context.version == contract.V2:
            self.follow_to_version_2()
        # After a loss, the first packet to arrive may be a mere PING.
        return super()._payload_received(context, plain)

    def follow_to_version_2(self):
        self._version = contract.V2
        self._cryptos[Epoch.INITIAL] = self._cryptos_initial[contract.V2]

    def _write_handshake(self, builder, epoch, now):
        # aioquic pads an Initial only as far as its limits allow (RFC 9000 14.1).
        if epoch == Epoch.INITIAL and self._cryptos[epoch].send.is_valid():
            builder.max_flight_bytes = max(builder.max_flight_bytes, FULL_SIZE)
            if builder.max_total_bytes is not None:
                builder.max_total_bytes = self.allowance(builder.max_total_bytes)
        super()._write_handshake(builder, epoch, now)

    def allowance(self, credit):
        """What a server may send now, given what is left of its amplification limit."""
        return credit if credit >= FULL_SIZE else 0

    def _write_ack_frame(self, builder, space, now):
        counts = self.ecn_counts(space)
        counts = counts if self.reports_ecn(space) else []
        frame = builder.start_frame(
            QuicFrameType.ACK_ECN if counts else QuicFrameType.ACK, capacity=4 * MAX_ACK_RANGES + 24
        )
        delay_us = int((now - space.largest_received_time) * 1e6)
        packet.push_ack_frame(
            frame, self.acknowledged(space), delay_us >> self._local_ack_delay_exponent
        )
        for count in counts:
            frame.push_uint_var(count)
        space.ack_at = None

    def reports_ecn(self, space):
        return any(mark != udp.NOT_ECT for mark in self.marks[space])


def decoded(data):
    return packet.pull_quic_transport_parameters(Buffer(data=data))


def encoded(parameters):
    buffer = Buffer(capacity=4096)
    packet.push_quic_transport_parameters(buffer, parameters)
    return buffer.data
