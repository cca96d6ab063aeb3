"""Why a host's devices must not, or cannot, be used as a profile asks. No I/O."""

from collections.abc import Iterator, Sequence

from quicrig.basics.errors import did_you_mean
from quicrig.basics.typed_files import Mistake
from quicrig.basics.units import format_size
from quicrig.lanes.hardware.facts import Facts, cpufreq_file
from quicrig.lanes.hardware.hugepages import pools_of
from quicrig.lanes.hardware.placement import End
from quicrig.lanes.hardware.system import DEVICES
from quicrig.lanes.hardware.use import why_not_free, why_taken, why_unusable

# Devices on these do no DMA of their own, so VFIO lets them share a group.
_HARMLESS_DRIVERS = ("", "pcieport", "pci-stub")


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
        if problem := _verbs_problem(end) if end.port.is_bifurcated else _vfio_problem(end, facts):
            yield Mistake([end.place, "port"], f"DPDK cannot use {end.label}: {problem}")
        if end.vf is None and end.port.links and not end.port.is_bifurcated:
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
            yield Mistake(
                [name, "hugepages"],
                f"DPDK needs {pool.needed} hugepages of {size} near the card, and {facts.host} "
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
    if (use := facts.use_of(port)) and not end.side.allow_port_in_use:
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
        how = "SRIOV_EN and NUM_OF_VFS, with mstconfig" if port.is_bifurcated else "SR-IOV"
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


def _verbs_problem(end: End) -> str:
    if not end.port.verbs:
        return "it has no device in /dev/infiniband. Load its driver: sudo modprobe mlx5_ib"
    return ""


def _vfio_problem(end: End, facts: Facts) -> str:
    if not end.port.iommu_group:
        return (
            f"{facts.host} has no IOMMU at work. Enable VT-d or AMD-Vi in its firmware, and boot "
            "with `intel_iommu=on iommu=pt`"
        )
    if end.vf is None and end.port.driver == "ice" and not facts.ice_packages:
        return f"{facts.host} has no /lib/firmware/intel/ice/ddp/ice.pkg. Install Intel's firmware"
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
