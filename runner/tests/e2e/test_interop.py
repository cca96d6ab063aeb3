"""The built-in stacks against each other, over the simulator."""

import contextlib
import json
import os
import pty
import shlex
import subprocess

import pytest

from support import cli
from support.stacks import TUNED, TUNED_WITH_HTTP3

PAIRS = "-s quiche,picoquic -c quiche,picoquic"


@pytest.fixture(scope="module")
def main_job(tmp_path_factory):
    return cli.run(
        tmp_path_factory.mktemp("main") / "run", f"{PAIRS} -t handshake,transfer --jobs 3"
    )


def test_both_stacks_pass_handshake_and_transfer_in_every_pairing(main_job):
    main_job.assert_passed(8)
    assert "8 of 8 passed" in main_job.stdout
    assert cli.leftovers(main_job.directory) == []


def test_logs_have_upstreams_layout_with_key_logs_and_qlog(main_job):
    for pair in ("quiche_picoquic", "picoquic_quiche"):
        folder = main_job.directory / pair / "transfer"
        assert (folder / "output.txt").is_file()
        for side in ("left", "right"):
            assert (folder / "sim" / f"trace_node_{side}.pcap").stat().st_size > 10 << 20
        for role in ("server", "client"):
            assert "SERVER_HANDSHAKE_TRAFFIC_SECRET" in (folder / role / "keys.log").read_text()
            [qlog] = (folder / role / "qlog").iterdir()
            assert qlog.read_text().count("packet_sent") > 100


def test_upstreams_result_file_lists_every_pair(main_job):
    result = json.loads((main_job.directory / "result.json").read_text())
    assert [[test["result"] for test in pair] for pair in result["results"]] == [
        ["succeeded"] * 2
    ] * 4


def test_a_log_gets_plain_lines_with_the_time_remaining(main_job):
    assert "[8/8] passed" in main_job.stderr
    assert " left)" in main_job.stderr
    assert "\x1b" not in main_job.stderr + main_job.stdout


def test_a_saved_capture_decrypts_on_its_own(main_job):
    capture = main_job.directory / "quiche_picoquic/handshake/sim/trace_node_left.pcap"
    summary = json.loads(cli.quicrig("inspect", capture, "--json").stdout)
    assert (summary["connections"], summary["versions"]) == (1, ["0x00000001"])
    assert summary["undecrypted_packets"] == 0


def test_a_cells_command_runs_it_again_with_its_seed(main_job, tmp_path):
    cell = main_job.cell(server="picoquic", client="quiche", test="handshake")
    again = cli.run(tmp_path / "run", "", *shlex.split(cell["command"])[2:])
    again.assert_passed(1)
    assert again.cells[0]["attempts"][0]["seed"] == cell["attempts"][0]["seed"]


@pytest.mark.parametrize("http", ["0.9", "3"])
def test_servers_keep_to_their_root_and_survive_garbage(implementations, tmp_path, http):
    servers = TUNED_WITH_HTTP3 if http == "3" else TUNED
    line = (
        f"-s {','.join(servers)},quiche-dpdk,quiche-xdp -c pesters -t bulkgoodput --set http={http}"
    )
    finished = cli.run(
        tmp_path / "run", f"{line} --set repetitions=1 --set size=1MiB", implementations
    )
    assert len(finished.cells) == len(servers) + 2
    for cell in finished.cells:
        # The download is checked first; only then is this small file found too short to time.
        assert cell["outcome"] == "passed" or "sampling periods" in cell["reason"], cell["reason"]
        output = (finished.directory / cell["attempts"][0]["logs"] / "output.txt").read_text()
        assert output.count("error: the server refused priv.key") == 4


def test_a_terminal_gets_a_live_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [
        *cli.COMMAND,
        "run",
        "-s",
        "quiche",
        "-c",
        "quiche",
        "-t",
        "longrtt",
        "-l",
        tmp_path / "run",
    ]
    shown = b""
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert process.returncode == 0
    assert shown.count(b"0/1, about ") > 2, "the bar is drawn again and again"
