"""Acknowledgements, packet numbers and timers, on links that lose, damage or delay."""

from aioquic.quic.rangeset import RangeSet
from aioquic.quic.recovery import QuicPacketRecovery
from aioquic.tls import Epoch

from ..paths import MobileConnection
from .registry import fault, patch

# By then the sender has found the packet lost and repeated its data, so the files still arrive.
LONG_AGO_PACKETS = 60


def acknowledge_gaps(role):
    @patch(MobileConnection, role)
    def acknowledged(original, self, space):
        ranges, received = RangeSet(original(self, space)), space.ack_queue.bounds()
        if received.start < received.stop - LONG_AGO_PACKETS:
            ranges.add(received.start, received.stop - LONG_AGO_PACKETS)
        return ranges


@fault
def client_acknowledges_gaps():
    """The client acknowledges packets that were lost or came damaged (RFC 9000 13.1)."""
    acknowledge_gaps("client")


@fault
def server_acknowledges_gaps():
    """The server acknowledges packets that were lost or came damaged (RFC 9000 13.1)."""
    acknowledge_gaps("server")


@fault
def packet_numbers_reused():
    """The client sends every tenth bare acknowledgement under a used number (RFC 9000 12.3)."""
    reused = set()

    @patch(MobileConnection, "client")
    def transmit(original, self, now):
        original(self, now)
        last = self._spaces[Epoch.ONE_RTT].sent_packets.get(number := self._packet_number - 1)
        if last and not last.in_flight and number % 10 == 0 and number not in reused:
            reused.add(number)
            self._packet_number = number


@fault
def server_never_backs_off():
    """The server's probe timeout does not double (RFC 9002 6.2.1)."""

    @patch(QuicPacketRecovery, "server")
    def get_loss_detection_time(original, self):
        self._pto_count = 0
        return original(self)
