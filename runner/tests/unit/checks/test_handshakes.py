"""handshake, longrtt, chacha20, retry, v2 and versionnegotiation."""

from dataclasses import replace

import pytest

from quicrig.trace import (
    VERSION_1,
    VERSION_2,
    Close,
    Packet,
    PacketType,
)
from support.traces import (
    CLIENT_HELLO,
    CLIENT_ID,
    OPENING_ID,
    RETRY_ID,
    SERVER_FLIGHT,
    Script,
    announcing,
    fails,
    handshake,
    initial,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    passes,
    retry,
    undecrypted,
    warns,
)

AES, CHACHA, GREASE = 0x1301, 0x1303, 0x3A3A
RESERVED = 0x1A2A3A4A


def test_handshake():
    passes("handshake", Script().connect())
    fails("handshake", retried(), "server sent a Retry")


@pytest.mark.parametrize("name", ["handshake", "longrtt"])
def test_a_clients_initials_must_be_padded(name):
    short = Script().hello(size=1199).flight().finish().fetch()
    fails(name, short, "client sent an Initial in a datagram of 1,199 bytes")
    fails(name, Script().connect().client(initial()), "(left capture, frame 6; RFC 9000 14.1)")


def test_a_servers_initial_that_elicits_an_acknowledgement_must_be_padded():
    short = Script().hello().flight(size=900).finish().fetch()
    fails("handshake", short, "server sent an ack-eliciting Initial in a datagram of 900 bytes")


def test_a_servers_bare_acknowledgement_may_be_small():
    passes("handshake", Script().hello().server(initial()).flight().finish().fetch())


@pytest.mark.parametrize(
    ("client", "server", "reason"),
    [
        (replace(CLIENT_HELLO, has_session_id=True), SERVER_FLIGHT, "legacy_session_id"),
        (CLIENT_HELLO, replace(SERVER_FLIGHT, alpn=()), "server named no application protocol"),
        (
            announcing(CLIENT_HELLO, initial_source_connection_id=None),
            SERVER_FLIGHT,
            "client's initial_source_connection_id is missing",
        ),
        (
            CLIENT_HELLO,
            announcing(SERVER_FLIGHT, original_destination_connection_id=b"\x01"),
            "server's original_destination_connection_id is 01",
        ),
    ],
)
def test_the_hellos_must_be_sound(client, server, reason):
    fails("handshake", Script().connect(client, server), reason)


def test_the_first_connection_id_must_be_long():
    fails("handshake", Script().hello(dcid=b"1234").flight().finish().fetch(), "has 4 bytes")


def long_handshake(probe_after_s, delay_s=0.75):
    script = Script(delay_s=delay_s)
    script.client(initial(size=1200, dcid=OPENING_ID), lost=True).wait(probe_after_s)
    script.client(initial(number=1, size=1200), lost=True).wait(2 * delay_s - probe_after_s)
    script.delay_s = 0
    return script.connect()


def test_long_rtt():
    passes("longrtt", long_handshake(probe_after_s=1))
    is_inconclusive("longrtt", long_handshake(0.01, delay_s=0.015), "took 30 ms instead of 1,500")


def test_the_second_half_of_a_client_hello_is_no_probe():
    warns("longrtt", long_handshake(probe_after_s=0.001), "without sending a probe")


def ciphers(offer, choice):
    client = replace(CLIENT_HELLO, cipher_suites=offer)
    return Script().connect(client, replace(SERVER_FLIGHT, cipher_suites=(choice,)))


def test_chacha20():
    passes("chacha20", ciphers((CHACHA,), CHACHA))
    passes("chacha20", ciphers((GREASE, CHACHA, 0x00FF), CHACHA))
    warns("chacha20", ciphers((AES, CHACHA), CHACHA), "offered TLS_AES_128_GCM_SHA256 besides")
    fails("chacha20", ciphers((AES,), AES), "client offered TLS_AES_128_GCM_SHA256 but not")
    fails("chacha20", ciphers((CHACHA, AES), AES), "which the client should not have offered")
    fails("chacha20", ciphers((CHACHA,), AES), "server chose TLS_AES_128_GCM_SHA256, instead")


def test_unreadable_hellos_are_our_fault():
    is_inconclusive("chacha20", Script().connect(client=None), "client's ClientHello")
    is_inconclusive("chacha20", Script().connect(server=None), "server's ServerHello")


AFTER_RETRY = announcing(SERVER_FLIGHT, retry_source_connection_id=RETRY_ID)


def retried(issued=None, flight=AFTER_RETRY, last_token=b"token", **answer):
    script = Script().hello().hello().server(issued or retry(b"token"))
    script.hello(**{"token": b"token", "dcid": RETRY_ID, **answer})
    return script.flight(flight).finish(token=last_token).fetch()


def test_retry():
    passes("retry", retried())
    fails("retry", Script().connect(), "without sending a Retry")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"issued": retry(b""), "token": b""}, "Retry with no token"),
        ({"issued": retry(b"token", has_bad_tag=True)}, "wrong integrity tag"),
        ({"issued": retry(b"token", OPENING_ID)}, "client's destination connection ID as its"),
        ({"token": b"tok", "last_token": b"tok"}, "client sent no Initial that carries the token"),
        ({"last_token": b""}, "left the Retry's token out of a later Initial"),
        ({"dcid": OPENING_ID}, "did not take the Retry's source connection ID"),
        ({"number": 1}, "packet number 1 after the Retry, having reached 1"),
        ({"flight": SERVER_FLIGHT}, "retry_source_connection_id is missing"),
    ],
)
def test_a_faulty_retry(fault, reason):
    fails("retry", retried(**fault), reason)


