"""Plans every change to a host, each with its undo. No I/O."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from quicrig.basics.notation import format_cpus
from quicrig.basics.units import format_size
from quicrig.lanes.hardware import ethtool
from quicrig.lanes.hardware.changes import (
    Change,
    DeviceNodes,
    Driver,
    Interface,
    Lent,
    Module,
    Rdma,
    Returned,
    VfCount,
    VfSettings,
)
from quicrig.lanes.hardware.drivers import driver_named
from quicrig.lanes.hardware.facts import (
    NO_IOMMU_SWITCH,
    UIO,
    VFIO,
    Facts,
    Function,
    cpufreq_file,
    limit_file,
)
from quicrig.lanes.hardware.files import FileValue, FileValues, Removed, Unpacked
from quicrig.lanes.hardware.hugepages import pools_of
from quicrig.lanes.hardware.netdev import Netdev
from quicrig.lanes.hardware.placement import End
from quicrig.lanes.hardware.system import OWN_FOLDER

FIRMWARE_FOLDER = f"{OWN_FOLDER}/firmware"
_MODULES = {VFIO: ("vfio_iommu_type1", "vfio_pci"), UIO: (UIO,)}


@dataclass(frozen=True)
class Step:
    text: str
    do: Sequence[Change]
    # It must be right however little of `do` was done.
    undo: Sequence[Change]


def tune_host(ends: Sequence[End], dpdk_ends: Sequence[End], facts: Facts) -> Iterator[Step]:
    wanted = {}
    for end in ends:
        tuning = end.side.tuning
        for name, size in tuning.buffer_limits.items():
            wanted[limit_file(name)] = f"net.core.{name}", str(size)
        for cpu in end.cores if tuning.governor else ():
            title = f"the governor of core {cpu}"
            wanted[cpufreq_file(cpu, "scaling_governor")] = title, str(tuning.governor)
    for pool in pools_of(dpdk_ends, facts):
        if pool.total is not None:
            node = "" if pool.node is None else f" on node {pool.node}"
            title = f"the number of {format_size(pool.page_bytes)} hugepages{node}"
            wanted[f"{pool.folder}/nr_hugepages"] = title, str(pool.total + pool.to_reserve)
    for path, (title, value) in wanted.items():
        if (before := facts.values.get(path, value)) != value:
            yield _set_file(f"change {title} from {before} to {value}", path, value, before)
    if leaving := [end for end in dpdk_ends if end.leaves_kernel("dpdk")]:
        yield from _prepare_conduits(leaving, facts)


def _prepare_conduits(ends: Sequence[End], facts: Facts) -> Iterator[Step]:
    needed = dict.fromkeys(name for end in ends for name in _MODULES[end.conduit])
    for name in (name for name in needed if name not in facts.modules):
        loaded, unloaded = (Module(name=name, is_loaded=state) for state in (True, False))
        yield Step(f"load the module {name}", [loaded], [unloaded])
    needs_switch = any(end.conduit == VFIO and not end.port.iommu_group for end in ends)
    if needs_switch and facts.values.get(NO_IOMMU_SWITCH) != "Y":
        yield _set_file("let vfio work without an IOMMU", NO_IOMMU_SWITCH, "Y", "N")
    if any(end.driver.dpdk.needs_ice_package for end in ends):
        yield Step(
            f"put a plain copy of {' and '.join(facts.ice_packages)} in {FIRMWARE_FOLDER}",
            [Unpacked(folder=FIRMWARE_FOLDER, sources=facts.ice_packages)],
            [Removed(folder=FIRMWARE_FOLDER)],
        )


def make_vfs(ends: Sequence[End], netdevs: Mapping[str, Netdev]) -> Iterator[Step]:
    """`netdevs` holds the configuration of each port, by its address."""
    for port in {end.port.address: end.port for end in ends if end.vf is not None}.values():
        sharers = [end for end in ends if end.port.address == port.address]
        before, [link] = netdevs[port.address], port.links
        mtu = max(link.mtu, *(end.mtu for end in sharers))
        ready = Netdev(is_up=True, link={"mtu": str(mtu)})
        # Making VFs takes queues from the port, and not every driver gives them back.
        as_before = Netdev(
            is_up=link.is_up,
            link={"mtu": str(link.mtu)},
            ethtool={} if port.vfs else {"channels": before.ethtool["channels"]},
        )
        if not port.vfs or not link.is_up or mtu != link.mtu:
            yield Step(
                f"have {port.label} up, with MTU {mtu}",
                [Interface(device=port.address, goal=ready)],
                [Interface(device=port.address, goal=as_before)],
            )
        if not port.vfs:
            count = 1 + max(end.vf or 0 for end in sharers)
            made, none = (VfCount(port=port.address, count=n) for n in (count, 0))
            yield Step(f"make {count} VF{'s' * (count > 1)} on {port.label}", [made], [none])


def describe_borrowing(end: End, ends: Iterable[End]) -> str:
    goal = _goal(end)
    values = {**(_vf_values(end, ends) if end.vf is not None else {"mac": end.mac}), "mtu": end.mtu}
    values |= {"rdma": "off"} if end.driver.xdp.is_held_by_rdma and end.port.serves_rdma else {}
    values |= goal.ethtool["offloads"] | {f"{k} ring": n for k, n in goal.ethtool["rings"].items()}
    settings = ", ".join(f"{name} {value}" for name, value in values.items())
    return f"take {end.label} for the {end.place}, with {settings}"


def borrow(end: End, ends: Sequence[End], before: Netdev | None) -> Step:
    """`ends` are all on its host. Without `before`, it is our own VF, and needs no undoing."""
    function = _function(end)
    do: list[Change] = [*_rdma(end, False), Interface(device=function.address, goal=_goal(end))]
    undo: list[Change] = [Interface(device=function.address, goal=before)] if before else []
    undo = [*_rdma(end, False), *undo, *_rdma(end, function.serves_rdma)]
    if end.vf is not None:
        values, found = _vf_values(end, ends), end.port.links[0].vf_settings[end.vf]
        ours, theirs = (
            VfSettings(port=end.port.address, index=end.vf, values=each)
            for each in (values, {key: found[key] for key in values})
        )
        rebound = _own_driver(function, afresh=True)
        do = [ours, rebound, *do]
        # Some drivers let a VF take its old address only once the port has let go of ours, and
        # some then show that address as if the port had set it.
        undo = [theirs, rebound, *undo, theirs] if before else []
    return Step(describe_borrowing(end, ends), do, undo)


def namespace_of(end: End) -> str:
    return f"quicrig-{end.place}"


def describe_lending(end: End, datapath: str) -> str:
    channels = ", with one channel" if datapath == "xdp" else ""
    return f"move {end.label} into the {end.place}'s container as eth0{channels}"


def lend(end: End, datapath: str, idle: Netdev, pid: int) -> Step:
    """`idle` is the interface between cells. Going back to it undoes an endpoint's changes too."""
    address, namespace = _function(end).address, namespace_of(end)
    do: list[Change] = [Lent(device=address, namespace=namespace, pid=pid)]
    # An AF_XDP endpoint listens on the first queue only.
    if datapath == "xdp":
        one_queue = Netdev(ethtool={"channels": _one_channel(idle.ethtool["channels"])})
        do.insert(0, Interface(device=address, goal=one_queue))
    returned = Returned(device=address, namespace=namespace, name=str(idle.name))
    return Step(
        describe_lending(end, datapath), do, [returned, Interface(device=address, goal=idle)]
    )


