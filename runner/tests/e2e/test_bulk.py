"""`bulkgoodput` on the two local profiles. Nothing here judges speed; `make bench` does."""

import pytest

from support import cli

SMALL = "-t bulkgoodput --set size=32MiB --set repetitions=1"


def sides(cell):
    return [cell["samples"][0][role] for role in ("server", "client")]


def test_a_sweep_switches_each_offload_and_interleaves_repetitions(tmp_path):
    settings = "--sweep server.gso=on,off --set gro=off --set batch=off --set rcvbuf=4MiB"
    line = f"-s picoquic -c quiche -t bulkgoodput --set size=8MiB --set repetitions=2 {settings}"
    finished = cli.run(tmp_path / "run", line, "--set=retakes=0")
    finished.assert_passed(2)
    order = [
        line.split("server.gso=")[1][:2]
        for line in finished.stderr.splitlines()
        if "] passed" in line
    ]
    assert order == ["on", "of", "on", "of"]
    for cell in finished.cells:
        server, client = sides(cell)
        per_call = server["counters"]["tx_datagrams"] / server["counters"]["tx_calls"]
        assert per_call > 2 if cell["settings"]["server.gso"] == "on" else per_call == 1
        assert client["counters"]["rx_calls"] == client["counters"]["rx_datagrams"]
        assert client["effective"]["rcvbuf"] == str(4 << 20)


@pytest.mark.parametrize("sink", ["hash", "file"])
def test_one_flipped_byte_fails(implementations, tmp_path, sink):
    line = f"-s flips -c quiche,picoquic {SMALL} --set sink={sink}"
    finished = cli.run(tmp_path / "run", line, implementations)
    assert (finished.status, len(finished.cells)) == (1, 2)
    for cell in finished.cells:
        assert (cell["outcome"], cell["samples"]) == ("failed", [])
        assert "differ" in cell["reason"]


def test_a_stock_client_is_timed_by_the_link_with_its_offloads_restored(implementations, tmp_path):
    line = "-s stock -c reports-offload -t bulkgoodput --set retakes=0 --set repetitions=1"
    finished = cli.run(
        tmp_path / "run",
        line,
        implementations,
    )
    finished.assert_passed(1)
    [sample] = finished.cells[0]["samples"]
    assert (sample["clock"], sample["sampling_period_ms"], sample["verified"]) == (
        "link-counters",
        2,
        True,
    )
    logs = finished.directory / finished.cells[0]["attempts"][0]["logs"]
    assert "tx-checksumming: on" in (logs / "client/offload.txt").read_text()


def test_a_file_that_came_over_tcp_fails(implementations, tmp_path):
    finished = cli.run(tmp_path / "run", f"-s uses-tcp -c uses-tcp {SMALL}", implementations)
    cell = finished.cell(outcome="failed", samples=[])
    assert "TCP segments from the link, but QUIC must carry" in cell["reason"]


IMPATIENT = """
import dataclasses
from quicrig.planning.catalog import load_tests

bulk = load_tests()["bulkgoodput"]
TESTS = [dataclasses.replace(bulk, name="impatient", abbreviation="IP", timeout_s=2)]
"""


def test_a_slow_image_gets_overtime_and_a_logging_one_a_warning(implementations, tmp_path):
    """The transfer takes over 4 s, and its timeout is 2.8 s."""
    (tmp_path / "own").mkdir()
    (tmp_path / "own/impatient.py").write_text(IMPATIENT)
    line = "-s crawls -c logs-packets -t impatient --set size=10MiB --set repetitions=1"
    finished = cli.run(tmp_path / "run", line, implementations, "--testcases", tmp_path / "own")
    finished.assert_passed(1)
    assert finished.cell()["samples"][0]["duration_s"] > 4
    [warning] = [each for each in finished.cell()["warnings"] if "of logs" in each]
    logs = finished.directory / finished.cell()["attempts"][0]["logs"]
    [qlog] = logs.glob("client/qlog/*")
    assert warning.startswith("the client wrote ")
    assert float(warning.split()[3]) == pytest.approx(qlog.stat().st_size / 2**20, abs=0.1)


