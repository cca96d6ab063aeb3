import dataclasses

import pytest

from quicrig.basics.errors import HostError, UsageError
from quicrig.lanes import contract
from quicrig.lanes.attach import Needs, wire
from quicrig.lanes.cores import choose_cores
from quicrig.lanes.machine import Machine, room_for_files
from quicrig.planning.catalog import load_tests, select_tests
from quicrig.planning.limits import Limits
from quicrig.planning.profiles import load_profile
from support.cells import one_cell, planned

LOCAL = load_profile("local")


def test_the_interop_suite_has_23_tests_and_the_throughput_suite_ours():
    tests = load_tests()
    assert len(select_tests(["interop"], tests)) == 23
    assert [test.name for test in select_tests(["throughput", "H", "Handshake"], tests)] == [
        "bulkgoodput",
        "handshake",
    ]


def test_a_sweep_multiplies_only_the_tests_that_it_concerns():
    cells = planned(test="handshake,bulkgoodput", sweeps=["size=1M, 2M"], settings=["gso=ON"])
    assert [(cell.folder, cell.settings) for cell in cells] == [
        ("quiche_quiche/handshake", {"gso": "on"}),
        ("quiche_quiche/bulkgoodput,size=1MiB", {"gso": "on", "size": "1MiB"}),
        ("quiche_quiche/bulkgoodput,size=2MiB", {"gso": "on", "size": "2MiB"}),
    ]


def test_a_roles_own_setting_wins():
    cell = one_cell(settings=["client.gro=off", "gro=on"])
    assert (cell.told("server")["gro"], cell.told("client")["gro"]) == ("on", "off")


@pytest.mark.parametrize(
    ("server", "client", "setting", "reason"),
    [
        ("quiche-dpdk", "picoquic", "gso=on", ""),
        ("quiche-dpdk", "quiche-dpdk", "gso=off", ""),
        ("quiche-dpdk", "quiche-dpdk", "gso=on", "needs the udp datapath"),
        ("quiche-dpdk", "quiche", "server.gso=on", "needs the udp datapath"),
        ("stock", "quiche", "gso=off", "stock does not take the setting gso=off"),
        ("stock", "quiche", "client.gso=off", ""),
        ("stock", "stock", "http=3", ""),
        ("stock", "quiche", "sink=hash", ""),
        ("quiche", "stock", "sink=none", "stock does not take the setting sink=none"),
    ],
)
def test_a_setting_that_would_be_ignored_skips_the_cell(server, client, setting, reason):
    skip_reason = one_cell(server, client, settings=[setting]).skip_reason
    assert reason in skip_reason and bool(reason) == bool(skip_reason)


def test_a_memif_profile_leaves_simulated_tests_alone():
    cells = planned(test="handshake,bulkgoodput", profile="local-memif")
    assert [bool(cell.skip_reason) for cell in cells] == [False, True]


def test_any_names_give_distinct_folders_inside_the_run():
    names = ["a_b", "a", "b_a", "A", "..", "../x", "/etc", "-rf", "x" * 400, "x" * 401, "\u00e9\n"]
    folders = [cell.folder for cell in planned(names, names, stock=names)]
    assert len({folder.casefold() for folder in folders}) == len(names) ** 2
    for pair, test in (folder.split("/") for folder in folders):
        assert test == "bulkgoodput" and len(pair) < 255 and pair[0] not in ".-" and pair.isascii()


def test_a_stock_image_is_told_upstreams_variables_and_no_others():
    cell = one_cell("stock", "stock", settings=["http=3"])
    assert contract.variables(
        cell, "client", ["f"], Needs({"QUICRIG_MTU": "1"}), {"CLIENT_PARAMS": "-v"}
    ) == {
        "ROLE": "client",
        "TESTCASE": "http3",
        "REQUESTS": "https://server4:443/f",
        "PROTOCOLS": "",
        "SSLKEYLOGFILE": "/logs/keys.log",
        "QLOGDIR": "/logs/qlog/",
        "CLIENT_PARAMS": "-v",
        "CRON": "",
    }


@pytest.mark.parametrize(
    ("settings", "is_zero_copy"),
    [({}, True), ({"client.hugepages": "on"}, True), ({"hugepages": "on"}, False)],
)
def test_on_a_memif_the_server_shares_its_buffers_unless_they_are_hugepages(settings, is_zero_copy):
    cell = dataclasses.replace(one_cell("quiche-dpdk", "quiche-dpdk"), settings=settings)
    wiring = wire(cell, load_profile("local-memif"), {}, {"server": (0,), "client": (1,)})
    server, client = (
        wiring.needs[r].variables["QUICRIG_DPDK_DEVICE"] for r in ("server", "client")
    )
    assert ("role=client" in server, "role=server" in client) == (True, True)
    assert ("zero-copy=yes" in server, "zero-copy" in client) == (is_zero_copy, False)


def machine(cpus, cores=None, **traits):
    known = {"cpu": "", "kernel": "", "available_memory_bytes": 0, "free_hugepages": 0}
    return Machine(allowed_cpus=range(cpus), cores=cores or range(cpus), **known, **traits)


HYBRID = {cpu: 3600 if cpu >= 12 else 5000 if cpu in (4, 5) else 4900 for cpu in range(20)}


@pytest.mark.parametrize(
    ("host", "cores"),
    [
        (machine(20, [*range(0, 12, 2), *range(12, 20)], top_speeds=HYBRID), (10, 8)),
        (machine(8, nodes={cpu: cpu % 2 for cpu in range(8)}), (7, 5)),
        (machine(8, isolated="2-3"), (3, 2)),
        (machine(2, [0]), (0, 1)),
    ],
)
def test_the_default_cores_are_fast_ones_of_one_node_and_isolated_if_any_are(host, cores):
    assert choose_cores(LOCAL, host) == {"server": cores[:1], "client": cores[1:]}


def test_on_a_veth_offload_is_off_only_towards_raw_frames_and_each_role_has_its_core():
    cores = choose_cores(LOCAL, machine(8, [0, 2, 4, 6]))
    wiring = wire(one_cell("quiche-dpdk", "quiche"), LOCAL, {"server": 1, "client": 2}, cores)
    offloads = {
        place: c[-1] for place, commands in wiring.steps for c in commands if c[0] == "ethtool"
    }
    assert offloads == {"server": "on", "client": "off"}
    assert {role: needs.capabilities for role, needs in wiring.needs.items()} == {
        "server": ("SYS_ADMIN", "IPC_LOCK"),
        "client": (),
    }
    options = [
        contract.container_options("lane", role, needs, Limits(), {}, {})
        for role, needs in wiring.needs.items()
    ]
    assert "--cpuset-cpus=6" in options[0] and "--cpuset-cpus=4" in options[1]


def test_cores_that_are_not_there_are_refused():
    with pytest.raises(HostError, match="a core for each role"):
        choose_cores(LOCAL, machine(1))
    pinned = LOCAL.model_copy(update={"server": LOCAL.server.model_copy(update={"cores": (9,)})})
    with pytest.raises(UsageError, match="names core 9"):
        choose_cores(pinned, machine(2))


@pytest.mark.parametrize(
    ("sink", "free_gib", "room_gib"),
    [("hash", 10, 9), ("hash", 9, 8), ("file", 18, 9), ("file", 17, 8)],
)
def test_a_file_of_each_size_is_kept_only_if_all_fit(sink, free_gib, room_gib):
    cells = planned(sweeps=["size=1GiB,8GiB", "gso=on,off"], settings=[f"sink={sink}"])
    assert room_for_files(cells, free_gib << 30) == room_gib << 30
