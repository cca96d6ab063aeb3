"""What each driver needs, and what a run therefore does, skips or refuses on the fake host."""

import re

import pytest

from quicrig.basics import resources
from quicrig.lanes.hardware import ethtool
from quicrig.lanes.hardware.drivers import DRIVERS
from quicrig.lanes.hardware.proof import judge_proof
from quicrig.lanes.hardware.wiring import counting_of
from support.cells import one_cell
from support.fake_host import ICE_PACKAGE, NO_IOMMU_SWITCH, POOL, FakeHost, Refused
from support.stations import FIRST, lab_on, prepared, servers_needs, station_on

VF = "0000:01:10.0"


def skip_reason(driver, attachment, stack, *settings, **keys):
    cell = one_cell(stack, settings=settings)
    return lab_on(FakeHost(driver), attachment, **keys).obstacle(cell)


def only_refusal(host, attachment, **keys):
    [refusal] = [r for r in station_on(host, attachment, **keys).refusals() if "server" in r.where]
    return str(refusal)


@pytest.mark.parametrize("suffix", ["", ".xz", ".zst"])
def test_dpdk_gets_a_plain_copy_of_the_ice_package(suffix):
    host = FakeHost("ice")
    del host.files[ICE_PACKAGE]
    host.files[ICE_PACKAGE + suffix] = "packed" if suffix else "plain"
    host.files[ICE_PACKAGE.replace("ice.pkg", "ice-1.3.36.0.pkg")] = "not looked for"
    before, testbed = host.state(), lab_on(host, "port")
    journal = prepared(testbed.sites[0].station)
    [mount] = [option for option in servers_needs(testbed, "dpdk").options if "mount" in option]
    source, target = re.findall(r"(?:src|dst)=([^,]+)", mount)
    assert target == "/lib/firmware/updates/intel/ice/ddp"
    assert {p: text for p, text in host.files.items() if source in p} == {
        f"{source}/ice.pkg": "plain"
    }
    journal.close()
    assert host.state() == before


def test_a_package_that_cannot_be_unpacked_is_refused():
    host = FakeHost("ice")
    host.files[f"{ICE_PACKAGE}.zst"], host.lacking_tools = host.files.pop(ICE_PACKAGE), {"zstd"}
    assert "Install zstd" in only_refusal(host, "port")


def test_af_xdp_gets_one_channel_of_an_e810_whose_rdma_driver_keeps_coming_back():
    host = FakeHost("ice")
    host.nic(FIRST).channels["combined"] = "2"
    before, station = host.state(), station_on(host, "port")
    journal = prepared(station)
    for _ in range(2):
        with station.for_one_cell():
            station.lend("server", "xdp", 1)
            assert host.nic(FIRST).channels == {"combined": "1"}
            station.bind_for_dpdk("server")
    journal.close()
    assert host.state() == before and host.devices[FIRST].serves_rdma


def test_af_xdp_gets_one_channel_where_the_directions_are_counted_apart():
    host = FakeHost("gvnic")
    host.nic(FIRST).channels = {"rx": "8", "tx": "8", "combined": "0"}
    prepared(station := station_on(host, "port", ("xdp",)))
    station.lend("server", "xdp", 1)
    assert host.nic(FIRST).channels == {"rx": "1", "tx": "1", "combined": "0"}


@pytest.mark.parametrize(
    ("driver", "attachment", "stack", "settings", "keys", "remedy"),
    [
        ("ixgbe", "vf", "quiche-xdp", [], {}, "`attachment: port`"),
        ("ice", "port", "quiche-xdp", [], {"mtu": 9000}, "Lower `mtu`"),
        ("ice", "vf", "quiche-xdp", ["zerocopy=on"], {}, "no XDP of its own"),
        ("ice", "port", "quiche-dpdk", [], {"dpdk": {"burst": 4}}, "a multiple of 8"),
        ("i40e", "vf", "quiche-dpdk", ["dpdk_burst=12"], {}, "a multiple of 8"),
        ("mlx5_core", "port", "quiche-dpdk", ["dpdk_burst=2"], {}, "a multiple of 4"),
        ("igb", "port", "quiche-dpdk", [], {"dpdk": {"mbufs": 8191}}, "`mbufs` to 8704"),
        ("igb", "vf", "quiche-dpdk", ["dpdk_descriptors=8192"], {}, "`mbufs` to 16896"),
    ],
)
def test_what_cannot_work_is_skipped_with_its_remedy(
    driver, attachment, stack, settings, keys, remedy
):
    assert remedy in skip_reason(driver, attachment, stack, *settings, **keys)
    assert skip_reason(driver, attachment, "quiche", **keys) == ""


