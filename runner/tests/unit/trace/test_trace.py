"""Sorting datagrams into senders and connections, summaries, and output that is not tshark's."""

import json
from dataclasses import replace

import pytest

from quicrig.basics.errors import HostError
from quicrig.trace import (
    Ack,
    Address,
    Close,
    Crypto,
    Ecn,
    Packet,
    PacketType,
    Trace,
    TraceParser,
    describe,
    parse_trace,
    summarise,
)
from quicrig.trace.flows import Flows
from quicrig.trace.tshark import COLUMNS
from support.traces import (
    CLIENT,
    SERVER,
    SERVER_FLIGHT,
    Script,
    handshake,
    initial,
    one_rtt,
    packet,
    retry,
    undecrypted,
)

HERE, THERE = Address("10.0.0.1", 4000), Address("10.0.0.2", 5000)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (b"1\t2\t3\n", "tshark printed 3 fields"),
        ("\t".join("?" * len(COLUMNS)).encode(), "cannot read tshark's line"),
    ],
)
def test_foreign_output_is_an_error(output, message):
    with pytest.raises(HostError, match=message):
        parse_trace(output)


@pytest.mark.parametrize("piece_bytes", [1, 7, 1000])
def test_output_may_come_in_pieces_and_lack_its_last_newline(piece_bytes):
    route = {"ipv4_source": "10.0.0.1", "ipv4_destination": "10.0.0.2", "source_port": "5"}
    rows = [
        {**route, "destination_port": "443", "frame_number": str(n), "udp_length": str(100 + n)}
        for n in (1, 2, 3)
    ]
    output = "\n".join("\t".join(row.get(name, "") for name in COLUMNS) for row in rows).encode()
    parser = TraceParser()
    for start in range(0, len(output), piece_bytes):
        parser.feed(output[start : start + piece_bytes])
    assert [(d.frame_number, d.size) for d in parser.finish()] == [(1, 93), (2, 94), (3, 95)]


@pytest.mark.parametrize(
    ("comment", "hit"),
    [
        ("damaged at byte 39", [True, False]),
        ("damaged at byte 40", [False, True]),
        ("7", [False] * 2),
    ],
)
def test_the_simulators_comment_marks_the_packet_that_it_damaged(comment, hit):
    row = {"ipv4_source": "10.0.0.1", "ipv4_destination": "10.0.0.2", "source_port": "5"}
    row |= {"destination_port": "443", "frame_number": "1", "udp_length": "108"}
    row |= {"packet_size": "40,60", "first_byte": "e0,40", "version": "0x1", "comment": comment}
    [datagram] = parse_trace("\t".join(row.get(name, "") for name in COLUMNS).encode())
    assert [packet.is_damaged for packet in datagram.packets] == hit
    assert [not packet.is_undecrypted for packet in datagram.packets] == hit


def test_a_capture_may_begin_with_the_server():
    assert Flows().sender(SERVER, CLIENT, 100, (one_rtt(),)) == "server"
    assert Flows().sender(THERE, HERE, 100, (retry(b"token"),)) == "server"


def test_a_flow_on_another_port_is_quic_once_it_shows_a_version():
    flows = Flows()
    foreign = Packet(PacketType.UNKNOWN_VERSION, 1200, 0x12345678)
    assert flows.sender(HERE, THERE, 1200, (foreign,)) is None
    assert flows.sender(HERE, THERE, 100, (one_rtt(),)) is None
    assert flows.sender(HERE, THERE, 1200, (initial(),)) == "client"
    assert flows.sender(THERE, HERE, 100, (one_rtt(),)) == "server"


HELLO = Crypto(0, 300)


def connections_of(*steps):
    flows = Flows()
    return [flows.connection(sender, client, (leading,), "") for sender, client, leading in steps]


def test_concurrent_connections_from_one_port():
    assert connections_of(
        ("client", HERE, initial(HELLO, dcid=b"opening1", scid=b"a")),
        ("client", HERE, initial(HELLO, dcid=b"opening2", scid=b"b")),
        ("server", HERE, initial(dcid=b"a", scid=b"A")),
        ("server", HERE, initial(dcid=b"b", scid=b"B")),
        ("client", HERE, handshake(dcid=b"B", scid=b"b")),
        ("client", HERE, handshake(dcid=b"A", scid=b"a")),
    ) == [0, 1, 0, 1, 1, 0]


def test_a_late_packet_stays_with_its_connection_when_the_client_has_no_id():
    assert connections_of(
        ("client", HERE, initial(HELLO, dcid=b"opening1")),
        ("server", HERE, initial(scid=b"A")),
        ("client", HERE, initial(HELLO, dcid=b"opening2")),
        ("server", HERE, handshake(scid=b"A")),
        ("server", HERE, initial(scid=b"B")),
        ("client", HERE, handshake(dcid=b"A")),
    ) == [0, 0, 1, 0, 1, 0]


def test_an_initial_that_acknowledges_opens_no_connection_whatever_its_id():
    assert connections_of(
        ("client", HERE, initial(HELLO, dcid=b"opening1")),
        ("server", HERE, initial(scid=b"A")),
        ("client", HERE, initial(Ack(), dcid=b"A2")),
        ("client", HERE, initial(HELLO, dcid=b"opening2")),
        ("client", HERE, handshake(dcid=b"A2")),
    ) == [0, 0, 0, 1, 0]


def test_a_rebinding_within_the_handshake():
    assert connections_of(
        ("client", HERE, initial(HELLO, dcid=b"opening1", scid=b"a")),
        ("server", HERE, initial(dcid=b"a", scid=b"A")),
        ("client", THERE, initial(dcid=b"A", scid=b"a")),
        ("server", THERE, handshake(dcid=b"a", scid=b"A")),
    ) == [0, 0, 0, 0]


def test_the_summary_of_nothing():
    summary = summarise(Trace())
    assert (summary.connections, summary.versions, summary.key_updated) == (0, (), False)
    assert describe(summary) == "The capture holds no QUIC."


def test_a_summary():
    script = Script(ecn=Ecn.ECT0).hello().server(retry(b"token")).connect()
    script.client_address = HERE
    script.client(one_rtt(Close(0x100, True), key_phase=1))
    script.next_connection().client(undecrypted(initial()))
    script.next_connection().hello().client(packet(PacketType.ZERO_RTT))
    script.flight(replace(SERVER_FLIGHT, pre_shared_key=True))
    summary = summarise(Trace(tuple(script.left)))
    expected = {
        "connections": 2,
        "versions": ["0x00000001"],
        "retries": 1,
        "zero_rtt_packets": 1,
        "key_updated": True,
        "undecrypted_packets": 1,
        "ecn_marked_datagrams": 12,
    }
    assert json.loads(summary.model_dump_json()).items() >= expected.items()
    text = describe(summary)
    assert "  established, 0x00000001, hq-interop, TLS_AES_128_GCM_SHA256\n" in text
    assert "client 193.167.0.100:50000 then 10.0.0.1:4000 sent 3,800 bytes" in text
    assert "closed by the client, application code 0x100" in text
    assert "not established, resumed" in text


def test_a_description_lists_only_the_first_connections():
    script = Script()
    for _ in range(50):
        script.connect().next_connection()
    text = describe(summarise(Trace(tuple(script.left))))
    assert text.count("\nConnection ") == 20
    assert text.endswith("30 more; --json lists them all.")
