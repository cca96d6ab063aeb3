"""The shaped link, with real endpoints and the kernel's TCP. Nothing here judges speed."""

import json
import math

import pytest

from support import cli
from support.stacks import IS_FULL, TUNED, among

ONCE = "--set repetitions=1 --set retakes=0 --retries 2"
# A packet on it may be 2 ms late. One bandwidth-delay product is 500,000 bytes.
LINK = f"--set delay=20ms --set bandwidth=100Mbps {ONCE}"
BULK = f"-t bulkgoodput {LINK} --set size=8MiB"
LSQUIC = "-s lsquic -c lsquic"
FRAME_BYTES = 1514


def sample_of(cell):
    [sample] = cell["samples"]
    return sample


def report_of(finished, cell):
    return json.loads(
        (finished.directory / cell["attempts"][-1]["logs"] / "sim/link.json").read_text()
    )


def known(sample, name):
    return [value for value in sample["series"]["values"][name] if value is not None]


def test_every_stack_keeps_to_the_link_and_tells_its_window_and_rtt(tmp_path):
    finished = cli.run(tmp_path, f"{among(TUNED)} --same-stack {BULK}")
    finished.assert_passed(len(TUNED))
    for cell in finished.cells:
        sample = sample_of(cell)
        assert sample["verified"] and sample["goodput_mbps"] < 96 and cell["link"] == "shaped veth"
        assert 39 < min(known(sample, "rtt_ms")) < 60, cell["server"]
        assert max(known(sample, "cwnd_kib")) > 200, cell["server"]
        assert sample["client"]["effective"]["window"] == str(4 << 20)
        carried = sum(known(sample, "goodput_mbps")) * sample["series"]["step_s"] * 1e6 / 8
        assert carried == pytest.approx(1.02 * sample["bytes"], rel=0.06), cell["server"]
    assert not cli.leftovers(tmp_path)


@pytest.mark.parametrize(
    ("server", "client"),
    [
        ("lsquic-xdp", "lsquic"),
        ("lsquic", "lsquic-dpdk"),
        ("ngtcp2", "ngtcp2"),
        ("tcp-tls", "tcp-tls"),
        *[("lsquic-dpdk", "lsquic-xdp"), ("nginx", "curl")] * IS_FULL,
    ],
)
def test_it_serves_bypass_and_stock_images(tmp_path, server, client):
    finished = cli.run(tmp_path, f"-s {server} -c {client} {BULK}")
    finished.assert_passed(1)
    sample = sample_of(finished.cells[0])
    assert sample["verified"] and sample["goodput_mbps"] < 96
    assert report_of(finished, finished.cells[0])["to_client"]["forwarded"] > sample["bytes"] / 1500


def test_requests_take_their_round_trips_and_an_upload_queues_the_other_way(tmp_path):
    line = f"{LSQUIC} -t perf {LINK} --set duration=0.6 --set size=8MiB --set connections=20"
    finished = cli.run(tmp_path, line)
    finished.assert_passed(5)
    assert sample_of(finished.cell(test="latency"))["latencies_us"][0][0] >= 39_000
    assert sample_of(finished.cell(test="handshakerate"))["latencies_us"][0][0] >= 78_000
    upload = sample_of(finished.cell(test="bulkupload"))
    assert upload["goodput_mbps"] < 96 and upload["metrics"]["queue_peak_bytes"] > 100_000
    assert max(known(upload, "cwnd_kib")) > 200


def test_the_queue_is_as_long_as_was_asked_even_for_a_part_of_a_batch(tmp_path):
    finished = cli.run(tmp_path, f"{LSQUIC} {BULK} --set gso=on --sweep queue=20000,0.5bdp")
    finished.assert_passed(2)
    for cell, asked in zip(finished.cells, (20_000, 250_000), strict=True):
        sample, way = sample_of(cell), report_of(finished, cell)["to_client"]
        assert cell["shape"]["queue_bytes"] == asked
        assert asked - FRAME_BYTES < way["peak_queue_bytes"] <= asked
        # The sender's own counts and clock are the witnesses.
        resent = sample["costs"]["server"]["retransmissions"]
        assert resent == pytest.approx(way["queue_drops"], rel=0.2, abs=30) and way["queue_drops"]
    assert 55 < max(known(sample, "rtt_ms")) < 75


