"""multiplexing, http3, ipv6, keyupdate and ecn."""

from dataclasses import replace

from quicrig.testcase import MiB
from quicrig.trace import (
    Ack,
    Address,
    Ecn,
    EcnCounts,
    FrameType,
    OtherFrame,
    Stream,
    TlsMessage,
    Trace,
)
from support.traces import (
    CLIENT_HELLO,
    SERVER,
    SERVER_FLIGHT,
    Script,
    fails,
    handshake,
    initial,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    passes,
    undecrypted,
    warns,
)

MORE_STREAMS = one_rtt(OtherFrame(FrameType.MAX_STREAMS_BIDI))


def limited_to(streams):
    return Script().connect(server=replace(SERVER_FLIGHT, max_streams_bidi=streams))


def test_multiplexing():
    name = "multiplexing"
    passes(name, limited_to(1000).server(MORE_STREAMS))
    passes(name, limited_to(None).server(MORE_STREAMS))
    fails(name, limited_to(1001).server(MORE_STREAMS), "initial_max_streams_bidi is 1,001")
    only_uni = one_rtt(OtherFrame(FrameType.MAX_STREAMS_UNI))
    fails(name, limited_to(100).server(only_uni), "without raising its limit of 100 streams")
    is_inconclusive(name, limited_to(100).server(undecrypted(MORE_STREAMS)), "frame 6")


def test_unreadable_transport_parameters_are_our_fault():
    script = Script().connect(server=replace(SERVER_FLIGHT, messages=(TlsMessage.SERVER_HELLO,)))
    is_inconclusive("multiplexing", script, "server's EncryptedExtensions")


def http3(offer=("h3",), choice="h3", client_stream_type=0, server_stream_type=0):
    script = Script().connect(
        replace(CLIENT_HELLO, alpn=offer), replace(SERVER_FLIGHT, alpn=(choice,))
    )
    script.client(one_rtt(Stream(2, 0, 9, first_byte=client_stream_type)))
    return script.server(one_rtt(Stream(3, 0, 9, first_byte=server_stream_type)))


def test_http3():
    passes("http3", http3())
    passes("http3", http3(offer=("hq-interop", "h3")))
    fails("http3", http3(offer=("hq-interop",)), "client offered ALPN hq-interop instead of h3")
    fails("http3", http3(("h3", "hq-interop"), "hq-interop"), "server chose ALPN hq-interop")
    fails("http3", http3(client_stream_type=2), "client agreed on h3 but opened no")
    fails("http3", http3(server_stream_type=3), "server agreed on h3 but opened no")


def test_only_the_start_of_a_unidirectional_stream_gives_its_type():
    zeros = one_rtt(Stream(0, 0, 9, first_byte=0), Stream(2, 9, 9, first_byte=0))
    fails("http3", http3(client_stream_type=2).client(zeros), "no HTTP/3 control stream")


def test_http3_without_keys():
    warns("http3", http3().evidence(has_keys=False), "with no key log")
    is_unsupported("http3", http3(("h3", "hq-interop")).evidence(has_keys=False), "SSLKEYLOGFILE")


def test_ipv6():
    script = Script(client=Address("fd00::1", 50000), server=Address("fd00::2", 443)).connect()
    passes("ipv6", script)
    script.server_address = SERVER
    fails("ipv6", script.server(one_rtt()), "1 datagrams over IPv4")


def test_key_update():
    updated = one_rtt(key_phase=1)
    passes("keyupdate", Script().connect().client(updated).server(updated))
    fails("keyupdate", Script().connect().server(updated), "client never updated its keys")
    fails("keyupdate", Script().connect().client(updated), "server kept its old keys")
    script = Script().connect().client(updated).server(undecrypted(updated))
    is_inconclusive("keyupdate", script, "cannot tell whether server kept its old keys")
    passes("keyupdate", script.server(updated))
    script = Script().connect().server(one_rtt(size=2 * MiB)).client(updated).server(updated)
    warns("keyupdate", script, "not within the first megabyte")


COUNTS = Ack(EcnCounts(1, 0, 0))


def marking(client=Ecn.ECT0, server=Ecn.ECT1, client_ack=COUNTS, server_ack=COUNTS):
    """Only the handshake is marked, and the counts are in coalesced packets."""
    script = Script()
    script.ecn = {"client": client, "server": server}
    script.hello().flight()
    script.ecn = dict.fromkeys(script.ecn, Ecn.NOT_ECT)
    script.client(initial(), handshake(client_ack))
    return script.server(handshake(), one_rtt(server_ack))


def test_ecn():
    passes("ecn", marking())
    fails("ecn", marking(client=Ecn.NOT_ECT, server_ack=Ack()), "client marked none of its 2")
    fails("ecn", marking(server=Ecn.NOT_ECT, client_ack=Ack()), "server marked none of its 2")
    fails("ecn", marking(server=Ecn.CE), "server marked 1 of its datagrams CE")
    fails("ecn", marking(client_ack=Ack()), "client received 1 ECN-marked datagrams but sent no")
    fails("ecn", marking(server_ack=Ack()), "server received 1 ECN-marked datagrams but sent no")
    warns("ecn", marking(server_ack=Ack(EcnCounts(0, 0, 0))), "server's ECT counts stay at zero")


def test_a_link_that_clears_marks_is_our_fault():
    script = marking(server_ack=Ack())
    bleached = (replace(d, ecn=Ecn.NOT_ECT) if d.sender == "client" else d for d in script.right)
    evidence = script.evidence(right=Trace(tuple(bleached)))
    is_inconclusive("ecn", evidence, "none of the client's ECN marks")
