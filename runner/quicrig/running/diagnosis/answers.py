"""Whose fault it is that a response which arrived whole is none of the files."""

import re
from collections.abc import Iterator

from xxhash import xxh3_128_hexdigest

from quicrig.evidence import Content, Role
from quicrig.running.diagnosis.ledger import Ledger
from quicrig.running.diagnosis.scene import Finding, Scene, cite_passages
from quicrig.trace import Stream, StreamBytes, http3, reassemble
from quicrig.trace.tls import printable_bytes

_REQUEST = re.compile(rb"GET /(\S+)\r\n")
_SHOWN_BYTES = 60


def wrong_answers(scene: Scene, ledger: Ledger) -> Iterator[Finding]:
    files, is_http3 = scene.evidence.files, ledger.server.tls.alpn == ("h3",)
    requests, responses = _streams(ledger, "client"), _streams(ledger, "server")
    contents = set(files.values())
    for stream_id, flow in ledger.server.messages_on_streams.items():
        if not (flow.is_complete and files and stream_id in requests):
            continue
        data, request = responses[stream_id].data, requests[stream_id].data
        body = http3.body(data) if is_http3 else data
        asked = _REQUEST.fullmatch(request)
        wanted = files.get(asked[1].decode(errors="replace")) if asked else None
        got = Content(len(body), xxh3_128_hexdigest(body))
        if got == wanted or (not wanted and got in contents):
            continue
        carriers = [
            each
            for each in ledger.passages
            if any(
                isinstance(f, Stream) and f.id == stream_id for p in each.packets for f in p.frames
            )
        ]
        where = cite_passages("client", carriers)
        if wanted or got.size in {content.size for content in contents}:
            size = f"of {wanted.size:,}" if wanted and wanted.size != got.size else "but other ones"
            detail = f"stream {stream_id} has {got.size:,} bytes {size}"
            yield Finding("server", "server did not send the file as it is", detail, where)
        elif is_http3:
            detail = f"its body on stream {stream_id} has {got.size:,} bytes"
            yield Finding(None, "the server's response is none of the files", detail, where)
        else:
            detail = f'it sent "{printable_bytes(request[:_SHOWN_BYTES])}" on stream {stream_id}'
            yield Finding("client", "client did not ask for a file as `GET /NAME`", detail, where)


def _streams(ledger: Ledger, role: Role) -> dict[int, StreamBytes]:
    packets = (packet for each in ledger.accounts[role].passages for packet in each.packets)
    return reassemble(f for packet in packets for f in packet.frames if isinstance(f, Stream))
