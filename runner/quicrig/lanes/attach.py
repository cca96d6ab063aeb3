"""Turns a cell and a profile into the steps that wire its lane. No I/O.

Only this module and `hardware` know what kind of link joins the endpoints. Every step here acts
inside a holder's namespace, which is replaced before the next cell, so none needs undoing.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from quicrig.evidence import ROLES, Role
from quicrig.planning.addresses import NODES, ROUTED_IPV4, ROUTED_IPV6, Addressed, Node, peer_of
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Attachment, Dpdk, Profile, VethDriver
from quicrig.planning.settings import value_for
from quicrig.planning.shaping import window_bytes
from quicrig.results.model import HardwareInfo

Place = Literal["server", "client", "sim", "capture"]
Command = tuple[str, ...]
Step = tuple[Place, Sequence[Command]]

MEMIF_SOCKET = "/memif/socket"
# Above the metric of a stock image's own routes, so that it can add them without a clash.
_ROUTE_METRIC = "2000"
# To load a program, and to lock the frames in memory. Engine 20.10 does not know CAP_BPF.
_AF_XDP_RIGHTS = ("SYS_ADMIN", "IPC_LOCK")
_SIMULATOR_DEVICES: Mapping[Role, str] = {"client": "eth0", "server": "eth1"}


@dataclass(frozen=True)
class Needs:
    """What an endpoint's container must be given to use its end of the link."""

    variables: Mapping[str, str] = field(default_factory=dict)
    capabilities: tuple[str, ...] = ()
    # Volumes of the lane, and where they are mounted.
    volumes: Mapping[str, str] = field(default_factory=dict)
    cores: tuple[int, ...] = ()
    # Further options of `docker create`, such as devices.
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Counting:
    """What a role's meter must know of its end of the link."""

    # Where the kernel is told to handle what arrives. With none, that happens as the peer sends.
    irq_cores: tuple[int, ...] = ()
    # How long a drop may take to show in the interface's counters. None if it never does.
    drops_lag_s: float | None = 0
    counts_ring_drops: bool = True


class Attendant(Protocol):
    """Tends network cards while their endpoints start."""

    def hand_over(self, role: Role) -> None:
        """Gives a role its end of the link. Until then, the client's serves to probe the server."""

    def steer_interrupts(self) -> Mapping[Role, Sequence[str]]:
        """Opening a datapath may undo that. Returns files that change if they are moved again."""


@dataclass(frozen=True)
class Wiring:
    # A scenario string, or the kind of direct link.
    link: str
    steps: Sequence[Step]
    needs: Mapping[Role, Needs]
    # Where the name `sim` leads from each role, and which holder listens there.
    sim_addresses: Mapping[Role, str]
    gate: Place
    # The server is ready when it answers a probe from here. On a memif it waits for the client.
    probe_from: Place | None = None
    # Steps that undo what a stock image's setup script did to the link's speed.
    after_setup: Sequence[Step] = ()
    # Where the bytes that the receiving role gets can be counted, if anywhere.
    counted_at: Literal["interface", "ip"] | None = None
    addresses: Mapping[Role, Addressed] = field(default_factory=lambda: NODES)
    mtu: int = 1500
    # For an endpoint to get its end of the link working.
    start_timeout_s: float = 20
    attendant: Attendant | None = None
    counting: Mapping[Role, Counting] = field(
        default_factory=lambda: dict.fromkeys(ROLES, Counting())
    )
    hardware: HardwareInfo | None = None
    # Where a shaped link runs. With none it goes anywhere.
    link_cores: tuple[int, ...] = ()


def wire(
    cell: Cell, profile: Profile, pids: Mapping[Place, int], cores: Mapping[Role, tuple[int, ...]]
) -> Wiring:
    """`pids` names the holders' namespaces."""
    if cell.test.scenario is not None:
        return _simulated(cell, cell.test.scenario, pids)
    profile = profile.model_copy(update={"mtu": int(cell.settings.get("mtu", profile.mtu))})
    is_memif = profile.server.attachment == Attachment.MEMIF
    wiring = _memif(cell, profile, cores) if is_memif else _veth(cell, profile, pids, cores)
    return dataclasses.replace(wiring, mtu=profile.mtu)


def placed(wiring: Wiring, cell: Cell, is_one_host: bool) -> Wiring:
    """Applies the setting `core`. A role that loses its core to its peer gets the peer's."""
    asked = {role: value_for(cell.settings, role, "core") for role in ROLES}
    needs = {}
    for role, own in wiring.needs.items():
        peer, cores = peer_of(role), own.cores
        if core := asked[role]:
            cores = () if core == "any" else (int(core),)
        elif is_one_host and asked[peer] in [str(core) for core in cores]:
            cores = wiring.needs[peer].cores
        needs[role] = dataclasses.replace(own, cores=cores)
    return dataclasses.replace(wiring, needs=needs)


