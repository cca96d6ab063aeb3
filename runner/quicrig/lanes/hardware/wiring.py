"""What a holder does with a card's interface, and what its endpoint is given. No I/O."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface

from quicrig.evidence import Role
from quicrig.lanes.attach import LOOPBACK_UP, Command, Needs, dpdk_variables, on_netdev
from quicrig.lanes.hardware.facts import Facts
from quicrig.lanes.hardware.placement import End
from quicrig.planning.addresses import ROUTED_IPV4

# Without an address, the capture's interface never sends.
LISTEN_ONLY = (
    ("ip", "link", "set", "eth0", "addrgenmode", "none"),
    ("ip", "link", "set", "eth0", "up"),
)


@dataclass(frozen=True)
class Neighbour:
    """One of the two interfaces on the link."""

    with_prefixes: tuple[IPv4Interface, IPv6Interface]
    mac: str

    @property
    def ipv4(self) -> str:
        return str(self.with_prefixes[0].ip)

    @property
    def ipv6(self) -> str:
        return str(self.with_prefixes[1].ip)


def bring_up(own: Neighbour, peer: Neighbour) -> Iterator[Command]:
    ipv4, ipv6 = map(str, own.with_prefixes)
    yield LOOPBACK_UP
    # A stock image routes upstream's addresses through eth0. They are public, and this is a wire.
    yield "ip", "rule", "add", "to", ROUTED_IPV4, "prohibit"
    yield "ip", "address", "add", ipv4, "dev", "eth0"
    yield "ip", "address", "add", ipv6, "dev", "eth0", "nodad"
    yield "ip", "link", "set", "eth0", "up"
    for address in (peer.ipv4, peer.ipv6):
        # A stock image also deletes the route to its subnet.
        yield "ip", "route", "add", address, "dev", "eth0"
        yield "ip", "neighbour", "add", address, "lladdr", peer.mac, "dev", "eth0"


def needs_of(
    role: Role, end: End, facts: Facts, datapath: str, own: Neighbour, peer: Neighbour
) -> Needs:
    variables = {"QUICRIG_MTU": str(end.mtu), "QUICRIG_GATEWAY_MAC": peer.mac}
    if datapath != "udp":
        variables |= {
            "QUICRIG_IPV4": str(own.with_prefixes[0]),
            "QUICRIG_IPV6": str(own.with_prefixes[1]),
            "QUICRIG_GATEWAY4": peer.ipv4,
            "QUICRIG_GATEWAY6": peer.ipv6,
        }
    is_numa = end.numa_node is not None and len(facts.cpus_by_node) > 1
    memory = (f"--cpuset-mems={end.numa_node}",) if is_numa else ()
    if datapath != "dpdk":
        needs = on_netdev(role, datapath, end.side.dpdk, variables, end.cores)
        return dataclasses.replace(needs, options=(*needs.options, *memory))

    assert end.function is not None
    # A card's buffers are locked in memory, and Docker lets only SYS_NICE place them on a node.
    capabilities = ["IPC_LOCK", *(["SYS_NICE"] if is_numa else [])]
    if end.uses_vfio(datapath):
        options = [f"--device=/dev/vfio/{node}" for node in ("vfio", end.function.iommu_group)]
        for folder in facts.ice_packages if end.function.driver == "ice" else ():
            options.append(f"--mount=type=bind,src={folder},dst={folder},readonly")
    else:
        options = [f"--device=/dev/infiniband/{end.function.verbs}"]
        capabilities.append("NET_RAW")
    return Needs(
        dpdk_variables(role, end.side.dpdk, end.function.address) | variables,
        tuple(capabilities),
        cores=end.cores,
        options=(*options, *memory),
    )
