"""Typed traces, scripted datagram by datagram, and the means to judge them."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

from quicrig.evidence import Content, Evidence
from quicrig.results import Outcome
from quicrig.testcase import Judgement, Verdict
from quicrig.trace import (
    VERSION_1,
    Ack,
    Address,
    Crypto,
    Datagram,
    Ecn,
    Packet,
    PacketType,
    Stream,
    Tls,
    TlsMessage,
    Trace,
)

TESTCASES = Path(__file__).parents[3] / "testcases"
CLIENT = Address("193.167.0.100", 50000)
SERVER = Address("193.167.100.100", 443)
OPENING_ID, CLIENT_ID, SERVER_ID = b"opening!", b"client-1", b"server-1"
FILES = {"quiet-river": Content(1024, "aa")}

CLIENT_HELLO = Tls((TlsMessage.CLIENT_HELLO,), cipher_suites=(0x1301,), alpn=("hq-interop",))
SERVER_FLIGHT = Tls(
    (TlsMessage.SERVER_HELLO, TlsMessage.ENCRYPTED_EXTENSIONS, TlsMessage.CERTIFICATE),
    cipher_suites=(0x1301,),
    alpn=("hq-interop",),
    max_streams_bidi=100,
)


def packet(kind, *frames, size=100, number=0, version=VERSION_1, **fields):
    return Packet(kind, size, version, number=number, frames=frames or (Ack(),), **fields)


def initial(*frames, **fields):
    return packet(PacketType.INITIAL, *frames, **fields)


def handshake(*frames, **fields):
    return packet(PacketType.HANDSHAKE, *frames, **fields)


def one_rtt(*frames, key_phase=0, **fields):
    return packet(PacketType.ONE_RTT, *frames, version=None, key_phase=key_phase, **fields)


def retry(token):
    return Packet(PacketType.RETRY, 60, VERSION_1, token=token)


def undecrypted(readable):
    return replace(readable, number=None, key_phase=None, frames=())


class Script:
    """Fills the captures on both sides of a link. Change an attribute to move an endpoint."""

    def __init__(self, *, client=CLIENT, server=SERVER, delay_s=0.015, ecn=Ecn.NOT_ECT):
        self.client_address, self.server_address = client, server
        # The client's address as the server sees it, behind a NAT.
        self.outside = None
        self.delay_s, self.now_s, self.connection = delay_s, 1000.0, 0
        self.ecn = {"client": ecn, "server": ecn}
        self.left, self.right = [], []

    def client(self, *packets, **options):
        return self._send("client", packets, **options)

    def server(self, *packets, **options):
        return self._send("server", packets, **options)

    def _send(self, sender, packets, *, tls=None, lost=False, size=None):
        """A datagram that arrives advances the clock, so each side waits for the other."""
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
                    size or sum(each.size for each in packets),
                    packets,
                    self.ecn[sender],
                    self.connection,
                    tls,
                )
            )
        return self

    def hello(self, tls=CLIENT_HELLO, **fields):
        opening = initial(Crypto(0, 300), size=1200, dcid=OPENING_ID, scid=CLIENT_ID, **fields)
        return self.client(opening, tls=tls)

    def flight(self, tls=SERVER_FLIGHT, version=VERSION_1):
        ids = {"dcid": CLIENT_ID, "scid": SERVER_ID, "version": version}
        return self.server(initial(Crypto(0, 90), **ids), handshake(Crypto(0, 700), **ids), tls=tls)

    def finish(self, version=VERSION_1):
        ids = {"dcid": SERVER_ID, "scid": CLIENT_ID, "version": version}
        return self.client(initial(number=9, **ids), handshake(Crypto(0, 36), **ids))

    def fetch(self):
        self.client(one_rtt(Stream(0, 0, 20, fin=True), dcid=SERVER_ID))
        return self.server(one_rtt(Stream(0, 0, 1024, fin=True), size=1060, dcid=CLIENT_ID))

    def connect(self, client=CLIENT_HELLO, server=SERVER_FLIGHT):
        return self.hello(client).flight(server).finish().fetch()

    def next_connection(self):
        self.connection += 1
        return self

    def wait(self, seconds):
        self.now_s += seconds
        return self

    def evidence(self, files=FILES, **overrides):
        left, right = Trace(tuple(self.left)), Trace(tuple(self.right))
        return replace(Evidence(files, files, left, right, has_keys=True), **overrides)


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