def test_the_loss_is_what_was_asked_and_follows_the_seed(tmp_path):
    line = f"{LSQUIC} {BULK} --set cc=bbr --set queue=4bdp --set loss=2% --set seed=5"
    finished = cli.run(tmp_path, line)
    finished.assert_passed(1)
    [cell] = finished.cells
    report = report_of(finished, cell)
    for way in (report["to_client"], report["to_server"]):
        expected = 0.02 * (way["forwarded"] + way["dropped"])
        assert abs(way["dropped"] - expected) < 4.5 * math.sqrt(expected)
    lost = report["to_client"]["dropped"] + report["to_client"]["queue_drops"]
    assert sample_of(cell)["costs"]["server"]["retransmissions"] == pytest.approx(lost, rel=0.3)
    assert report["seed"] == cell["attempts"][-1]["seed"] and cell["attempts"][0]["seed"] == 5
    assert "--set seed=5" in cell["command"]


def test_codel_drops_or_marks_and_a_competitor_takes_its_share(tmp_path):
    line = f"{LSQUIC} {BULK} --set queue=8bdp --set competitor=cubic --sweep aqm=codel,ecn"
    finished = cli.run(tmp_path, line)
    finished.assert_passed(2)
    dropping, marking = (report_of(finished, cell)["to_client"] for cell in finished.cells)
    assert (
        dropping["aqm_drops"] > 0 == dropping["marked"] and marking["marked"] > marking["aqm_drops"]
    )
    for sample in map(sample_of, finished.cells):
        quic, tcp = sample["goodput_mbps"], sample["tcp_goodput_mbps"]
        assert tcp > 1 and quic + tcp < 97
        share = sample["metrics"]["flow_share_percent"]
        assert share == pytest.approx(100 * quic / (quic + tcp), abs=3)
    assert "share %" in finished.stdout


def test_a_link_that_is_held_up_gives_no_sample(tmp_path):
    line = f"{LSQUIC} -t bulkgoodput --set delay=10ms --set bandwidth=100Mbps --set size=8MiB"
    stutter = """
        for status in /proc/[0-9]*/comm; do
          read -r name < $status && [ "$name" = quicrig-shaper ] && id=${status%/*} || continue
          kill -STOP ${id#/proc/}; sleep 0.02; kill -CONT ${id#/proc/}; sleep 0.02
        done
    """
    with cli.start(tmp_path, f"{line} --set repetitions=1") as running:
        cli.wait_until(lambda: (tmp_path / "run.json").exists())
        own = f"--filter=label=quicrig.run={cli.recorded(tmp_path)['id']}"
        cli.wait_until(lambda: cli.docker("ps", "-q", own, "--filter=name=-sim$"))
        holder = cli.docker("ps", "-q", own, "--filter=name=-sim$")
        cli.docker("exec", "--detach", holder, "sh", "-c", f"while :; do {stutter} done")
        running.communicate()
    [cell] = cli.recorded(tmp_path)["cells"]
    assert (cell["outcome"], cell["samples"], cell["set_aside"]) == ("error", [], [])
    assert "the shaped link could not keep up" in cell["reason"]
    assert [attempt["unfaithful"] for attempt in cell["attempts"]] == [True, True]


def test_a_link_that_memory_cannot_hold_is_refused_before_the_run(tmp_path):
    line = f"{LSQUIC} -t latency --set delay=1s --set bandwidth=5Gbps --set queue=5000bdp"
    finished = cli.quicrig("run", "-l", tmp_path, *line.split())
    assert finished.status and "too little space for the shaped link" in finished.stderr
    assert not (tmp_path / "run.json").exists()
