"""The suite `perf` with every stack, datapath and protocol. Nothing here judges speed."""

import csv

import pytest

from quicrig.basics import resources
from support import cli
from support.stacks import IS_FULL, PAPER, REFERENCE, TUNED, among, meet

ONCE = "--set repetitions=1 --set retakes=0"
BRIEF = f"{ONCE} --set duration=0.5"
ALL_FIVE = f"-t perf {BRIEF} --set size=16MiB --set connections=40"
OF_REQUESTS = "-t requestrate,latency,handshakerate"
DEMO = resources.ROOT / "runner/bench/picoquicdemo"
THEIR_CLIENT = """
from quicrig.testcase import Failed, TestCase, Verdict

def check(evidence):
    served = evidence.server.report.perf
    if (served.requests, served.response_bytes) != (1000, 4_000_000):
        raise Failed(f"server counted {served}")
    return Verdict()

TESTS = [TestCase(name="theirs", abbreviation="TH", description="", check=check, files=(),
                  scenario=None, testcase="perf")]
"""


def assert_counted(finished, count, witnesses):
    finished.assert_passed(count)
    for cell in finished.cells:
        [sample] = cell["samples"]
        assert (sample["failed"], sample["unfinished"]) == (0, 0), cell
        assert set(sample["checks"]) == {"lifetime", *witnesses}


BY_SERVER, BY_LINK = ("server-counts", "server-time"), ("link-bytes", "link-time")


@pytest.fixture(scope="module")
def on_sockets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sockets")
    if IS_FULL:
        return meet(folder, TUNED, ALL_FIVE)
    return cli.run(folder / "run", f"{among(TUNED)} --same-stack {ALL_FIVE}"), len(TUNED)


def test_all_five_pass_on_sockets(on_sockets):
    finished, pairs = on_sockets
    assert_counted(finished, 5 * pairs, BY_SERVER + BY_LINK)
    for cell in finished.cells:
        [sample] = cell["samples"]
        if cell["test"] == "idlememory":
            assert 2000 < sample["metrics"]["bytes_per_connection"] < 1_000_000
        # Forty connections, or a thousand in a row, need no more descriptors than one.
        assert all(sample[role]["counters"]["descriptors"] < 20 for role in ("server", "client"))


def test_every_output_has_the_new_figures(on_sockets, tmp_path):
    finished, _ = on_sockets
    assert cli.quicrig("export", finished.directory, "-o", tmp_path / "all.csv").status == 0
    rows = {row["test"]: row for row in csv.DictReader((tmp_path / "all.csv").open())}
    assert float(rows["bulkupload"]["goodput_mbps"]) > 0
    for column in ("metrics.requests_per_s", "metrics.latency_p99_us", "requests"):
        assert float(rows["requestrate"][column]) > 0
    assert float(rows["requestrate"]["costs.server.cpu_us_per_request"]) > 0
    for title in ("Request rate in", "Median latency in", "Handshake rate in", "Memory per"):
        assert title in finished.stdout


@pytest.mark.parametrize(
    ("suffix", "profile", "witnesses"),
    [("-xdp", "local", BY_SERVER + BY_LINK), ("-dpdk", "local-memif", BY_SERVER)],
)
def test_all_five_pass_without_the_kernel(tmp_path, suffix, profile, witnesses):
    # MsQuic reaches these datapaths by code of its own, and the others all by the same.
    stacks = [
        name + suffix
        for name in (TUNED if IS_FULL else ["msquic" if suffix == "-xdp" else "lsquic"])
    ]
    line = f"{among(stacks)} --same-stack {ALL_FIVE} --profile {profile}"
    assert_counted(cli.run(tmp_path / "run", line), 5 * len(stacks), witnesses)


def test_a_client_that_claims_twice_its_requests_fails_all_five(implementations, tmp_path):
    finished = cli.run(tmp_path / "run", f"-s quiche -c overcounts {ALL_FIVE}", implementations)
    assert [(cell["outcome"], cell["samples"]) for cell in finished.cells] == [("failed", [])] * 5
    assert all(cell["cause"]["side"] != "server" for cell in finished.cells)


def test_every_stack_resumes(tmp_path):
    line = f"{among(TUNED)} {'--same-stack' * (not IS_FULL)} -t handshakerate {BRIEF}"
    finished = cli.run(tmp_path / "run", f"{line} --set resume=on --set busy_poll=on")
    assert_counted(finished, len(TUNED) ** (1 + IS_FULL), BY_SERVER + BY_LINK)


def test_stock_servers_are_measured_over_http(tmp_path):
    clients = PAPER if IS_FULL else ["quiche"]
    line = f"-s nginx,debian-quic-go -c {','.join(clients)} {OF_REQUESTS} {BRIEF}"
    finished = cli.run(tmp_path / "run", line)
    assert_counted(finished, 6 * len(clients), BY_LINK)
    assert {cell["settings"]["http"] for cell in finished.cells} == {"0.9"}


def test_each_client_makes_its_requests_in_http3_too(tmp_path):
    line = f"-s nginx -c quiche,lsquic,picoquic -t requestrate {BRIEF} --set http=3"
    assert_counted(cli.run(tmp_path / "run", line), 3, BY_LINK)


def test_picoquicdemo_understands_our_perf_and_we_understand_its(image, tmp_path):
    image("picoquic-library"), image("runtime")
    ours = ",".join(TUNED if IS_FULL else [REFERENCE])
    line = f"--implementations {DEMO} -s picoquicdemo -c {ours} -t requestrate,bulkupload"
    served = cli.run(tmp_path / "served", f"{line} {BRIEF} --set size=16MiB")
    assert_counted(served, 2 * len(ours.split(",")), BY_LINK)
    assert {c["samples"][0]["client"]["effective"]["http"] for c in served.cells} == {"perf"}
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/theirs.py").write_text(THEIR_CLIENT)
    line = f"--implementations {DEMO} -s {ours} -c picoquicdemo -t theirs"
    cli.run(tmp_path / "asked", line, "--testcases", tmp_path / "tests").assert_passed(
        len(ours.split(","))
    )


def test_ten_thousand_connections_are_held(tmp_path):
    stacks = TUNED if IS_FULL else ["lsquic"]
    line = f"{among(stacks)} --same-stack -t idlememory {BRIEF} --set connections=10000"
    assert_counted(cli.run(tmp_path / "run", line), len(stacks), BY_SERVER + BY_LINK)


def test_a_download_larger_than_memory_is_verified(tmp_path):
    line = f"{among(TUNED)} --same-stack -t bulkgoodput {ONCE} --set max_memory=128MiB"
    finished = cli.run(tmp_path / "run", f"{line} --set size=256MiB --set file_size=3000001")
    finished.assert_passed(len(TUNED))
    for [sample] in (cell["samples"] for cell in finished.cells):
        assert sample["bytes"] == 256 << 20 and "digest" in sample["checks"]
