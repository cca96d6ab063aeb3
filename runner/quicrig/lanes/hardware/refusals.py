"""Why a host's devices must not, or cannot, be used as a profile asks. No I/O."""

from collections.abc import Iterator, Sequence

from quicrig.basics.errors import did_you_mean
from quicrig.basics.typed_files import Mistake
from quicrig.basics.units import format_size
from quicrig.lanes.hardware.drivers import driver_named
from quicrig.lanes.hardware.facts import RDMA_SHARING_FILE, Facts, cpufreq_file
from quicrig.lanes.hardware.hugepages import pools_of
from quicrig.lanes.hardware.placement import End
from quicrig.lanes.hardware.system import DEVICES
from quicrig.lanes.hardware.use import why_not_free, why_taken, why_unusable

# Devices on these do no DMA of their own, so VFIO lets them share a group.
_HARMLESS_DRIVERS = ("", "pcieport", "pci-stub")
_NO_IOMMU = (
    "On a machine of your own, enable VT-d or AMD-Vi in its firmware, and boot with "
    "`intel_iommu=on iommu=pt`. Most virtual machines can have none, and need "
    "`allow_no_iommu: true`. A DPDK image can then read and write all of the host's memory, as "
    "root could"
)


def refusals(ends: Sequence[End], facts: Facts) -> Iterator[Mistake]:
    """Those that hold whatever the datapath."""
    for end in ends:
        if problem := why_unusable(end.port):
            yield Mistake([end.place, "port"], f"{end.port.label} on {facts.host} {problem}")
        elif end.vf is None:
            if problem := _whole_port_problem(end, facts):
                yield Mistake([end.place, "port"], f"{end.label} on {facts.host} {problem}")
        else:
            yield from _vf_refusals(end, end.vf, facts)
        yield from _governor_refusals(end, facts)


def dpdk_refusals(ends: Sequence[End], facts: Facts) -> Iterator[Mistake]:
    """`ends` are those that DPDK endpoints will use."""
    for end in ends:
        leaves_kernel = end.leaves_kernel("dpdk")
        if problem := _conduit_problem(end, facts) if leaves_kernel else _verbs_problem(end, facts):
            yield Mistake([end.place, "port"], f"DPDK cannot use {end.label}: {problem}")
        if (change := end.driver.dpdk.lasting_change) and not end.side.allow_lasting_changes:
            problem = (
                f"DPDK {change} of {end.label}, and a reboot does not undo that. Use "
                "`attachment: vf`, or accept it with `allow_lasting_changes: true`"
            )
            yield Mistake([end.place, "port"], problem)
        if end.port.numa_node not in (None, end.numa_node):
            problem = (
                f"DPDK's drivers keep their memory on the card's node, {end.port.numa_node}. "
                "Remove this key, and name `cores` to run on another node"
            )
            yield Mistake([end.place, "numa_node"], problem)
        if end.vf is None and end.port.links and leaves_kernel:
            own = end.port.links[0].permanent_mac
            if end.mac != own:
                problem = f"on a whole port DPDK keeps the card's address, {own}. Remove this key"
                yield Mistake([end.place, "mac"], problem)
    for pool in pools_of(ends, facts):
        name, size = pool.ends[0].place, format_size(pool.page_bytes)
        if pool.total is None:
            yield Mistake([name, "hugepage_size"], f"{facts.host} has no hugepages of {size}")
        elif pool.free + pool.to_reserve < pool.needed:
            enough = format_size(pool.needed * pool.page_bytes)
            near = "card" if pool.ends[0].numa_node == pool.node else "core"
            yield Mistake(
                [name, "hugepages"],
                f"DPDK needs {pool.needed} hugepages of {size} near the {near}, and {facts.host} "
                f"would have {pool.free + pool.to_reserve} free. Write `hugepages: {enough}`",
            )


def _whole_port_problem(end: End, facts: Facts) -> str:
    port = end.port
    if problem := why_taken(port, facts):
        return problem
    if port.vfs:
        return (
            "has VFs, which taking the whole port would cut off or destroy. Use `attachment: vf`, "
            f"or if nobody needs them: echo 0 | sudo tee {DEVICES}/{port.address}/sriov_numvfs"
        )
    if (use := facts.use_of(port)) and not (end.side.allow_port_in_use or end.side.keep_address):
        return (
            f"is up and carries {use}, so taking it would interrupt that network. Choose another "
            "port, or accept that with `allow_port_in_use: true`"
        )
    return ""


