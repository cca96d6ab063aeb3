"""Looks at a host, and changes nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from quicrig.basics.notation import parse_cpus
from quicrig.lanes.hardware import ethtool
from quicrig.lanes.hardware.changes import vf_settings_in
from quicrig.lanes.hardware.facts import (
    Facts,
    Function,
    Link,
    cpufreq_file,
    limit_file,
    pool_folder,
)
from quicrig.lanes.hardware.netdev import interfaces_by_device
from quicrig.lanes.hardware.system import DEVICES, NOT_FOUND, TIMEOUT_S, System, last_part
from quicrig.testcase import GiB, MiB

BOOT_FILE = "/proc/sys/kernel/random/boot_id"
PAGE_SIZES = (2 * MiB, GiB)
# Where DPDK's ice driver looks for its package.
ICE_FOLDERS = ("/lib/firmware/updates/intel/ice/ddp", "/lib/firmware/intel/ice/ddp")
_KERNEL_FILE = "/proc/sys/kernel/osrelease"
_CPUS = "/sys/devices/system/cpu"
_NODES = "/sys/devices/system/node"
_ATTRIBUTES = (
    *("vendor", "device", "driver_override", "numa_node"),
    *("sriov_totalvfs", "sriov_drivers_autoprobe"),
)
_NETWORK_CLASS = "0x02"
_AUTOMATIC = ("fe80:", "ff00:")
_TOOLS = {"ip": "iproute2", "ss": "iproute2", "ethtool": "ethtool", "flock": "util-linux"}
_TOOLS |= {"modprobe": "kmod", "bash": "bash", "find": "findutils", "grep": "grep"}


def missing_packages(system: System) -> list[str]:
    absent = (tool for tool in _TOOLS if system.attempt(tool, "-V").status == NOT_FOUND)
    return sorted({_TOOLS[tool] for tool in absent})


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
    packages = system.entries(ICE_FOLDERS, "-name", "ice.pkg*")
    return Facts(
        host=system.name,
        boot=basics[BOOT_FILE],
        kernel=basics[_KERNEL_FILE],
        functions=_functions(system, _links(system, shown)),
        lifelines=_with_lower(_lifelines(system, routes), shown),
        uses=_with_lower(_uses(system.ip("address", "show"), routes), shown),
        cpus=cpus,
        one_cpu_per_core=tuple(sorted(by_core.values())),
        cpus_by_node={node: parse_cpus(values.get(file, "")) for node, file in node_cpus.items()},
        modules=frozenset(system.names_in("/sys/module")),
        ice_packages=tuple(dict.fromkeys(path.rpartition("/")[0] for path in packages)),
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
        "driver": port.driver,
        "driver_version": driver.get("version", ""),
        "firmware": driver.get("firmware-version", ""),
    }


def _tunables(cpus: Sequence[int], nodes: Sequence[int]) -> Iterator[str]:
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
        )

    return {last_part(folder): function(folder) for folder in folders}


def _links(system: System, shown: Sequence[Mapping[str, Any]]) -> dict[str, Link]:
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
            uppers=tuple(upper for upper, lower in _stacking(shown) if lower == name),
            has_xdp_program="xdp" in link,
            vf_settings=vf_settings_in(link),
        )

    return {link["ifname"]: link_from(link) for link in shown}


def _stacking(shown: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Each interface that lies on another, with that other."""
    for link in shown:
        if link.get("master"):
            yield link["master"], link["ifname"]
        if link.get("link"):
            yield link["ifname"], link["link"]


def _lifelines(system: System, routes: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    carried = {}
    for peer in _ssh_peers(system):
        if system.attempt("ip", "route", "get", peer).status == 0:
            carried[system.ip("route", "get", peer)[0]["dev"]] = "an SSH connection"
    for route in routes:
        if route.get("dst") == "default":
            carried |= dict.fromkeys(_interfaces_of(route), "the default route")
    return carried


def _uses(
    interfaces: Sequence[Mapping[str, Any]], routes: Sequence[Mapping[str, Any]]
) -> dict[str, str]:
    """IPv6 gives every interface that is up a link-local address and routes. Those do not count."""
    uses = {
        name: f"the route to {route['dst']} on {name}"
        for route in routes
        if route.get("type", "unicast") == "unicast" and not route["dst"].startswith(_AUTOMATIC)
        for name in _interfaces_of(route)
    }
    for interface in (each for each in interfaces if "UP" in each["flags"]):
        name = interface["ifname"]
        for address in reversed(interface.get("addr_info", ())):
            if not address["local"].startswith(_AUTOMATIC):
                uses[name] = f"the address {address['local']} on {name}"
    return uses


def _interfaces_of(route: Mapping[str, Any]) -> list[str]:
    return [hop["dev"] for hop in (route, *route.get("nexthops", ())) if "dev" in hop]


def _with_lower(carried: dict[str, str], shown: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """What a bond, bridge or VLAN carries, the interfaces under it carry too."""
    stacking = list(_stacking(shown))
    while below := {
        low: carried[up] for up, low in stacking if up in carried and low not in carried
    }:
        carried |= below
    return carried


def _ssh_peers(system: System) -> set[str]:
    """Of our own session, which sudo would hide, and of anyone's in either direction."""
    own = system.host.run(["env", "printenv", "SSH_CONNECTION"], timeout_s=TIMEOUT_S).stdout
    sockets = system.run("ss", "-Htnp", "state", "established")
    others = re.findall(r'(\S+):\d+\s+users:\(\("ssh', sockets)
    peers = (peer.replace("[", "").replace("]", "") for peer in (*own.split()[:1], *others))
    return {peer.removeprefix("::ffff:").partition("%")[0] for peer in peers}
