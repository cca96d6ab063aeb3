"""HTTP/0.9 and HTTP/3, behind the same three methods."""

from aioquic.h3.connection import H3Connection
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.events import StreamDataReceived

from . import contract


class Http09:
    def __init__(self, quic):
        self.quic = quic

    def request(self, stream, name):
        self.quic.send_stream_data(stream, f"GET /{name}\r\n".encode(), end_stream=True)

    def respond(self, stream, body):
        self.quic.send_stream_data(stream, body, end_stream=True)

    def pieces(self, event):
        """The stream, some bytes of a request line or of a body, and whether they are the last."""
        if isinstance(event, StreamDataReceived) and event.stream_id % 4 == 0:
            yield event.stream_id, event.data, event.end_stream


class Http3:
    def __init__(self, quic):
        self.quic, self.h3 = quic, H3Connection(quic)

    def request(self, stream, name):
        fields = {"method": "GET", "scheme": "https", "authority": "server4", "path": f"/{name}"}
        headers = [(f":{key}".encode(), value.encode()) for key, value in fields.items()]
        self.h3.send_headers(stream, headers, end_stream=True)

    def respond(self, stream, body):
        self.h3.send_headers(stream, [(b":status", b"200")])
        self.h3.send_data(stream, body, end_stream=True)

    def pieces(self, event):
        for part in self.h3.handle_event(event):
            if isinstance(part, HeadersReceived):
                yield part.stream_id, dict(part.headers).get(b":path", b""), part.stream_ended
            elif isinstance(part, DataReceived):
                yield part.stream_id, part.data, part.stream_ended


class Messages:
    """Collects each request or response until it is whole."""

    def __init__(self, quic):
        self.http = (Http3 if contract.TESTCASE == "http3" else Http09)(quic)
        self.partial = {}

    def completed_by(self, event):
        for stream, data, is_last in self.http.pieces(event):
            self.partial.setdefault(stream, bytearray()).extend(data)
            if is_last:
                yield stream, bytes(self.partial.pop(stream))
