"""All 23 interop tests with real stacks, on every datapath."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from quicrig.planning.catalog import load_tests, select_tests
from support import cli
from support.stacks import IS_FULL, REFERENCE, TUNED, among, meet

QUICHE_LACKS = dict.fromkeys(("ecn", "v2", "connectionmigration"), "unsupported")
# By server and client: every outcome that is not a pass. docs/images.md gives the reasons.
EXCEPTIONS = {
    ("picoquic", "picoquic"): {},
    ("picoquic-xdp", "quiche"): QUICHE_LACKS
    | dict.fromkeys(("chacha20", "keyupdate"), "unsupported"),
    ("quiche", "picoquic-dpdk"): QUICHE_LACKS
    | dict.fromkeys(("rebind-port", "rebind-addr"), "failed"),
}
QUINN_LACKS = dict.fromkeys(("http3", "v2", "connectionmigration"), "unsupported")
QUINN_CLIENT_LACKS = QUINN_LACKS | dict.fromkeys(
    ("chacha20", "versionnegotiation", "amplificationlimit"), "unsupported"
)
EXCEPTIONS |= {("libngtcp2", "libngtcp2"): {}, ("quinn-proto", "quinn-proto"): QUINN_CLIENT_LACKS}
if IS_FULL:
    EXCEPTIONS |= {
        ("libngtcp2", "picoquic"): {"v2": "failed"},
        ("picoquic", "libngtcp2"): {},
        ("quinn-proto", "picoquic"): QUINN_LACKS | {"amplificationlimit": "failed"},
        ("picoquic", "quinn-proto"): QUINN_CLIENT_LACKS,
    }
INTEROP = [test.name for test in select_tests(["interop"], load_tests())]
# Fifty handshakes on a link that loses a third of all datagrams. They take minutes, and a correct
# stack may run out of luck.
UNLUCKY = {"handshakeloss", "handshakecorruption"}


def chosen_for(pair):
    is_whole = IS_FULL or pair == (REFERENCE, REFERENCE)
    return [name for name in INTEROP if is_whole or name not in UNLUCKY]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, image):
    folder = tmp_path_factory.mktemp("suite")
    for name in ("sim", *TUNED):
        image(name)

    lines = {
        pair: f"-s {pair[0]} -c {pair[1]} -t {','.join(chosen_for(pair))} --set seed=1"
        " --jobs 4 --retries 1"
        for pair in EXCEPTIONS
    }
    lines["measured",] = "-s quiche -c picoquic -t goodput,crosstraffic --set repetitions=1"
    lines["refused",] = f"-s picoquic -c {','.join(TUNED)} -t V --set timeout=8"
    # They mostly wait, so the pairs run side by side, and the rest beside the slowest pair.
    with ThreadPoolExecutor(3) as pool:
        done = pool.map(lambda key: cli.run(folder / "_".join(key), lines[key]), lines)
        return dict(zip(lines, done, strict=True))


@pytest.mark.parametrize("pair", EXCEPTIONS, ids="_".join)
def test_every_verdict(runs, pair):
    cells = runs[pair].cells
    assert [cell["test"] for cell in cells] == chosen_for(pair) and len(INTEROP) == 23
    others = {cell["test"]: cell["outcome"] for cell in cells if cell["outcome"] != "passed"}
    assert others == EXCEPTIONS[pair], runs[pair].stdout
    flaky = {cell["test"]: cell["attempts"][0]["reason"] for cell in cells if cell["flaky"]}
    assert flaky.keys() < UNLUCKY, flaky


def test_the_tuned_stacks_pass_the_core_tests(tmp_path):
    tests = ["handshake", "transfer", "retry", "resumption", "zerortt", *["multiplexing"] * IS_FULL]
    finished, pairs = meet(tmp_path, TUNED, f"-t {','.join(tests)} --set seed=1")
    finished.assert_passed(len(tests) * pairs)


def test_each_tuned_stack_raises_its_limit_of_streams(tmp_path):
    line = f"{among(TUNED)} --same-stack -t multiplexing --set seed=1"
    cli.run(tmp_path / "run", line).assert_passed(len(TUNED))


def test_a_clients_library_must_itself_give_up_a_refused_version(runs):
    finished = runs["refused",]
    others = {c["client"]: c["reason"] for c in finished.cells if c["outcome"] != "passed"}
    assert list(others) == ["quiceh", "quinn-proto"]
    assert "went on with the version" in others["quiceh"]
    assert finished.cell(client="quinn-proto")["outcome"] == "unsupported"


def test_crosstraffic_reports_both_flows_on_one_link(runs):
    finished = runs["measured",]
    finished.assert_passed(2)
    [alone], [shared] = (cell["samples"] for cell in finished.cells)
    assert alone["clock"] == "capture" and 0 < alone["goodput_mbps"] < 10
    assert 0 < shared["tcp_goodput_mbps"] < 10 - shared["goodput_mbps"]
