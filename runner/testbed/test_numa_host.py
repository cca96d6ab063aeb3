"""Debian's newest kernel on two NUMA nodes, each with an igb card and a virtio card."""

import signal
from collections.abc import Iterator

import pytest

from support.guests import IOMMU, Guest, Lab, card

VIRTIO = "virtio-net-pci,iommu_platform=on,disable-legacy=on"
# The expander bridges of the two nodes have the buses 0x40 and 0x80.
ON_IGB = """\
format: 1
server: {attachment: port, port: 0000:41:00.0, hugepages: 128M}
client: {attachment: port, port: 0000:81:00.0, hugepages: 128M}
"""
ON_VIRTIO = ON_IGB.replace("1:00.0", "2:00.0")


@pytest.fixture(scope="module")
def numa(lab: Lab) -> Iterator[Guest]:
    options = IOMMU
    for node in (0, 1):
        options += (
            f" -object memory-backend-ram,id=ram{node},size=1536M"
            f" -numa node,nodeid={node},cpus={node},memdev=ram{node}"
            f" -device pxb-pcie,id=bus{node},bus=pcie.0,addr={node + 1},numa_node={node},"
            f"bus_nr={0x40 << node}"
        )
        options += card("numa", 2 * node + 1, "igb", "hubport,hubid=0", f"bus{node}")
        options += card("numa", 2 * node + 2, VIRTIO, "hubport,hubid=1", f"bus{node}")
    with lab.booted("newest", numa=options) as [guest]:
        guest.write("igb.yaml", ON_IGB)
        guest.write("virtio.yaml", ON_VIRTIO)
        yield guest


def effective(cell, role):
    return cell["samples"][0][role]["effective"]


def test_each_datapath_runs_on_virtio_next_to_its_card(numa):
    stacks = "quiche,quiche-xdp,quiche-dpdk"
    with numa.left_as_found():
        finished = numa.bulk(f"-s {stacks} -c {stacks} --same-stack --profile virtio.yaml")
        finished.assert_passed(3)
    _, on_xdp, on_dpdk = finished.cells
    for node, role in enumerate(("server", "client")):
        found = on_xdp["hardware"][role]
        assert (found["driver"], found["numa_node"]) == ("virtio_net", node)
        assert found["cores"] == found["irq_cores"] == [node]
        assert effective(on_xdp, role)["xdp_mode"] == "native"
        assert effective(on_dpdk, role)["driver"] == "net_virtio"
        assert on_dpdk["samples"][0]["costs"][role]["drops"] == {"ring": None}


def test_full_frames_cross_igb_without_a_copy(numa):
    """That driver rounds its buffers down to whole KiB, as the 82599's does."""
    with numa.left_as_found():
        finished = numa.bulk("-s quiche-xdp -c picoquic-xdp --set zerocopy=on --profile igb.yaml")
        finished.assert_passed(1)
    assert {effective(finished.cell(), role)["zerocopy"] for role in ("server", "client")} == {"on"}


def test_dpdk_runs_on_a_core_that_is_far_from_its_card(numa):
    crossed = "--set server.core=1 --set client.core=0"
    with numa.left_as_found():
        finished = numa.bulk(f"-s quiche-dpdk -c quiche {crossed} --profile virtio.yaml")
        finished.assert_passed(1)
    assert finished.cell()["hardware"]["client"]["irq_cores"] == [0]


def test_dpdk_is_refused_the_memory_of_another_node(numa):
    far = numa.write("far.yaml", ON_VIRTIO.replace("}", ", numa_node: 1, cores: 0}", 1))
    refused = numa.attempt("quicrig", "hw", "plan", "--profile", far)
    assert refused.status == 3 and "server.numa_node: DPDK's drivers keep" in refused.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_virtio_cards_come_back_after_a_run_is_stopped(numa, stop):
    with numa.left_as_found() as before:
        line = f"-l {stop.name} -s quiche-dpdk -c picoquic-xdp --profile virtio.yaml"
        process, pid = numa.start_cell(line)
        assert numa.driver_of("0000:42:00.0") == "vfio-pci"
        numa.script(f"kill -{stop.value} {pid}")
        process.communicate(timeout=300)
        if stop == signal.SIGKILL:
            assert numa.state() != before
            numa.run("quicrig", "hw", "restore")
