"""The Rust tests, and the conformance suite over every backend, in the builder images."""

import re

import pytest

from quicrig import resources
from support.cli import docker

SOURCES = f"--volume={resources.IMPLEMENTATIONS}:/src:ro"

PLAIN = "QUICRIG_GSO=off QUICRIG_GRO=off QUICRIG_BATCH=off"
OFFLOADED = "QUICRIG_GSO=on QUICRIG_GRO=on QUICRIG_BATCH=on"
DPDK = "QUICRIG_DATAPATH=dpdk QUICRIG_DPDK_DEVICE="
AF_XDP = f"{DPDK}net_af_xdp,iface=eth0"
MEMIF = f"{DPDK}net_memif,socket=/tmp/memif,socket-abstract=no,role="

# The driver's variables, the reflector's, and something that the driver must have in effect.
LINKS = {
    "udp": (OFFLOADED, OFFLOADED, "batch=on datapath=udp ecn=on gro=on gso=on"),
    "udp-plain": (PLAIN, OFFLOADED, "batch=off datapath=udp ecn=on gro=off gso=off"),
    "udp-gso-only": (f"{PLAIN} QUICRIG_GSO=on", PLAIN, "gro=off gso=on"),
    "udp-batch-only": (f"{PLAIN} QUICRIG_BATCH=on", PLAIN, "batch=on"),
    "udp-no-ecn": ("QUICRIG_ECN=off", OFFLOADED, "ecn=off"),
    "udp-to-dpdk": (OFFLOADED, AF_XDP, "datapath=udp"),
    "dpdk-to-udp": (AF_XDP, OFFLOADED, "driver=net_af_xdp"),
    "dpdk-af-xdp": (AF_XDP, AF_XDP, "driver=net_af_xdp"),
    "dpdk-af-packet": (f"{DPDK}net_af_packet,iface=eth0", OFFLOADED, "driver=net_af_packet"),
    "dpdk-memif": (f"{MEMIF}client", f"{MEMIF}server", "driver=net_memif"),
}


@pytest.fixture(scope="module")
def builder(image):
    capabilities = [f"--cap-add={name}" for name in ("NET_ADMIN", "SYS_ADMIN", "IPC_LOCK")]
    options = ["--detach", "--rm", "--init", "--network=none", *capabilities, SOURCES]
    container = docker("run", *options, image("quiche-builder"), "sleep", "3000")
    yield container
    docker("rm", "--force", container)


@pytest.fixture(scope="module")
def conformance(builder):
    docker(
        "exec",
        builder,
        "cargo",
        "build",
        "--release",
        "--frozen",
        "-p",
        "quicrig-datapath",
        "--example=conformance",
    )
    return "/target/release/examples/conformance"


@pytest.mark.parametrize("package", ["quicrig-datapath", "quicrig-endpoint", "quiche-endpoint"])
def test_unit_tests(builder, package):
    output = docker(
        "exec", builder, "cargo", "test", "--release", "--frozen", "--tests", "-p", package
    )
    assert re.search(r"test result: ok\. [1-9]\d* passed", output), output


@pytest.mark.parametrize("link", LINKS)
def test_conformance(builder, conformance, link):
    driver, reflector, in_effect = LINKS[link]
    output = docker(
        "exec", builder, "bash", "datapath/conformance.sh", conformance, driver, reflector
    )
    assert "conforms with" in output and in_effect in output
