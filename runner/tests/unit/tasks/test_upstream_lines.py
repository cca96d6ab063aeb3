"""Command lines from upstream's README and workflows, up to the point where they need Docker."""

import pytest

from quicrig.planning.selection import entries_of
from quicrig.results.model import Selection
from support.cli import invoke


@pytest.mark.parametrize(
    "line",
    [
        "-s quic-go -c ngtcp2 -t handshake,transfer",
        "--protocol quic --client neqo --server s2n-quic --log-dir l --json r.json -t onlyTests",
        "-d -m -f true -r mvfst=mine,quiche=other -i mvfst -n mvfst,quiche -t onlyMeasurements",
    ],
)
def test_upstreams_command_lines_are_accepted(tmp_path, line):
    no_engine = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}
    finished = invoke("run", *line.split(), env=no_engine, cwd=tmp_path)
    assert (finished.status, "Docker engine is not running" in finished.stderr) == (3, True)


def test_only_the_named_ones_of_upstreams_stacks_join_a_run():
    entries = entries_of(Selection(servers=["Quic-Go", "quiche"], replacements=["neqo=mine"]))
    assert {name: entries[name].image for name in ("quic-go", "quiche", "neqo")} == {
        "quic-go": "martenseemann/quic-go-interop:latest",
        "quiche": "quicrig/quiche",
        "neqo": "mine",
    }
    assert "mvfst" not in entries
