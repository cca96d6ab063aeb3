"""transfer, multiplexing, http3 and ipv6."""

from dataclasses import replace

import pytest

from quicrig.trace import (
    Address,
    FrameType,
    Limit,
    OtherFrame,
    TlsMessage,
)
from support.traces import (
    BODY,
    CLIENT_HELLO,
    REQUEST,
    SERVER,
    SERVER_FLIGHT,
    Script,
    announcing,
    fails,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    passes,
    stream,
    undecrypted,
)

MORE_STREAMS = one_rtt(Limit(FrameType.MAX_STREAMS_BIDI, 1100))


def limited_to(streams):
    return Script().connect(server=replace(SERVER_FLIGHT, max_streams_bidi=streams))


def test_multiplexing():
    name = "multiplexing"
    passes(name, limited_to(1000).server(MORE_STREAMS))
    none_at_first = Script().hello().flight(replace(SERVER_FLIGHT, max_streams_bidi=None))
    passes(name, none_at_first.finish().server(MORE_STREAMS).fetch())
    fails(name, limited_to(1001).server(MORE_STREAMS), "initial_max_streams_bidi is 1,001")
    only_uni = one_rtt(OtherFrame(FrameType.MAX_STREAMS_UNI))
    fails(name, limited_to(100).server(only_uni), "without raising its limit of 100 streams")
    is_inconclusive(name, limited_to(100).server(undecrypted(MORE_STREAMS)), "frame 6")


def test_the_client_must_wait_for_its_streams():
    eleventh = one_rtt(stream(40, REQUEST))
    passes("multiplexing", limited_to(10).server(MORE_STREAMS).client(eleventh))
    script = limited_to(10).client(eleventh).server(MORE_STREAMS)
    fails("multiplexing", script, "client opened 11 streams when the server had allowed 10")


@pytest.mark.parametrize(
    ("parameter", "raised", "reason"),
    [
        ("initial_max_data", Limit(FrameType.MAX_DATA, 1024), "on all streams"),
        (
            "initial_max_stream_data_bidi_local",
            Limit(FrameType.MAX_STREAM_DATA, 1024, 0),
            "on stream 0",
        ),
    ],
)
def test_the_server_must_wait_for_credit(parameter, raised, reason):
    def shaken():
        return Script().hello(announcing(CLIENT_HELLO, **{parameter: 1023})).flight().finish()

    passes("transfer", shaken().client(one_rtt(raised)).fetch().fetch())
    late = shaken().fetch().client(one_rtt(raised))
    fails("transfer", late, f"server sent 1,024 bytes {reason} when the client had allowed 1,023")


def test_unreadable_transport_parameters_are_our_fault():
    script = Script().connect(server=replace(SERVER_FLIGHT, messages=(TlsMessage.SERVER_HELLO,)))
    is_inconclusive("multiplexing", script, "server's EncryptedExtensions")


CONTROL, HEADERS = b"\x00\x04\x02\x01\x00", b"\x01\x01\x00"
DATA = b"\x00\x44\x00" + BODY


def http3(offer=("h3",), choice="h3", control=CONTROL, request=HEADERS, response=HEADERS + DATA):
    script = Script().hello(replace(CLIENT_HELLO, alpn=offer))
    script.flight(replace(SERVER_FLIGHT, alpn=(choice,))).finish().fetch(response, request=request)
    script.client(one_rtt(stream(2, CONTROL, fin=False)))
    return script.server(one_rtt(stream(3, control, fin=False)))


def test_http3():
    passes("http3", http3())
    passes("http3", http3(offer=("hq-interop", "h3")))
    passes("http3", http3(control=b"\x40" + CONTROL, response=b"\x21\x00" + HEADERS + DATA))
    is_unsupported("http3", http3().without_keys(), "SSLKEYLOGFILE")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"offer": ("hq-interop",)}, "client offered ALPN hq-interop instead of h3"),
        ({"choice": "hq-interop"}, "server chose ALPN hq-interop"),
        ({"control": b"\x03"}, "server agreed on h3 but opened no"),
        ({"control": b"\x40\x5f" + CONTROL[1:]}, "server agreed on h3 but opened no"),
        ({"control": b"\x00"}, "does not begin with SETTINGS"),
        ({"control": b"\x00\x21\x00" + CONTROL[1:]}, "does not begin with SETTINGS"),
        ({"control": b"\x00\x04\x02\x04\x00"}, "HTTP/2's setting 0x4"),
        ({"request": REQUEST}, "client's message on stream 0 does not begin with a HEADERS"),
        ({"response": DATA}, "server's message on stream 0 does not begin with a HEADERS"),
        ({"response": BODY}, "server's message on stream 0 does not begin with a HEADERS"),
    ],
)
def test_faulty_http3(fault, reason):
    fails("http3", http3(**fault), reason)


def test_there_is_one_control_stream_and_it_stays_open():
    fails("http3", http3().client(one_rtt(stream(6, CONTROL))), "a second control stream")
    fails("http3", http3().client(one_rtt(stream(2, b"", 5))), "client closed its control stream")


def test_ipv6():
    script = Script(client=Address("fd00::1", 50000), server=Address("fd00::2", 443)).connect()
    passes("ipv6", script)
    script.server_address = SERVER
    fails("ipv6", script.server(one_rtt()), "1 datagrams over IPv4")
