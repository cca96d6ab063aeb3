"""What is particular to MsQuic: its own sockets, the seam to ours, and what it declines."""

import pytest

from support import cli

SIZE = 16 << 20
BULK = f"-t bulkgoodput --set size={SIZE} --set repetitions=1"


def sides(cell):
    return [cell["samples"][0][role] for role in ("server", "client")]


@pytest.mark.parametrize("switch", ["on", "off"])
def test_its_own_sockets_obey_the_settings_and_are_counted(tmp_path, switch):
    settings = f"--set gso={switch} --set gro={switch} --set rcvbuf=4MiB"
    finished = cli.run(tmp_path / "run", f"-s msquic -c msquic {BULK} {settings}")
    finished.assert_passed(1)
    server, client = sides(finished.cell())
    assert server["effective"]["sockets"] == client["effective"]["sockets"] == "msquic"

    sent, received = server["counters"], client["counters"]
    assert SIZE < received["rx_bytes"] <= sent["tx_bytes"] < 1.5 * SIZE
    assert 1400 < sent["tx_bytes"] / sent["tx_datagrams"] <= 1472
    # The kernel counts a coalesced train as one datagram.
    is_coalesced = received["kernel_datagrams"] < received["rx_datagrams"] / 2
    assert is_coalesced == (switch == "on")


def test_on_our_datapath_it_sends_bursts_and_leaves_the_kernel_alone(tmp_path):
    line = f"-s msquic-dpdk -c msquic-dpdk {BULK} --profile local-memif"
    finished = cli.run(tmp_path / "run", line)
    finished.assert_passed(1)
    server, client = (side["counters"] for side in sides(finished.cell()))
    assert server["tx_datagrams"] > 8 * server["tx_calls"]
    assert server["kernel_datagrams"] == client["kernel_datagrams"] == 0


def test_it_declines_what_the_library_lacks(tmp_path):
    line = "-s msquic -c msquic -t http3,connectionmigration"
    tests = cli.run(tmp_path / "tests", line)
    reno = cli.run(tmp_path / "reno", f"-s msquic -c msquic {BULK} --set cc=reno")
    assert [cell["outcome"] for cell in tests.cells + reno.cells] == ["unsupported"] * 3