@pytest.mark.parametrize("driver", [driver.alias or driver.name for driver in DRIVERS])
def test_the_defaults_suit_every_driver(driver):
    assert skip_reason(driver, "port", "quiche-dpdk") == ""
    assert bool(skip_reason(driver, "port", "quiche-xdp")) == (driver == "ixgbevf")


def test_a_larger_pool_that_a_setting_asks_for_needs_more_hugepages():
    testbed = lab_on(FakeHost("igb"), "port")
    testbed.expect_cells([one_cell("quiche-dpdk", settings=["dpdk_mbufs=131071"])])
    assert "Write `hugepages: 544MiB`" in str(testbed.mistakes()[0])


@pytest.mark.parametrize(("attachment", "mtu"), [("port", 3400), ("vf", 1500)])
def test_generic_xdp_is_announced(attachment, mtu):
    [remark, *_] = lab_on(FakeHost("ice"), attachment, ("xdp",), mtu=mtu).remarks()
    assert "generic mode" in remark
    assert lab_on(FakeHost("ice"), "port", ("xdp",)).remarks() == []


def test_an_unknown_driver_is_said_to_be_unknown_and_is_not_refused():
    testbed = lab_on(FakeHost("bnxt_en"), "port", ("udp", "xdp", "dpdk"))
    assert testbed.mistakes() == [] and len(testbed.sites[0].station.demands["server"]) == 3
    assert ["(bnxt_en) is unknown" in remark for remark in testbed.remarks()] == [True, True]


def test_interrupts_go_to_the_roles_own_core_and_again_once_a_driver_has_renewed_them():
    host = FakeHost("ixgbe")
    before, station = host.state(), station_on(host, "port", ("xdp",))
    journal, file = prepared(station), "/proc/irq/41/smp_affinity_list"
    for _ in range(2):
        host.files[file] = "0-7"
        host.nic(FIRST)
        assert station.steer_interrupts("server") == [file]
        assert host.files[file] == "3" and station.ends["server"].cores == (3,)
    assert counting_of(station.ends["server"], "xdp").irq_cores == (3,)
    host.nic(FIRST)
    station.steer_interrupts("server", cores=(0, 1))
    assert host.files[file] == "0-1"
    journal.close()
    assert host.state() == before


@pytest.mark.parametrize(
    ("attachment", "datapath", "lag_s", "counts_ring"),
    [("port", "udp", 2, True), ("vf", "udp", None, True), ("vf", "dpdk", 0, False)],
)
def test_the_meter_is_told_which_drops_a_card_counts_and_how_late(
    attachment, datapath, lag_s, counts_ring
):
    counting = counting_of(station_on(FakeHost("ixgbe"), attachment).ends["server"], datapath)
    assert (counting.drops_lag_s, counting.counts_ring_drops) == (lag_s, counts_ring)


def test_dpdk_on_an_x710s_port_needs_consent_and_spares_its_other_ports():
    assert "`allow_lasting_changes: true`" in only_refusal(FakeHost("i40e"), "port")
    assert station_on(FakeHost("i40e"), "vf").refusals() == []
    assert station_on(FakeHost("i40e"), "port", ("udp", "xdp")).refusals() == []
    consent = {"allow_lasting_changes": True}
    testbed = lab_on(FakeHost("i40e"), "port", **consent, client=consent)
    assert testbed.mistakes() == [] and "LLDP" in testbed.remarks()[0]
    device = servers_needs(testbed, "dpdk").variables["QUICRIG_DPDK_DEVICE"]
    assert device == f"{FIRST},support-multi-driver=1"


