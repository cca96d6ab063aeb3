"""Whole ports, and VFs that exist already, on a host that someone has configured."""

import contextlib
import json
from collections.abc import Iterator

import pytest

from support import cli
from support.guests import DEVICES, Guest

# QEMU's port sends a GSO batch as one datagram, so the kernel has to split it.
PORTS = """\
format: 1
server:
  attachment: port
  port: 01:00.0
  allow_port_in_use: true
  ipv4: 10.7.0.1
  hugepages: 128M
  tuning: {rmem_max: 8M, offloads: {tx-udp-segmentation: off}, rings: {rx: 1024}, irq_cores: 0}
client:
  attachment: port
  port: enp2s0
  ipv4: 10.7.0.7
  hugepages: 128M
  tuning: {offloads: {gro: off, tx-udp-segmentation: off}}
"""
ONE_CARD = """\
format: 1
server: {attachment: vf, port: enp1s0, vf: 1, mac: 02:00:00:00:00:11, hugepages: 128M,
  allow_shared_port: true}
client: {attachment: vf, port: enp1s0, vf: 2, spoof_check: off, hugepages: 128M,
  allow_shared_port: true}
"""
VANDAL = "ip link set eth0 down name mine mtu 1300; ethtool -K mine sg off; echo vandal; exit 3"


@pytest.fixture(scope="module", autouse=True)
def _configured(solo: Guest) -> None:
    solo.script("""
        ip link set enp1s0 name lab0 mtu 4000 txqueuelen 500 alias 'to the switch'
        ip link property add dev lab0 altname uplink
        ethtool -K lab0 tso off
        ethtool -G lab0 tx 512
        ethtool -C lab0 rx-usecs 20
        echo 2 > /proc/sys/net/ipv4/conf/lab0/rp_filter
        ip link set lab0 up
        ip address add 10.1.0.1/24 broadcast + dev lab0
        ip address add fd00:1::1/64 dev lab0 nodad
        ip route add 10.2.0.0/16 via 10.1.0.9 metric 7
        ip route add fd00:2::/64 via fd00:1::9 table 9
        ip neighbour add 10.1.0.9 lladdr 02:00:00:00:00:09 dev lab0
        until ip -6 address show dev lab0 scope link -tentative | grep -q inet6; do sleep 1; done
    """)


@pytest.fixture(scope="module")
def stock(solo: Guest) -> str:
    """The option that brings in `stock`, which is quiche without its labels, and `vandal`."""
    [quiche] = solo.run("docker", "images", "quicrig/quiche", "--quiet", "--no-trunc").split()[:1]
    changes = {
        "stock": "LABEL org.quicrig.contract= org.quicrig.datapaths= org.quicrig.settings=",
        "vandal": f"ENTRYPOINT {json.dumps(['sh', '-c', VANDAL])}",
    }
    for name, image in (("stock", quiche), ("vandal", "stock")):
        container = solo.run("docker", "create", image).strip()
        solo.run("docker", "commit", "--change", changes[name], container, name)
        solo.run("docker", "rm", container)
    file = solo.write("stacks.json", json.dumps({name: {"image": name} for name in changes}))
    return f"--implementations {file}"


@contextlib.contextmanager
def spare_vfs(guest: Guest) -> Iterator[str]:
    """Gives the profile for the second and third. The first is someone else's."""
    guest.script(f"""
        echo 3 > {DEVICES}/0000:01:00.0/sriov_numvfs
        udevadm settle
        ip link set lab0 vf 2 mac 02:00:00:00:00:77
        echo 0000:01:10.4 | tee /sys/bus/pci/drivers/igbvf/{{unbind,bind}}
        udevadm settle
        ip link set $(ls {DEVICES}/0000:01:10.0/net) up
        sleep 10
    """)
    try:
        yield guest.write("one-card.yaml", ONE_CARD.replace("enp1s0", "uplink"))
    finally:
        guest.script(f"echo 0 > {DEVICES}/0000:01:00.0/sriov_numvfs; sleep 10")


def test_dpdk_runs_on_whole_ports_while_a_third_captures(solo):
    profile = solo.write("captured.yaml", PORTS + "capture: {port: enp3s0, snap_length: 100}\n")
    with solo.left_as_found():
        finished = solo.bulk(f"-s quiche-dpdk -c picoquic-dpdk --profile {profile}")
        finished.assert_passed(1)
    cell = finished.cell()
    assert cell["link"] == "port to port, over a wire"
    assert cell["samples"][0]["client"]["effective"]["driver"] == "net_e1000_igb"
    assert cell["samples"][0]["client"]["effective"]["pause"] == cell["hardware"]["client"]["pause"]
    capture = finished.directory / cell["attempts"][0]["logs"] / "capture/trace.pcapng"
    assert capture.read_bytes().count(bytes([10, 7, 0, 1, 10, 7, 0, 7])) > 1000


def test_af_xdp_gets_one_channel_of_a_port_that_has_two(solo):
    profile = solo.write("ports.yaml", PORTS)
    with solo.left_as_found() as before:
        assert "lab0 Combined:\t2" in before
        solo.bulk(f"-s quiche-xdp -c picoquic-xdp --profile {profile}").assert_passed(1)


