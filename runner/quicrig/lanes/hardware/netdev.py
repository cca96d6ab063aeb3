"""An interface's configuration: reading it, and the commands that lead to another."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import Field

from quicrig.basics.typed_files import Strict
from quicrig.lanes.attach import Command
from quicrig.lanes.hardware.ethtool import GROUPS, Values
from quicrig.lanes.hardware.system import System, last_part

_SYSCTL_FOLDERS = ("ipv4/conf", "ipv6/conf", "ipv4/neigh", "ipv6/neigh")
# The first two repeat their `_ms` namesakes, and the third has no place in a journal.
_UNRECORDED_SYSCTLS = ("base_reachable_time", "retrans_time", "stable_secret")
_LIFETIME = "valid_lft"
_ON_PCI = re.compile(r"/([0-9a-f]+:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])/(?:virtio\d+/)?net/[^/]+$")


class Netdev(Strict):
    """As a goal, it leaves alone whatever is None or absent."""

    name: str | None = None
    altnames: tuple[str, ...] | None = None
    is_up: bool | None = None
    # By the words of `ip link set`.
    link: dict[str, str] = Field(default_factory=dict)
    # By the groups of `ethtool.GROUPS`.
    ethtool: dict[str, Values] = Field(default_factory=dict)
    # By their paths under /proc/sys/net, with `*` for the interface's name.
    sysctls: dict[str, str] = Field(default_factory=dict)
    # The `ip` commands that add its addresses, routes and neighbours.
    entries: tuple[Command, ...] = ()


def interfaces_by_device(system: System, namespace: str = "") -> dict[str, list[str]]:
    """By PCI address. A device in another namespace, or on vfio-pci, has none."""
    found: dict[str, list[str]] = {}
    for path, target in sorted(system.entries(["/sys/class/net"], namespace=namespace).items()):
        if match := _ON_PCI.search(target):
            found.setdefault(match[1], []).append(last_part(path))
    return found


def read_netdev(system: System, name: str, like: Netdev | None = None) -> Netdev:
    """With `like`, only the parts that it has an opinion on."""
    [link] = system.ip("link", "show", "dev", name)
    groups = {}
    for title, group in GROUPS.items():
        if like is None or like.ethtool.get(title):
            done = system.attempt("ethtool", group.show, name)
            groups[title] = group.parse(done.stdout) if done.status == 0 else {}
    return Netdev(
        name=name,
        altnames=tuple(link.get("altnames", ())),
        is_up="UP" in link["flags"],
        link={
            "address": link["address"],
            "mtu": str(link["mtu"]),
            "txqueuelen": str(link.get("txqlen", 0)),
            "alias": link.get("ifalias", ""),
            "promisc": "on" if "PROMISC" in link["flags"] else "off",
            "allmulticast": "on" if "ALLMULTI" in link["flags"] else "off",
            "arp": "off" if "NOARP" in link["flags"] else "on",
            **{mode: "on" if _has_xdp(link, mode) else "off" for mode in ("xdpdrv", "xdpgeneric")},
        },
        ethtool=groups,
        sysctls=_read_sysctls(system, name) if like is None or like.sysctls else {},
        entries=tuple(_read_entries(system, name)) if like is None or like.entries else (),
    )


def _has_xdp(link: Mapping[str, Any], mode: str) -> bool:
    return bool(link.get("xdp", {}).get("mode") == {"xdpdrv": 1, "xdpgeneric": 2}[mode])


def _read_sysctls(system: System, name: str) -> dict[str, str]:
    folders = {f"/proc/sys/net/{folder}/{name}": folder for folder in _SYSCTL_FOLDERS}
    values = system.read(folders, *(f"--exclude={file}" for file in _UNRECORDED_SYSCTLS))
    return {
        f"{folders[path.rpartition('/')[0]]}/*/{last_part(path)}": value
        for path, value in values.items()
    }


def _read_entries(system: System, name: str) -> Iterator[Command]:
    """What the kernel or a router has added, they add again. Not every DHCP client does."""
    for link in system.ip("address", "show", "dev", name):
        for address in link["addr_info"]:
            is_leased = address.get("dynamic")
            if address["family"] == "inet" or not (is_leased or address["scope"] == "link"):
                options = _words(address, "broadcast", "label", "metric", "scope")
                options += [flag for flag in ("noprefixroute", "nodad") if address.get(flag)]
                options += _words(address, "valid_life_time", "preferred_life_time") * bool(
                    is_leased
                )
                yield "address", "add", f"{address['local']}/{address['prefixlen']}", *options
    routes = system.ip("route", "show", "table", "all", "dev", name)
    # A gateway must be reachable before a route can lead through it.
    for route in sorted(routes, key=lambda route: "gateway" in route):
        if route.get("protocol", "boot") in ("boot", "static", "dhcp"):
            options = _words(route, "gateway", "prefsrc", "metric", "table", "protocol", "scope")
            options += ["onlink"] if "onlink" in route.get("flags", ()) else []
            yield "route", "add", route["dst"], *options
    for neighbour in system.ip("neighbour", "show", "dev", name, "nud", "permanent"):
        yield "neighbour", "replace", neighbour["dst"], *_words(neighbour, "lladdr")


def _words(shown: Mapping[str, Any], *keys: str) -> list[str]:
    taken_as = {"gateway": "via", "prefsrc": "src"}
    taken_as |= {"valid_life_time": _LIFETIME, "preferred_life_time": "preferred_lft"}
    return [w for key in keys if key in shown for w in (taken_as.get(key, key), str(shown[key]))]


def corrections(now: Netdev, goal: Netdev) -> list[Command]:
    """The commands that bring the interface nearer to the goal. `tee` takes its last word as input.

    Renaming comes alone, so that no command can reach another interface of the new name.
    """
    name = str(now.name)
    set_link, altname = ("ip", "link", "set", "dev", name), ("dev", name, "altname")
    commands: list[Command] = []
    wanted_altnames = now.altnames if goal.altnames is None else goal.altnames
    for extra in _lacking(wanted_altnames, now.altnames):
        commands.append(("ip", "link", "property", "del", *altname, extra))
    is_renamed = goal.name not in (None, name)
    if now.is_up and (is_renamed or goal.is_up is False):
        commands.append((*set_link, "down"))
    if is_renamed:
        return [*commands, (*set_link, "name", str(goal.name))]
    for missing in _lacking(now.altnames, wanted_altnames):
        commands.append(("ip", "link", "property", "add", *altname, missing))
    commands += [(*set_link, *pair) for pair in _differing(now.link, goal.link)]
    for title, group in GROUPS.items():
        if pairs := _differing(now.ethtool.get(title, {}), goal.ethtool.get(title, {})):
            commands.append(("ethtool", group.change, name, *(w for pair in pairs for w in pair)))
    for path, value in _differing(now.sysctls, goal.sysctls):
        commands.append(("tee", f"/proc/sys/net/{path.replace('*', name)}", value))
    if goal.is_up and not now.is_up:
        commands.append((*set_link, "up"))
    present = [*map(_timeless, now.entries)]
    missing_entries = [entry for entry in goal.entries if _timeless(entry) not in present]
    return commands + [("ip", *entry, "dev", name) for entry in missing_entries]


def _timeless(entry: Command) -> Command:
    return entry[: entry.index(_LIFETIME)] if _LIFETIME in entry else entry


def _lacking(present: Iterable[str] | None, wanted: Iterable[str] | None) -> list[str]:
    return [name for name in wanted or () if name not in (present or ())]


def _differing(now: Mapping[str, str], goal: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in goal.items() if now.get(name) != value]
