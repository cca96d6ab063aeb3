"""Finds, on one host, the devices and cores that a profile names. No I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from quicrig.basics.errors import did_you_mean
from quicrig.basics.notation import format_cpus
from quicrig.basics.typed_files import Mistake
from quicrig.evidence import ROLES
from quicrig.lanes.attach import Place
from quicrig.lanes.cores import worst_first
from quicrig.lanes.hardware.drivers import CardDriver, driver_named
from quicrig.lanes.hardware.facts import UIO, VFIO, Facts, Function
from quicrig.lanes.hardware.use import free_ports
from quicrig.planning.profiles import Attachment, Profile, Side, Tuning


@dataclass(frozen=True)
class End:
    """Where an endpoint, or the capture, meets the link."""

    place: Place
    side: Side
    port: Function
    vf: int | None
    # The port itself or its VF; None while that VF has yet to be made.
    function: Function | None
    mtu: int
    cores: tuple[int, ...]
    numa_node: int | None
    # The kernel's driver that hands a device to DPDK.
    conduit: str

    @property
    def label(self) -> str:
        return self.port.label if self.vf is None else f"VF {self.vf} of {self.port.label}"

    @property
    def mac(self) -> str:
        """A VF's own may be random and change with its driver, so it gets one from its port's."""
        port_mac = self.port.links[0].permanent_mac
        return self.side.mac or (port_mac if self.vf is None else f"02:{self.vf:02x}{port_mac[5:]}")

    @property
    def driver(self) -> CardDriver:
        if self.function:
            return driver_named(self.function.driver)
        of_port = driver_named(self.port.driver)
        return driver_named(of_port.vf_driver or f"a VF of {of_port.name}")

    @property
    def irq_cores(self) -> tuple[int, ...]:
        """Anywhere else, the kernel's datapaths would get a second core that DPDK does not."""
        return self.side.tuning.irq_cores or self.cores

    def moved_to(self, cores: tuple[int, ...]) -> "End":
        """For a cell that names its cores. One that is not pinned leaves the interrupts here."""
        return replace(self, cores=cores or self.cores)

    def leaves_kernel(self, datapath: str) -> bool:
        return datapath == "dpdk" and not self.driver.dpdk.is_bifurcated


def sides_of(profile: Profile) -> dict[Place, Side]:
    sides: dict[Place, Side] = {
        role: profile.side(role).model_copy(update={"mtu": profile.mtu_of(role)}) for role in ROLES
    }
    if capture := profile.capture:
        sides["capture"] = Side(
            attachment=Attachment.PORT,
            host=capture.host,
            port=capture.port,
            allow_port_in_use=capture.allow_port_in_use,
            mtu=max(map(profile.mtu_of, ROLES)),
            # Or else the capture would show packets that were never sent.
            tuning=Tuning(offloads={"gro": False, "lro": False}),
        )
    return sides


def place(sides: Mapping[Place, Side], facts: Facts) -> dict[Place, End]:
    """`sides` are those on this host."""
    ports = {name: _port(name, side, facts) for name, side in sides.items()}
    taken_vfs = {(ports[name].address, side.vf) for name, side in sides.items()}
    taken_cpus = {cpu for side in sides.values() for cpu in side.cores}
    ends: dict[Place, End] = {}
    for name, side in sides.items():
        port, vf = ports[name], side.vf
        if side.attachment == Attachment.VF and vf is None:
            vf = next(n for n in range(len(sides)) if (port.address, n) not in taken_vfs)
            taken_vfs.add((port.address, vf))
        _require_unshared(name, port, vf, ends.values())
        function = port if vf is None else facts.functions.get("".join(port.vfs[vf : vf + 1]))
        node = _node(name, side, port, facts)
        cores = () if name == "capture" else _cores(name, side, node, taken_cpus, facts)
        taken_cpus.update(cores)
        assert side.mtu is not None, "sides_of gives each side its MTU"
        conduit = VFIO if port.iommu_group or facts.has_no_iommu_switch else UIO
        ends[name] = End(name, side, port, vf, function, side.mtu, cores, node, conduit)
    return ends


def _port(name: Place, side: Side, facts: Facts) -> Function:
    for function in facts.functions.values():
        names = [n for link in function.links for n in (link.name, *link.altnames)]
        if function.is_network and side.port in (function.address, *names):
            if not function.parent:
                return function
            index = facts.functions[function.parent].vfs.index(function.address)
            raise Mistake(
                [name, "port"],
                f"{function.label} is a VF. Write `attachment: vf`, `port: {function.parent}` "
                f"and `vf: {index}`",
            )
    free = [word for port in free_ports(facts) for word in (port.address, port.links[0].name)]
    lack = "None of its ports is free" if facts.ports else "It has no network card on PCI"
    fix = did_you_mean(str(side.port), free) if free else lack
    raise Mistake([name, "port"], f"{facts.host} has no port {side.port}. {fix}")


def _require_unshared(name: Place, port: Function, vf: int | None, others: Iterable[End]) -> None:
    for other in others:
        if other.port.address == port.address and (vf == other.vf or None in (vf, other.vf)):
            raise Mistake(
                [name, "port" if None in (vf, other.vf) else "vf"],
                f"the {other.place} has {other.label}. Take another port, or two VFs of this one",
            )


def _node(name: Place, side: Side, port: Function, facts: Facts) -> int | None:
    if side.numa_node is None:
        return port.numa_node
    if side.numa_node not in facts.cpus_by_node:
        nodes = format_cpus(facts.cpus_by_node) or "none"
        raise Mistake([name, "numa_node"], f"the NUMA nodes of {facts.host} are: {nodes}")
    return side.numa_node


def _cores(
    name: Place, side: Side, node: int | None, taken: set[int], facts: Facts
) -> tuple[int, ...]:
    for keys, cpus in ((["cores"], side.cores), (["tuning", "irq_cores"], side.tuning.irq_cores)):
        if absent := set(cpus) - set(facts.cpus):
            raise Mistake(
                [name, *keys],
                f"{facts.host} has no core {min(absent)}, only {format_cpus(facts.cpus)}",
            )
    if side.cores:
        return side.cores
    near = facts.cpus if node is None else facts.cpus_by_node.get(node, facts.cpus)
    if free := worst_first([cpu for cpu in near if cpu not in taken], facts.one_cpu_per_core):
        return (free[-1],)
    raise Mistake([name, "cores"], f"no core of {facts.host} is left near the card. Name one")