def test_a_port_paces_with_fq_and_sends_without_a_copy(solo):
    profile = solo.write("ports.yaml", PORTS)
    settings = "--set cc=bbr --set server.txtime=on --set server.msg_zerocopy=on"
    with solo.left_as_found():
        finished = solo.bulk(f"-s quiche -c quiche {settings} --profile {profile}")
        finished.assert_passed(1)
    effective = finished.cell()["samples"][0]["server"]["effective"]
    assert (effective["txtime"], effective["msg_zerocopy"]) == ("on", "on")
    assert not [warning for warning in finished.cell()["warnings"] if "copied 100%" in warning]


def test_a_failing_endpoint_spoils_neither_the_next_cell_nor_the_host(solo, stock):
    profile = solo.write("ports.yaml", PORTS)
    with solo.left_as_found():
        finished = solo.bulk(f"-s vandal,stock -c stock {stock} --profile {profile}")
        failed, passed = finished.cells
        assert failed["reason"] == "server exited with 3; its last output: vandal"
        assert (failed["outcome"], passed["outcome"]) == ("failed", "passed"), passed["reason"]
        assert passed["samples"][0]["clock"] == "link-counters"


def test_spare_vfs_of_one_port_are_borrowed_and_a_used_one_is_refused(solo):
    with spare_vfs(solo) as profile, solo.left_as_found():
        finished = solo.bulk(f"-s picoquic-dpdk -c quiche --profile {profile}")
        finished.assert_passed(1)
        assert finished.cell()["hardware"]["crosses_wire"] is False
        solo.script(f"sed -i 's/vf: 1/vf: 0/' {profile}")
        refused = solo.attempt("quicrig", "hw", "plan", "--profile", profile)
        assert refused.status == 3
        assert "one-card.yaml:2: server.vf: VF 0 of" in refused.stderr
        assert "someone else may be using it" in refused.stderr


def test_a_link_that_carries_nothing_ends_the_run_before_any_cell(solo):
    apart = "format: 1\n"
    apart += "server: {attachment: vf, port: lab0, vlan: 5, allow_shared_port: on}\n"
    apart += "client: {attachment: vf, port: enp2s0, vlan: 6}\n"
    with solo.left_as_found():
        finished = solo.bulk(f"-s quiche -c quiche --profile {solo.write('apart.yaml', apart)}")
        assert (finished.status, finished.cells) == (3, [])
        assert "no packet of 1500 bytes reached the client or the server" in finished.stderr


def test_a_card_that_garbles_batches_is_blamed_and_not_the_endpoint(solo):
    garbling = PORTS.replace("offloads: {tx-udp-segmentation: off}, ", "")
    with solo.left_as_found():
        finished = solo.bulk(f"-s quiche -c quiche --profile {solo.write('gso.yaml', garbling)}")
    assert finished.cell()["outcome"] == "error"
    assert "the server's card (igb) does not work with kernel sockets" in finished.cell()["reason"]
    assert "tx-udp-segmentation: off" in finished.cell()["reason"]


def test_devices_in_use_are_locked(solo):
    profile = solo.write("ports.yaml", PORTS)
    endless = "-s quiche -c quiche -t bulkgoodput --set size=4MiB --set repetitions=50"
    line = ["run", *endless.split(), "--profile", profile]
    with solo.left_as_found():
        process, pid = solo.start("quicrig", *line, "-l", "first")
        cli.wait_until(lambda: solo.attempt("ls", "/run/netns/quicrig-client").status == 0, 600)
        for command in (line, ["hw", "restore"]):
            second = solo.attempt("quicrig", *command)
            assert second.status == 3
            assert "is using 0000:01:00.0 (lab0) and 0000:02:00.0 (enp2s0)" in second.stderr
        solo.script(f"kill -TERM {pid}")
        process.communicate(timeout=300)


def test_discover_plan_and_doctor_change_nothing(solo):
    with solo.left_as_found():
        ports = json.loads(solo.run("quicrig", "hw", "discover", "--json", "-o", "found.yaml"))
        assert [
            (p["interface"], p["total_vfs"], p["speed_mbps"], p["not_free"]) for p in ports
        ] == [
            ("enp0s9", 0, None, "carries the default route"),
            ("lab0", 7, 1000, "is up and carries the address 10.1.0.1 on lab0"),
            ("enp2s0", 7, None, ""),
            ("enp3s0", 7, None, ""),
        ]
        planned = solo.run("quicrig", "hw", "plan", "--profile", "found.yaml")
        assert "change the number of 2MiB hugepages from 0 to 256" in planned
        assert "bind 0000:02:00.0 (enp2s0) to vfio-pci" in planned and "lab0" not in planned
        examined = solo.run("quicrig", "doctor", "--profile", "found.yaml")
        assert "the client can have 0000:03:00.0 (enp3s0)" in examined

        solo.write("bad.yaml", PORTS.replace("enp2s0", "enp0s9").replace("128M", "2M"))
        examined = solo.attempt("quicrig", "doctor", "--profile", "bad.yaml")
        assert examined.status == 3
        assert (
            "bad.yaml:11: client.port: 0000:00:09.0 (enp0s9) on this host carries"
            in examined.stdout
        )
        assert "Write `hugepages: 192MiB`" in examined.stdout
