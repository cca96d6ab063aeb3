"""resumption and zerortt."""

from dataclasses import replace

import pytest

from quicrig.trace import PacketType, Stream, Tls, TlsMessage
from support.traces import (
    CLIENT_HELLO,
    SERVER_FLIGHT,
    Script,
    fails,
    is_inconclusive,
    one_rtt,
    packet,
    passes,
    undecrypted,
    warns,
)

TICKET = Tls((TlsMessage.NEW_SESSION_TICKET,))
OFFER = replace(CLIENT_HELLO, pre_shared_key=True)
RESUMED = replace(SERVER_FLIGHT, messages=SERVER_FLIGHT.messages[:2], pre_shared_key=True)
ACCEPTED = replace(RESUMED, early_data=True)
BOTH = pytest.mark.parametrize("name", ["resumption", "zerortt"])


def after_first_connection(ticket=TICKET):
    return Script().connect().server(one_rtt(), tls=ticket).next_connection()


def requests(count):
    return [Stream(4 * n, 0, 250, fin=True) for n in range(count)]


def early_requests(server=ACCEPTED):
    script = after_first_connection().hello(OFFER)
    return script.client(packet(PacketType.ZERO_RTT, *requests(39))).flight(server).finish()


def test_resumption():
    passes("resumption", after_first_connection().connect(OFFER, RESUMED))
    warns("resumption", early_requests(), "client sent 0-RTT")


@BOTH
def test_the_session_must_be_resumed(name):
    fails(name, Script().connect(), "1 handshake, and this test takes exactly 2")
    fails(name, after_first_connection(ticket=None).connect(), "server delivered no session ticket")
    fails(name, after_first_connection().connect(), "did not offer it")
    fails(name, after_first_connection().connect(OFFER), "server declined the session ticket")
    certified = replace(SERVER_FLIGHT, pre_shared_key=True)
    fails(name, after_first_connection().connect(OFFER, certified), "sent its certificate")
    script = Script().connect(OFFER, RESUMED).next_connection().connect(OFFER, RESUMED)
    fails(name, script, "the first connection used a pre-shared key")


@BOTH
def test_a_ticket_may_hide_in_an_unreadable_packet(name):
    script = Script().connect().server(undecrypted(one_rtt())).next_connection().connect()
    is_inconclusive(name, script, "cannot tell whether server delivered no session ticket")


def test_zero_rtt():
    passes("zerortt", early_requests())
    fails("zerortt", after_first_connection().connect(OFFER, RESUMED), "sent no 0-RTT packet")
    fails("zerortt", early_requests(server=RESUMED), "server rejected the client's 0-RTT")
    passes("zerortt", early_requests().client(one_rtt(*requests(20))))
    fails("zerortt", early_requests().client(one_rtt(*requests(21))), "5,250 bytes of requests")


def test_only_distinct_request_bytes_count():
    script = early_requests().client(one_rtt(size=9000), one_rtt(Stream(2, 0, 9000)))
    overlapping = one_rtt(Stream(0, 2000, 3000), Stream(0, 0, 3000), Stream(0, 100, 50))
    passes("zerortt", script.client(overlapping).client(overlapping))
    fails("zerortt", script.client(one_rtt(Stream(0, 4000, 1001))), "5,001 bytes")


def test_unreadable_packets_matter_if_the_requests_would_fit_in_them():
    passes("zerortt", early_requests().client(undecrypted(one_rtt(size=1200))))
    script = early_requests().client(undecrypted(one_rtt(size=6000)))
    is_inconclusive("zerortt", script, "could not be decrypted")