def test_dpdk_is_refused_the_memory_of_a_node_that_is_not_the_cards():
    refused = station_on(FakeHost("igb"), "port", numa_node=0).refusals()
    assert list(refused[0].where) == ["server", "numa_node"]
    assert station_on(FakeHost("igb"), "port", ("udp", "xdp"), numa_node=0).refusals() == []


def test_dpdk_gets_hugepages_beside_a_core_that_is_far_from_its_card():
    host = FakeHost("igb")
    for name in ("nr", "free"):
        host.files[f"{POOL.replace('node1', 'node0')}/{name}_hugepages"] = "0"
    near, far = (lab_on(host, "port", **keys) for keys in ({}, {"cores": "4"}))
    plans = [[*lab.sites[0].station.plan_for_run()] for lab in (near, far)]
    assert set(plans[1]) - set(plans[0]) == {
        "change the number of 2MiB hugepages on node 0 from 0 to 16"
    }
    assert "--cpuset-mems=1" in servers_needs(far, "udp").options
    assert not [option for option in servers_needs(far, "dpdk").options if "mems" in option]


@pytest.mark.parametrize("switch", ["Y", "N"])
def test_dpdk_does_not_see_the_no_iommu_switch_where_there_is_an_iommu(switch):
    host = FakeHost("igb")
    host.files[NO_IOMMU_SWITCH] = switch
    needs = servers_needs(lab_on(host, "port"), "dpdk")
    assert ("--tmpfs=/sys/module/vfio/parameters:ro" in needs.options) == (switch == "Y")
    assert "SYS_ADMIN" not in needs.capabilities


@pytest.mark.parametrize(
    ("has_switch", "nodes", "arguments"),
    [(True, ["noiommu-91", "vfio"], ""), (False, ["uio1"], ",control_path_poll_interval=1000")],
)
def test_without_an_iommu_dpdk_needs_consent_and_takes_what_the_kernel_has(
    has_switch, nodes, arguments
):
    host = FakeHost("ena")
    host.has_no_iommu_switch = has_switch
    for device in host.devices.values():
        device.group = ""
    assert "read and write all of the host's memory" in only_refusal(host, "port")
    before, consent = host.state(), {"allow_no_iommu": True}
    testbed = lab_on(host, "port", **consent, client=consent)
    journal = prepared(station := testbed.sites[0].station)
    station.bind_for_dpdk("server")
    assert host.files.get(NO_IOMMU_SWITCH) == ("Y" if has_switch else None)
    assert station.system.names_in("/run/quicrig/nodes-server") == nodes
    needs = servers_needs(testbed, "dpdk")
    assert {"SYS_RAWIO", "SYS_ADMIN"} < set(needs.capabilities)
    assert needs.variables["QUICRIG_DPDK_DEVICE"] == FIRST + arguments
    journal.close()
    assert host.state() == before


@pytest.mark.parametrize(
    ("driver", "client_port", "state"),
    [("ice", FIRST, "enable"), ("igb", FIRST, "auto"), ("ice", "0000:02:00.0", "auto")],
)
def test_two_vfs_of_one_port_keep_their_link_without_a_cable(driver, client_port, state):
    host = FakeHost(driver)
    host.set_vf_count(FIRST, 2)
    before = host.state()
    journal = prepared(station_on(host, "vf", client={"port": client_port}))
    assert host.devices[VF].settings["state"] == state
    journal.close()
    assert host.state() == before


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [("max_tx_rate", "500", "vf 0 max_tx_rate 0"), ("state", "disable", "vf 0 state auto")],
)
def test_a_vf_that_its_port_holds_back_is_refused(key, value, remedy):
    host = FakeHost("ice")
    host.set_vf_count(FIRST, 1)
    host.devices[VF].settings[key] = value
    assert remedy in only_refusal(host, "vf")


