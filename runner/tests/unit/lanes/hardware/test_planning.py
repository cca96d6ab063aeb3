"""Which devices and cores a profile gets, what is refused, and what an endpoint is given."""

from collections.abc import Callable

import pytest

from quicrig.basics.typed_files import Mistake
from quicrig.lanes.hardware import ethtool
from quicrig.lanes.hardware.drafts import draft_from_hosts
from quicrig.lanes.hardware.survey import survey
from quicrig.lanes.hardware.system import System
from quicrig.planning.profiles import load_profile
from support.fake_host import FakeHost
from support.stations import (
    FIRST,
    LAN,
    SECOND,
    journal_on,
    lab_on,
    prepared,
    servers_needs,
    station_on,
)

VF = "0000:01:10.0"
Arrangement = Callable[[FakeHost], object]


def as_it_is(host: FakeHost) -> None:
    pass


def with_vf(**attributes: object) -> Arrangement:
    def arrange(host: FakeHost) -> None:
        host.set_vf_count(FIRST, 1)
        for name, value in attributes.items():
            setattr(host.devices[VF] if name in ("driver", "group") else host.nic(VF), name, value)

    return arrange


def under_a_bond_with_ssh(host: FakeHost) -> None:
    host.nic(FIRST).master = host.ssh_interface = "bond0"


def without_iommu(host: FakeHost) -> None:
    for device in host.devices.values():
        device.group = ""


def without_ice_package(host: FakeHost) -> None:
    del host.files["/lib/firmware/intel/ice/ddp/ice.pkg"]


@pytest.mark.parametrize(
    ("arrange", "attachment", "keys", "field", "reason"),
    [
        (as_it_is, "port", {"port": LAN}, "port", "carries the default route"),
        (as_it_is, "vf", {"port": LAN}, "port", "allow_shared_port: true"),
        (
            as_it_is,
            "vf",
            {"port": LAN, "allow_shared_port": True, "mtu": 9000},
            "mtu",
            "not raised",
        ),
        (under_a_bond_with_ssh, "port", {}, "port", "carries an SSH connection"),
        (lambda host: setattr(host.nic(FIRST), "master", "br0"), "port", {}, "port", "use by br0"),
        (with_vf(), "port", {}, "port", "has VFs"),
        (with_vf(), "vf", {"vf": 1}, "vf", "making more would destroy"),
        (with_vf(is_up=True), "vf", {}, "vf", "is up, so someone else"),
        (with_vf(namespace="theirs"), "vf", {}, "vf", "another network namespace"),
        (with_vf(driver="vfio-pci"), "vf", {}, "vf", "bound to vfio-pci"),
        (with_vf(group="3"), "vf", {}, "port", f"shares IOMMU group 3 with {LAN}"),
        (as_it_is, "vf", {"vf": 7}, "vf", "only the VFs 0 to 6"),
        (without_iommu, "vf", {}, "port", "intel_iommu=on"),
        (without_ice_package, "port", {}, "port", "ice.pkg"),
        (as_it_is, "port", {"mac": "02:00:00:00:00:01"}, "mac", "keeps the card's address"),
        (as_it_is, "vf", {"hugepages": None, "client": {"hugepages": None}}, "hugepages", "192MiB"),
        (as_it_is, "vf", {"hugepage_size": "1G"}, "hugepage_size", "no hugepages of 1GiB"),
        (as_it_is, "vf", {"tuning": {"governor": "perf"}}, "governor", "mean 'performance'"),
    ],
)
def test_a_refusal_gives_its_field_and_reason(arrange, attachment, keys, field, reason):
    arrange(host := FakeHost("ice"))
    before, station = host.state(), station_on(host, attachment, **keys)
    with pytest.raises(Mistake) as raised:
        station.prepare(journal_on(host))
    assert (raised.value.where[0], raised.value.where[-1]) == ("server", field)
    assert reason in str(raised.value)
    assert host.state() == before


@pytest.mark.parametrize(("driver", "datapath"), [("ice", "udp"), ("mlx5_core", "dpdk")])
def test_only_vfio_needs_an_iommu(driver, datapath):
    without_iommu(host := FakeHost(driver))
    assert station_on(host, "vf", (datapath,)).refusals() == []


def test_a_vf_of_the_shared_port_can_be_opted_for():
    assert station_on(FakeHost("ice"), "vf", port=LAN, allow_shared_port="yes").refusals() == []


