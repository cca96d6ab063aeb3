"""Starting profiles: from what hosts have, or from a testbed file of TUM's framework."""

from collections.abc import Callable, Mapping, Sequence
from ipaddress import ip_address, ip_interface
from pathlib import Path

import yaml
from pydantic import ValidationError

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import load_json
from quicrig.basics.notation import parse_host, parse_port
from quicrig.evidence import ROLES
from quicrig.lanes.hardware.facts import Facts
from quicrig.lanes.hardware.use import free_ports
from quicrig.planning.profiles import Profile

# Enough for DPDK's default buffers at any MTU.
_HUGEPAGES = "256MiB"
_Section = dict[str, object]


def draft_from_hosts(hosts: Mapping[str, Facts]) -> str | None:
    """The server goes on the first host and the client on the last. None without ports for both."""
    names = list(hosts)
    server_ports, client_ports = (free_ports(hosts[names[at]]) for at in (0, -1))
    if len(names) == 1:
        # Two VFs of one port are the last resort, since their packets never leave the card.
        client_ports = client_ports[1:] or [port for port in client_ports if port.total_vfs > 1]
    if not (server_ports and client_ports):
        return None
    ports = server_ports[0], client_ports[0]
    sections: _Section = {
        role: {
            "host": name,
            "attachment": "vf" if port.vfs or ports[0] is ports[1] else "port",
            "port": port.address,
            "hugepages": _HUGEPAGES,
        }
        for role, name, port in zip(ROLES, (names[0], names[-1]), ports, strict=True)
    }
    return _written(sections, "Check that these ports are joined, by a cable or a switch.")


def draft_from_tum(file: Path) -> str:
    testbed = load_json(file)

    def read(section: str, *keys: str, parse: Callable[[str], object]) -> object:
        value = testbed
        for key in (section, *keys):
            value = value.get(key) if isinstance(value, dict) else None
        try:
            return parse(value.strip()) if isinstance(value, str) else None
        except ValueError as error:
            raise UsageError(f"{file}: {'.'.join((section, *keys))}: {error}.") from None

    def port_of(section: str) -> object:
        # Older files give the interface as a name alone.
        places = (("interface", "pci_id"), ("interface", "name"), ("interface",))
        return next(filter(None, (read(section, *at, parse=parse_port) for at in places)), None)

    sides: dict[str, _Section] = {}
    for role in ROLES:
        host, port = read(role, "host", parse=parse_host), port_of(role)
        if not (host and port):
            raise UsageError(f"{file} is no TUM testbed: its {role} needs a host and an interface.")
        sides[role] = {"host": host, "attachment": "port", "port": port, "hugepages": _HUGEPAGES}
    for theirs, ours, length in (("ip", "ipv4", 24), ("ipv6", "ipv6", 64)):
        addresses = [read(role, theirs, parse=lambda text: ip_interface(text).ip) for role in ROLES]
        if all(addresses):
            length = _covering(length, [str(address) for address in addresses])
            for role, address in zip(ROLES, addresses, strict=True):
                sides[role][ours] = f"{address}/{length}"

    sections: _Section = dict(sides)
    remark = "Converted from a TUM testbed file."
    if (sniffer := read("sniffer", "host", parse=parse_host)) and port_of("sniffer"):
        sections["capture"] = {"host": sniffer, "port": port_of("sniffer")}
    elif sniffer:
        remark += f" It names no port on its sniffer. To capture, add:\ncapture:\n  host: {sniffer}"
        remark += "\n  port: PORT"
    try:
        Profile.model_validate({"format": 1, **sections})
    except ValidationError as error:
        raise UsageError(
            f"{file}: {error.errors()[0]['msg'].removeprefix('Value error, ')}."
        ) from None
    return _written(sections, remark)


def _covering(longest: int, addresses: Sequence[str]) -> int:
    """The length of a prefix that both addresses share. TUM's files give none."""
    first, second = map(ip_address, addresses)
    return max(1, min(longest, first.max_prefixlen - (int(first) ^ int(second)).bit_length()))


def _written(sections: _Section, remark: str) -> str:
    lines = [
        *remark.splitlines(),
        "`quicrig hw plan --profile FILE` shows what a run would change.",
    ]
    values = yaml.safe_dump({"format": 1, "mtu": 1500, **sections}, sort_keys=False)
    return "".join(f"# {line}\n" for line in lines) + values
