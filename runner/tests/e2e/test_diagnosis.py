"""One faulty side meets a real stack, and the reason names that side and the cause."""

import json
import re
import subprocess

import pytest

from e2e.gallery import harness
from e2e.gallery.labels import STALLS
from quicrig.basics.resources import ROOT
from support import cli

PEER = "quiche"


def cell_of(fault):
    stall = STALLS[fault]
    return (*((fault, PEER) if stall.role == "server" else (PEER, fault)), stall.test)


@pytest.fixture(scope="module")
def stalled(image, tmp_path_factory):
    harness.build(image("base"))
    folder = tmp_path_factory.mktemp("stalls")
    options = "--jobs 4 --set seed=1 --set timeout=8"
    return folder / "run", harness.meet([*map(cell_of, STALLS)], STALLS, folder, options)


@pytest.mark.parametrize("fault", STALLS)
def test_the_side_and_the_cause(stalled, fault):
    cell, stall = stalled[1][cell_of(fault)], STALLS[fault]
    assert cell["outcome"] == "failed" and stall.words in cell["reason"], cell["reason"]
    assert cell["cause"]["side"] == (stall.role if stall.is_decidable else None), cell["reason"]


def test_a_real_panic_is_quoted_in_place_of_the_last_line(implementations, tmp_path):
    finished = cli.run(tmp_path / "run", f"-s panics -c {PEER} -t transfer", implementations)
    pattern = (
        r"server crashed, and said \"thread .* panicked at .*: out of packets\" on its console"
    )
    assert re.match(pattern, finished.cell()["reason"]), finished.cell()["reason"]


def test_the_terminal_lists_the_packets_with_the_cited_frame_marked(stalled):
    run, cells = stalled
    cell = cells[cell_of("server-freezes")]
    folder = run / cell["attempts"][-1]["logs"]
    last_words = re.search(
        r"Its last datagram held (.*) \(right capture, frames? (\d+)", cell["reason"]
    )
    listed = cli.quicrig("inspect", "--packets", folder).stdout.splitlines()
    assert any(line[0] == "*" and last_words[1] in line for line in filter(None, listed))
    assert re.search(r"#{50} [\d,]{7}$", listed[-1])

    capture = folder / "sim/trace_node_right.pcap"
    rows = json.loads(cli.quicrig("inspect", "--packets", "--json", capture).stdout)["rows"]
    assert last_words[1] in [row[7] for row in rows]


def test_the_manuals_way_to_open_a_capture_with_tshark(stalled):
    run, cells = stalled
    [command] = re.findall(
        r"^docker run .* tshark .*$", (ROOT / "docs/failures.md").read_text(), re.M
    )
    folder = run / cells[cell_of("server-gives-up")]["attempts"][-1]["logs"]
    shown = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert "Reason phrase: out of buffers" in shown.stdout, shown.stderr
