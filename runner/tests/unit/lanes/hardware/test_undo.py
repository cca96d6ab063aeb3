"""Whichever command fails, or is the runner's last, the host ends up as it was found."""

import itertools
from collections.abc import Callable, Sequence

import pytest

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.evidence import ROLES
from quicrig.lanes.hardware.journal import FILE, Journal
from quicrig.lanes.hardware.station import Station
from quicrig.lanes.hardware.system import System
from support.fake_host import POOL, FakeHost, Refused
from support.stations import FIRST, SECOND, journal_on, station_on

LAYOUTS = ("new VFs", "someone's spare VFs", "whole ports")
TUNING = {
    "rmem_max": "8MiB",
    "offloads": {"gro": "off"},
    "rings": {"rx": 1024},
    "irq_cores": "1",
    "governor": "performance",
}
everywhere = pytest.mark.parametrize(
    ("driver", "layout"), [*itertools.product(("igb", "ice", "mlx5_core"), LAYOUTS)]
)


class Killed(BaseException):
    pass


def lab_host(driver: str, layout: str) -> tuple[FakeHost, Station]:
    """What the run takes has a configuration that its driver would not give it again."""
    host, keys = FakeHost(driver), {"mtu": 9000, "tuning": TUNING}
    if layout == "whole ports":
        nic = host.nic(FIRST)
        nic.name, nic.altnames, nic.is_up, nic.rp_filter = "lab0", ["enp1s0"], True, "2"
        nic.addresses, nic.routes = ["10.1.0.1/24"], [("10.2.0.0/16", "10.1.0.9")]
        nic.mac, nic.rings["tx"] = "02:11:11:11:11:11", "512"
        return host, station_on(host, "port", allow_port_in_use=True, **keys)
    if layout != "new VFs":
        host.set_vf_count(FIRST, 2)
        host.set_vf_count(SECOND, 1)
        host.devices["0000:01:10.1"].settings["vlan"] = "7"
        host.nic("0000:01:10.1").offloads["tx"] = "off"
    return host, station_on(host, "vf", vf=1, vlan=100, trust="on", **keys)


def measure(station: Station, journal: Journal, look: Callable[[str], None] = len) -> None:
    """Two cells, in which each device changes hands. It leaves the journal open."""
    journal.begin()
    station.prepare(journal)
    for datapaths in (("xdp", "dpdk"), ("dpdk", "udp")):
        with station.for_one_cell():
            for role, datapath in zip(ROLES, datapaths, strict=True):
                station.lend(role, datapath, pid=1234)
                if station.ends[role].leaves_kernel(datapath):
                    station.bind_for_dpdk(role)
                else:
                    station.steer_interrupts(role)
            look(datapaths[0])


@everywhere
def test_the_profile_is_in_effect_during_a_cell_and_not_after_the_run(driver, layout):
    host, station = lab_host(driver, layout)
    before, journal, seen = host.state(), journal_on(host), []

    def look(datapath: str) -> None:
        device = host.devices[station.ends["server"].function.address]
        assert host.files["/proc/sys/net/core/rmem_max"] == str(8 << 20)
        assert host.files[f"{POOL}/nr_hugepages"] == "256"
        assert host.files["/sys/devices/system/cpu/cpu3/cpufreq/scaling_governor"] == "performance"
        if device.parent:
            assert (device.settings["vlan"], device.settings["trust"]) == ("100", "on")
            assert (host.devices[FIRST].nic.mtu, host.devices[FIRST].nic.is_up) == ("9000", True)
        if nic := device.nic:
            assert (nic.name, nic.namespace, nic.mtu) == ("eth0", "quicrig-server", "9000")
            assert nic.mac == station.ends["server"].mac
            assert (nic.offloads["gro"], nic.rings["rx"]) == ("off", "1024")
            assert nic.channels["combined"] == ("1" if datapath == "xdp" else "4")
            assert host.files["/proc/irq/41/smp_affinity_list"] == "1"
            # What an endpoint may do. The next cell must not find it.
            nic.name, nic.mtu, nic.offloads["gro"] = "renamed", "1300", "on"
        seen.append(device.driver == "vfio-pci")

    measure(station, journal, look)
    assert seen == [False, driver != "mlx5_core"]
    journal.close()
    assert host.state() == before