def _one_channel(channels: Mapping[str, str]) -> dict[str, str]:
    """Some drivers count the two directions apart."""
    used = [kind for kind in ("combined", "rx", "tx") if channels.get(kind, "0") != "0"]
    return {kind: "1" if kind == "combined" or "combined" not in used else "0" for kind in used}


def describe_steering(end: End) -> str:
    return f"steer the interrupts of {end.label} to core {format_cpus(end.irq_cores)}"


def steer_interrupts(end: End, affinities: Mapping[str, str]) -> Step:
    """`affinities` holds the present value of each interrupt's file."""
    steered = FileValues(values=dict.fromkeys(affinities, format_cpus(end.irq_cores)))
    return Step(describe_steering(end), [steered], [FileValues(values=dict(affinities))])


def nodes_folder_of(end: End) -> str:
    return f"{OWN_FOLDER}/nodes-{end.place}"


def describe_binding(end: End) -> str:
    return f"bind {end.label} to {end.conduit}"


def bind_for_dpdk(end: End, idle: Netdev) -> Step:
    function, folder = _function(end), nodes_folder_of(end)
    address = function.address
    return Step(
        describe_binding(end),
        [
            Driver(device=address, driver=end.conduit, override=end.conduit),
            DeviceNodes(device=address, folder=folder),
        ],
        [
            Removed(folder=folder),
            _own_driver(function),
            *_rdma(end, False),
            Interface(device=address, goal=idle),
        ],
    )


def _rdma(end: End, is_bound: bool) -> list[Change]:
    is_in_the_way = end.driver.xdp.is_held_by_rdma
    return [Rdma(device=end.port.address, is_bound=is_bound)] if is_in_the_way else []


def _function(end: End) -> Function:
    assert end.function is not None, "VFs are made before they are configured"
    return end.function


def _own_driver(function: Function, afresh: bool = False) -> Driver:
    return Driver(
        device=function.address, driver=function.driver, override=function.override, afresh=afresh
    )


def _goal(end: End) -> Netdev:
    tuning = end.side.tuning
    rings = tuning.rings.model_dump(exclude_none=True)
    return Netdev(
        is_up=False,
        link={"address": end.mac, "mtu": str(end.mtu)},
        ethtool={
            "offloads": {ethtool.short_name(k): _word(on) for k, on in tuning.offloads.items()},
            "rings": {name: str(size) for name, size in rings.items()},
        },
    )


def _vf_values(end: End, ends: Iterable[End]) -> dict[str, str]:
    """Only what is needed, since not every driver takes every setting."""
    side = end.side
    switches = {"spoofchk": side.spoof_check, "trust": side.trust}
    # A VF's link follows its port's, and two VFs of one port need no cable.
    is_inside = sum(other.port.address == end.port.address for other in ends) > 1
    is_forced = is_inside and driver_named(end.port.driver).can_force_vf_link
    return {
        **({"vlan": f"{side.vlan} qos 0"} if side.vlan else {}),
        "mac": end.mac,
        **{name: _word(on) for name, on in switches.items() if on is not None},
        **({"state": "enable"} if is_forced else {}),
    }


def _word(is_on: bool) -> str:
    return "on" if is_on else "off"


def _set_file(text: str, path: str, value: str, before: str) -> Step:
    return Step(text, [FileValue(path=path, value=value)], [FileValue(path=path, value=before)])
