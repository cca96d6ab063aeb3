"""Looks at a host, and changes nothing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from quicrig.basics.notation import parse_cpus
from quicrig.lanes.hardware import ethtool, routing
from quicrig.lanes.hardware.changes import rdma_devices, vf_settings_in
from quicrig.lanes.hardware.drivers import driver_named
from quicrig.lanes.hardware.facts import (
    NO_IOMMU_SWITCH,
    RDMA_SHARING_FILE,
    Facts,
    Function,
    Link,
    cpufreq_file,
    limit_file,
    pool_folder,
)
from quicrig.lanes.hardware.files import UNPACKERS
from quicrig.lanes.hardware.netdev import interfaces_by_device
from quicrig.lanes.hardware.system import DEVICES, NOT_FOUND, System, last_part
from quicrig.testcase import GiB, MiB

BOOT_FILE = "/proc/sys/kernel/random/boot_id"
PAGE_SIZES = (2 * MiB, GiB)
# Where DPDK's ice driver looks for its package.
_ICE_FOLDERS = ("/lib/firmware/updates/intel/ice/ddp", "/lib/firmware/intel/ice/ddp")
_ICE_PACKAGE = re.compile(r"(ice(?:-[0-9a-f]{16})?\.pkg)(?:\.xz|\.zst)?")
_KERNEL_FILE = "/proc/sys/kernel/osrelease"
_CPUS = "/sys/devices/system/cpu"
_NODES = "/sys/devices/system/node"
_ATTRIBUTES = (
    *("vendor", "device", "driver_override", "numa_node"),
    *("sriov_totalvfs", "sriov_drivers_autoprobe"),
)
_NETWORK_CLASS = "0x02"
_TOOLS = {"ip": "iproute2", "ss": "iproute2", "ethtool": "ethtool", "flock": "util-linux"}
_TOOLS |= {"modprobe": "kmod", "bash": "bash", "find": "findutils", "grep": "grep"}


def missing_packages(system: System) -> list[str]:
    return sorted({_TOOLS[tool] for tool in _absent(system, _TOOLS)})


def _absent(system: System, tools: Iterable[str]) -> list[str]:
    return [tool for tool in tools if system.attempt(tool, "-V").status == NOT_FOUND]


def survey(system: System) -> Facts:
    basics = system.read([BOOT_FILE, _KERNEL_FILE, f"{_CPUS}/online", f"{_NODES}/online"])
    cpus = parse_cpus(basics[f"{_CPUS}/online"])
    nodes = parse_cpus(basics.get(f"{_NODES}/online", ""))
    siblings = {cpu: f"{_CPUS}/cpu{cpu}/topology/thread_siblings_list" for cpu in cpus}
    node_cpus = {node: f"{_NODES}/node{node}/cpulist" for node in nodes}
    values = system.read([*siblings.values(), *node_cpus.values(), *_tunables(cpus, nodes)])
    by_core = {values.get(siblings[cpu], cpu): cpu for cpu in reversed(cpus)}
    shown = system.ip("-details", "link", "show")
    routes = system.ip("route", "show", "table", "all")
    interfaces, packages = system.ip("address", "show"), _ice_packages(system)
    unpackers = filter(None, {UNPACKERS.get(PurePosixPath(path).suffix) for path in packages})
    return Facts(
        host=system.name,
        boot=basics[BOOT_FILE],
        kernel=basics[_KERNEL_FILE],
        functions=_functions(system, _links(system, shown, interfaces, routes)),
        lifelines=routing.with_lower(routing.lifelines(system, interfaces, routes), shown),
        uses=routing.with_lower(routing.uses(interfaces, routes), shown),
        cpus=cpus,
        one_cpu_per_core=tuple(sorted(by_core.values())),
        cpus_by_node={node: parse_cpus(values.get(file, "")) for node, file in node_cpus.items()},
        modules=frozenset(system.names_in("/sys/module")),
        has_no_iommu_switch=NO_IOMMU_SWITCH in values or _declares(system, "vfio", NO_IOMMU_SWITCH),
        ice_packages=packages,
        lacking_unpackers=tuple(_absent(system, unpackers)),
        values=values,
    )


def describe_card(system: System, port: Function) -> dict[str, str]:
    """Its model, its driver's version and its firmware. What cannot be learnt is left empty."""
    info = system.attempt("ethtool", "-i", port.links[0].name).stdout if port.links else ""
    driver = dict(ethtool.pairs(info))
    names = dict(ethtool.pairs(system.attempt("lspci", "-vmm", "-s", port.address).stdout))
    words = [names.get("Vendor"), names.get("Device"), f"[{port.ids}]"]
    return {
        "model": " ".join(filter(None, words)),
        "driver": driver_named(port.driver).name,
        "driver_version": driver.get("version", ""),
        "firmware": driver.get("firmware-version", ""),
    }


