"""What keeps the next stack cheap to add."""

import re
import shutil

import pytest

from quicrig.basics import resources
from quicrig.stacks.entries import built_in_entries, stacks_of
from quicrig.stacks.images import all_recipes

IO_CALLS = re.compile(
    r"UdpSocket|\bSocket::|\b(sendm?msg|recvm?msg|sendto|recvfrom|rte_\w+|xsk_\w+)\("
)
ADAPTERS = {
    name
    for name in built_in_entries()
    if (resources.IMPLEMENTATIONS / name / "Cargo.toml").exists()
}
# The library does its own I/O on kernel sockets, and the adapter wraps those calls to count them.
OWN_SOCKETS = {"msquic"}


@pytest.mark.parametrize("stack", sorted(ADAPTERS - OWN_SOCKETS))
def test_an_adapter_holds_no_socket_xdp_or_dpdk_code(stack):
    files = [f for f in (resources.IMPLEMENTATIONS / stack / "src").rglob("*") if f.is_file()]
    assert files
    assert [file.name for file in files if IO_CALLS.search(file.read_text())] == []


def test_a_new_folder_is_a_new_stack(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("target")
    copy = shutil.copytree(resources.IMPLEMENTATIONS, tmp_path / "copy", ignore=ignored)
    shutil.copytree(copy / "picoquic", copy / "otter")
    monkeypatch.setattr(resources, "IMPLEMENTATIONS", copy)
    assert {"otter", "otter-xdp", "otter-dpdk"} <= stacks_of(built_in_entries()).keys()
    assert "otter/src/main.rs" in all_recipes(built_in_entries())["otter"].contents()