def test_a_new_vf_is_refused_if_it_turns_out_to_share_its_group():
    host = FakeHost("igb")
    host.devices[LAN].group = "10"
    before, station, journal = host.state(), station_on(host, "vf"), journal_on(host)
    assert station.refusals() == []
    journal.begin()
    with pytest.raises(Mistake, match="shares IOMMU group 10"):
        station.prepare(journal)
    journal.close()
    assert host.state() == before


@pytest.mark.parametrize(
    ("attachment", "keys", "message"),
    [
        ("port", {"port": "enp1s"}, "Did you mean 'enp1s0'?"),
        ("port", {"port": "enp2s0"}, f"the server has {SECOND}"),
        ("vf", {"port": SECOND, "vf": 0, "client": {"vf": 0}}, "the server has VF 0"),
        ("port", {"port": VF}, f"`port: {FIRST}` and `vf: 0`"),
        ("vf", {"cores": "8"}, "has no core 8, only 0-7"),
        ("vf", {"numa_node": 2}, "NUMA nodes of this host are: 0-1"),
    ],
)
def test_what_the_host_does_not_have_is_a_mistake(attachment, keys, message):
    with_vf()(host := FakeHost("igb"))
    with pytest.raises(Mistake) as raised:
        station_on(host, attachment, **keys)
    assert message in str(raised.value)


def test_by_default_each_role_has_its_own_vf_address_and_core_next_to_the_card():
    server, client = station_on(FakeHost("igb"), "vf", port="enp2s0").ends.values()
    assert (server.vf, client.vf, server.cores, client.cores) == (0, 1, (3,), (2,))
    assert server.mac != client.mac
    assert station_on(FakeHost("igb"), "vf", numa_node=0).ends["server"].cores == (7,)


@pytest.mark.parametrize(
    ("driver", "attachment", "capabilities", "device", "nodes"),
    [
        ("igb", "vf", [], "/run/quicrig/nodes-server:/dev/vfio", ["10", "vfio"]),
        ("igb", "port", [], "/run/quicrig/nodes-server:/dev/vfio", ["1", "vfio"]),
        ("mlx5_core", "vf", ["NET_RAW"], "/dev/infiniband/uverbs10", []),
    ],
)
def test_a_dpdk_endpoint_gets_only_its_own_device(driver, attachment, capabilities, device, nodes):
    testbed = lab_on(FakeHost(driver), attachment)
    prepared(station := testbed.sites[0].station)
    for role in ("client", "server") if nodes else ():
        station.bind_for_dpdk(role)
    needs = servers_needs(testbed, "dpdk")
    assert needs.capabilities == ("IPC_LOCK", "SYS_NICE", *capabilities)
    assert needs.options == (f"--device={device}",)
    assert station.system.names_in("/run/quicrig/nodes-server") == nodes
    assert needs.variables["QUICRIG_DPDK_DEVICE"] == (VF if attachment == "vf" else FIRST)
    assert not any("193.167" in value for value in needs.variables.values())


def test_a_draft_is_a_profile_that_leaves_out_the_ports_in_use(tmp_path):
    host = FakeHost("ice")
    for expected in ([("port", FIRST), ("port", SECOND)], [("vf", FIRST), ("vf", FIRST)]):
        (tmp_path / "p.yaml").write_text(draft_from_hosts({"local": survey(System(host))}))
        profile = load_profile(str(tmp_path / "p.yaml"))
        assert [(s.attachment, s.port) for s in (profile.server, profile.client)] == expected
        host.nic(SECOND).master = "br0"
    host.nic(FIRST).master = "br0"
    assert draft_from_hosts({"local": survey(System(host))}) is None


@pytest.mark.parametrize(
    ("group", "text", "values"),
    [
        (
            "offloads",
            "Features for x:\ntx-checksumming: on\n\ttx-checksum-ipv4: off [fixed]\n",
            {"tx": "on", "tx-checksum-ipv4": "off"},
        ),
        (
            "rings",
            "Pre-set maximums:\nRX:\t8160\nCurrent hardware settings:\nRX:\t512\nRX Mini:\tn/a\n",
            {"rx": "512"},
        ),
        (
            "coalescing",
            "Adaptive RX: on  TX: n/a\nrx-usecs:\t50\nrx-frames:\tn/a\nrx-usecs-irq: 3\n",
            {"adaptive-rx": "on", "rx-usecs": "50"},
        ),
    ],
)
def test_ethtool_is_read_in_the_words_that_it_takes(group, text, values):
    assert ethtool.GROUPS[group].parse(text) == values