def _tunables(cpus: Sequence[int], nodes: Sequence[int]) -> Iterator[str]:
    yield from (NO_IOMMU_SWITCH, RDMA_SHARING_FILE)
    yield from (limit_file(f"{way}mem_{kind}") for way in "rw" for kind in ("max", "default"))
    for name in ("scaling_governor", "scaling_available_governors"):
        yield from (cpufreq_file(cpu, name) for cpu in cpus)
    for folder in (pool_folder(node, size) for node in (None, *nodes) for size in PAGE_SIZES):
        yield from (f"{folder}/nr_hugepages", f"{folder}/free_hugepages")


def _functions(system: System, links: Mapping[str, Link]) -> dict[str, Function]:
    folders = sorted(system.entries([DEVICES]))
    classes = system.read(f"{folder}/class" for folder in folders)
    cards = [f for f in folders if classes.get(f"{f}/class", "").startswith(_NETWORK_CLASS)]
    values = system.read(f"{folder}/{name}" for folder in cards for name in _ATTRIBUTES)
    verbs = system.entries(f"{folder}/infiniband_verbs" for folder in cards)
    targets: dict[str, dict[str, str]] = {folder: {} for folder in folders}
    for path, target in system.entries(folders, "-type", "l").items():
        targets[path.rpartition("/")[0]][last_part(path)] = last_part(target)
    interfaces = interfaces_by_device(system)
    rdma = rdma_devices(system, map(last_part, cards))

    def function(folder: str) -> Function:
        address, target = last_part(folder), targets[folder]
        value = {name: values.get(f"{folder}/{name}", "") for name in _ATTRIBUTES}
        vf_count = sum(name.startswith("virtfn") for name in target)
        return Function(
            address=address,
            driver=target.get("driver", ""),
            iommu_group=target.get("iommu_group", ""),
            is_network=folder in cards,
            ids=f"{value['vendor'][2:]}:{value['device'][2:]}",
            override=value["driver_override"].replace("(null)", ""),
            numa_node=int(value["numa_node"]) if value["numa_node"].isdecimal() else None,
            total_vfs=int(value["sriov_totalvfs"] or 0),
            probes_vfs=value["sriov_drivers_autoprobe"] != "0",
            vfs=tuple(target[f"virtfn{index}"] for index in range(vf_count)),
            parent=target.get("physfn", ""),
            links=tuple(links[name] for name in interfaces.get(address, ()) if name in links),
            verbs=next((last_part(path) for path in verbs if path.startswith(f"{folder}/")), ""),
            serves_rdma=any(rdma[path] for path in rdma if path.startswith(f"{folder}/")),
        )

    return {last_part(folder): function(folder) for folder in folders}


def _links(
    system: System, shown: routing.Shown, interfaces: routing.Shown, routes: routing.Shown
) -> dict[str, Link]:
    speed_files = {link["ifname"]: f"/sys/class/net/{link['ifname']}/speed" for link in shown}
    speeds = system.read(speed_files.values())

    def link_from(link: Mapping[str, Any]) -> Link:
        name = link["ifname"]
        speed = speeds.get(speed_files[name], "")
        return Link(
            name=name,
            altnames=tuple(link.get("altnames", ())),
            mac=link.get("address", ""),
            permanent_mac=link.get("permaddr", link.get("address", "")),
            mtu=link["mtu"],
            is_up="UP" in link["flags"],
            speed_mbps=int(speed) if speed.isdecimal() else None,
            uppers=tuple(upper for upper, lower in routing.stacking(shown) if lower == name),
            has_xdp_program="xdp" in link,
            vf_settings=vf_settings_in(link),
            ipv4=routing.ipv4_of(name, interfaces),
            gateway=routing.gateway_of(name, routes),
        )

    return {link["ifname"]: link_from(link) for link in shown}


def _declares(system: System, module: str, parameter_file: str) -> bool:
    return last_part(parameter_file) in system.attempt("modinfo", "--field=parm", module).stdout


def _ice_packages(system: System) -> tuple[str, ...]:
    """The first of each name. A card's own package has its serial number in that."""
    found: dict[str, str] = {}
    for folder in _ICE_FOLDERS:
        for path in sorted(system.entries([folder], "-xtype", "f")):
            if match := _ICE_PACKAGE.fullmatch(last_part(path)):
                found.setdefault(match[1], path)
    return tuple(found.values())