def changes_in_a_run(driver: str, layout: str) -> int:
    host, station = lab_host(driver, layout)
    made: list[Sequence[str]] = []
    host.before_change = made.append
    measure(station, journal := journal_on(host))
    journal.close()
    assert len(made) > 40
    return len(made)


@everywhere
def test_a_command_that_keeps_failing_leaves_nothing_changed(driver, layout):
    failures = 0
    for position in range(changes_in_a_run(driver, layout)):
        host, station = lab_host(driver, layout)
        before, journal, made = host.state(), journal_on(host), []

        def fail(words: Sequence[str], made: list = made, position: int = position) -> None:
            made.append(words)
            if made[position : position + 1] == [words]:
                raise Refused("Input/output error")

        host.before_change = fail
        try:
            measure(station, journal)
        except HostError as error:
            assert "Input/output error" in str(error)
            failures += 1
        host.before_change = len
        journal.close()
        assert host.state() == before, made[position : position + 1]
    assert failures > 25


@everywhere
def test_the_journal_alone_undoes_a_run_that_was_killed_after_any_command(driver, layout):
    for position in range(1, changes_in_a_run(driver, layout) - 1):
        host, station = lab_host(driver, layout)
        before, journal, made = host.state(), journal_on(host), []

        def die(words: Sequence[str], made: list = made, position: int = position) -> None:
            if len(made) > position:
                raise Killed
            made.append(words)

        host.before_change = die
        with pytest.raises(Killed):
            measure(station, journal)
            journal.close()
        host.before_change = len
        Journal.found_on(System(host)).close()
        assert host.state() == before, made[-1]


def test_undoing_goes_on_past_failures_reports_all_and_can_be_finished_later():
    host, station = lab_host("ice", "whole ports")
    before, journal = host.state(), journal_on(host)
    measure(station, journal)

    def fail(words: Sequence[str]) -> None:
        if "-G" in words or "--remove" in words:
            raise Refused("Input/output error")

    host.before_change = fail
    with pytest.raises(FatalHostError) as raised:
        journal.close()
    assert "ethtool -G lab0" in str(raised.value) and "unload vfio_pci" in str(raised.value)
    assert host.nic(FIRST).routes and host.files["/proc/sys/net/core/rmem_max"] == "212992"
    host.before_change = len
    Journal.found_on(System(host)).close()
    assert host.state() == before


def test_a_line_that_was_cut_short_does_not_spoil_the_journal():
    host, station = lab_host("igb", "new VFs")
    before = host.state()
    measure(station, journal_on(host))
    host.files[FILE] += '{"step": 99, "text": "bi'
    Journal.found_on(System(host)).close()
    assert host.state() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2}', "has format 2"), ("", "is damaged"), ('{"format": 1}', "is damaged")],
)
def test_a_journal_that_cannot_be_understood_is_left_alone(text, message):
    host = FakeHost("igb")
    host.files[FILE] = text
    with pytest.raises(HostError, match=message):
        Journal.found_on(System(host))


def test_nothing_is_changed_once_the_lock_is_lost():
    host, station = lab_host("igb", "new VFs")
    measure(station, journal := journal_on(host))
    changed = host.state()

    def lost() -> None:
        raise FatalHostError("lost")

    journal.require_lock = lost
    for action in (journal.close, lambda: station.lend("server", "udp", 1)):
        with pytest.raises(FatalHostError):
            action()
    assert host.state() == changed


@everywhere
def test_the_plan_names_every_step_and_takes_none(driver, layout):
    host, station = lab_host(driver, layout)
    before, journal = host.state(), journal_on(host)
    planned = {*station.plan_for_run()}
    for role, datapath in itertools.product(ROLES, ("udp", "xdp", "dpdk")):
        planned |= {*station.plan_for_cell(role, datapath)}
    assert host.state() == before
    taken: set[str] = set()
    measure(station, journal, lambda _: taken.update(e.text for e in journal.open.values()))
    assert len(taken) > 8 and taken <= planned
