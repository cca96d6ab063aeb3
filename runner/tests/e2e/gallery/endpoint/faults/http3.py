"""HTTP/3's streams and frames."""

from aioquic.buffer import encode_uint_var
from aioquic.h3.connection import FrameType, H3Connection, HeadersState, StreamType, encode_frame

from ..http import Http09, Http3
from .registry import configure, fault, patch, returns

# Reserved, so to be ignored (RFC 9114 6.2.3). Its encoding begins with 0x40, as that of zero may.
GREASED = 0x1F * 2 + 0x21
CONTROL = encode_uint_var(StreamType.CONTROL)
SETTINGS = encode_frame(FrameType.SETTINGS, b"")


def open_streams(role, *contents, closes=False):
    """The role opens these unidirectional streams before QPACK's, and its peer reads none."""

    @patch(H3Connection, role)
    def _init_connection(_, self):
        for content in contents:
            stream = self._quic.get_next_available_stream_id(is_unidirectional=True)
            self._quic.send_stream_data(stream, content, end_stream=closes)
        self._local_encoder_stream_id = self._create_uni_stream(StreamType.QPACK_ENCODER)
        self._local_decoder_stream_id = self._create_uni_stream(StreamType.QPACK_DECODER)

    returns(H3Connection, "_receive_stream_data_uni", [])


@fault
def greased_stream_for_control():
    """The server opens a stream of a reserved type, and no control stream (RFC 9114 6.2.1)."""
    open_streams("server", encode_uint_var(GREASED) + SETTINGS)


@fault
def no_settings():
    """The client's control stream holds nothing but its type (RFC 9114 6.2.1)."""
    open_streams("client", CONTROL)


@fault
def settings_come_second():
    """The client's control stream begins with MAX_PUSH_ID (RFC 9114 6.2.1)."""
    open_streams("client", CONTROL + encode_frame(FrameType.MAX_PUSH_ID, b"\0") + SETTINGS)


@fault
def http2_setting():
    """The server sends HTTP/2's SETTINGS_INITIAL_WINDOW_SIZE (RFC 9114 7.2.4.1)."""
    open_streams("server", CONTROL + encode_frame(FrameType.SETTINGS, b"\x04\x20"))


@fault
def two_control_streams():
    """The server opens a second control stream (RFC 9114 6.2.1)."""
    open_streams("server", CONTROL + SETTINGS, CONTROL + SETTINGS)


@fault
def control_stream_closed():
    """The server ends its control stream after SETTINGS (RFC 9114 6.2.1)."""
    open_streams("server", CONTROL + SETTINGS, closes=True)


@fault
def http09_behind_h3():
    """ALPN and control streams are HTTP/3's, but the requests are HTTP/0.9 (RFC 9114 4.1)."""
    Http3.request, Http3.respond, Http3.pieces = Http09.request, Http09.respond, Http09.pieces


@fault
def response_without_headers():
    """The server sends DATA with no HEADERS before it (RFC 9114 4.1)."""

    @patch(Http3)
    def respond(_, self, stream, body):
        self.quic.send_stream_data(stream, encode_frame(FrameType.DATA, body), end_stream=True)

    @patch(H3Connection, "client")
    def _get_or_create_stream(original, self, stream_id):
        stream = original(self, stream_id)
        stream.headers_recv_state = HeadersState.AFTER_HEADERS
        return stream


@fault
def h3_offered_but_not_chosen():
    """The two speak HTTP/3 under the ALPN of HTTP/0.9 (RFC 9114 3.1)."""
    configure("client", alpn_protocols=["h3", "hq-interop"])
    configure("server", alpn_protocols=["hq-interop"])
