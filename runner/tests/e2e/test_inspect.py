"""Captures as people make them, through `quicrig inspect` and real tshark."""

import json
import os
import random
import threading

import pytest

from quicrig.trace import Address
from support import cli
from support import quic_wire as wire
from support.captures import Capture, Connection
from support.inputs import INPUTS

pytestmark = pytest.mark.usefixtures("tools_image")


def inspect(capture, keylog=None):
    done = cli.invoke("inspect", capture, "--json", *(["--keylog", keylog] if keylog else []))
    assert done.status == 0, done.stderr
    return json.loads(done.stdout)


def given(name, has_keys=False):
    return inspect(INPUTS / f"{name}.pcap", has_keys and INPUTS / f"{name}.keys")


def saved(folder, content):
    (folder / "capture").write_bytes(content)
    return folder / "capture"


def bytes_sent(summary):
    [connection] = summary["connection_details"]
    return connection["client_bytes"], connection["server_bytes"]


def test_batches_with_no_connection_id_are_split_where_they_then_decrypt():
    summary = given("gso-empty-id", has_keys=True)
    assert summary["packets"] == {"Initial": 5, "Handshake": 4, "1-RTT": 27}
    assert (summary["datagrams"], summary["undecrypted_packets"], summary["gaps"]) == (34, 0, [])
    assert "may be GSO batches" in given("gso-empty-id")["gaps"][-1]


@pytest.mark.parametrize("id_bytes", [0, 2, 5])
def test_batches_whose_segments_grow_with_the_path_mtu(tmp_path, id_bytes):
    quic = Connection(id_bytes=(id_bytes, 8)).complete()
    overhead = len(quic.server.one_rtt(b"\1" * 100)) - 100
    for size, count in ((1252, 3), (1252, 5), (1452, 4), (1452, 2)):
        sizes = [size] * count + [300] * (count % 2 == 0 and count > 2)
        quic.server.send(*(quic.server.one_rtt(b"\1".ljust(n - overhead, b"\0")) for n in sizes))
    summary = inspect(saved(tmp_path, quic.capture.pcapng()))
    assert (summary["packets"]["1-RTT"], summary["undecrypted_packets"]) == (17, 0)


def test_cut_frames_are_named_as_the_cause():
    summary = given("cut-at-128", has_keys=True)
    assert "cut 26 frames at 128 bytes" in summary["gaps"][0]
    assert "damaged" not in " ".join(summary["gaps"])
    assert bytes_sent(summary) == (3834, 25392)


def test_a_vendors_version():
    summary = given("mvfst-version")
    assert summary["packets"] == {"Initial": 5, "Handshake": 4, "1-RTT": 10}
    assert (summary["versions"], bytes_sent(summary)[1]) == (["0xfaceb002"], 7891)
    assert "no key log has" in summary["gaps"][0]


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_key_log_with_old_labels_however_it_was_saved(tmp_path, encoding):
    text = (INPUTS / "old-labels.keys").read_text().replace("\n", "\r\n")
    (tmp_path / "keys").write_bytes(text.encode(encoding))
    summary = inspect(INPUTS / "old-labels.pcap", tmp_path / "keys")
    assert (summary["packets"]["1-RTT"], summary["undecrypted_packets"]) == (28, 0)


def test_a_key_log_that_does_not_fit_is_named(tmp_path):
    lines = (INPUTS / "old-labels.keys").read_text().splitlines(keepends=True)
    (keys := tmp_path / "keys").write_text("".join(n for n in lines if "HANDSHAKE" in n))
    [gap] = inspect(INPUTS / "old-labels.pcap", keys)["gaps"]
    assert gap.endswith("no key log has their connection's CLIENT_TRAFFIC_SECRET_0.")
    keys.write_text("no secrets\n")
    refused = cli.invoke("inspect", INPUTS / "old-labels.pcap", "--keylog", keys)
    assert refused.status == 2 and "holds no TLS secret" in refused.stderr


def test_a_capture_and_a_key_log_through_pipes(tmp_path):
    for suffix in ("pcap", "keys"):
        os.mkfifo(tmp_path / suffix)
        content = (INPUTS / f"gso-empty-id.{suffix}").read_bytes()
        threading.Thread(
            target=(tmp_path / suffix).write_bytes, args=[content], daemon=True
        ).start()
    assert inspect(tmp_path / "pcap", tmp_path / "keys") == given("gso-empty-id", has_keys=True)


@pytest.mark.parametrize("port", [443, 4433])
@pytest.mark.parametrize("quic_bit", [0, 1])
def test_a_capture_that_begins_in_mid_connection(tmp_path, port, quic_bit):
    quic = Connection(server=Address("192.0.2.2", port)).complete()
    quic.capture.packets.clear()
    quic.server.quic_bit = quic_bit
    for _ in range(6):
        quic.server.send(quic.server.one_rtt(wire.stream(0, bytes(100))))
        quic.client.send(quic.client.one_rtt(wire.ack()))
    summary = inspect(saved(tmp_path, quic.capture.pcapng()))
    [connection] = summary["connection_details"]
    assert (connection["server_addresses"], connection["packets"]) == ([f"192.0.2.2:{port}"], 12)
    assert connection["client_addresses"] == [str(quic.client.address)]
    assert "began after the handshake" in summary["gaps"][0]


def test_other_protocols_are_counted_and_not_taken_for_quic(tmp_path):
    capture, draw = Capture(), random.Random(1).randbytes
    for port, head in ((53, b""), (1900, b"NOTIFY"), (51820, b"\4"), (5004, b"\x80")):
        for _ in range(40):
            capture.udp(Address("10.0.0.1", 40000), Address("10.0.0.2", port), head + draw(60))
    summary = inspect(saved(tmp_path, capture.pcap()))
    assert (summary["datagrams"], summary["connections"]) == (0, 0)
    assert summary["gaps"] == ["160 UDP datagrams show no sign of QUIC, and are left out."]


def test_one_direction():
    summary = given("tap-server-side")
    assert (summary["versions"], bytes_sent(summary)) == (["0x00000001"], (None, 4089))
    assert "only what the server sent" in summary["gaps"][0]


def test_both_directions_with_the_same_addresses():
    assert bytes_sent(given("same-addresses")) == (5102, 4089)


def test_both_ends_with_one_address_and_port(tmp_path):
    place = Address("192.0.2.1", 5000)
    apart = bytes_sent(inspect(saved(tmp_path, Connection().complete().capture.pcap())))
    together = Connection(client=place, server=place).complete().capture.pcap()
    assert bytes_sent(inspect(saved(tmp_path, together))) == apart


def test_a_file_that_is_cut_short_or_no_capture(tmp_path):
    whole = (INPUTS / "mvfst-version.pcap").read_bytes()
    assert "only a part of the file" in inspect(saved(tmp_path, whole[:-10]))["gaps"][-1]
    refused = cli.invoke("inspect", INPUTS / "tum-config.yml")
    assert refused.status == 2 and "cannot be read as a capture" in refused.stderr
