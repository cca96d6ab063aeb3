"""ECN marks, and the counts that report them."""

from .. import udp
from ..paths import MobileConnection
from .registry import fault, patch, returns


def miscount(role, change):
    @patch(MobileConnection, role)
    def ecn_counts(original, self, space):
        return change(*original(self, space))


@fault
def ect0_reported_as_ect1():
    """The client counts ECT(0) as ECT(1) (RFC 9000 13.4.1)."""
    miscount("client", lambda ect0, ect1, ce: [ect1, ect0, ce])


@fault
def ecn_counts_stay_zero():
    """The server sends ECN counts, but never raises them (RFC 9000 13.4.1)."""
    miscount("server", lambda *_: [0, 0, 0])


@fault
def ecn_counts_stick():
    """The client's count stops at ten (RFC 9000 13.4.1)."""
    miscount("client", lambda ect0, ect1, ce: [min(ect0, 10), ect1, ce])


@fault
def ecn_counts_inflated():
    """The server counts each mark twice (RFC 9000 13.4.1)."""
    miscount("server", lambda ect0, ect1, ce: [2 * ect0, ect1, ce])


@fault
def congestion_made_up():
    """The client reports one CE mark that the link never set (RFC 9000 13.4.1)."""
    miscount("client", lambda ect0, ect1, ce: [ect0 - 1, ect1, 1] if ect0 > 20 else [ect0, 0, 0])


@fault
def ecn_counts_shared():
    """The client keeps one count for all packet number spaces (RFC 9000 13.4.1)."""

    @patch(MobileConnection, "client")
    def ecn_counts(original, self, _):
        each = [original(self, space) for space in self._spaces.values()]
        return [sum(counts) for counts in zip(*each, strict=True)]


@fault
def ecn_counts_only_in_the_handshake():
    """The server's acknowledgements lose their counts after the handshake (RFC 9000 13.4.1)."""

    @patch(MobileConnection, "server")
    def reports_ecn(original, self, space):
        return original(self, space) and not self.is_confirmed


@fault
def marks_not_read():
    """The client counts packets and never looks at their marks, which are ECT(1) here."""
    returns(MobileConnection, "mark", udp.ECT1, "server")
    miscount("client", lambda ect0, ect1, ce: [ect0 + ect1 + ce, 0, 0])


@fault
def marks_congestion():
    """The server marks its datagrams CE, which is for routers (RFC 3168 5)."""
    returns(MobileConnection, "mark", udp.CE, "server")
