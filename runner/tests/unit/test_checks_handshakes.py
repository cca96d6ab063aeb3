"""handshake, longrtt, chacha20, retry, v2 and versionnegotiation."""

from dataclasses import replace

from quicrig.trace import VERSION_1, VERSION_2, Packet, PacketType
from support.traces import (
    CLIENT_HELLO,
    CLIENT_ID,
    OPENING_ID,
    SERVER_FLIGHT,
    Script,
    fails,
    handshake,
    initial,
    is_inconclusive,
    passes,
    retry,
    undecrypted,
    warns,
)

AES, CHACHA, GREASE = 0x1301, 0x1303, 0x3A3A
RESERVED = 0x1A2A3A4A


def test_handshake():
    passes("handshake", Script().connect())
    passes("handshake", Script().connect().evidence(has_keys=False))
    fails("handshake", retried(), "server sent a Retry")


def long_handshake(probe_after_s, delay_s=0.75):
    script = Script(delay_s=delay_s)
    script.client(initial(size=1200), lost=True).wait(probe_after_s)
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


def retried(issued=b"token", returned=b"token", number=2):
    script = Script().hello().hello(number=1).server(retry(issued))
    return script.hello(token=returned, number=number).flight().finish().fetch()


def test_retry():
    passes("retry", retried())
    fails("retry", Script().connect(), "without sending a Retry")
    fails("retry", retried(issued=b"", returned=b""), "Retry with no token")
    fails("retry", retried(returned=b"other"), "no Initial of the client carries the token")
    fails("retry", retried(number=1), "packet number 1 after the Retry, having reached 1")


def test_the_client_may_answer_either_of_two_retries():
    script = Script().hello().server(retry(b"one")).hello(number=1).server(retry(b"two"))
    passes("retry", script.hello(token=b"two", number=2).flight().finish())


def test_an_unreadable_packet_number_is_our_fault():
    script = Script().hello().server(retry(b"t")).client(undecrypted(initial(token=b"t")))
    is_inconclusive("retry", script.flight().finish(), "could not be decrypted")


def offering_v2():
    return Script().hello(replace(CLIENT_HELLO, available_versions=(VERSION_2, VERSION_1)))


def test_version_2():
    passes("v2", offering_v2().flight(version=VERSION_2).finish(VERSION_2))
    fails("v2", Script().connect(), "client did not list version 2")
    fails("v2", offering_v2().flight().finish(), "server stayed in version 1")
    fails("v2", offering_v2().flight(version=VERSION_2).finish(), "client sent a Handshake packet")


def test_a_server_may_acknowledge_in_version_1_before_it_switches():
    passes("v2", offering_v2().server(initial()).flight(version=VERSION_2).finish(VERSION_2))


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
    warns(name, probing().server(negotiation(dcid=b"")), "does not echo")
    warns(name, probing().server(negotiation(versions=(RESERVED,))), "version that it refuses")
