"""What a server sends to an address that it has not validated."""

import ssl

from ..paths import MobileConnection
from .registry import configure, fault, patch
from .retry import unasked_retry


def amplify(factor):
    @patch(MobileConnection, "server")
    def allowance(_, self, credit):
        return int(factor * self.path.bytes_received) - self.path.bytes_sent


@fault
def no_amplification_limit():
    """The server sends its whole flight at once (RFC 9000 8.1)."""
    amplify(1000)


@fault
def amplifies_almost_four_times():
    """The server sends 3.99 times what it received (RFC 9000 8.1)."""
    amplify(3.99)


@fault
def amplifies_a_little_more():
    """The server sends 3.2 times what it received, as if headers were free (RFC 9000 8.1)."""
    amplify(3.2)


@fault
def probes_beyond_the_limit():
    """The first flight keeps the limit, but each probe timeout adds a datagram (RFC 9000 8.1)."""

    @patch(MobileConnection, "server")
    def allowance(original, self, credit):
        return 1200 if self._probe_pending and self._loss._pto_count else original(self, credit)


@fault
def retry_lifts_the_limit():
    """The server validates the address with a Retry, as it may, so the limit never holds it."""
    unasked_retry()

    @patch(MobileConnection, "server")
    def allowance(original, self, credit):
        return 1 << 20 if self._retry_source_connection_id else original(self, credit)


@fault
def sends_only_its_own_certificate():
    """The server leaves out the chain, which makes its flight smaller than the test means."""
    configure("server", certificate_chain=[])
    configure("client", verify_mode=ssl.CERT_NONE)
