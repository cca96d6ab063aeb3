"""Typed traces, scripted datagram by datagram, and the means to judge them."""

import runpy
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from quicrig.evidence import Content, Evidence
from quicrig.results.model import Outcome
from quicrig.testcase import Judgement, Verdict
from quicrig.trace import (
    VERSION_1,
    Ack,
    Address,
    Crypto,
    Datagram,
    Ecn,
    FrameType,
    OtherFrame,
    Packet,
    PacketType,
    Parameter,
    Stream,
    Tls,
    TlsMessage,
    Trace,
)
from support.quic_wire import varint

TESTCASES = Path(__file__).parents[3] / "testcases"
CLIENT = Address("193.167.0.100", 50000)
SERVER = Address("193.167.100.100", 443)
OPENING_ID, CLIENT_ID, SERVER_ID, RETRY_ID = b"opening!", b"client-1", b"server-1", b"retry-id"
# Stands for the number after the last that the sender used.
NEXT = -1
BODY, REQUEST = bytes(1024), b"GET /quiet-river\r\n"
SECRET_LABELS = (
    "CLIENT_EARLY_TRAFFIC_SECRET",
    "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
    "SERVER_HANDSHAKE_TRAFFIC_SECRET",
    "CLIENT_TRAFFIC_SECRET_0",
    "SERVER_TRAFFIC_SECRET_0",
)
NEED_SECRETS = (PacketType.HANDSHAKE, PacketType.ZERO_RTT, PacketType.ONE_RTT)
HANDSHAKE_DONE = OtherFrame(FrameType.HANDSHAKE_DONE)
ROOMY = {
    Parameter.INITIAL_MAX_DATA: varint(1 << 24),
    Parameter.INITIAL_MAX_STREAM_DATA_BIDI_LOCAL: varint(1 << 24),
}

CLIENT_HELLO = Tls(
    (TlsMessage.CLIENT_HELLO,),
    cipher_suites=(0x1301,),
    alpn=("hq-interop",),
    parameters=ROOMY | {Parameter.INITIAL_SOURCE_CONNECTION_ID: CLIENT_ID},
    random=b"random",
)
SERVER_FLIGHT = Tls(
    (TlsMessage.SERVER_HELLO, TlsMessage.ENCRYPTED_EXTENSIONS, TlsMessage.CERTIFICATE),
    cipher_suites=(0x1301,),
    alpn=("hq-interop",),
    max_streams_bidi=100,
    parameters={
        Parameter.INITIAL_SOURCE_CONNECTION_ID: SERVER_ID,
        Parameter.ORIGINAL_DESTINATION_CONNECTION_ID: OPENING_ID,
    },
)


def content(data):
    return Content(len(data), xxh3_128_hexdigest(data))


FILES = {"quiet-river": content(BODY)}


def announcing(tls, **parameters):
    """The same messages with other transport parameters. None takes one out."""
    changed = tls.parameters | {Parameter[name.upper()]: v for name, v in parameters.items()}
    encoded = {k: varint(v) if isinstance(v, int) else v for k, v in changed.items()}
    return replace(tls, parameters={k: v for k, v in encoded.items() if v is not None})


def stream(stream_id, data, offset=0, fin=True):
    return Stream(stream_id, offset, len(data), fin, data)


def ack(*ranges, ecn=None):
    """Takes packet numbers, and pairs of a first and a last."""
    pairs = sorted(each if isinstance(each, tuple) else (each, each) for each in ranges)
    return Ack(ecn, tuple(range(first, last + 1) for first, last in reversed(pairs)))


def packet(kind, *frames, size=100, number=NEXT, version=VERSION_1, **fields):
    return Packet(kind, size, version, number=number, frames=frames or (Ack(),), **fields)


def initial(*frames, **fields):
    return packet(PacketType.INITIAL, *frames, **fields)


def handshake(*frames, **fields):
    return packet(PacketType.HANDSHAKE, *frames, **fields)


def one_rtt(*frames, key_phase=0, **fields):
    return packet(PacketType.ONE_RTT, *frames, version=None, key_phase=key_phase, **fields)


def retry(token, scid=RETRY_ID, **fields):
    return Packet(PacketType.RETRY, 60, VERSION_1, scid=scid, token=token, **fields)


def undecrypted(readable):
    return replace(readable, number=None, key_phase=None, frames=())


def damaged(intact):
    return replace(undecrypted(intact), is_damaged=True)