def _vf_refusals(end: End, index: int, facts: Facts) -> Iterator[Mistake]:
    port, where = end.port, f"{end.port.label} on {facts.host}"
    lifeline = facts.carried_by(port)
    if carried := lifeline or facts.use_of(port):
        if not end.side.allow_shared_port:
            yield Mistake(
                [end.place, "port"],
                f"{where} carries {carried}, and making or changing VFs can interrupt it. Choose "
                "another port, or accept that with `allow_shared_port: true`",
            )
        elif lifeline and end.mtu > port.links[0].mtu:
            problem = f"{where} carries {carried}, so its MTU of {port.links[0].mtu} is not raised"
            yield Mistake([end.place, "mtu"], problem)
    if problem := _vf_problem(end, index, facts):
        yield Mistake([end.place, "vf"], problem)


def _vf_problem(end: End, index: int, facts: Facts) -> str:
    port, where = end.port, f"{end.port.label} on {facts.host}"
    if not port.total_vfs:
        is_mlx5 = driver_named(port.driver).dpdk.name == "mlx5"
        how = "SRIOV_EN and NUM_OF_VFS, with mstconfig" if is_mlx5 else "SR-IOV"
        return f"{where} offers no VFs. Enable {how} in the firmware, or use `attachment: port`"
    if index >= port.total_vfs:
        return f"{where} offers only the VFs 0 to {port.total_vfs - 1}"
    if not port.probes_vfs:
        file = f"{DEVICES}/{port.address}/sriov_drivers_autoprobe"
        return f"the VFs of {where} get no driver. Allow that: echo 1 | sudo tee {file}"
    if not port.vfs:
        return ""
    if end.function is None:
        return (
            f"{where} has only the VFs 0 to {len(port.vfs) - 1}, and making more would destroy "
            "those. Name one of them"
        )
    problem = why_not_free(end.function, facts)
    if not problem and (link := end.function.links[0]).is_up:
        problem = (
            f"is up, so someone else may be using it. If not: sudo ip link set {link.name} down"
        )
    found = port.links[0].vf_settings.get(index, {})
    lift = f"If it may be lifted: sudo ip link set {port.links[0].name} vf {index}"
    if not problem and (rate := found.get("max_tx_rate", "0")) != "0":
        problem = f"is limited to {rate} Mbit/s, which would cap each figure. {lift} max_tx_rate 0"
    if not problem and found.get("state") == "disable":
        problem = f"has its link held down. {lift} state auto"
    return problem and f"VF {index} of {where} {problem}"


def _governor_refusals(end: End, facts: Facts) -> Iterator[Mistake]:
    if (governor := end.side.tuning.governor) is None:
        return
    file = cpufreq_file(end.cores[0], "scaling_available_governors")
    if governor not in (offered := facts.values.get(file, "").split()):
        fix = did_you_mean(governor, offered) if offered else "It has none, so remove this key"
        yield Mistake(
            [end.place, "tuning", "governor"], f"{facts.host} has no governor {governor}. {fix}"
        )


def _verbs_problem(end: End, facts: Facts) -> str:
    if not end.port.verbs:
        return "it has no device in /dev/infiniband. Load its driver: sudo modprobe mlx5_ib"
    if facts.values.get(RDMA_SHARING_FILE) == "N":
        return (
            f"{facts.host} hides its RDMA devices from containers. Share them: "
            "sudo rdma system set netns shared"
        )
    return ""


def _conduit_problem(end: End, facts: Facts) -> str:
    if end.driver.dpdk.needs_ice_package:
        if not facts.ice_packages:
            return f"{facts.host} has no /lib/firmware/intel/ice/ddp/ice.pkg. Install that firmware"
        if facts.lacking_unpackers:
            return f"{facts.host} cannot unpack its ice.pkg. Install {facts.lacking_unpackers[0]}"
    if not end.port.iommu_group:
        return "" if end.side.allow_no_iommu else f"{facts.host} has no IOMMU at work. {_NO_IOMMU}"
    # A VF's group is known only once the VF exists. This is asked again then.
    if end.function is None:
        return ""
    for other in facts.functions.values():
        is_companion = other is not end.function and other.iommu_group == end.function.iommu_group
        if is_companion and other.driver not in _HARMLESS_DRIVERS:
            return (
                f"it shares IOMMU group {other.iommu_group} with {other.label}, which "
                f"{other.driver} is using. Enable ACS, or move the card to another slot"
            )
    return ""
