"""From the settings of a shaped link to its cells, its wiring and its cores."""

import pytest

from quicrig.basics.errors import HostError, UsageError
from quicrig.lanes.attach import wire, with_link_placed
from quicrig.lanes.cores import require_core_for_link, spare_cores
from quicrig.lanes.machine import Machine, require_room
from quicrig.planning.profiles import load_profile
from quicrig.planning.settings import read_setting
from quicrig.results.model import Shape
from quicrig.testcase import GiB, MiB
from support.cells import one_cell, planned

CORES = {"server": (1,), "client": (2,)}


def shaped(*settings, stack="lsquic", test="bulkgoodput", **selected):
    return one_cell(stack, stack, test, settings=settings, **selected)


@pytest.mark.parametrize(
    ("key", "standard", "spellings"),
    [
        ("delay", "10ms", ["10 ms", "10MS", "0.01s", "10000us", "10000\N{MICRO SIGN}s"]),
        ("delay", "0ms", ["0"]),
        ("bandwidth", "1Gbps", ["1000Mbps", "1 Gbit/s", "1gbit", "1Gb/s", "1G", "1GBPS"]),
        ("bandwidth", "500kbps", ["0.5Mbps"]),
        ("queue", "0.5bdp", [".5 BDP", "0.50bdp"]),
        ("queue", "1MiB", ["1024KiB", "1048576"]),
        ("loss", "0.07%", ["0.070 %", "7e-2%"]),
        ("loss", "0%", ["0"]),
    ],
)
def test_a_value_has_one_spelling(key, standard, spellings):
    for text in (standard, *spellings):
        assert read_setting(key, [text]) == (key, [standard])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("delay=10", "with its unit"),
        ("delay=10m", "with its unit"),
        ("delay=2s", "1000ms at most"),
        ("bandwidth=1000", "bits a second"),
        ("bandwidth=100MB/s", "bits a second"),
        ("bandwidth=100MBps", "bits a second"),
        ("bandwidth=100Gbps", "from 100kbps to 25Gbps"),
        ("bandwidth=0Mbps", "from 100kbps"),
        ("loss=0.1", "a percentage"),
        ("loss=0,1%", "a percentage"),
        ("loss=60%", "up to 50%"),
        ("queue=25", "Give a size, and not packets"),
        ("queue=25p", "a size such as"),
        ("queue=1bdp", "Raise it or `delay`"),
        ("queue=8KiB mtu=9000", "one frame has 9,014"),
        ("aqm=fq_codel", "no such value"),
        ("server.delay=1ms", "cannot be set for the server alone"),
    ],
)
def test_a_doubtful_value_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        shaped(*settings.split())


def test_the_simulators_tests_do_not_take_a_shape():
    with pytest.raises(UsageError, match="delay makes no sense for transfer"):
        shaped("delay=10ms", test="transfer")
    simulated, direct = planned(
        "lsquic", "lsquic", "transfer,latency", settings=["loss=1%", "seed=3"]
    )
    assert (simulated.shape, simulated.settings, direct.settings["seed"]) == (
        None,
        {"seed": "3"},
        "3",
    )


def test_what_is_left_out_has_a_default_and_the_rate_is_recorded():
    cell = shaped("delay=10ms")
    assert cell.shape == Shape(delay_ms=10, bandwidth_mbps=1000, queue_bytes=2_500_000)
    assert cell.settings == {"delay": "10ms", "bandwidth": "1Gbps"}
    assert shaped("bandwidth=1Gbps").shape.queue_bytes == 250_000
    assert shaped("competitor=none").shape.competitor == ""
    assert shaped("aqm=ecn").settings["ecn"] == "on"
    assert "ecn" not in shaped("aqm=ecn", stack="stock").settings
    assert "ecn" not in shaped("aqm=ecn", "server.ecn=off").settings


def test_windows_buffers_and_the_file_follow_the_link_unless_they_are_set():
    cell = shaped("delay=50ms", "bandwidth=2Gbps")
    assert [cell.told("client")[name] for name in ("window", "rcvbuf")] == ["191MiB", "96MiB"]
    assert cell.transfer_sizes == (4 * GiB,)
    own = shaped("delay=50ms", "bandwidth=2Gbps", "window=1MiB", "client.rcvbuf=1MiB", "size=5MiB")
    assert [own.told("client")[name] for name in ("window", "rcvbuf")] == ["1MiB", "1MiB"]
    assert own.transfer_sizes == (5 * MiB,)
    slow = shaped("delay=5ms", "bandwidth=10Mbps")
    assert slow.transfer_sizes == (8 * MiB,) and "rcvbuf" not in slow.told("client")


def test_a_slow_or_lossy_link_is_waited_for():
    assert shaped("bandwidth=1Mbps", "size=100MiB").timeout_s > 100 * 8.4
    lossy = shaped("delay=50ms", "loss=1%")
    assert lossy.timeout_s > 8 * lossy.transfer_sizes[0] / 1.4e6
    assert lossy.overtime_s(60, 0, 60 * 1_000_000 // 8)


@pytest.mark.parametrize(("profile", "kind"), [("local-memif", "a memif"), ("e810-vfs", "cards")])
def test_a_profile_that_cannot_be_shaped_skips_the_cell(profile, kind):
    reason = shaped("delay=1ms", stack="lsquic-dpdk", profile=profile).skip_reason
    assert reason == f"only a veth can be shaped, and this profile joins the endpoints by {kind}"


def machine(cpus):
    numbers = tuple(range(1, cpus + 1))
    sizes = {"available_memory_bytes": 0, "free_hugepages": 0}
    return Machine(cpu="", kernel="", allowed_cpus=numbers, cores=numbers, **sizes)


@pytest.mark.parametrize(
    ("cpus", "test", "core"), [(3, "bulkgoodput", 3), (2, "bulkgoodput", 2), (2, "bulkupload", 1)]
)
def test_the_link_has_its_own_core_or_else_the_receivers(cpus, test, core):
    cell, profile = shaped("delay=1ms", test=test), load_profile("local")
    wiring = wire(cell, profile, {"server": 1, "client": 2, "sim": 3}, CORES)
    spare = spare_cores(profile, machine(cpus), CORES)
    assert with_link_placed(wiring, cell, spare).link_cores == (core,)


def test_a_link_that_the_host_cannot_carry_is_refused():
    fast = [shaped("bandwidth=10Gbps", "delay=100ms", test="latency")]
    require_core_for_link(fast, spare=[3])
    with pytest.raises(HostError, match="10Gbps needs a core of its own"):
        require_core_for_link(fast, spare=[])
    require_room(fast, 4 * GiB)
    with pytest.raises(HostError, match="too little space for the shaped link"):
        require_room(fast, 3 * GiB)


def test_a_flow_that_its_competitor_starves_is_waited_for():
    assert shaped("bandwidth=100Mbps", "competitor=bbr").overtime_s(60, 0, 60 * 2_000_000 // 8)