class Script:
    """Fills the captures on both sides of a link. Change an attribute to move an endpoint."""

    def __init__(self, *, client=CLIENT, server=SERVER, delay_s=0.015, ecn=Ecn.NOT_ECT):
        self.client_address, self.server_address = client, server
        # The client's address as the server sees it, behind a NAT.
        self.outside = None
        self.delay_s, self.now_s, self.connection = delay_s, 1000.0, 0
        self.ecn = {"client": ecn, "server": ecn}
        self.left, self.right = [], []
        self._numbers = Counter()

    def client(self, *packets, **options):
        return self._send("client", packets, **options)

    def server(self, *packets, **options):
        return self._send("server", packets, **options)

    def _send(self, sender, packets, *, tls=None, lost=False, size=None, trailing_bytes=0):
        """A datagram that arrives advances the clock, so each side waits for the other."""
        packets = tuple(self._numbered(sender, each) for each in packets)
        if size:
            *others, last = packets
            packets = (*others, replace(last, size=size - sum(each.size for each in others)))
        outside = self.outside or self.client_address
        sides = [(self.left, self.client_address), (self.right, outside)]
        near, far = sides if sender == "client" else sides[::-1]
        for capture, client in [near] if lost else [near, far]:
            self.now_s += self.delay_s if capture is far[0] else 0
            ends = (client, self.server_address)
            capture.append(
                Datagram(
                    len(capture) + 1,
                    self.now_s,
                    sender,
                    *(ends if sender == "client" else ends[::-1]),
                    sum(each.size for each in packets) + trailing_bytes,
                    packets,
                    self.ecn[sender],
                    self.connection,
                    tls,
                )
            )
        return self

    def _numbered(self, sender, each):
        key = self.connection, sender, each.space
        numbered = replace(each, number=self._numbers[key]) if each.number == NEXT else each
        self._numbers[key] = max(self._numbers[key], numbered.number or 0) + 1
        return numbered

    def hello(self, tls=CLIENT_HELLO, size=1200, dcid=None, **fields):
        dcid = dcid or OPENING_ID + b"+" * self.connection
        opening = initial(Crypto(0, 300), size=size, dcid=dcid, scid=CLIENT_ID, **fields)
        return self.client(opening, tls=tls)

    def flight(self, tls=SERVER_FLIGHT, version=VERSION_1, size=1200):
        ids = {"dcid": CLIENT_ID, "scid": SERVER_ID, "version": version}
        packets = initial(Crypto(0, 90), **ids), handshake(Crypto(0, 700), **ids)
        return self.server(*packets, tls=tls, size=size)

    def finish(self, version=VERSION_1, token=b""):
        ids = {"dcid": SERVER_ID, "scid": CLIENT_ID, "version": version}
        return self.client(initial(token=token, **ids), handshake(Crypto(0, 36), **ids), size=1200)

    def fetch(self, body=BODY, stream_id=0, request=REQUEST):
        self.client(one_rtt(stream(stream_id, request), dcid=SERVER_ID))
        answer = one_rtt(HANDSHAKE_DONE, stream(stream_id, body), size=len(body) + 36)
        return self.server(replace(answer, dcid=CLIENT_ID))

    def connect(self, client=CLIENT_HELLO, server=SERVER_FLIGHT, body=BODY):
        return self.hello(client).flight(server).finish().fetch(body)

    def next_connection(self):
        self.connection += 1
        return self

    def wait(self, seconds):
        self.now_s += seconds
        return self

    def evidence(self, files=FILES, **overrides):
        left, right = Trace(tuple(self.left)), Trace(tuple(self.right))
        secrets = {CLIENT_HELLO.random: frozenset(SECRET_LABELS)}
        evidence = Evidence(files, files, left, right, has_keys=True, secrets=secrets)
        return replace(evidence, **overrides)

    def without_keys(self, **overrides):
        """The evidence, had neither side logged a secret."""

        def sealed(datagram):
            packets = (undecrypted(p) if p.type in NEED_SECRETS else p for p in datagram.packets)
            tls = datagram.tls and replace(datagram.tls, messages=datagram.tls.messages[:1])
            return replace(datagram, packets=tuple(packets), tls=tls)

        left, right = (Trace(tuple(map(sealed, side))) for side in (self.left, self.right))
        return self.evidence(left=left, right=right, has_keys=False, secrets={}, **overrides)


@cache
def built_in_tests():
    modules = [runpy.run_path(str(file)) for file in sorted(TESTCASES.glob("*.py"))]
    return {test.name: test for module in modules for test in module["TESTS"]}


def judge(name, evidence):
    if isinstance(evidence, Script):
        evidence = evidence.evidence()
    try:
        return built_in_tests()[name].check(evidence)
    except Judgement as judgement:
        return Verdict(judgement.outcome, str(judgement))


def passes(name, evidence):
    verdict = judge(name, evidence)
    assert (verdict.outcome, verdict.reason, verdict.warnings) == (Outcome.PASSED, "", ()), verdict
    return verdict


def warns(name, evidence, text):
    verdict = judge(name, evidence)
    assert (verdict.outcome, verdict.reason) == (Outcome.PASSED, ""), verdict
    (warning,) = verdict.warnings
    assert text in warning, warning


def _ends_with(outcome):
    def expect(name, evidence, text):
        verdict = judge(name, evidence)
        assert verdict.outcome is outcome, verdict
        assert text in verdict.reason, verdict.reason

    return expect


fails = _ends_with(Outcome.FAILED)
is_inconclusive = _ends_with(Outcome.ERROR)
is_unsupported = _ends_with(Outcome.UNSUPPORTED)