def test_the_server_must_wait_for_its_token():
    script = Script().hello().server(retry(b"token")).flight(AFTER_RETRY)
    script.hello(token=b"token", dcid=RETRY_ID).finish(token=b"token").fetch()
    fails("retry", script, "before its token had come back")


def test_the_client_may_answer_either_of_two_retries():
    script = Script().hello().hello().server(retry(b"one", b"first-id")).server(retry(b"two"))
    script.hello(token=b"two", dcid=RETRY_ID).flight(AFTER_RETRY)
    passes("retry", script.finish(token=b"two").fetch())


def test_an_unreadable_packet_number_is_our_fault():
    script = Script().hello().server(retry(b"t"))
    script.client(undecrypted(initial(token=b"t", dcid=RETRY_ID))).flight(AFTER_RETRY)
    is_inconclusive("retry", script.finish(token=b"t").fetch(), "could not be decrypted")


def offering_v2(chosen=VERSION_1, available=(VERSION_2, VERSION_1)):
    hello = replace(CLIENT_HELLO, chosen_version=chosen, available_versions=available)
    return Script().hello(hello)


def switching(script, chosen=VERSION_2):
    flight = replace(SERVER_FLIGHT, chosen_version=chosen)
    return script.flight(flight, VERSION_2).finish(VERSION_2).fetch()


def test_both_sides_must_vouch_for_the_switch():
    fails("v2", switching(offering_v2(available=(VERSION_1,))), "client did not list version 2")
    fails("v2", switching(offering_v2(VERSION_2)), "client's version_information names 0x6b3343cf")
    fails("v2", switching(offering_v2(), None), "server sent no version_information")
    fails("v2", switching(offering_v2(), VERSION_1), "names 0x00000001 as chosen")
    is_unsupported("v2", switching(offering_v2()).without_keys(), "SSLKEYLOGFILE")


def test_version_2_keeps_the_common_rules():
    fails("v2", switching(offering_v2()).client(one_rtt(Close(0x11))), "VERSION_NEGOTIATION_ERROR")


def test_initials_of_version_2_must_decrypt():
    script = switching(offering_v2())
    acknowledgement, finished = script.left[2].packets
    script.left[2] = replace(script.left[2], packets=(undecrypted(acknowledgement), finished))
    fails("v2", script, "client's Initial packets of version 2 do not decrypt")


def test_version_2():
    passes("v2", switching(offering_v2()))
    fails("v2", Script().connect(), "client did not list version 2")
    fails("v2", offering_v2().flight().finish(), "server stayed in version 1")
    script = offering_v2(available=(VERSION_1, VERSION_2)).flight().finish()
    fails("v2", script, "client listed version 1 before version 2")
    fails("v2", offering_v2().flight(version=VERSION_2).finish(), "client sent a Handshake packet")


def test_a_server_may_acknowledge_in_version_1_before_it_switches():
    passes("v2", switching(offering_v2().server(initial())))


def test_version_2_must_come_from_compatible_negotiation():
    script = Script().hello(version=VERSION_2).flight(version=VERSION_2).finish(VERSION_2)
    fails("v2", script, "client began in version 0x6b3343cf")
    script = offering_v2().hello(version=VERSION_2).flight(version=VERSION_2).finish(VERSION_2)
    fails("v2", script, "client moved to version 2 before the server had")


def test_a_server_must_not_mix_versions():
    script = offering_v2().server(initial(version=VERSION_2), handshake()).finish(VERSION_2)
    fails("v2", script, "server sent a Handshake packet in version 0x00000001")


def probing(size=1200, lost=False):
    opening = Packet(PacketType.UNKNOWN_VERSION, size, RESERVED, OPENING_ID, CLIENT_ID)
    return Script().client(opening, lost=lost)


def negotiation(dcid=CLIENT_ID, scid=OPENING_ID, versions=(VERSION_1,)):
    return Packet(PacketType.VERSION_NEGOTIATION, 40, 0, dcid, scid, supported_versions=versions)


def test_version_negotiation():
    name = "versionnegotiation"
    passes(name, probing().server(negotiation()))
    passes(name, probing().server(negotiation()).connect())
    fails(name, Script(), "client sent no QUIC packet")
    fails(name, Script().connect(), "client offered the real version 0x00000001")
    fails(name, probing(size=800), "client opened with 800 bytes")
    fails(name, probing(), "server did not answer version 0x1a2a3a4a")
    is_inconclusive(name, probing(lost=True), "had not reached the server")
    fails(name, probing().server(negotiation(scid=b"\x01")), "has source connection ID 01")
    fails(name, probing().server(negotiation(dcid=b"")), "does not echo")
    fails(name, probing().server(negotiation(versions=(RESERVED, 1))), "version that it refuses")
    fails(name, probing().server(negotiation(versions=())), "lists nothing")


def test_the_client_must_give_up_a_refused_version():
    script = probing().server(negotiation())
    passes("versionnegotiation", script.client(*script.left[0].packets))
    script.wait(1).client(*script.left[0].packets)
    fails("versionnegotiation", script, "went on with the version that the server had refused")
