"""A host with network cards, in memory, that answers the commands of `quicrig.lanes.hardware`.

It is for injecting faults, and for cards that cannot be emulated. The real kernel is met in
runner/testbed.
"""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from quicrig.hosts.host import Completed, Host

DEVICES = "/sys/bus/pci/devices"
POOL = "/sys/devices/system/node/node1/hugepages/hugepages-2048kB"
VF_DRIVERS = {"igb": "igbvf", "ice": "iavf", "i40e": "iavf", "ixgbe": "ixgbevf"}
ICE_PACKAGE = "/lib/firmware/intel/ice/ddp/ice.pkg"
NO_IOMMU_SWITCH = "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"
NO_MAC = "00:00:00:00:00:00"
_VF_SETTINGS = {"mac": NO_MAC, "vlan": "0", "spoofchk": "on", "trust": "off"}
_VF_SETTINGS |= {"state": "auto", "max_tx_rate": "0"}
_ETHTOOL = {"-k": "offloads", "-g": "rings", "-l": "channels"}


class Refused(Exception):
    """The command fails with this message."""


@dataclass
class Nic:
    name: str
    mac: str
    altnames: list[str] = field(default_factory=list)
    mtu: str = "1500"
    is_up: bool = False
    namespace: str = ""
    master: str = ""
    offloads: dict[str, str] = field(
        default_factory=lambda: {"tx": "on", "gro": "on", "lro": "off"}
    )
    rings: dict[str, str] = field(default_factory=lambda: {"rx": "256", "tx": "256"})
    channels: dict[str, str] = field(default_factory=lambda: {"combined": "4"})
    rp_filter: str = "0"
    addresses: list[str] = field(default_factory=list)
    routes: list[tuple[str, str]] = field(default_factory=list)
    route_options: dict[str, object] = field(default_factory=dict)

    def move(self, namespace: str, name: str) -> None:
        self.namespace, self.name, self.is_up = namespace, name, False
        self.rp_filter, self.addresses, self.routes = "0", [], []


@dataclass
class Device:
    own_driver: str
    group: str
    parent: str = ""
    driver: str = ""
    override: str = ""
    nic: Nic | None = None
    vfs: list[str] = field(default_factory=list)
    # What its port has set for a VF.
    settings: dict[str, str] = field(default_factory=lambda: dict(_VF_SETTINGS))
    # irdma has a port of ice, as it does after each binding.
    serves_rdma: bool = False


