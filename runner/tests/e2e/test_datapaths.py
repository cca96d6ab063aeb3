"""`bulkgoodput` with every tuned stack on every datapath. Nothing here judges speed."""

import re
from collections import Counter
from pathlib import Path

import pytest

from support import cli
from support.stacks import PAPER, REFERENCE, TUNED, among, meet

SMALL = "-t bulkgoodput --set size=16MiB --set repetitions=1 --set retakes=0"
HAS_VAES = "vaes" in Path("/proc/cpuinfo").read_text().split()
IN_EFFECT = {
    "udp": {"gso": "on", "gro": "on"},
    "xdp": {"driver": "veth", "xdp_mode": "native", "zerocopy": "off"},
    "dpdk": {"driver": "net_af_xdp"},
}


def sides(finished):
    """Each endpoint's stack, with what it reported."""
    for cell in finished.cells:
        for sample in cell["samples"]:
            yield from ((cell[role], sample[role]) for role in ("server", "client"))


def assert_verified_on_a_veth(finished, count):
    finished.assert_passed(count)
    for cell in finished.cells:
        [sample] = cell["samples"]
        assert sample["verified"] and sample["clock"] == "client"
        assert set(sample["checks"]) == {"digest", "lifetime", "link-bytes", "link-time"}
    for stack, side in sides(finished):
        assert (
            IN_EFFECT.get(stack.rpartition("-")[2], IN_EFFECT["udp"]).items()
            <= side["effective"].items()
        )


@pytest.fixture(scope="module")
def papers_matrix(tmp_path_factory):
    stacks = [*PAPER, *(f"{name}-dpdk" for name in PAPER)]
    return meet(tmp_path_factory.mktemp("paper"), stacks, SMALL)


def test_the_pairs_of_the_paper_pass_on_a_veth(papers_matrix):
    assert_verified_on_a_veth(*papers_matrix)


def test_a_run_records_each_library_and_image(papers_matrix):
    for name, stack in papers_matrix[0].recorded["stacks"].items():
        own, *others = stack["libraries"]
        assert own["name"].casefold() == name.partition("-")[0]
        assert (own["version"], own["origin"]) == (stack["version"], stack["origin"])
        assert ("third party" in own["origin"]) == name.startswith(("lsquic", "picoquic"))
        assert all(library["version"] and library["origin"] for library in others)
        assert {"DPDK", "libxdp"} < {library["name"] for library in others}
        assert stack["image_id"].startswith("sha256:")


def test_dpdk_pairs_pass_on_a_memif_without_the_kernel(tmp_path):
    stacks, line = [f"{name}-dpdk" for name in PAPER], f"{SMALL} --profile local-memif"
    finished, pairs = meet(tmp_path, stacks, line, f"{REFERENCE}-dpdk")
    finished.assert_passed(pairs)
    for _, side in sides(finished):
        assert side["effective"]["driver"] == "net_memif"
        assert side["effective"]["hugepages"] in ("on", "off")
        assert side["counters"]["kernel_datagrams"] == 0
    for sample in (sample for cell in finished.cells for sample in cell["samples"]):
        assert [sample[role]["effective"]["zerocopy"] for role in ("server", "client")] == [
            "on",
            "off",
        ]


@pytest.fixture(scope="module")
def on_xdp(tmp_path_factory):
    stacks = [REFERENCE, *(f"{name}-xdp" for name in TUNED)]
    return meet(tmp_path_factory.mktemp("xdp"), stacks, SMALL)


def test_xdp_passes_against_itself_and_kernel_sockets(on_xdp):
    assert_verified_on_a_veth(*on_xdp)


