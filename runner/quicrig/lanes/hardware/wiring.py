"""What a holder does with a card's interface, and what its endpoint is given. No I/O."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv6Interface

from quicrig.evidence import Role
from quicrig.lanes.attach import LOOPBACK_UP, Command, Counting, Needs, dpdk_variables, on_netdev
from quicrig.lanes.hardware import steps
from quicrig.lanes.hardware.changes import VFIO_NODES
from quicrig.lanes.hardware.facts import NO_IOMMU_SWITCH, UIO, Facts
from quicrig.lanes.hardware.placement import End
from quicrig.lanes.hardware.system import DEVICES
from quicrig.planning.addresses import ROUTED_IPV4

# A link may have to train, and a switch's port to leave its listening state.
LINK_TIMEOUT_S = 60
# An endpoint that waits in vain for its link is to say so before it is stopped.
START_TIMEOUT_S = LINK_TIMEOUT_S + 20
# Without an address, the capture's interface never sends.
LISTEN_ONLY = ("ip", "link", "set", "eth0", "addrgenmode", "none")
_ICE_FOLDER = "/lib/firmware/updates/intel/ice/ddp"


@dataclass(frozen=True)
class Neighbour:
    """One of the two interfaces on the link."""

    with_prefixes: tuple[IPv4Interface, IPv6Interface]
    mac: str
    gateway: IPv4Address | None = None

    @property
    def ipv4(self) -> str:
        return str(self.with_prefixes[0].ip)

    @property
    def ipv6(self) -> str:
        return str(self.with_prefixes[1].ip)

    def has_in_subnet(self, peer: "Neighbour") -> bool:
        return peer.with_prefixes[0].ip in self.with_prefixes[0].network

    def next_hop(self, peer: "Neighbour") -> str:
        return peer.ipv4 if self.has_in_subnet(peer) else str(self.gateway)


@dataclass(frozen=True)
class Uplink:
    """What the kernel has learnt of a role's way to its peer, for a datapath that has no kernel."""

    next_hop_mac: str
    pause: str = ""


def addressing(own: Neighbour, peer: Neighbour) -> Iterator[Command]:
    """For an interface that is up. Even through a gateway, the only route is that to the peer."""
    ipv4, ipv6 = map(str, own.with_prefixes)
    yield LOOPBACK_UP
    # A stock image routes upstream's addresses through eth0. They are public, and this is a wire.
    yield "ip", "rule", "add", "to", ROUTED_IPV4, "prohibit"
    yield "ip", "address", "add", ipv4, "dev", "eth0"
    yield "ip", "address", "add", ipv6, "dev", "eth0", "nodad"
    if not own.has_in_subnet(peer):
        yield "ip", "route", "add", peer.ipv4, "via", own.next_hop(peer), "dev", "eth0", "onlink"
    for address in (peer.ipv4, peer.ipv6) if own.has_in_subnet(peer) else (peer.ipv6,):
        # A stock image also deletes the route to its subnet.
        yield "ip", "route", "add", address, "dev", "eth0"
        yield "ip", "neighbour", "replace", address, "lladdr", peer.mac, "dev", "eth0"


def counting_of(end: End, datapath: str) -> Counting:
    if end.leaves_kernel(datapath):
        return Counting(counts_ring_drops=end.driver.dpdk.counts_drops)
    return Counting(end.irq_cores, end.driver.drops_lag_s)


def needs_of(
    role: Role,
    end: End,
    facts: Facts,
    datapath: str,
    own: Neighbour,
    peer: Neighbour,
    uplink: Uplink,
) -> Needs:
    variables = {"QUICRIG_MTU": str(end.mtu), "QUICRIG_GATEWAY_MAC": uplink.next_hop_mac}
    if datapath != "udp":
        variables |= {
            "QUICRIG_IPV4": str(own.with_prefixes[0]),
            "QUICRIG_IPV6": str(own.with_prefixes[1]),
            "QUICRIG_GATEWAY4": own.next_hop(peer),
            "QUICRIG_GATEWAY6": peer.ipv6,
            "QUICRIG_LINK_TIMEOUT": str(LINK_TIMEOUT_S),
        }
    is_numa = end.numa_node is not None and len(facts.cpus_by_node) > 1
    # DPDK places its memory by itself, and needs some beside its core too.
    if datapath != "dpdk":
        memory = (f"--cpuset-mems={end.numa_node}",) if is_numa else ()
        needs = on_netdev(role, datapath, end.side.dpdk, variables, end.cores)
        return dataclasses.replace(needs, options=(*needs.options, *memory))

    assert end.function is not None
    # A card's buffers are locked in memory, and Docker lets only SYS_NICE place them on a node.
    capabilities = ["IPC_LOCK", *(["SYS_NICE"] if is_numa else [])]
    if end.leaves_kernel(datapath):
        options = [*_conduit_options(end, facts)]
        # To open such a device, and to learn the buffers' physical addresses.
        capabilities += [] if end.port.iommu_group else ["SYS_RAWIO", "SYS_ADMIN"]
        # Or else one datapath might get a lossless link, and the other not.
        variables |= {"QUICRIG_DPDK_PAUSE": uplink.pause} if uplink.pause and end.vf is None else {}
    else:
        options = [f"--device=/dev/infiniband/{end.function.verbs}"]
        capabilities.append("NET_RAW")
    pmd = end.driver.dpdk
    arguments = (pmd.arguments, pmd.arguments_on_uio if end.conduit == UIO else "")
    device = ",".join(filter(None, (end.function.address, *arguments)))
    return Needs(
        dpdk_variables(role, end.side.dpdk, device) | variables,
        tuple(capabilities),
        cores=end.cores,
        options=tuple(options),
    )


def _conduit_options(end: End, facts: Facts) -> Iterator[str]:
    yield f"--device={steps.nodes_folder_of(end)}:{'/dev' if end.conduit == UIO else VFIO_NODES}"
    if end.conduit == UIO and end.function:
        # DPDK then maps the card through its files in sysfs, which AppArmor keeps read-only.
        folder = f"{DEVICES}/{end.function.address}"
        yield from (
            f"--mount=type=bind,src={folder},dst={folder}",
            "--security-opt=apparmor=unconfined",
        )
    if end.driver.dpdk.needs_ice_package:
        yield f"--mount=type=bind,src={steps.FIRMWARE_FOLDER},dst={_ICE_FOLDER},readonly"
    if end.port.iommu_group and facts.values.get(NO_IOMMU_SWITCH) == "Y":
        # If DPDK sees that switch, it insists on physical addresses, whatever it is told.
        yield f"--tmpfs={NO_IOMMU_SWITCH.rpartition('/')[0]}:ro"
