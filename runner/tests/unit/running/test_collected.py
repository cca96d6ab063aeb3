"""What `--collect` makes of perf's samples and of a capture."""

import struct
from xml.etree import ElementTree

import pytest

from quicrig.running.measuring import call_stacks, flame_graph, gaps

KERNEL = "[kernel.kallsyms]"


def sample(time_s, *frames, task="endpoint"):
    """The innermost frame comes first, as perf prints it."""
    lines = [f"{task} {7 if task == 'endpoint' else 0} {time_s:.6f}: "]
    for frame in frames:
        name, file = frame if isinstance(frame, tuple) else (frame, "/usr/local/bin/endpoint")
        lines.append(f"\t    7f00 {name} ({file})")
    return "\n".join(lines) + "\n\n"


def category(*frames, task="endpoint"):
    [(_, stack)] = call_stacks.parse(sample(1, *frames, task=task), {7})
    return call_stacks.category_of(stack)


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (["aes_gcm_enc_update_vaes_avx2", "quiche::packet::encrypt_pkt", "main"], "crypto"),
        ([("[unknown]", "/usr/lib/libcrypto.so.3"), "QuicPacketBuilderFinalize"], "crypto"),
        (["quiche::Connection<F>::send_single", "main"], "connection_management"),
        (["<quinn_proto::Connection>::handle_event", "quicrig_datapath"], "connection_management"),
        (["ring::ec::curve25519::x25519", "<quinn_proto::Connection>::handle_event"], "crypto"),
        ([("[unknown]", "/usr/lib/libIPSec_MB.so.2"), "ngtcp2_ppe_final"], "crypto"),
        (["<quicrig_endpoint::body::Body as bytes::Buf>::advance", "lsquic_stream_writef"], "io"),
        (["malloc", "picoquic_prepare_packet_ready"], "general"),
        (["__memmove_avx", "eth_memif_tx", "picoquic_prepare_next_packet_ex"], "packet_io"),
        (["twox_hash::xxhash3::large::avx2", "picoquic_incoming_packet"], "io"),
        ([("rep_movs", KERNEL), ("__sys_sendmmsg", KERNEL), "lsquic_engine"], "packet_io"),
        ([("set_pte", KERNEL), ("filemap_map_pages", KERNEL), "aes_gcm_enc"], "io"),
        ([("ice_napi_poll", "[ice]"), "quicrig_endpoint::event_loop::run_until"], "packet_io"),
        ([("__vdso_clock_gettime", "[vdso]"), "rte_eth_rx_burst"], "packet_io"),
        ([("hrtimer_interrupt", KERNEL), "lsquic_engine_process_conns"], "general"),
        (["quicrig_endpoint::event_loop::run_until", "main"], "general"),
    ],
)
def test_the_innermost_known_function_gives_the_category(frames, expected):
    assert category(*frames) == expected


def test_only_the_transfers_working_time_counts():
    script = sample(0.5, "rte_eal_init")
    script += sample(2, "aesni_encrypt") * 2 + sample(2.1, "lsquic_stream_write")
    script += sample(2.2, "quicrig_datapath::raw::relax") * 5
    script += sample(2.25, "write", task="perf") + sample(2.26, "aesni_encrypt", task="ssh d")
    script += sample(2.3, ("default_idle", KERNEL), task="swapper")
    script += sample(2.4, ("net_rx_action", KERNEL), ("default_idle", KERNEL), task="swapper")
    script += sample(3, "aesni_encrypt") + sample(3.5, "exit", task="docker proxy")
    working = call_stacks.during_transfer(list(call_stacks.parse(script, {7})), duration_s=1.5)
    profile = working.profile("cpu-clock", "")
    assert (profile.samples, profile.idle_share) == (5, 0.5)
    shares = {"io": 0, "packet_io": 0.2, "crypto": 0.6, "connection_management": 0.2, "general": 0}
    assert profile.categories == shares


def test_only_the_innermost_function_counts_as_own_code():
    turn = "quicrig_endpoint::event_loop::turn"
    inner = [turn, "lsquic_endpoint::outbox::accept", "__wrap_EVP_AEAD_CTX_seal", "picoquic_create"]
    stacks = {("endpoint", turn, name): 1 for name in [*inner, "memcpy"]}
    assert call_stacks.Working(stacks, 0).profile("cpu-clock", "").own_code_share == 0.6


def test_a_flame_graph_is_to_scale_and_keeps_names_as_text():
    stacks = {("task", "main", "<script>&\x00"): 3, ("task", "main"): 1}
    boxes = ElementTree.fromstring(flame_graph.draw(stacks, "</svg>")).findall("{*}g")
    drawn = [(box.find("{*}title").text, box.find("{*}rect").get("width")) for box in boxes]
    assert drawn == [
        ("task: 100.0%", "1200.0"),
        ("main: 100.0%", "1200.0"),
        ("<script>&\\x00: 75.0%", "900.0"),
    ]


def block(kind, body):
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def packet(time_ns, payload, source=1, vlan=False):
    ethernet = bytes(12) + (b"\x81\x00\x00\x05" if vlan else b"") + b"\x08\x00"
    head = ethernet + bytes([0x45, *[0] * 8, 17, 0, 0, 10, 0, 0, source, 10, 0, 0, 9])
    lengths = (len(head), len(ethernet) + 28 + payload)
    return block(6, struct.pack("<5I", 0, 7, time_ns, *lengths) + head + bytes(2))


def test_a_capture_gives_the_servers_gaps_with_trains_as_bursts():
    in_nanoseconds = block(1, bytes(8) + struct.pack("<HHB3x", 9, 1, 9))
    packets = [packet(0, 1472), packet(500, 40, source=9), packet(2_940, 3 * 1472 + 1, vlan=True)]
    dropped = block(5, bytes(12) + struct.pack("<HHQ", 5, 8, 2))
    data = b"".join([in_nanoseconds, *packets, packet(102_940, 9), dropped, packet(0, 1)[:30]])
    captured = gaps.read_capture(data, "10.0.0.1", 1500)
    assert captured.missed == 2
    found = gaps.distribution("capture", captured.gaps_ns)
    assert (found.packets, found.cdf) == (6, ((0, 0.6), (2.9, 0.8), (100, 1)))