@pytest.mark.parametrize(
    ("said", "pause"),
    [
        ("Autonegotiate:\toff\nRX:\t\ton\nTX:\t\ton\n", "on"),
        ("Autonegotiate:\ton\nRX:\ton\nTX:\ton\nRX negotiated: on\nTX negotiated: off\n", "rx"),
        ("RX:\toff\nTX:\toff\n", "off"),
        ("", ""),
    ],
)
def test_dpdk_is_told_the_flow_control_that_the_kernel_had(said, pause):
    assert ethtool.pause(said) == pause
    variables = servers_needs(lab_on(FakeHost("ixgbe"), "port"), "dpdk", pause).variables
    assert variables.get("QUICRIG_DPDK_PAUSE", "") == pause


def test_a_vf_that_is_still_resetting_is_brought_up_once_it_can_be():
    host, refusals = FakeHost("ice"), [Refused("Device or resource busy")] * 2
    prepared(station := station_on(host, "vf"))
    station.lend("server", "udp", 1)

    def resetting(_):
        if refusals:
            raise refusals.pop()

    host.before_change = resetting
    station.bring_up("server")
    assert host.nic(VF).is_up and not refusals


def test_dpdk_on_mlx5_is_refused_while_rdma_devices_are_hidden_from_containers():
    host = FakeHost("mlx5_core")
    host.files["/sys/module/ib_core/parameters/netns_mode"] = "N"
    assert "rdma system set netns shared" in only_refusal(host, "vf")


@pytest.mark.parametrize(
    ("driver", "datapath", "output", "has_exited", "said", "is_inconclusive"),
    [
        ("ixgbe", "xdp", "effective zerocopy=on\n", False, "1500 bytes arrives. Try `--set", False),
        (
            "igb",
            "udp",
            "effective gso=on\na frame arrived\n",
            False,
            "does not get out. Try",
            False,
        ),
        (
            "ice",
            "dpdk",
            "EAL: x\nerror: DPDK could not start\n",
            True,
            "DPDK: DPDK could not",
            False,
        ),
        ("bnxt_en", "dpdk", "error: DPDK could not find the device\n", True, "(bnxt_en)", True),
    ],
)
def test_a_failed_proof_names_the_card_and_the_cause(
    driver, datapath, output, has_exited, said, is_inconclusive
):
    station = station_on(FakeHost(driver), "port", (datapath,))
    end, [demand] = station.ends["server"], station.demands["server"]
    proof = judge_proof(end, demand, 1500, output, False, has_exited)
    assert said in proof.problem and proof.is_inconclusive == is_inconclusive
    assert judge_proof(end, demand, 1500, output, True, False).problem == ""


def test_the_images_hold_dpdks_driver_for_every_card():
    dockerfile = (resources.IMPLEMENTATIONS / "runtime/Dockerfile").read_text()
    held = set(re.findall(r"librte-net-(\w+?)-?25\b", dockerfile))
    assert {driver.dpdk.name for driver in DRIVERS} <= held


def row_of(driver):
    xdp, dpdk = driver.xdp, driver.dpdk
    zero_copy = f"zero-copy since Linux {xdp.zero_copy_since}" if xdp.zero_copy_since else "copies"
    on_xdp = f"Up to MTU {xdp.native_mtu}; {zero_copy}" if xdp.native_mtu else "Generic mode only"
    needs = {
        "beside the kernel's driver": dpdk.is_bifurcated,
        f"bursts in steps of {dpdk.burst_step}": dpdk.burst_step > 1,
        "needs `ice.pkg`": dpdk.needs_ice_package,
        "needs `allow_lasting_changes`": dpdk.lasting_change,
    }
    counted = {"the kernel": driver.drops_lag_s is not None, "DPDK": dpdk.counts_drops}
    cells = (
        f"`{driver.name}`",
        driver.cards,
        driver.tried.capitalize(),
        "No" if xdp.obstacle else on_xdp,
        "; ".join(["Yes", *filter(needs.get, needs)]),
        "Under " + (" and ".join(filter(counted.get, counted)) or "neither"),
    )
    return f"| {' | '.join(cells)} |\n"


def test_the_manuals_table_is_the_one_that_runs_go_by():
    rows = "".join(map(row_of, DRIVERS))
    assert f"|\n{rows}\n" in (resources.ROOT / "docs/cards.md").read_text(), f"write:\n{rows}"
