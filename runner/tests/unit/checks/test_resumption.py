"""resumption and zerortt."""

from dataclasses import replace

import pytest

from quicrig.trace import (
    FrameType,
    OtherFrame,
    PacketType,
    Stream,
    Tls,
    TlsMessage,
)
from support.traces import (
    CLIENT_HELLO,
    FILES,
    SECRET_LABELS,
    SERVER_FLIGHT,
    Script,
    ack,
    announcing,
    content,
    fails,
    handshake,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    packet,
    passes,
    stream,
    undecrypted,
    warns,
)

TICKET = Tls((TlsMessage.NEW_SESSION_TICKET,))
OFFER = replace(CLIENT_HELLO, pre_shared_key=True)
RESUMED = replace(SERVER_FLIGHT, messages=SERVER_FLIGHT.messages[:2], pre_shared_key=True)
ACCEPTED = replace(RESUMED, early_data=True)
BOTH = pytest.mark.parametrize("name", ["resumption", "zerortt"])


BODIES = [bytes([n]) * 32 for n in range(39)]
MANY = FILES | {f"file-{n}": content(body) for n, body in enumerate(BODIES)}
TWO = FILES | {"file-0": content(BODIES[0])}


def after_first_connection(ticket=TICKET):
    return Script().connect().server(one_rtt(), tls=ticket).next_connection()


def second(client=OFFER, server=RESUMED, ticket=TICKET, body=BODIES[0]):
    return after_first_connection(ticket).connect(client, server, body).evidence(TWO)


def requests(count, first=0):
    return [stream(4 * n, bytes(250)) for n in range(first, first + count)]


def answers(first=0):
    return one_rtt(*(stream(4 * (first + n), body) for n, body in enumerate(BODIES)))


def early_requests(server=ACCEPTED, early=None, script=None, acknowledgement=None):
    script = (script or after_first_connection()).hello(OFFER)
    script.client(early or packet(PacketType.ZERO_RTT, *requests(39))).flight(server)
    return script.server(one_rtt(acknowledgement or ack(0))).finish()


def served(script, **overrides):
    return script.server(answers()).evidence(MANY, **overrides)


def test_resumption():
    passes("resumption", second())
    warns("resumption", served(early_requests()), "client sent 0-RTT")


@BOTH
def test_the_session_must_be_resumed(name):
    fails(name, Script().connect(), "1 handshake, and this test takes exactly 2")
    fails(name, second(CLIENT_HELLO, ticket=None), "server delivered no session ticket")
    fails(name, second(ticket=None), "server delivered no session ticket")
    fails(name, second(CLIENT_HELLO), "did not offer it")
    fails(name, second(server=SERVER_FLIGHT), "server declined the session ticket")
    certified = replace(SERVER_FLIGHT, pre_shared_key=True)
    fails(name, second(server=certified), "sent its certificate")
    script = Script().connect(OFFER, RESUMED).next_connection().connect(OFFER, RESUMED)
    fails(name, script, "client began with a pre-shared key")


@BOTH
def test_the_resumed_connection_must_complete_and_carry_a_file(name):
    script = (
        after_first_connection().hello(OFFER).client(packet(PacketType.ZERO_RTT, *requests(39)))
    )
    fails(name, served(script.flight(ACCEPTED).client(handshake())), "never sent its Finished")
    fails(name, early_requests(), "client fetched none of the files on the resumed connection")


@BOTH
def test_a_ticket_may_hide_in_an_unreadable_packet(name):
    script = Script().connect().server(undecrypted(one_rtt())).next_connection().connect()
    is_inconclusive(name, script, "cannot tell whether server delivered no session ticket")


def test_zero_rtt():
    passes("zerortt", served(early_requests()))
    fails("zerortt", second(), "sent no 0-RTT packet")
    fails("zerortt", served(early_requests(RESUMED)), "server rejected the client's 0-RTT")
    fails("zerortt", served(early_requests(acknowledgement=ack(5))), "acknowledged none of it")
    passes("zerortt", served(early_requests().client(one_rtt(*requests(20)))))
    fails("zerortt", served(early_requests().client(one_rtt(*requests(21)))), "5,250 bytes of")


def test_requests_on_the_first_connection_miss_zero_rtt():
    script = Script().connect().client(one_rtt(*requests(38, first=1)))
    script.server(replace(answers(first=1), frames=answers(first=1).frames[:38]), tls=TICKET)
    early_requests(script=script.next_connection()).server(one_rtt(stream(0, BODIES[38])))
    fails("zerortt", script.evidence(MANY), "client requested 39 files on the first connection")


def test_short_requests_must_not_all_wait():
    ping = packet(PacketType.ZERO_RTT, OtherFrame(FrameType.PING))
    short = [stream(4 * n, b"GET") for n in range(39)]
    fails("zerortt", served(early_requests(early=ping).client(one_rtt(*short))), "and not all")


def test_only_distinct_request_bytes_count():
    script = early_requests().client(one_rtt(size=9000), one_rtt(Stream(2, 0, 9000)))
    overlapping = one_rtt(Stream(0, 2000, 3000), Stream(0, 0, 3000), Stream(0, 100, 50))
    passes("zerortt", served(script.client(overlapping).client(overlapping)))
    fails("zerortt", served(script.client(one_rtt(Stream(0, 4000, 1001)))), "5,001 bytes")


def test_the_server_must_keep_its_tickets_promises():
    ticket = replace(TICKET, early_data_sizes=(16384,))
    script = early_requests(script=after_first_connection(ticket))
    fails("zerortt", served(script), "max_early_data_size of 0x4000")
    first = Script().connect(server=announcing(SERVER_FLIGHT, initial_max_data=9000))
    first.server(one_rtt(), tls=TICKET).next_connection()
    script = early_requests(announcing(ACCEPTED, initial_max_data=8000), script=first)
    fails("zerortt", served(script), "lowered its initial_max_data from 9,000 to 8,000")


def test_unreadable_packets_matter_if_the_requests_would_fit_in_them():
    passes("zerortt", served(early_requests().client(undecrypted(one_rtt(size=1200)))))
    script = early_requests().client(undecrypted(one_rtt(size=6000)))
    is_inconclusive("zerortt", served(script), "could not be decrypted")


def test_a_key_log_may_lack_the_early_secret():
    script = early_requests(early=undecrypted(packet(PacketType.ZERO_RTT)))
    fails("zerortt", served(script, is_one_image=True), "client's 0-RTT packets do not decrypt")
    secrets = {OFFER.random: frozenset(SECRET_LABELS[1:])}
    warns("zerortt", served(script, secrets=secrets), "only their absence from 1-RTT")
    is_unsupported("zerortt", served(script, secrets=secrets, is_one_image=True), "one image")
