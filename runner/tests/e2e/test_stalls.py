"""An open loop against a real server that is stopped for a fifth of every second."""

import json

import pytest

from quicrig.results.histograms import percentile
from support import cli
from support.variants import derive

STOPPED_US = 200_000
ENTRYPOINT = """
bash /usr/local/bin/entrypoint.sh &
server=$!
trap 'kill -CONT $server; kill $server; wait $server; exit' TERM
while sleep 0.8 & wait $!; do kill -STOP $server; sleep 0.2; kill -CONT $server; done
"""


def test_a_known_stall_shows_in_the_open_loop_and_hides_in_the_closed_one(image, tmp_path):
    name = "quicrig-test/stalling:latest"
    derive(image("quiche"), {name: {"Entrypoint": ["bash", "-c", ENTRYPOINT]}}, tmp_path)
    (tmp_path / "stacks.json").write_text(json.dumps({"stalling": {"image": name}}))
    line = f"--implementations {tmp_path / 'stacks.json'} -s stalling -c quiche -t latency"
    line += " --set repetitions=1 --set retakes=0"
    opened = cli.run(tmp_path / "open", f"{line} --set load=1000")
    opened.assert_passed(1)
    [sample] = opened.cell()["samples"]
    assert (sample["requests"], sample["unfinished"]) == (3000, 0)
    # A request that is planned within a stop waits for the rest of it.
    for percent in (90, 95, 99):
        expected_us = STOPPED_US * (percent - 80) / 20
        assert percentile(sample["latencies_us"], percent) == pytest.approx(expected_us, rel=0.15)
    assert sample["metrics"]["latency_p999_us"] == pytest.approx(STOPPED_US, rel=0.15)
    assert sample["metrics"]["latency_p50_us"] < STOPPED_US / 20
    closed = cli.run(tmp_path / "closed", f"{line} --set duration=1.5").cell()["samples"][0]
    assert closed["metrics"]["latency_p99_us"] < STOPPED_US / 20 < closed["latencies_us"][-1][0]
