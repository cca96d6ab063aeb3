"""The states that a host can be put in. Each is data, and reaching it twice does no harm.

A journal holds them, so their fields are part of its format. Devices go by their PCI addresses.
"""

import re
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.basics.typed_files import Strict
from quicrig.lanes.attach import Command
from quicrig.lanes.hardware.facts import UIO, VFIO
from quicrig.lanes.hardware.files import FileValue, FileValues, Gone, OwnFolder, Removed, Unpacked
from quicrig.lanes.hardware.netdev import Netdev, corrections, interfaces_by_device, read_netdev
from quicrig.lanes.hardware.system import DEVICES, System, last_part

DRIVERS = "/sys/bus/pci/drivers"
NAMESPACES = "/run/netns"
VFIO_NODES = "/dev/vfio"
# A VF is busy for seconds after each change, and the kernel takes its time over a dead namespace.
PATIENCE_S = 20.0
_LEAST_ROUNDS = 5
_PAUSE_S = 0.2


class Module(Strict):
    kind: Literal["module"] = "module"
    name: str
    is_loaded: bool

    def reach(self, system: System) -> None:
        driver = UIO if self.name == UIO else VFIO
        if self.is_loaded:
            system.run("modprobe", self.name)
        # Someone else may have come to need it, and then it stays.
        elif not any(":" in name for name in system.names_in(f"{DRIVERS}/{driver}")):
            done = system.attempt("modprobe", "--remove", self.name)
            if done.status != 0 and "in use" not in done.stderr:
                raise HostError(f"cannot unload {self.name} on {system.name}: {done.complaint}")


class VfCount(Strict):
    kind: Literal["vf-count"] = "vf-count"
    port: str
    count: int

    def reach(self, system: System) -> None:
        FileValue(path=f"{DEVICES}/{self.port}/sriov_numvfs", value=str(self.count)).reach(system)
        links = _links_of(system, self.port)
        for index in range(self.count):
            _interface_of(system, links[f"virtfn{index}"])
        system.settle()


class VfSettings(Strict):
    kind: Literal["vf-settings"] = "vf-settings"
    port: str
    index: int
    # By the words of `ip link set PORT vf INDEX`.
    values: dict[str, str]

    def reach(self, system: System) -> None:
        def left_to_do() -> list[Command]:
            name = _interface_of(system, self.port)
            [link] = system.ip("-details", "link", "show", "dev", name)
            if (now := vf_settings_in(link).get(self.index)) is None:
                raise Gone(f"{name} on {system.name} has no VF {self.index}")
            return [
                ("ip", "link", "set", "dev", name, "vf", str(self.index), key, *value.split())
                for key, value in self.values.items()
                if now.get(key) != value
            ]

        _converge(system, left_to_do)


class Driver(Strict):
    kind: Literal["driver"] = "driver"
    device: str
    driver: str
    override: str = ""
    # Even if it has that driver already: a VF's driver reads its MAC address only when it is bound.
    afresh: bool = False

    def reach(self, system: System) -> None:
        bound = _links_of(system, self.device).get("driver")
        system.write(f"{DEVICES}/{self.device}/driver_override", self.override)
        if bound == self.driver and not self.afresh:
            return
        if bound:
            system.write(f"{DRIVERS}/{bound}/unbind", self.device)
        system.write(f"{DRIVERS}/{self.driver}/bind", self.device)
        if self.driver not in (VFIO, UIO):
            _interface_of(system, self.device)
            system.settle()


class DeviceNodes(Strict):
    """The folder holds the device nodes that a container needs for this device, and no others.

    Docker reads it as the container starts. Without an IOMMU, the nodes have no names until then.
    """

    kind: Literal["device-nodes"] = "device-nodes"
    device: str
    folder: OwnFolder

    def reach(self, system: System) -> None:
        links = _links_of(system, self.device)
        if links.get("driver") == UIO:
            nodes = [f"/dev/{name}" for name in system.names_in(f"{DEVICES}/{self.device}/uio")]
        else:
            wanted = ("vfio", group := links.get("iommu_group"), f"noiommu-{group}")
            nodes = [f"{VFIO_NODES}/{n}" for n in system.names_in(VFIO_NODES) if n in wanted]
        system.run("mkdir", "--parents", self.folder)
        system.run("cp", "--archive", *nodes, self.folder)


class Rdma(Strict):
    """Whether a driver has the RDMA devices under a port, whatever their names are by now."""

    kind: Literal["rdma"] = "rdma"
    device: str
    is_bound: bool

    def reach(self, system: System) -> None:
        for path, is_bound in rdma_devices(system, [self.device]).items():
            if is_bound and not self.is_bound:
                system.write(f"{path}/driver/unbind", last_part(path))
            elif self.is_bound and not is_bound:
                system.write("/sys/bus/auxiliary/drivers_probe", last_part(path))


