"""Real tshark on captures that are crafted and encrypted here, so the right reading is known."""

import itertools

import pytest

from quicrig.evidence import Evidence, LinkReport
from quicrig.trace import (
    VERSION_1,
    VERSION_2,
    Address,
    Close,
    Crypto,
    Ecn,
    EcnCounts,
    FrameType,
    Limit,
    OtherFrame,
    PacketType,
    Stream,
    TlsMessage,
    Trace,
    parse_trace,
    summarise,
    superseded_frames,
    tshark_command,
    with_second_reading,
)
from support import captures
from support import quic_wire as wire
from support import tls_wire as tls
from support.captures import Capture, Connection, damaged
from support.cli import docker, try_docker
from support.traces import (
    BODY,
    CLIENT,
    FILES,
    SECRET_LABELS,
    SERVER,
    ack,
    content,
    fails,
    is_inconclusive,
    is_unsupported,
    judge,
    passes,
    stream,
    warns,
)

INITIAL, HANDSHAKE, ONE_RTT = PacketType.INITIAL, PacketType.HANDSHAKE, PacketType.ONE_RTT
PADDING = OtherFrame(FrameType.PADDING)
TWO_FILES = FILES | {"b": content(b"second")}


@pytest.fixture(scope="module")
def dissect(tools_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    folder.chmod(0o755)
    numbers = itertools.count()

    def stored(content):
        name = str(next(numbers))
        (folder / name).write_bytes(content)
        return f"/captures/{name}"

    def read(*files, **options):
        done = try_docker("exec", container, *tshark_command(*files, **options), text=False)
        assert done.returncode == 0, done.stderr
        return parse_trace(done.stdout)

    def run(capture, keylog=None):
        content = capture.pcapng() if isinstance(capture, Capture) else capture
        files = stored(content), keylog and stored(keylog.encode())
        trace = read(*files)
        if hidden := superseded_frames(trace):
            return with_second_reading(trace, hidden, read(*files, without=hidden))
        return trace

    options = ["--rm", "--network=none", f"--volume={folder}:/captures:ro", "--entrypoint=sleep"]
    container = docker("run", "--detach", *options, tools_image, "600")
    yield run
    docker("rm", "--force", container)


def seen(trace, files=FILES, has_keys=True, **fields):
    secrets = {d.tls.random: frozenset(SECRET_LABELS) for d in trace if d.tls and has_keys}
    return Evidence(files, files, trace, trace, has_keys=has_keys, secrets=secrets, **fields)


def contents(datagram):
    return [(packet.type, packet.number, packet.frames) for packet in datagram.packets]


def assert_all_decrypted(trace):
    assert [d.frame_number for d, packet in trace.packets() if packet.is_undecrypted] == []


def test_frames_go_to_their_own_coalesced_packet(dissect):
    quic = Connection().hello()
    client, server = quic.client, quic.server
    half_rtt = server.one_rtt(wire.stream(3, b"\x00\x04"), b"\x01")
    server.send(*quic.flight_packets(tls.max_streams_bidi(77)), half_rtt)
    client.send(
        client.initial(bytes(50), wire.ack(ecn=(1, 2, 3)), bytes(900)),
        client.handshake(wire.ack(), wire.crypto(tls.FINISHED)),
        client.handshake(wire.ack(ecn=(4, 0, 0))),
        client.one_rtt(
            wire.stream(4, b"", 70_000, fin=True),
            wire.stream(8, b"abc"),
            wire.stream(0, b"GET", 5, to_the_end=True),
        ),
    )
    client.send(client.one_rtt(wire.close(0x100, by_application=True)))
    server.send(server.one_rtt(wire.close(0x0A)))
    trace = dissect(quic.capture)
    _, flight, answer, *_ = trace
    assert contents(flight) == [
        (INITIAL, 0, (ack(0), Crypto(0, 50))),
        (HANDSHAKE, 0, (Crypto(0, 95),)),
        (ONE_RTT, 0, (stream(3, b"\x00\x04", fin=False), OtherFrame(FrameType.PING))),
    ]
    streams = (stream(4, b"", 70_000), stream(8, b"abc", fin=False), stream(0, b"GET", 5, False))
    assert contents(answer) == [
        (INITIAL, 1, (PADDING, ack(0, ecn=EcnCounts(1, 2, 3)), PADDING)),
        (HANDSHAKE, 0, (ack(0), Crypto(0, 36))),
        (HANDSHAKE, 1, (ack(0, ecn=EcnCounts(4, 0, 0)),)),
        (ONE_RTT, 0, streams),
    ]
    assert [frame for _, frame in trace.frames(Close)] == [Close(0x100, True), Close(0x0A)]
    assert {frame.phrase for _, frame in trace.frames(Close)} == {b"one,\ttwo\n"}
    assert (flight.frame_number, flight.unix_s) == (2, captures.START_S + 0.001)
    assert (flight.sender, flight.source, flight.destination) == ("server", SERVER, CLIENT)
    assert flight.size == sum(packet.size for packet in flight.packets)
    assert [(p.dcid, p.scid) for p in flight.packets[1:]] == [
        (client.id, server.id),
        (client.id, b""),
    ]
    assert (flight.tls.alpn, flight.tls.max_streams_bidi) == (("hq-interop",), 77)


def test_a_damaged_packet_does_not_take_its_neighbours_frames(dissect):
    quic = Connection().hello().flight()
    client = quic.client
    for padding in (b"", bytes(20)):
        client.send(damaged(client.initial(wire.ack(), padding), 47), client.handshake(wire.ack()))
    client.send(client.initial(wire.ack(), bytes(9)), damaged(client.handshake(wire.ack()), 46))
    assert [contents(datagram) for datagram in dissect(quic.capture)][2:] == [
        [(INITIAL, None, ()), (HANDSHAKE, 0, (ack(0),))],
        [(INITIAL, None, ()), (HANDSHAKE, 1, (ack(0),))],
        [(INITIAL, 3, (ack(0), PADDING)), (HANDSHAKE, None, ())],
    ]


@pytest.mark.parametrize("id_bytes", [(8, 8), (0, 0)])
def test_padding_after_the_last_packet(dissect, id_bytes):
    quic = Connection(id_bytes=id_bytes).hello(tls.grease_quic_bit())
    quic.server.send(*quic.flight_packets(), bytes(500))
    flight = dissect(quic.capture).datagrams[1]
    assert [packet.type for packet in flight.packets] == [INITIAL, HANDSHAKE]
    assert flight.size == sum(packet.size for packet in flight.packets) + 500


def test_acknowledged_ranges_and_limits(dissect):
    quic = Connection().complete()
    gaps = wire.ack(20, first_range=2, gaps_and_ranges=(0, 0, 4, 3))
    limits = (b"\x10" + wire.varint(70_000), b"\x11\x04\x20", b"\x12\x09", b"\x13\x03")
    quic.client.send(quic.client.one_rtt(gaps, *limits, wire.ack(7, ecn=(1, 0, 0))))
    assert dissect(quic.capture).datagrams[-1].packets[0].frames == (
        ack((7, 10), 16, (18, 20)),
        Limit(FrameType.MAX_DATA, 70_000),
        Limit(FrameType.MAX_STREAM_DATA, 32, 4),
        Limit(FrameType.MAX_STREAMS_BIDI, 9),
        Limit(FrameType.MAX_STREAMS_UNI, 3),
        ack(7, ecn=EcnCounts(1, 0, 0)),
    )


SLICINGS = {
    "backwards": [[(1000, None)], [(500, 1000), (0, 500)]],
    "tail, head and middle, as neqo": [[(1100, None), (0, 130)], [(130, 1100)]],
    "a few bytes last, as quic-go": [[(0, 70), (75, 1100)], [(1100, None), (70, 75)]],
    "shuffled, as Chrome": [
        [(900, 1100), (3, 40), (0, 3), (40, 900)],
        [(1500, None), (1100, 1500)],
    ],
}


@pytest.mark.parametrize("datagrams", SLICINGS.values(), ids=SLICINGS)
def test_a_sliced_client_hello(dissect, datagrams):
    first = Connection().complete()
    first.server.send(first.server.one_rtt(wire.crypto(tls.session_ticket())))
    quic = Connection(first.capture)
    client, server = quic.client, quic.server
    hello = quic.client_hello(padding=1800, resume=True, early=True)
    for slices in datagrams:
        client.send(client.initial(*(wire.crypto(hello[a:b], a) for a, b in slices)))
    client.send(client.zero_rtt(wire.stream(0, b"GET /b", fin=True)))
    answer = server.one_rtt(wire.stream(0, b"second", fin=True))
    server.send(*quic.flight_packets(resume=True, early=True), answer)
    trace = dissect(quic.finish().capture)
    assert_all_decrypted(trace)
    passes("zerortt", seen(trace, TWO_FILES))


def test_a_client_that_takes_a_new_connection_id_before_its_last_initial(dissect):
    """OpenSSL does, when the server's first flight brings one."""
    quic = Connection(id_bytes=(0, 8), alpn=b"h3").hello().flight()
    quic.server.send(quic.server.one_rtt(wire.new_connection_id(1, b"second-1")))
    quic.client.dcid = b"second-1"
    trace = dissect(quic.finish().fetch().capture)
    assert {datagram.connection for datagram in trace} == {0}
    assert TlsMessage.CLIENT_HELLO in trace.connections()[0].tls("client").messages


def test_a_greased_quic_bit(dissect):
    quic = Connection().hello(tls.grease_quic_bit())
    quic.client.quic_bit = quic.server.quic_bit = 0
    trace = dissect(quic.flight(tls.grease_quic_bit()).finish().fetch().capture)
    assert_all_decrypted(trace)
    assert summarise(trace).packets == {"Initial": 3, "Handshake": 2, "1-RTT": 2}


def retried(token, tagged_id=None):
    quic = Connection().hello()
    tagged_id = tagged_id or quic.opening_id
    quic.server.send(wire.retry_packet(quic.client.id, b"retry-id", token, tagged_id))
    quic.opening_id = quic.client.dcid = b"retry-id"
    quic.client.token = token
    return quic.complete().capture


def test_retry(dissect):
    trace = dissect(retried(b"a token"))
    assert_all_decrypted(trace)
    assert (summarise(trace).connections, summarise(trace).retries) == (1, 1)
    passes("retry", seen(trace))
    fails("handshake", seen(trace), "server sent a Retry")
    fails("retry", seen(dissect(retried(b""))), "Retry with no token")
    fails("retry", seen(dissect(retried(b"a token", b"another!"))), "wrong integrity tag")


def test_a_retry_for_each_half_of_a_client_hello(dissect):
    """The second Retry crosses the client's answer to the first."""
    quic = Connection()
    client, hello = quic.client, quic.client_hello(padding=1800)
    halves = (wire.crypto(hello[:1000]), wire.crypto(hello[1000:], 1000))
    first, second = (
        wire.retry_packet(client.id, name, name, quic.opening_id)
        for name in (b"retry-01", b"retry-02")
    )
    for half in halves:
        client.send(client.initial(half))
    quic.server.send(first)
    quic.opening_id = client.dcid = client.token = b"retry-01"
    for half in halves:
        client.send(client.initial(half))
    quic.server.send(second)
    trace = dissect(quic.flight().finish().fetch().capture)
    assert_all_decrypted(trace)
    passes("retry", seen(trace, is_one_image=True))


def test_a_new_client_hello_after_a_retry(dissect):
    quic = Connection()
    logged, quic.random = quic.random, bytes(32)
    quic.hello().server.send(wire.retry_packet(quic.client.id, b"retry-id", b"t", quic.opening_id))
    quic.opening_id = quic.client.dcid = b"retry-id"
    quic.random, quic.client.token = logged, b"t"
    trace = dissect(quic.complete().capture)
    assert_all_decrypted(trace)
    assert trace.tls("client").random == logged


@pytest.mark.parametrize(("version", "port"), [(0x1A2A3A4A, 8443), (0x57414954, 443)])
def test_version_negotiation(dissect, version, port):
    quic = Connection(server=Address(SERVER.host, port))
    ids = (quic.opening_id, quic.client.id)
    quic.client.send(wire.unknown_version_packet(version, *ids))
    quic.server.send(wire.version_negotiation_packet(*reversed(ids), wire.V2, wire.V1))
    trace = dissect(Connection(quic.capture, server=quic.server.address).complete().capture)
    assert trace.datagrams[1].packets[0].supported_versions == (VERSION_2, VERSION_1)
    summary = summarise(trace)
    assert (summary.connections, summary.version_negotiations) == (1, 1)
    assert summary.versions == ("0x00000001",)
    passes("versionnegotiation", seen(trace))


def resumed(accepted):
    """The second flight ends in a ticket, whose early_data extension accepts nothing."""
    first = Connection(id_bytes=(0, 8)).complete()
    first.server.send(first.server.one_rtt(wire.crypto(tls.session_ticket())))
    quic = Connection(first.capture, id_bytes=(0, 8))
    client, server = quic.client, quic.server
    hello = client.initial(wire.crypto(quic.client_hello(resume=True, early=True)))
    client.send(hello, client.zero_rtt(wire.stream(0, b"GET /a", fin=True)))
    client.send(client.zero_rtt(wire.stream(4, b"GET /b", fin=True)))
    ticket = server.one_rtt(wire.crypto(tls.session_ticket()), wire.stream(4, b"second", fin=True))
    server.send(*quic.flight_packets(resume=True, early=accepted), ticket)
    return quic.finish().capture


def test_zero_rtt(dissect):
    trace = dissect(resumed(accepted=True))
    assert (summarise(trace).connections, summarise(trace).zero_rtt_packets) == (2, 2)
    assert [frame.id for _, frame in trace.frames(Stream, PacketType.ZERO_RTT)] == [0, 4]
    passes("zerortt", seen(trace, TWO_FILES))
    rejected = dissect(resumed(accepted=False))
    assert TlsMessage.NEW_SESSION_TICKET in rejected.connections()[1].tls("server").messages
    fails("zerortt", seen(rejected, TWO_FILES), "server rejected the client's 0-RTT")


def test_key_update(dissect):
    quic = Connection().complete()
    quic.client.key_updates = quic.server.key_updates = 1
    trace = dissect(quic.fetch().capture)
    assert [packet.key_phase for _, packet in trace.packets(ONE_RTT)] == [0, 0, 1, 1]
    assert summarise(trace).key_updated
    passes("keyupdate", seen(trace))


def test_damaged_packets_do_not_pass_for_a_key_update(dissect):
    quic = Connection().complete()
    for _ in range(20):
        quic.client.send(damaged(quic.client.one_rtt(wire.ack(), bytes(30)), 20))
    summary = summarise(dissect(quic.capture))
    assert (summary.key_updated, summary.undecrypted_packets) == (False, 20)


def test_version_2(dissect):
    quic = Connection().hello(tls.version_information(wire.V1, wire.V2, wire.V1))
    quic.version = wire.V2
    trace = dissect(quic.flight(tls.version_information(wire.V2, wire.V2)).finish().fetch().capture)
    assert_all_decrypted(trace)
    assert trace.tls("client").available_versions == (VERSION_2, VERSION_1)
    assert summarise(trace).versions == ("0x00000001", "0x6b3343cf")
    passes("v2", seen(trace))


@pytest.mark.parametrize("hosts", [("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2")])
def test_ecn_over_both_ip_versions(dissect, hosts):
    quic = Connection(client=Address(hosts[0], 5000), server=Address(hosts[1], 443)).complete()
    quic.client.send(quic.client.one_rtt(wire.ack()), ecn=0b10)
    quic.server.send(quic.server.one_rtt(wire.ack(1, ecn=(1, 0, 0))), ecn=0b01)
    quic.client.send(quic.client.one_rtt(wire.ack(1, ecn=(0, 1, 0))))
    trace = dissect(quic.capture)
    assert [datagram.ecn for datagram in trace][-3:] == [Ecn.ECT0, Ecn.ECT1, Ecn.NOT_ECT]
    passes("ecn", seen(trace))
    assert judge("ipv6", seen(trace)).outcome == ("passed" if ":" in hosts[0] else "failed")


def test_http3(dissect):
    headers, data = b"\x01\x03\x00\x00\xd9", b"\x00" + wire.varint(len(BODY)) + BODY
    quic = Connection(alpn=b"h3").hello().flight().finish().fetch(headers + data, headers)
    quic.client.send(quic.client.one_rtt(wire.stream(2, b"\x00\x04\x00")))
    quic.server.send(quic.server.one_rtt(wire.stream(7, b"\x02"), wire.stream(3, b"\x00\x04\x00")))
    passes("http3", seen(dissect(quic.capture)))


def test_a_peers_text_cannot_break_the_columns(dissect):
    trace = dissect(Connection(alpn=b"a,b\t\n\x1b\xff").complete().capture)
    assert trace.tls("server").alpn == (r"a,b\t\n\x1b\xff",)


@pytest.mark.parametrize("client_id_bytes", [8, 0])
def test_rebinding_to_ports_of_other_protocols(dissect, client_id_bytes):
    quic = Connection(id_bytes=(client_id_bytes, 8)).complete()
    for port in (53, 443):
        quic.client.address = Address(f"193.167.0.{port % 200}", port)
        quic.client.send(quic.client.one_rtt(wire.ack()))
        quic.server.send(quic.server.one_rtt(wire.path_challenge(port.to_bytes(8))))
        quic.client.send(quic.client.one_rtt(wire.path_response(port.to_bytes(8))))
    trace = dissect(quic.capture)
    assert_all_decrypted(trace)
    assert [datagram.sender for datagram in trace][-3:] == ["client", "server", "client"]
    assert len(summarise(trace).connection_details[0].client_addresses) == 3
    passes("rebind-addr", seen(trace, link=LinkReport(rebindings_unix_s=(1, 2))))


@pytest.mark.parametrize(("client_id_bytes", "client_port"), [(8, 50000), (8, 50001), (0, 50000)])
def test_migration_to_a_preferred_address(dissect, client_id_bytes, client_port):
    preferred = Address(SERVER.host, 4433)
    quic = Connection(id_bytes=(client_id_bytes, 8)).hello()
    quic.flight(tls.preferred_address(preferred, b"second-1")).finish()
    client, server = quic.client, quic.server
    server.send(server.one_rtt(wire.HANDSHAKE_DONE, bytes(2)))
    if client_id_bytes:
        client.send(client.one_rtt(wire.new_connection_id(1, b"second-2")))
        server.dcid = b"second-2"
    server.address, client.dcid = preferred, b"second-1"
    client.address = Address(CLIENT.host, client_port)
    client.send(client.one_rtt(wire.path_challenge(b"clients!")))
    server.send(server.one_rtt(wire.path_response(b"clients!")))
    server.send(server.one_rtt(wire.path_challenge(b"servers!")))
    client.send(client.one_rtt(wire.path_response(b"servers!")))
    trace = dissect(quic.fetch().capture)
    assert trace.tls("server").preferred_addresses == (preferred,)
    assert {datagram.connection for datagram in trace} == {0}
    verdict = judge("connectionmigration", seen(trace))
    assert (verdict.outcome, verdict.reason) == ("passed", "")


def test_a_stateless_reset(dissect):
    quic = Connection().complete()
    quic.server.send(quic.server.one_rtt(wire.new_connection_id(1, b"second-1", b"T" * 16)))
    quic.server.send(b"\x41" + bytes(range(30)) + b"T" * 16)
    assert dissect(quic.capture).datagrams[-1].packets[0].type is PacketType.STATELESS_RESET


@pytest.mark.parametrize("id_bytes", [(8, 8), (0, 8), (0, 0)])
def test_damage_to_any_header_byte_leaves_the_count_of_connections(dissect, id_bytes):
    """Each connection uses the same port, and sees a damaged copy of both first flights."""
    capture = Capture()
    for position in range(51):
        quic = Connection(capture, id_bytes=id_bytes)
        hello = quic.client.initial(wire.crypto(quic.client_hello()), bytes(1000))
        quic.client.send(damaged(hello, position))
        flight = b"".join(quic.hello().flight_packets())
        quic.server.send(damaged(flight, position))
        quic.server.send(flight)
        quic.finish().fetch()
    trace = dissect(capture)
    assert len(trace) == len(capture.packets)
    assert sum(connection.is_established for connection in trace.connections()) == 51


@pytest.mark.parametrize(
    "link_type", [captures.BSD_LOOPBACK, captures.PPP, captures.RAW_IP, captures.LINUX_COOKED]
)
def test_pcap_with_other_link_types_and_ports(dissect, link_type):
    capture = Connection(server=Address("127.0.0.1", 5060)).complete().capture
    trace = dissect(capture.pcap(link_type), capture.keylog)
    assert_all_decrypted(trace)
    passes("handshake", seen(trace))


def test_without_keys_only_initials_are_read(dissect):
    trace = dissect(Connection().complete().capture.pcap())
    assert {p.type for _, p in trace.packets() if not p.is_undecrypted} == {INITIAL}
    assert contents(trace.datagrams[2]) == [(INITIAL, 1, (ack(0), PADDING)), (HANDSHAKE, None, ())]
    warns("handshake", seen(trace, has_keys=False), "only the size of the server's packets")
    is_unsupported("handshake", seen(trace, has_keys=False, is_one_image=True), "SSLKEYLOGFILE")


@pytest.mark.parametrize("label", SECRET_LABELS[1:])
def test_packets_that_the_logged_secrets_do_not_open_never_pass(dissect, label):
    quic = Connection()
    quic.secrets[label] = bytes(32)
    trace = dissect(quic.complete().capture)
    reason = f"{label.split('_')[0].lower()}'s {'Handshake' if 'HANDSHAKE' in label else '1-RTT'}"
    fails("handshake", seen(trace, is_one_image=True), f"{reason} packets do not decrypt")
    is_inconclusive("handshake", seen(trace), "a key log may be wrong")


def test_a_short_snap_length(dissect):
    trace = dissect(Connection().complete().capture.pcap(snap_bytes=96))
    assert len(trace.sent_by("client")) == 3
    assert summarise(trace).connections == 1


def test_other_traffic_is_left_out(dissect):
    quic = Connection().complete()
    capture = quic.capture
    capture.port_unreachable(CLIENT, SERVER)
    for size in range(300):
        noise = capture.random.randbytes(size)
        capture.udp(Address("10.0.0.1", 40000), Address("10.0.0.2", 53), noise)
    assert [datagram.frame_number for datagram in dissect(capture)] == [1, 2, 3, 4, 5]


def test_noise_on_a_quic_port_is_kept_but_makes_no_connection(dissect):
    capture = Capture()
    for size in range(300):
        capture.udp(CLIENT, SERVER, capture.random.randbytes(size))
    trace = dissect(capture)
    assert [datagram.size for datagram in trace] == list(range(300))
    assert summarise(trace).connections == 0


def test_an_empty_capture(dissect):
    assert dissect(Capture().pcap()) == Trace()
