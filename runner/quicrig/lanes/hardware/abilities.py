"""Whether a card can do what an endpoint asks of it, by its driver's entry. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass

from quicrig.evidence import Role
from quicrig.lanes.hardware.placement import End
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Dpdk, Profile
from quicrig.planning.settings import SETTINGS

TITLES = {"udp": "kernel sockets", "xdp": "AF_XDP", "dpdk": "DPDK"}
# What one frame of an AF_XDP socket holds.
_LARGEST_XDP_MTU = 3776


@dataclass(frozen=True)
class Demand:
    """What one endpoint asks of its card."""

    datapath: str
    dpdk: Dpdk
    # Those of its settings that change how the card is used.
    settings: tuple[tuple[str, str], ...] = ()


def demand_of(cell: Cell, role: Role, profile: Profile) -> Demand:
    told = cell.told(role).items()
    own = tuple((name, value) for name, value in told if SETTINGS[name].datapath or name == "mtu")
    return Demand(cell.stack(role).datapath, cell.dpdk(role, profile.side(role).dpdk), own)


def mtu_of(end: End, demand: Demand) -> int:
    return int(dict(demand.settings).get("mtu", end.mtu))


def obstacle(end: End, demand: Demand) -> str:
    """Why it cannot work, with the remedy."""
    judge = {"xdp": _xdp_obstacle, "dpdk": _dpdk_obstacle}.get(demand.datapath)
    if judge and (cause := judge(end, demand)):
        return f"{TITLES[demand.datapath]} cannot run on {whose_card(end)}: {cause}"
    return ""


def remarks(end: End, datapath: str) -> Iterator[str]:
    """What a user should know of a datapath that can work."""
    if datapath == "xdp" and (cause := _why_generic(end)):
        yield f"AF_XDP will be slow on {whose_card(end)}, in generic mode: {cause}"
    if datapath == "dpdk" and (change := end.driver.dpdk.lasting_change):
        yield f"DPDK {change} of {whose_card(end)}, and a reboot does not undo that"
    if end.leaves_kernel(datapath) and not end.port.iommu_group and end.side.allow_no_iommu:
        yield f"without an IOMMU, a DPDK image can reach all memory through {whose_card(end)}"


def unknown_driver(end: End) -> str:
    said = f"the driver of {whose_card(end)} is unknown to quicrig, so only trying it can tell"
    return "" if end.driver.is_known else said


def whose_card(end: End) -> str:
    return f"the {end.place}'s card ({end.driver.name})"


def _why_generic(end: End) -> str:
    if not (native_mtu := end.driver.xdp.native_mtu):
        return "that driver has no XDP of its own. Use `attachment: port`"
    if end.mtu > native_mtu:
        return f"that driver's own XDP ends at an MTU of {native_mtu}. Lower the profile's `mtu`"
    return ""


def _xdp_obstacle(end: End, demand: Demand) -> str:
    if end.driver.xdp.obstacle:
        return end.driver.xdp.obstacle
    if mtu_of(end, demand) > _LARGEST_XDP_MTU:
        return f"its frames hold an MTU of {_LARGEST_XDP_MTU} at most. Lower `mtu`"
    if ("zerocopy", "on") in demand.settings and (cause := _why_generic(end)):
        return f"zerocopy=on was asked for, but {cause}"
    return ""


def _dpdk_obstacle(end: End, demand: Demand) -> str:
    dpdk, step = demand.dpdk, end.driver.dpdk.burst_step
    if dpdk.burst % step:
        return f"that driver receives in steps of {step}. Make `burst` a multiple of {step}"
    if dpdk.mbufs < (fewest := dpdk.fewest_mbufs_for_a_card):
        return (
            f"its rings of {dpdk.descriptors} descriptors would use up all {dpdk.mbufs} buffers, "
            f"and it would stall. Raise `mbufs` to {fewest} or more"
        )
    return ""
