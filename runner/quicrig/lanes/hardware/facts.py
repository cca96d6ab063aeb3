"""What is known of a host before anything is planned for it. `survey` gathers it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface

VFIO, UIO = "vfio-pci", "uio_pci_generic"
NO_IOMMU_SWITCH = "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"
# "N" if an RDMA device belongs to one network namespace only.
RDMA_SHARING_FILE = "/sys/module/ib_core/parameters/netns_mode"


@dataclass(frozen=True)
class Link:
    """A network interface."""

    name: str
    altnames: tuple[str, ...]
    mac: str
    # The one that the card comes with, and that DPDK uses.
    permanent_mac: str
    mtu: int
    is_up: bool
    speed_mbps: int | None
    # The bonds, bridges and VLAN interfaces that lie on it.
    uppers: tuple[str, ...]
    has_xdp_program: bool
    vf_settings: Mapping[int, Mapping[str, str]]
    # Its first address, and the gateway of its widest route.
    ipv4: IPv4Interface | None
    gateway: IPv4Address | None


@dataclass(frozen=True)
class Function:
    """A PCI function: a port, a VF, or any other device."""

    address: str
    driver: str = ""
    iommu_group: str = ""
    is_network: bool = False
    # The vendor's and the device's number, such as 8086:1592.
    ids: str = ""
    override: str = ""
    numa_node: int | None = None
    total_vfs: int = 0
    probes_vfs: bool = True
    vfs: tuple[str, ...] = ()
    # For a VF, its port's address.
    parent: str = ""
    links: tuple[Link, ...] = ()
    # Its node in /dev/infiniband.
    verbs: str = ""
    # An RDMA driver has a device under it.
    serves_rdma: bool = False

    @property
    def label(self) -> str:
        return f"{self.address} ({self.links[0].name})" if self.links else self.address


@dataclass(frozen=True)
class Facts:
    host: str
    boot: str
    kernel: str
    functions: Mapping[str, Function]
    # Interfaces that the host cannot do without, each with what it carries.
    lifelines: Mapping[str, str]
    # Interfaces that are up with an address or a route, or lie under one, each with that use.
    uses: Mapping[str, str]
    cpus: tuple[int, ...]
    one_cpu_per_core: tuple[int, ...]
    cpus_by_node: Mapping[int, tuple[int, ...]]
    modules: frozenset[str]
    # Whether its vfio was built with that switch. Debian's is not.
    has_no_iommu_switch: bool
    # The packages that DPDK's ice driver would look for, perhaps packed, and the programs that
    # the host lacks to unpack them.
    ice_packages: tuple[str, ...]
    lacking_unpackers: tuple[str, ...]
    # Buffer limits, governors, hugepage pools and modules' parameters, by their paths.
    values: Mapping[str, str] = field(default_factory=dict)

    @property
    def ports(self) -> list[Function]:
        return [f for f in self.functions.values() if f.is_network and not f.parent]

    def carried_by(self, function: Function) -> str:
        """What the host would lose with this device, if anything."""
        return self._first_of(self.lifelines, function)

    def use_of(self, function: Function) -> str:
        """An address or a route that depends on this device, if any."""
        return self._first_of(self.uses, function)

    def _first_of(self, by_interface: Mapping[str, str], function: Function) -> str:
        """A port's VFs depend on it too."""
        devices = (function, *(self.functions[vf] for vf in function.vfs))
        names = (link.name for device in devices for link in device.links)
        return next((by_interface[name] for name in names if name in by_interface), "")


def limit_file(name: str) -> str:
    return f"/proc/sys/net/core/{name}"


def cpufreq_file(cpu: int, name: str) -> str:
    return f"/sys/devices/system/cpu/cpu{cpu}/cpufreq/{name}"


def pool_folder(node: int | None, page_bytes: int) -> str:
    parent = "/sys/kernel/mm" if node is None else f"/sys/devices/system/node/node{node}"
    return f"{parent}/hugepages/hugepages-{page_bytes >> 10}kB"
