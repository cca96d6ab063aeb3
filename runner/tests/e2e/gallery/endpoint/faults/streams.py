"""Flow control and stream limits. The receiver announces a limit that it does not enforce."""

from .. import contract
from ..client import Client
from ..paths import MobileConnection
from ..server import Server
from .registry import announce_falsely, assume, configure, fault, patch

AMPLE = 1 << 30


def allow_streams(count):
    @patch(MobileConnection, "server")
    def _initialize(original, self, peer_cid):
        self._local_max_streams_bidi.value = self._local_max_streams_bidi.sent = count
        original(self, peer_cid)


def raise_stream_limit_once(count):
    @patch(MobileConnection, "server")
    def _write_connection_limits(original, self, builder, space):
        limit = self._local_max_streams_bidi
        enforced, used = limit.value, limit.used
        limit.value, limit.used = count, 0
        try:
            original(self, builder, space)
        finally:
            limit.value, limit.used = enforced, used


@fault
def stream_window_ignored():
    """The server sends beyond the client's limit for a stream (RFC 9000 4.1)."""
    configure("client", max_stream_data=AMPLE)
    announce_falsely("client", initial_max_stream_data_bidi_local=1 << 20)
    assume("server", initial_max_stream_data_bidi_local=AMPLE)


@fault
def connection_window_ignored():
    """The server sends beyond the client's limit for the connection (RFC 9000 4.1)."""
    configure("client", max_data=AMPLE)
    announce_falsely("client", initial_max_data=6 << 20)
    assume("server", initial_max_data=AMPLE)


@fault
def window_ignored_until_raised():
    """The server runs ahead of the first limit, which the client raises later (RFC 9000 4.1)."""
    announce_falsely("client", initial_max_stream_data_bidi_local=1 << 16)
    assume("server", initial_max_stream_data_bidi_local=1 << 20)


@fault
def stream_limit_ignored():
    """The server raises its limit once, to 200, and the client goes beyond it (RFC 9000 4.6)."""
    allow_streams(5000)
    announce_falsely("server", initial_max_streams_bidi=100)
    assume("client", initial_max_streams_bidi=5000)
    raise_stream_limit_once(200)


@fault
def streams_opened_ahead_of_the_limit():
    """The client opens 100 streams where 10 are allowed, and the limit follows (RFC 9000 4.6)."""
    announce_falsely("server", initial_max_streams_bidi=10)
    assume("client", initial_max_streams_bidi=128)


@fault
def stream_limit_never_binds():
    """The server allows all streams from the start, so no limit has to be raised."""
    allow_streams(5000)


@fault
def all_files_on_one_stream():
    """Nothing is multiplexed: one stream carries every request, and MAX_STREAMS is for show."""
    raise_stream_limit_once(5000)

    @patch(Client)
    def batches(_, self):
        return [[",".join(contract.NAMES)]]

    @patch(Server)
    def body(original, self, names):
        return b"".join(original(self, name) for name in names.split(","))

    @patch(Client)
    def store(original, self, names, body):
        size = len(body) // len(contract.NAMES)
        for index, name in enumerate(contract.NAMES):
            original(self, name, body[index * size : (index + 1) * size])