def with_link_placed(wiring: Wiring, cell: Cell, spare: Sequence[int]) -> Wiring:
    """On the first of `spare` that no role has, or else beside the receiver, which does less."""
    taken = {core for needs in wiring.needs.values() for core in needs.cores}
    cores = (*(core for core in spare if core not in taken), *wiring.needs[cell.receiver].cores)
    return dataclasses.replace(wiring, link_cores=cores[:1]) if cell.shape else wiring


def _simulated(cell: Cell, scenario: str, pids: Mapping[Place, int]) -> Wiring:
    simulator: list[Command] = []
    for role, device in _SIMULATOR_DEVICES.items():
        router = NODES[role].gateway
        simulator += [
            _veth_pair(device, router, pids[role], NODES[role], mtu=1500),
            *_bring_up(device, router),
            transmit_offload(device, "off"),
            # Whatever the host's default, only ns-3 may forward.
            ("ip", "rule", "add", "iif", device, "blackhole"),
        ]
    steps: list[Step] = [("sim", simulator)]
    steps += [(role, [*_endpoint(role), transmit_offload("eth0", "off")]) for role in ROLES]
    needs = {
        role: on_netdev(role, cell.stack(role).datapath, Dpdk(), {"QUICRIG_IDLE": "sleep"})
        for role in ROLES
    }
    sim_addresses = {role: NODES[role].gateway.ipv4 for role in ROLES}
    return Wiring(scenario, steps, needs, sim_addresses, gate="sim", probe_from="sim")


def _veth(
    cell: Cell, profile: Profile, pids: Mapping[Place, int], cores: Mapping[Role, tuple[int, ...]]
) -> Wiring:
    pair = _veth_pair("eth0", NODES["server"], pids["client"], NODES["client"], profile.mtu)
    steps = [_through_shaper(cell, pids, profile.mtu) if cell.shape else ("server", [pair])]
    after_setup: list[Step] = []
    needs, counting = {}, {}
    for role in ROLES:
        gateway, peer = NODES[role].gateway, peer_of(role)
        # There is no router, so its addresses lead straight to the peer.
        neighbours = [
            ("ip", "neighbour", "add", ip, "lladdr", NODES[peer].mac, "dev", "eth0")
            for ip in (gateway.ipv4, gateway.ipv6)
        ]
        offload = transmit_offload("eth0", "on" if cell.shape else _offload_towards(cell, peer))
        steps.append((role, [*_endpoint(role), *neighbours, offload]))
        if not cell.stack(role).is_tuned:
            after_setup.append((role, [offload]))
        counting[role] = Counting(irq_cores := profile.side(role).tuning.irq_cores)
        if irq_cores:
            steps.append((role, [("python3", "-m", "agent.steering", *map(str, irq_cores))]))
        variables = _direct_variables(role, profile)
        datapath, dpdk = cell.stack(role).datapath, profile.side(role).dpdk
        needs[role] = on_netdev(role, datapath, dpdk, variables, cores[role])
        if cell.shape and cell.stack(role).entry.is_tcp:
            # The kernel gives half of a buffer to its window.
            sizes = f"4096 131072 {2 * window_bytes(cell.shape) - 1}"
            options = tuple(f"--sysctl=net.ipv4.tcp_{way}mem={sizes}" for way in "rw")
            needs[role] = dataclasses.replace(needs[role], options=options)
    return Wiring(
        "shaped veth" if cell.shape else "veth",
        steps,
        needs,
        dict.fromkeys(ROLES, "127.0.0.1"),
        gate="client",
        probe_from="client",
        after_setup=after_setup,
        counted_at="interface",
        counting=counting,
    )


def _through_shaper(cell: Cell, pids: Mapping[Place, int], mtu: int) -> Step:
    """The shaper's end of each veth bears the role's name. It has no address, and stays silent."""
    commands: list[Command] = []
    for role in ROLES:
        commands += [
            _veth_pair(role, NODES[role].gateway, pids[role], NODES[role], mtu),
            ("ip", "link", "set", role, "addrgenmode", "none"),
            ("ip", "link", "set", role, "up"),
            transmit_offload(role, _offload_towards(cell, role)),
        ]
    return "sim", commands


def _offload_towards(cell: Cell, role: Role) -> Literal["on", "off"]:
    """An endpoint that sees raw frames needs them checksummed and cut to size."""
    return "on" if cell.stack(role).datapath == "udp" else "off"


