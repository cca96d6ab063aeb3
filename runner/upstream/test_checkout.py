"""`quicrig upstream` with a real checkout, on an engine of its own."""

import json
import os
import re
import signal
import subprocess

import pytest

from support.cli import COMMAND, docker, quicrig, wait_until
from support.upstream import engine_with, leaving_no_trace, real_checkout

CHECKOUT = real_checkout()
SMALL = ("--set", "size=256MiB", "--set", "repetitions=2")


@pytest.fixture(scope="module")
def engine(image):
    with engine_with([*map(image, ("tools", "sim", "quiche", "picoquic", "ngtcp2"))]) as address:
        yield address


@pytest.fixture(autouse=True)
def leaves_no_trace(engine):
    with leaving_no_trace(CHECKOUT, engine):
        yield


@pytest.fixture
def upstream(engine, tmp_path):
    def run(line, *options):
        arguments = (*options, "--", *line.split(), "-l", "logs", "-j", "result.json")
        done = quicrig("upstream", CHECKOUT, *arguments, env={"DOCKER_HOST": engine}, cwd=tmp_path)
        assert done.status == 0, done.stdout + done.stderr
        return done, json.loads((tmp_path / "result.json").read_text())

    return run


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize(
    ("server", "client"), [("quiche-xdp", "picoquic-dpdk"), ("picoquic-dpdk", "quiche")]
)
def test_each_datapath_passes_upstreams_checks(upstream, tmp_path, server, client):
    _, result = upstream(f"-s {server} -c {client} -t retry,ipv6,v2")
    [row] = result["results"]
    assert [entry["result"] for entry in row] == ["succeeded", "succeeded", "unsupported"]
    assert result["log_dir"] == "logs"
    for role, name in {"server": server, "client": client}.items():
        report = report_in(tmp_path / f"logs/{server}_{client}/retry/{role}")
        assert report["effective"]["datapath"] == (name.partition("-")[2] or "udp")


@pytest.mark.parametrize(
    ("server", "client", "clock", "check"),
    [
        ("quiche", "picoquic-xdp", "client", "digest"),
        ("ngtcp2", "ngtcp2", "link-counters", "file"),
    ],
)
def test_bulkgoodput_is_in_upstreams_table_and_json(
    upstream, tmp_path, server, client, clock, check
):
    done, result = upstream(f"-s {server} -c {client} -t bulkgoodput", *SMALL)
    [[measured]] = result["measurements"]
    assert measured["result"] == "succeeded", done.stderr
    assert f"BG: {measured['details']}" in done.stdout
    assert "kernel router" in done.stdout and "kernel router" in result["tests"]["BG"]["desc"]
    samples = [json.loads(file.read_text()) for file in tmp_path.glob("logs/*/*/*/sim/sample.json")]
    assert [(s["clock"], check in s["checks"]) for s in samples] == [(clock, True)] * 2
    mean = sum(sample["goodput_mbps"] for sample in samples) / 2
    # Ten times what upstream's simulated link carries.
    assert mean > 100 and re.fullmatch(rf"{mean:.0f} \(± \d+\) Mbps", measured["details"])


@pytest.mark.parametrize(
    ("test", "least_kbps", "most_kbps"), [("goodput", 8500, 9700), ("crosstraffic", 500, 8500)]
)
def test_upstreams_measurements_show_the_simulated_link(upstream, test, least_kbps, most_kbps):
    done, result = upstream(f"-s picoquic -c picoquic -t {test}")
    [[measured]] = result["measurements"]
    assert measured["result"] == "succeeded", done.stderr
    assert least_kbps < int(measured["details"].split()[0]) < most_kbps


def test_ctrl_c_removes_upstreams_containers_and_networks(engine, tmp_path):
    line = ["upstream", CHECKOUT, "--", "-s", "quiche", "-c", "quiche", "-t", "crosstraffic"]
    environment = {**os.environ, "DOCKER_HOST": engine}
    with subprocess.Popen([*COMMAND, *line], env=environment, cwd=tmp_path) as process:
        try:
            wait_until(lambda: "iperf_client" in docker(f"--host={engine}", "ps"))
            second = quicrig(*line, env=environment, cwd=tmp_path)
        finally:
            process.send_signal(signal.SIGINT)
    assert (second.status, "upstream needs that name" in second.stderr) == (3, True)
    assert process.returncode == 128 + signal.SIGINT