def test_an_impossible_report_is_no_sample(implementations, tmp_path):
    finished = cli.run(tmp_path / "run", f"-s quiche -c boasts {SMALL}", implementations)
    cell = finished.cell()
    assert (cell["outcome"], cell["samples"]) == ("failed", [])
    assert "which no link delivers" in cell["reason"]


def test_a_setting_that_is_not_in_effect_is_an_error(implementations, tmp_path):
    line = f"-s ignores-settings -c quiche {SMALL} --set gso=off"
    finished = cli.run(tmp_path / "run", line, implementations)
    assert finished.status == 3
    assert finished.cell()["reason"] == "gso=off was asked for, but the server ran with on"


def test_a_setting_that_is_only_said_to_be_in_effect_is_an_error(implementations, tmp_path):
    line = f"-s hides-gso -c quiche {SMALL} --set server.gso=off"
    cell = cli.run(tmp_path / "run", line, implementations).cell(outcome="error", samples=[])
    assert cell["reason"].startswith("the server reported gso=off, but its ")


def test_a_server_that_reports_no_gaps_keeps_its_outcome(implementations, tmp_path):
    line = f"-s lacks-gaps-xdp -c quiche {SMALL} --collect gaps"
    cell = cli.run(tmp_path / "run", line, implementations).cell(outcome="passed")
    assert any("no `gaps_ns`" in warning for warning in cell["warnings"])


OWN = {
    "_shared.py": "SIZES = (1 << 20, 2 << 20)",
    "own.py": """
import dataclasses
from _shared import SIZES
from quicrig.checks import require_files
from quicrig.planning.catalog import load_tests
from quicrig.testcase import TestCase, Verdict

def check(evidence):
    require_files(evidence)
    assert tuple(file.size for file in evidence.files.values()) == SIZES
    return Verdict()

bulk = load_tests()["bulkgoodput"]
TESTS = [
    TestCase(name="two", abbreviation="T", description="", check=check, files=SIZES, scenario=None),
    dataclasses.replace(bulk, name="brief", abbreviation="BR", files=SIZES[:1], repetitions=3),
]
""",
}


@pytest.fixture
def own_tests(tmp_path):
    for name, text in OWN.items():
        (tmp_path / name).write_text(text)
    return f"--testcases={tmp_path}"


def test_a_users_direct_test_keeps_its_files_and_gets_its_downloads(own_tests, tmp_path):
    line = "-s quiche -c quiche -t two,brief --set size=4MiB --set repetitions=1"
    cli.run(tmp_path / "run", line, own_tests).assert_passed(2)


def test_a_file_grows_while_its_transfers_are_too_short(own_tests, tmp_path):
    cell = cli.run(tmp_path / "run", "-s quiche -c quiche -t brief", own_tests).cell()
    assert [sample["bytes"] >> 20 for sample in cell["samples"]] == [1, 2, 4, 4, 4, 4]


def test_dpdks_parameters_can_be_swept(tmp_path):
    settings = "--sweep dpdk_burst=8,64 --set dpdk_descriptors=1024"
    line = f"-s quiche-dpdk -c quiche-dpdk --profile local-memif {SMALL} {settings}"
    finished = cli.run(tmp_path / "run", line)
    finished.assert_passed(2)
    for cell in finished.cells:
        for side in sides(cell):
            assert cell["settings"].items() >= {("dpdk_burst", side["effective"]["dpdk_burst"])}
        received = sides(cell)[1]["counters"]
        assert received["rx_datagrams"] / received["rx_calls"] <= int(
            cell["settings"]["dpdk_burst"]
        )


def test_what_the_host_cannot_give_is_an_error(tmp_path):
    finished = cli.run(tmp_path / "run", f"-s quiche -c quiche {SMALL} --set server.rcvbuf=8GiB")
    assert finished.cell()["outcome"] == "error"
    assert "rcvbuf=8589934592 was asked for" in finished.cell()["reason"]


def test_too_little_space_is_refused_before_the_run(tmp_path):
    line = "run -s quiche -c quiche -t bulkgoodput --set size=16TiB --set sink=file"
    finished = cli.quicrig(*line.split(), "-l", tmp_path / "run")
    assert finished.status == 3
    assert "too little space" in finished.stderr
    assert not (tmp_path / "run").exists()
