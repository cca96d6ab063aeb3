"""What a host's addresses, routes and SSH connections tell about its interfaces."""

import re
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Interface
from typing import Any

from quicrig.lanes.hardware.system import TIMEOUT_S, System

# What `ip -json` prints.
Shown = Sequence[Mapping[str, Any]]

_AUTOMATIC = ("fe80:", "ff00:")


def stacking(shown: Shown) -> Iterator[tuple[str, str]]:
    """Each interface that lies on another, with that other."""
    for link in shown:
        if link.get("master"):
            yield link["master"], link["ifname"]
        if link.get("link"):
            yield link["ifname"], link["link"]


def lifelines(system: System, interfaces: Shown, routes: Shown) -> dict[str, str]:
    carried: dict[str, str] = {}
    for own, peer in _ssh_connections(system):
        names = [i["ifname"] for i in interfaces if own in (a["local"] for a in i["addr_info"])]
        if system.attempt("ip", "route", "get", peer).status == 0:
            names.append(system.ip("route", "get", peer)[0]["dev"])
        carried |= dict.fromkeys(names, "an SSH connection")
    defaults = [route for route in routes if route.get("dst") == "default"]
    for route in defaults:
        if not any(_is_preferred(other, route) for other in defaults):
            carried |= dict.fromkeys(_interfaces_of(route), "the default route")
    return carried


def _is_preferred(route: Mapping[str, Any], over: Mapping[str, Any]) -> bool:
    """A cloud gives each further card a default route, with a higher metric or its own table."""
    is_alike = ("pref" in route) == ("pref" in over)
    is_live = route.get("type", "unicast") == "unicast" and "linkdown" not in route.get("flags", ())
    rank, others = (("table" in each, each.get("metric", 0)) for each in (route, over))
    return is_alike and is_live and "table" not in route and rank < others


def ipv4_of(name: str, interfaces: Shown) -> IPv4Interface | None:
    own = (a for each in interfaces if each["ifname"] == name for a in each["addr_info"])
    found = (f"{a['local']}/{a['prefixlen']}" for a in own if "." in a["local"])
    return next(map(IPv4Interface, found), None)


def gateway_of(name: str, routes: Shown) -> IPv4Address | None:
    own = [
        route for route in routes if route.get("dev") == name and "." in route.get("gateway", "")
    ]
    own.sort(key=lambda route: route["dst"] != "default")
    return IPv4Address(own[0]["gateway"]) if own else None


def uses(interfaces: Shown, routes: Shown) -> dict[str, str]:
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


def with_lower(carried: dict[str, str], shown: Shown) -> dict[str, str]:
    """What a bond, bridge or VLAN carries, the interfaces under it carry too."""
    pairs = list(stacking(shown))
    while below := {low: carried[up] for up, low in pairs if up in carried and low not in carried}:
        carried |= below
    return carried


def _ssh_connections(system: System) -> set[tuple[str, str]]:
    """Each one's address here and its peer's: of our session, which sudo hides, and of anyone's."""
    ours = system.host.run(["env", "printenv", "SSH_CONNECTION"], timeout_s=TIMEOUT_S).stdout
    sockets = system.run("ss", "-Htnp", "state", "established")
    found = re.findall(r'(\S+):\d+\s+(\S+):\d+\s+users:\(\("ssh', sockets)
    found += [(own, peer) for peer, own in re.findall(r"(\S+) \d+ (\S+) \d+", ours)]
    return {(_bare(own), _bare(peer)) for own, peer in found}


def _bare(address: str) -> str:
    return address.replace("[", "").replace("]", "").removeprefix("::ffff:").partition("%")[0]