class FakeHost(Host):
    """Its ports 0000:01:00.0 and 0000:02:00.0 are free, and a third has its default route."""

    def __init__(self, driver: str) -> None:
        super().__init__()
        self.devices: dict[str, Device] = {}
        self.namespaces: set[str] = set()
        self.modules: set[str] = set()
        self.ssh_interface = ""
        self.has_no_iommu_switch = True
        self.lacking_tools: set[str] = set()
        # What `ethtool -a` prints.
        self.pause = ""
        # Bonds, bridges and VLANs, each with the interface that it names as its `link`.
        self.virtual: list[tuple[Nic, str]] = []
        self.files = {
            "/proc/sys/kernel/random/boot_id": "boot",
            "/proc/sys/kernel/osrelease": "6.12",
            "/proc/sys/net/core/rmem_max": "212992",
            **{f"/proc/irq/4{bus}/smp_affinity_list": "0-7" for bus in (1, 2, 3)},
            "/sys/devices/system/cpu/online": "0-7",
            "/sys/devices/system/node/online": "0-1",
            "/sys/devices/system/node/node0/cpulist": "4-7",
            "/sys/devices/system/node/node1/cpulist": "0-3",
            f"{POOL}/nr_hugepages": "0",
            ICE_PACKAGE: "plain",
        }
        for cpu in range(8):
            folder = f"/sys/devices/system/cpu/cpu{cpu}/cpufreq"
            self.files[f"{folder}/scaling_governor"] = "powersave"
            self.files[f"{folder}/scaling_available_governors"] = "performance powersave"
        # Called before and after each command that changes something.
        self.before_change: Callable[[Sequence[str]], None] = lambda _: None
        self.after_change: Callable[[Sequence[str]], None] = lambda _: None
        self._is_busy = False
        self._made = 0
        self._view: tuple[dict[str, str], dict[str, dict[str, str]]] | None = None
        for bus in (1, 2, 3):
            self._add(f"0000:0{bus}:00.0", Device(driver, group=str(bus)))
        lan = self.nic("0000:03:00.0")
        lan.is_up, lan.routes = True, [("default", "192.0.2.1")]

    def nic(self, address: str) -> Nic:
        """For a test to change."""
        self._view = None
        return self.devices[address].nic

    def set_vf_count(self, port: str, count: int) -> None:
        device, self._view = self.devices[port], None
        if count and device.vfs:
            raise Refused("Device or resource busy")
        for vf in device.vfs:
            del self.devices[vf]
        device.vfs = [f"{port[:8]}10.{index}" for index in range(count)]
        vf_driver = VF_DRIVERS.get(device.own_driver, device.own_driver)
        for vf in device.vfs:
            group = f"{device.group}{vf[-1]}" if device.group else ""
            self._add(vf, Device(vf_driver, group, parent=port))

    def state(self) -> object:
        return copy.deepcopy((self.devices, self.namespaces, self.modules, self.files))

    def run(self, command: Sequence[str], *, stdin: Any = b"", **_: Any) -> Completed:
        if "timeout" not in command:
            return Completed(0, "0\n" if "id" in command else "", "")
        words = list(command[command.index("timeout") + 3 :])
        if words[1:] == ["-V"]:
            return Completed(127 * (words[0] in self.lacking_tools), "", "")
        try:
            if (answer := self._answer(words)) is not None:
                return Completed(0, answer, "")
            self.before_change(words)
            self._view = None
            self._change(words, stdin.decode())
        except Refused as refusal:
            return Completed(1, "", str(refusal))
        self.after_change(words)
        return Completed(0, "", "")

    def _answer(self, words: list[str]) -> str | None:
        """None for a command that changes something."""
        match words:
            case ["grep", *rest]:
                values, folders = self._tree()
                named = rest[rest.index("--") + 1 :]
                paths = [path for name in named for path in folders.get(name, [name])]
                return "".join(f"{path}\0{values[path]}\n" for path in paths if path in values)
            case ["find", "-H", *rest]:
                return "".join(
                    f"{path}\t{target}\n"
                    for folder in rest[: rest.index("-mindepth")]
                    for path, target in self._tree()[1].get(folder, {}).items()
                    if target or "-type" not in rest
                )
            case ["cat", path]:
                return self.files[path]
            case ["ss", *_]:
                return '0 0 10.9.0.1:22 10.9.0.2:5 users:(("sshd"))' * bool(self.ssh_interface)
            case ["ip", "-json", "-netns", namespace, "link", "show", "dev", name]:
                return json.dumps([_shown(self._named(name, namespace))])
            case ["ip", "netns", "exec", _, "ethtool", "-a", _]:
                return self.pause
            case ["modinfo", *_]:
                return "enable_unsafe_noiommu_mode:" * self.has_no_iommu_switch
            case ["pidof", _]:
                raise Refused
            case ["ip", "-json", *rest]:
                return json.dumps(self._ip_shows([word for word in rest if word != "-details"]))
            case ["ip", "netns", "exec", namespace, "find", *_]:
                lent = self._nics(namespace).items()
                return "".join(f"/sys/class/net/{n.name}\t../{a}/net/{n.name}\n" for a, n in lent)
            case ["ethtool", option, name] if option in _ETHTOOL:
                values = getattr(self._named(name), _ETHTOOL[option])
                shown = {"rx": "RX", "tx": "TX", "combined": "Combined"} if option != "-k" else {}
                rows = (f"{shown.get(key, key)}: {value}\n" for key, value in values.items())
                return "Current hardware settings:\n" + "".join(rows)
            case ["ethtool", _, _] | ["udevadm" | "lspci", *_] | ["ip", "route", "get", _]:
                return ""
        return None

    def _ip_shows(self, words: list[str]) -> list[dict[str, Any]]:
        match words:
            case ["link", "show", *named]:
                wanted = self._named(named[1]) if named else None
                cards = [self._link(a) for a, n in self._nics().items() if not named or n is wanted]
                return cards + [_shown(n) | {"link": low} for n, low in self.virtual if not named]
            case ["address", "show", *named]:
                nics = [self._named(named[1])] if named else self._interfaces()
                return [_shown(nic) | {"addr_info": _addresses(nic)} for nic in nics]
            case ["route", "get", _]:
                return [{"dev": self.ssh_interface}]
            case ["route", "show", "table", "all", *named]:
                nics = [self._named(named[1])] if named else self._interfaces()
                return [
                    {"dst": to, "gateway": via, "dev": n.name} | n.route_options
                    for n in nics
                    for to, via in n.routes
                ]
        return []

    def _link(self, address: str) -> dict[str, Any]:
        device = self.devices[address]
        nic, settings = device.nic, [self.devices[vf].settings for vf in device.vfs]
        return _shown(nic) | {
            "permaddr": _burnt_in(address),
            "vfinfo_list": [
                {
                    "vf": index,
                    "address": vf["mac"],
                    "vlan_list": [{"vlan": int(vf["vlan"])} if vf["vlan"] != "0" else {}],
                    **{key: vf[key] == "on" for key in ("spoofchk", "trust")},
                    "link_state": vf["state"],
                    "rate": {"max_tx": int(vf["max_tx_rate"])},
                }
                for index, vf in enumerate(settings)
            ],
        }

    def _change(self, words: list[str], text: str) -> None:
        match words:
            case ["tee", "--append", path]:
                self.files[path] += text
            case ["tee", path]:
                self._write(path, text.strip())
            case ["mv", source, target]:
                self.files[target] = self.files.pop(source)
            case ["bash", "-c", _]:
                for line in text.splitlines():
                    self._write(*line.split())
            case ["mkdir", *_]:
                pass
            case ["cp", _, *sources, folder]:
                found = self._tree()[0]
                self.files |= {f"{folder}/{s.rpartition('/')[2]}": found[s] for s in sources}
                self._view = None
            case ["xz" | "zstd", "--decompress", _, path]:
                self.files[path.rpartition(".")[0]] = self.files.pop(path).replace(
                    "packed", "plain"
                )
            case ["rm", "--force", "--recursive", folder]:
                self.files = {p: v for p, v in self.files.items() if not p.startswith(f"{folder}/")}
            case ["rm", "--force", *paths]:
                self.files = {
                    path: value for path, value in self.files.items() if path not in paths
                }
            case ["modprobe", "--remove", name]:
                self.modules.discard(name)
                if not self.modules:
                    self.files.pop(NO_IOMMU_SWITCH, None)
            case ["modprobe", name]:
                self.modules.add(name)
                if self.has_no_iommu_switch:
                    self.files.setdefault(NO_IOMMU_SWITCH, "N")
            case ["ethtool", option, name, *pairs]:
                if option == "-L" and self._device_of(self._named(name)).serves_rdma:
                    raise Refused("Device or resource busy")
                values = getattr(self._named(name), _ETHTOOL[option.lower()])
                values.update(zip(pairs[::2], pairs[1::2], strict=True))
            case ["ip", "netns", "attach", namespace, _]:
                self.namespaces.add(namespace)
            case ["ip", "netns", "delete", namespace]:
                self.namespaces.remove(namespace)
                for address, nic in self._nics(namespace).items():
                    nic.move("", f"dev{address[6]}{address[-1]}")
            case ["ip", "-netns", namespace, "link", "set", "dev", name, "netns", "1", "name", new]:
                self._named(name, namespace).move("", new)
            case ["ip", "-netns", namespace, "link", "set", "dev", name, "up"]:
                self._named(name, namespace).is_up = True
            case ["ip", "link", "set", "dev", name, *rest]:
                self._set_link(self._named(name), rest)
            case ["ip", "link", "property", action, "dev", name, "altname", altname]:
                altnames = self._named(name).altnames
                (altnames.append if action == "add" else altnames.remove)(altname)
            case ["ip", "address", "add", address, "dev", name]:
                self._named(name).addresses.append(address)
            case ["ip", "route", "add", to, "via", via, "dev", name]:
                if not (nic := self._named(name)).is_up:
                    raise Refused("Network is down")
                nic.routes.append((to, via))
            case _:
                raise NotImplementedError(words)

    def _device_of(self, nic: Nic) -> Device:
        return next(device for device in self.devices.values() if device.nic is nic)

    def _set_link(self, nic: Nic, words: list[str]) -> None:
        device = self._device_of(nic)
        match words:
            case ["up"]:
                nic.is_up = True
            case ["down"]:
                nic.is_up, nic.routes = False, []
            case ["mtu", mtu]:
                nic.mtu = mtu
            case ["name", name]:
                if nic.is_up or name in nic.altnames:
                    raise Refused("File exists")
                nic.name = name
            case ["address", mac]:
                if device.parent and device.settings["mac"] not in (NO_MAC, mac):
                    raise Refused("Operation not permitted")
                nic.mac = mac
            case ["netns", namespace, "name", name]:
                nic.move(namespace, name)
            case ["vf", index, key, value, *_]:
                # Each change resets a VF of ice, which is then busy for a moment.
                self._is_busy = device.driver == "ice" and not self._is_busy
                if self._is_busy:
                    raise Refused("Device or resource busy")
                self.devices[device.vfs[int(index)]].settings[key] = value
            case _:
                raise NotImplementedError(words)

    def _write(self, path: str, value: str) -> None:
        match path.split("/")[-2:]:
            case [address, "sriov_numvfs"]:
                self.set_vf_count(address, int(value))
            case [address, "driver_override"]:
                self.devices[address].override = value
            case [_, "unbind" | "drivers_probe" as action] if value.startswith("ice.roce"):
                self.devices[f"0000:0{value[-1]}:00.0"].serves_rdma = action != "unbind"
            case [_, "unbind"]:
                self.set_vf_count(value, 0)
                vars(self.devices[value]).update(driver="", nic=None, serves_rdma=False)
            case [driver, "bind"]:
                device = self.devices[value]
                is_loaded = driver != "vfio-pci" or "vfio_pci" in self.modules
                if (
                    device.driver
                    or not is_loaded
                    or driver != (device.override or device.own_driver)
                ):
                    raise Refused("No such device")
                self._bind(value, driver)
            case [name, "rp_filter"]:
                self._named(name).rp_filter = value
            case _:
                self.files[path] = value

    def _add(self, address: str, device: Device) -> None:
        self.devices[address] = device
        self._bind(address, device.own_driver)

    def _bind(self, address: str, driver: str) -> None:
        device = self.devices[address]
        device.driver, self._made = driver, self._made + 1
        device.serves_rdma = driver == "ice"
        if driver == device.own_driver:
            # A VF that its port gave no address makes one up.
            made_up = device.settings["mac"].replace(NO_MAC, f"aa:00:00:00:00:{self._made:02x}")
            name = f"enp{address[6]}s0" + (f"v{address[-1]}" if device.parent else "")
            device.nic = Nic(name, made_up if device.parent else _burnt_in(address))

    def _nics(self, namespace: str = "") -> dict[str, Nic]:
        return {a: d.nic for a, d in self.devices.items() if d.nic and d.nic.namespace == namespace}

    def _interfaces(self) -> list[Nic]:
        return [*self._nics().values(), *(nic for nic, _ in self.virtual)]

    def _named(self, name: str, namespace: str = "") -> Nic:
        for nic in self._nics(namespace).values():
            if nic.name == name:
                return nic
        raise Refused(f'Cannot find device "{name}"')

    def _tree(self) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
        """Each file's content, and each folder's entries with their targets."""
        if self._view is None:
            values, folders = {}, {}
            for path, value in self._paths():
                is_link = value.startswith("../")
                values[path] = value
                folders.setdefault(path.rpartition("/")[0], {})[path] = value if is_link else ""
            self._view = values, folders
        return self._view

    def _paths(self) -> Iterator[tuple[str, str]]:
        yield from self.files.items()
        yield f"{POOL}/free_hugepages", self.files[f"{POOL}/nr_hugepages"]
        yield from ((f"/sys/module/{name}", "") for name in self.modules)
        yield from ((f"/run/netns/{name}", "") for name in self.namespaces)
        for address, nic in self._nics().items():
            yield f"/sys/class/net/{nic.name}", f"../../devices/{address}/net/{nic.name}"
            yield f"/proc/sys/net/ipv4/conf/{nic.name}/rp_filter", nic.rp_filter
        for address, device in self.devices.items():
            group = device.group
            if device.driver == "uio_pci_generic":
                yield f"{DEVICES}/{address}/uio/uio{address[6]}", ""
                yield f"/dev/uio{address[6]}", "node"
            if device.driver == "vfio-pci":
                # Without an IOMMU, a group is made up as the device is bound.
                group = group or f"9{address[6]}"
                yield "/dev/vfio/vfio", "node"
                yield f"/dev/vfio/{'' if device.group else 'noiommu-'}{group}", "node"
            links = {"driver": device.driver, "iommu_group": group, "physfn": device.parent}
            if device.driver == "ice":
                yield f"{DEVICES}/{address}/ice.roce.{address[6]}", ""
                links[f"ice.roce.{address[6]}/driver"] = "irdma.gen_2" * device.serves_rdma
            links |= {"subsystem": "pci"} | {f"virtfn{n}": vf for n, vf in enumerate(device.vfs)}
            own = {name: f"../{target}" for name, target in links.items() if target}
            own |= {"class": "0x020000", "numa_node": "1", f"msi_irqs/4{address[6]}": ""}
            own["driver_override"] = device.override or "(null)"
            if not device.parent:
                own |= {"sriov_totalvfs": "7", "sriov_numvfs": str(len(device.vfs))}
            if device.driver == "mlx5_core":
                own[f"infiniband_verbs/uverbs{device.group}"] = ""
            yield f"{DEVICES}/{address}", f"../{address}"
            yield f"/sys/bus/pci/drivers/{device.driver}/{address}", f"../{address}"
            yield from ((f"{DEVICES}/{address}/{name}", value) for name, value in own.items())


def _shown(nic: Nic) -> dict[str, Any]:
    return {
        "ifname": nic.name,
        "altnames": nic.altnames,
        "flags": ["UP"] * nic.is_up,
        "address": nic.mac,
        "mtu": int(nic.mtu),
        "master": nic.master,
    }


def _addresses(nic: Nic) -> list[dict[str, str]]:
    pairs = (address.split("/") for address in nic.addresses)
    return [{"family": "inet", "local": ip, "prefixlen": length} for ip, length in pairs]


def _burnt_in(address: str) -> str:
    return f"52:54:00:00:{address[5:7]}:00"