def test_the_manuals_table_of_differences_is_what_the_stacks_report(on_xdp):
    manual = (Path(__file__).parents[3] / "docs/images.md").read_text()
    table = re.search(r"^\| Key \| lsquic.*?\n\n", manual, re.MULTILINE | re.DOTALL)[0]
    (_, *names), *rows = (
        re.findall(r"\w[\w-]*", line) for line in table.splitlines() if " " in line
    )
    assert set(names) == set(TUNED) and len(rows) == 8
    if HAS_VAES:
        rows[-1][1:] = ["intel-ipsec-mb"] * len(names)
    for column, name in enumerate(names, 1):
        cell = on_xdp[0].cell(server=f"{name}-xdp", client=f"{name}-xdp")
        effective = cell["samples"][0]["server"]["effective"]
        assert [effective[row[0]].split()[0] for row in rows] == [row[column] for row in rows], name
        assert 1200 <= int(effective["largest_packet"]) <= 1472


def test_a_librarys_own_cipher_understands_the_one_that_replaces_it(tmp_path):
    line = f"{among(['msquic', 'picoquic'])} --same-stack {SMALL} --sweep cipher=aes128,aes256"
    finished = cli.run(tmp_path / "run", f"{line} --set server.aes=off")
    assert_verified_on_a_veth(finished, 4)
    is_replaced = [
        side["effective"]["cipher_code"] == "intel-ipsec-mb" for _, side in sides(finished)
    ]
    assert is_replaced == [False, HAS_VAES] * 4


def test_zero_copy_that_the_driver_lacks_is_an_error(tmp_path):
    finished = cli.run(tmp_path / "run", f"-s quiche-xdp -c quiche {SMALL} --set zerocopy=on")
    assert finished.cell()["outcome"] == "error"
    assert "zerocopy=on was asked for" in finished.cell()["reason"]


def test_an_mtu_beyond_the_drivers_own_xdp_is_warned_of(tmp_path):
    finished = cli.run(tmp_path / "run", f"-s quiche-xdp -c quiche {SMALL} --set mtu=3700")
    finished.assert_passed(1)
    assert finished.cell()["samples"][0]["server"]["effective"]["xdp_mode"] == "generic"
    assert any("server: AF_XDP ran in generic mode" in w for w in finished.cell()["warnings"])


def test_quiceh_speaks_both_versions_on_every_datapath(tmp_path):
    pairs = f"{among(['quiceh', 'quiceh-xdp', 'quiceh-dpdk'])} --same-stack"
    sweeps = "--sweep version=1,vreverso --sweep http=0.9,3"
    finished = cli.run(tmp_path / "run", f"{pairs} {SMALL} {sweeps}")
    assert_verified_on_a_veth(finished, 12)
    spoken = Counter((stack, side["effective"]["version"]) for stack, side in sides(finished))
    assert {version for _, version in spoken} == {"1", "vreverso"}
    assert list(spoken.values()) == [4] * 6


def test_a_pair_that_cannot_speak_vreverso_is_skipped(tmp_path):
    finished = cli.run(tmp_path / "run", f"-s quiceh -c quiche {SMALL} --sweep version=1,vreverso")
    assert [(cell["outcome"], cell["reason"]) for cell in finished.cells] == [
        ("passed", ""),
        ("skipped", "quiche cannot speak VReverso"),
    ]


@pytest.mark.parametrize(
    "settings", ["--set http=3 --sweep sink=file,none", "--set sink=file --sweep cc=bbr,reno"]
)
def test_settings_work_in_quiche_and_picoquic(tmp_path, settings):
    finished = cli.run(tmp_path / "run", f"{among(['quiche', 'picoquic'])} {SMALL} {settings}")
    finished.assert_passed(8)
    for cell in finished.cells:
        assert cell["samples"][0]["verified"] == (cell["settings"]["sink"] != "none")


def test_no_endpoint_keeps_the_file_in_memory(tmp_path):
    line = f"{among(TUNED)} --same-stack -t bulkgoodput --set size=256MiB"
    line += " --set repetitions=1 --set retakes=0"
    finished = cli.run(tmp_path / "run", line)
    finished.assert_passed(len(TUNED))
    for _, side in sides(finished):
        assert 0 < side["counters"]["private_memory_bytes"] < 128 << 20
