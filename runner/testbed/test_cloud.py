"""A virtual machine as a cloud makes it: no IOMMU, and virtio cards with leased addresses.

Its two cards lie in two subnets. The lab's container routes between them, and takes packets with
the offloads that a hypervisor does.
"""

import json
from collections.abc import Iterator

import pytest

from quicrig.basics import resources
from support import cli
from support.guests import SMALL_BULK, TUN, Guest, Lab, card

SUBNETS = (1, 2)


def profile(is_allowed: bool) -> str:
    text = (
        (resources.PROFILES / "cloud.yaml")
        .read_text()
        .replace("hugepages: 1GiB", "hugepages: 128M")
    )
    for role, subnet in zip(("server", "client"), SUBNETS, strict=True):
        text = text.replace(f"{role}.example", "local").replace("ens5", f"enp{subnet}s0", 1)
    return text.replace("# allow_no_iommu", "allow_no_iommu") if is_allowed else text


@pytest.fixture(scope="module")
def cloud(lab: Lab) -> Iterator[Guest]:
    assert TUN.exists(), f"this test needs {TUN}: modprobe tun"
    options = ""
    for n in SUBNETS:
        lab.script(f"""
            ip tuntap add tap{n} mode tap vnet_hdr
            ip address add 10.9.{n}.1/24 dev tap{n}
            ip link set tap{n} up
        """)
        options += card("cloud", n, "virtio-net-pci", f"tap,ifname=tap{n},script=no,downscript=no")
    with lab.booted(cloud=options) as [guest]:
        for n in SUBNETS:
            guest.script(f"""
                ip link set enp{n}s0 up
                ip address add 10.9.{n}.77/24 dev enp{n}s0 valid_lft 86400 preferred_lft 86400
                ip route add default via 10.9.{n}.1 dev enp{n}s0 proto dhcp metric {n}00
                until ip -6 address show dev enp{n}s0 -tentative | grep -q inet6; do sleep 1; done
            """)
        guest.write("wary.yaml", profile(is_allowed=False))
        guest.write("cloud.yaml", profile(is_allowed=True))
        yield guest


def test_each_datapath_keeps_the_addresses_and_goes_through_the_gateway(cloud):
    pairs = "-s quiche,quiche-xdp,quiche-dpdk -c picoquic-dpdk"
    with cloud.left_as_found():
        finished = cloud.bulk(f"{pairs} --profile cloud.yaml")
        finished.assert_passed(3)
    assert "a DPDK image can reach all memory" in finished.stderr
    server = finished.cells[0]["hardware"]["server"]
    assert (server["ipv4"], server["gateway"]) == ("10.9.1.77/24", "10.9.1.1")
    exported = cli.quicrig("export", finished.directory)
    assert "virtio_net" in exported.stdout and "10.9." not in exported.stdout


def test_dpdk_is_refused_without_consent_and_told_the_risk(cloud):
    with cloud.left_as_found():
        line = f"-s quiche-dpdk -c quiche {SMALL_BULK} --profile wary.yaml"
        refused = cloud.attempt("quicrig", "run", *line.split())
    assert refused.status == 3
    assert (
        "`allow_no_iommu: true`" in refused.stderr and "all of the host's memory" in refused.stderr
    )


def test_doctor_tries_what_it_may_and_names_no_host_or_address(cloud):
    with cloud.left_as_found():
        examined = cloud.attempt("quicrig", "doctor", "--profile=wary.yaml", "--prove=report.txt")
    report = cloud.run("cat", "report.txt")
    print(report)
    assert examined.status == 3
    assert report.count("ok: full-size frames cross") == 4 and report.count("not tried") == 2
    assert "virtio_net (emulated)" in report and "no IOMMU" in report
    for private in ("10.9.", "52:54:", "enp1s0", "0000:0", "cloud"):
        assert private not in report


def count_blocked(lab: Lab, version: bytes) -> int:
    counted = lab.script(f"tcpdump --count -r /state/blocked.pcap 'udp[9:4] = 0x{version.hex()}'")
    return int(counted.split()[0])


def test_a_client_waits_for_a_switch_that_blocks_its_port_after_a_reset(cloud):
    """The block begins as the client's card goes to DPDK."""
    line = f"run -l blocked -s picoquic -c picoquic-dpdk {SMALL_BULK} --profile cloud.yaml"
    with cloud.left_as_found():
        process, pid = cloud.start("quicrig", *line.split())
        cloud.script(f"""
            until [ -d /run/quicrig/nodes-client ] && docker ps -aq -f name=-client- | grep -q .; do
              kill -0 {pid}; sleep 1
            done
        """)
        cloud.lab.script("""
            ip rule add iif tap2 blackhole
            tcpdump -i tap2 -Z root -w /state/blocked.pcap udp dst port 443 & sleep 45
            kill $!; wait
            ip rule del iif tap2 blackhole
        """)
        output, _ = process.communicate(timeout=300)
    [cell] = json.loads(cloud.run("cat", "blocked/run.json"))["cells"]
    assert [attempt["outcome"] for attempt in cell["attempts"]] == ["passed"], output
    assert cell["attempts"][0]["duration_s"] > 45
    # A handshake would outlast the block too, but with its timers backed off.
    assert count_blocked(cloud.lab, version=b"WAIT") > 0
    assert count_blocked(cloud.lab, version=b"\0\0\0\1") == 0