def _memif(cell: Cell, profile: Profile, cores: Mapping[Role, tuple[int, ...]]) -> Wiring:
    # Only the end that connects can do without a copy, and the sender is the one that needs to.
    ends = {"server": "role=client", "client": "role=server"}
    if value_for(cell.settings, "server", "hugepages") != "on":
        ends["server"] += ",zero-copy=yes"
    needs = {}
    for role in ROLES:
        dpdk = cell.dpdk(role, profile.side(role).dpdk)
        device = (
            f"net_memif,{ends[role]},socket={MEMIF_SOCKET},socket-abstract=no,"
            f"mac={NODES[role].mac},rsize={dpdk.descriptors.bit_length() - 1},"
            f"bsize={max(2048, 1 << (profile.mtu + 63).bit_length())}"
        )
        variables = dpdk_variables(role, dpdk, device) | _direct_variables(role, profile)
        needs[role] = Needs(variables, volumes={"memif": "/memif"}, cores=cores[role])
    steps: list[Step] = [(role, [LOOPBACK_UP]) for role in ROLES]
    loopback = dict.fromkeys(ROLES, "127.0.0.1")
    return Wiring("memif", steps, needs, loopback, gate="client")


def _direct_variables(role: Role, profile: Profile) -> dict[str, str]:
    return {"QUICRIG_MTU": str(profile.mtu), "QUICRIG_GATEWAY_MAC": NODES[peer_of(role)].mac}


def on_netdev(
    role: Role, datapath: str, dpdk: Dpdk, variables: Mapping[str, str], cores: tuple[int, ...] = ()
) -> Needs:
    """What a datapath needs to use the kernel's interface eth0."""
    own: dict[str, str] = {}
    if datapath == "xdp":
        own = {"QUICRIG_XDP_DEVICE": "eth0", **_address_variables(role)}
    elif datapath == "dpdk":
        own = dpdk_variables(role, dpdk, f"net_{dpdk.veth_driver},iface=eth0")
    loads_program = datapath == "xdp" or (
        datapath == "dpdk" and dpdk.veth_driver == VethDriver.AF_XDP
    )
    return Needs({**own, **variables}, _AF_XDP_RIGHTS if loads_program else (), cores=cores)


def dpdk_variables(role: Role, dpdk: Dpdk, device: str) -> dict[str, str]:
    parameters = dpdk.model_dump(exclude={"veth_driver"})
    return {
        "QUICRIG_DPDK_DEVICE": device,
        **{f"QUICRIG_DPDK_{name.upper()}": str(value) for name, value in parameters.items()},
        **_address_variables(role),
    }


def _address_variables(role: Role) -> dict[str, str]:
    """For a datapath that has no kernel to tell it who it is."""
    node = NODES[role]
    return {
        "QUICRIG_IPV4": f"{node.ipv4}/24",
        "QUICRIG_IPV6": f"{node.ipv6}/64",
        "QUICRIG_GATEWAY4": node.gateway.ipv4,
        "QUICRIG_GATEWAY6": node.gateway.ipv6,
    }


LOOPBACK_UP = ("ip", "link", "set", "lo", "up")


def _veth_pair(device: str, own: Node, peer_pid: int, peer: Node, mtu: int) -> Command:
    def end(name: str, node: Node) -> Command:
        # With equal indexes at both ends, the kernel may take a second to notice the carrier.
        index = 1000 + node.subnet + node.number
        return "name", name, "index", str(index), "address", node.mac, "mtu", str(mtu)

    far_end = (*end("eth0", peer), "netns", str(peer_pid))
    return "ip", "link", "add", *end(device, own), "type", "veth", "peer", *far_end


def _bring_up(device: str, node: Node) -> list[Command]:
    # Duplicate address detection would keep IPv6 addresses unusable for a second.
    return [
        ("ip", "link", "set", device, "addrgenmode", "none"),
        ("ip", "address", "add", f"{node.ipv4}/24", "dev", device),
        ("ip", "address", "add", f"{node.ipv6}/64", "dev", device, "nodad"),
        ("ip", "address", "add", f"fe80::{node.subnet}:{node.number}/64", "dev", device, "nodad"),
        ("ip", "link", "set", device, "up"),
    ]


def _endpoint(role: Role) -> list[Command]:
    gateway = NODES[role].gateway
    return [
        LOOPBACK_UP,
        *_bring_up("eth0", NODES[role]),
        ("ip", "route", "add", ROUTED_IPV4, "via", gateway.ipv4, "metric", _ROUTE_METRIC),
        ("ip", "route", "add", ROUTED_IPV6, "via", gateway.ipv6, "metric", _ROUTE_METRIC),
    ]


def transmit_offload(device: str, state: Literal["on", "off"]) -> Command:
    return "ethtool", "-K", device, "tx", state
