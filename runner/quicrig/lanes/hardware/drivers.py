"""What each card's driver needs and can do. The manual's table is written from this one.

The facts are those of the drivers' source, in Linux 7.3 and DPDK 24.11.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Xdp:
    # Up to this MTU the driver runs the program itself. Beyond it, the kernel's generic hook does.
    native_mtu: int = 0
    # The release of Linux that brought it.
    zero_copy_since: str = ""
    # Why AF_XDP cannot work at all, and what to do instead.
    obstacle: str = ""
    # Its channels cannot be changed while an RDMA driver has the port.
    is_held_by_rdma: bool = False


@dataclass(frozen=True)
class Pmd:
    """DPDK's driver."""

    # As in Debian's package librte-net-NAME, which the images hold.
    name: str = ""
    # Its vector routine rounds a burst down to a multiple of this.
    burst_step: int = 1
    # For the device string.
    arguments: str = ""
    # Further ones where uio_pci_generic has the device, which passes on no MSI-X interrupt.
    arguments_on_uio: str = ""
    # It works beside the kernel's driver, which therefore stays.
    is_bifurcated: bool = False
    counts_drops: bool = True
    needs_ice_package: bool = False
    # What it does to the card that a reboot does not undo.
    lasting_change: str = ""


@dataclass(frozen=True)
class CardDriver:
    name: str
    cards: str
    tried: Literal["run", "emulated", "read", "unknown"]
    xdp: Xdp
    dpdk: Pmd
    # How long a drop may take to show in the interface's counters. None if it never does.
    drops_lag_s: float | None
    vf_driver: str = ""
    # Whether it can keep a VF's link up while the port has none.
    can_force_vf_link: bool = False
    # What sysfs may call it instead.
    alias: str = ""

    @property
    def is_known(self) -> bool:
        return self.tried != "unknown"


_WHOLE_PORT = "Use `attachment: port`"

DRIVERS = (
    CardDriver(
        "ice",
        "Intel E810",
        "read",
        Xdp(3046, "5.5", is_held_by_rdma=True),
        Pmd("ice", burst_step=8, needs_ice_package=True),
        drops_lag_s=1,
        vf_driver="iavf",
        can_force_vf_link=True,
    ),
    CardDriver(
        "i40e",
        "Intel X710, XL710",
        "read",
        Xdp(3046, "4.20"),
        Pmd(
            "i40e",
            burst_step=8,
            # Or else it writes registers that the card's other ports share.
            arguments="support-multi-driver=1",
            lasting_change="switches the firmware's LLDP agent",
        ),
        drops_lag_s=1,
        vf_driver="iavf",
        can_force_vf_link=True,
    ),
    CardDriver("iavf", "VFs of those two", "read", Xdp(), Pmd("iavf", burst_step=8), drops_lag_s=2),
    CardDriver(
        "ixgbe",
        "Intel 82599, X540, X550",
        "read",
        Xdp(3050, "4.20"),
        Pmd("ixgbe", burst_step=4),
        drops_lag_s=2,
        vf_driver="ixgbevf",
    ),
    CardDriver(
        "ixgbevf",
        "Their VFs",
        "read",
        Xdp(obstacle=f"it cannot redirect frames, or keep them on one queue. {_WHOLE_PORT}"),
        Pmd("ixgbe", burst_step=4, counts_drops=False),
        drops_lag_s=None,
    ),
    CardDriver(
        "igb",
        "Intel 82576, I350, I210",
        "emulated",
        Xdp(3046, "6.14"),
        Pmd("e1000"),
        drops_lag_s=0,
        vf_driver="igbvf",
    ),
    CardDriver(
        "igbvf", "Their VFs", "emulated", Xdp(), Pmd("e1000", counts_drops=False), drops_lag_s=None
    ),
    CardDriver(
        "mlx5_core",
        "NVIDIA ConnectX-4 and later, and their VFs",
        "read",
        Xdp(3498, "5.3"),
        Pmd("mlx5", burst_step=4, is_bifurcated=True),
        drops_lag_s=0.2,
        vf_driver="mlx5_core",
        can_force_vf_link=True,
    ),
    CardDriver(
        "virtio_net",
        "Virtual machines",
        "emulated",
        Xdp(3506, "6.13"),
        Pmd("virtio", counts_drops=False),
        drops_lag_s=None,
        alias="virtio-pci",
    ),
    CardDriver(
        "ena",
        "Amazon EC2",
        "read",
        Xdp(3498),
        Pmd("ena", arguments_on_uio="control_path_poll_interval=1000"),
        drops_lag_s=1,
    ),
    CardDriver("gve", "Google's gVNIC", "read", Xdp(2032, "6.4"), Pmd("gve"), None, alias="gvnic"),
)


def driver_named(name: str) -> CardDriver:
    """Nothing is ruled out for an unknown one. Only the proof of its datapaths tells."""
    known = (driver for driver in DRIVERS if name and name in (driver.name, driver.alias))
    return next(known, CardDriver(name, "", "unknown", Xdp(native_mtu=1 << 16), Pmd(), None))