class Interface(Strict):
    kind: Literal["interface"] = "interface"
    device: str
    goal: Netdev

    def reach(self, system: System) -> None:
        def left_to_do() -> list[Command]:
            now = read_netdev(system, _interface_of(system, self.device), like=self.goal)
            return corrections(now, self.goal)

        _converge(system, left_to_do)


class Lent(Strict):
    """The device's interface is eth0 in a process's namespace.

    Under a name, the namespace outlives its container, so the device is always where we left it.
    """

    kind: Literal["lent"] = "lent"
    device: str
    namespace: str
    pid: int

    def reach(self, system: System) -> None:
        system.run("ip", "netns", "attach", self.namespace, str(self.pid))
        name = _interface_of(system, self.device)
        system.run("ip", "link", "set", "dev", name, "netns", self.namespace, "name", "eth0")


class Returned(Strict):
    kind: Literal["returned"] = "returned"
    device: str
    namespace: str
    name: str

    def reach(self, system: System) -> None:
        if self.namespace not in system.names_in(NAMESPACES):
            return
        # An endpoint may have renamed it. If this fails, it returns when the namespace ends.
        for name in interfaces_by_device(system, self.namespace).get(self.device, ()):
            move = ("link", "set", "dev", name, "netns", "1", "name", self.name)
            system.attempt("ip", "-netns", self.namespace, *move)
        system.run("ip", "netns", "delete", self.namespace)
        system.settle()


_OfFiles = FileValue | FileValues | Unpacked | Removed
_OfDevices = (
    Module | VfCount | VfSettings | Driver | DeviceNodes | Rdma | Interface | Lent | Returned
)
Change = Annotated[_OfFiles | _OfDevices, Field(discriminator="kind")]


def bring_up(system: System, namespace: str) -> None:
    """A VF refuses that while it resets."""

    def left_to_do() -> list[Command]:
        [link] = system.ip("-netns", namespace, "link", "show", "dev", "eth0")
        command = ("ip", "-netns", namespace, "link", "set", "dev", "eth0", "up")
        return [] if "UP" in link["flags"] else [command]

    _converge(system, left_to_do)


def rdma_devices(system: System, ports: Iterable[str]) -> dict[str, bool]:
    """Their paths, and whether each has a driver."""
    children = system.entries(f"{DEVICES}/{port}" for port in ports)
    found = [path for path in children if re.search(r"\.(roce|iwarp)\.\d+$", path)]
    links = system.entries(found, "-type", "l")
    return {path: f"{path}/driver" in links for path in found}


def vf_settings_in(link: Mapping[str, Any]) -> dict[int, dict[str, str]]:
    """From a port's entry in `ip -json -details link`."""
    found = {}
    for vf in link.get("vfinfo_list", ()):
        tag = (vf.get("vlan_list") or [vf])[0]
        protocol = " proto 802.1ad" if tag.get("protocol") == "802.1ad" else ""
        found[vf["vf"]] = {
            "vlan": f"{tag.get('vlan', 0)} qos {tag.get('qos', 0)}{protocol}",
            "mac": vf.get("address") or vf.get("mac", ""),
            "spoofchk": "on" if vf.get("spoofchk") else "off",
            "trust": "on" if vf.get("trust") else "off",
            "state": vf.get("link_state", "auto"),
            "max_tx_rate": str(vf.get("rate", {}).get("max_tx", 0)),
        }
    return found


def _links_of(system: System, device: str) -> dict[str, str]:
    links = system.entries([f"{DEVICES}/{device}"], "-type", "l")
    if not links:
        raise Gone(f"{system.name} has no device {device}")
    return {last_part(path): last_part(target) for path, target in links.items()}


def _interface_of(system: System, device: str) -> str:
    deadline = time.monotonic() + PATIENCE_S
    while not (names := interfaces_by_device(system).get(device)):
        _links_of(system, device)
        if time.monotonic() > deadline:
            raise HostError(f"{device} on {system.name} has no interface")
        time.sleep(_PAUSE_S)
    return names[0]


def _converge(system: System, left_to_do: Callable[[], Sequence[Command]]) -> None:
    """Reads, corrects and reads again. One command that fails does not hold up the others."""
    deadline, rounds = time.monotonic() + PATIENCE_S, 0
    while True:
        try:
            if not (commands := left_to_do()):
                return
            problems = [problem for command in commands if (problem := _try(system, command))]
            problem = "; ".join(problems) or f"`{shlex.join(commands[0])}` has no effect"
        except (Gone, FatalHostError):
            raise
        except HostError as error:
            # udev may have renamed the interface between two commands.
            problem = str(error)
        rounds += 1
        if rounds >= _LEAST_ROUNDS and time.monotonic() > deadline:
            raise HostError(problem)
        if rounds > 1:
            time.sleep(_PAUSE_S)


def _try(system: System, command: Command) -> str:
    if command[0] == "tee":
        done = system.attempt(*command[:-1], stdin=f"{command[-1]}\n")
    else:
        done = system.attempt(*command)
    return f"`{shlex.join(command)}` failed: {done.complaint}" if done.status else ""
