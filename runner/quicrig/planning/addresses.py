"""Upstream's addresses. They are public ones, which is why no lane has a route out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from quicrig.evidence import Role

ROUTED_IPV4 = "193.167.0.0/16"
ROUTED_IPV6 = "fd00:cafe:cafe::/48"


@dataclass(frozen=True)
class Node:
    """One interface. Its third and fourth IPv4 octets give all its other addresses."""

    subnet: int
    number: int

    @property
    def ipv4(self) -> str:
        return f"193.167.{self.subnet}.{self.number}"

    @property
    def ipv6(self) -> str:
        return f"fd00:cafe:cafe:{self.subnet}::{self.number}"

    @property
    def mac(self) -> str:
        return f"02:00:00:00:{self.subnet:02x}:{self.number:02x}"

    @property
    def gateway(self) -> "Node":
        return Node(self.subnet, 2)


NODES: Mapping[Role, Node] = {"server": Node(100, 100), "client": Node(0, 100)}


def peer_of(role: Role) -> Role:
    return "client" if role == "server" else "server"


class Addressed(Protocol):
    @property
    def ipv4(self) -> str: ...

    @property
    def ipv6(self) -> str: ...


def hosts_file(role: Role, nodes: Mapping[Role, Addressed], sim_address: str) -> str:
    server, own = nodes["server"], nodes[role]
    rows = [
        ("127.0.0.1", "localhost"),
        ("::1", "localhost ip6-localhost ip6-loopback"),
        (server.ipv4, "server4"),
        (server.ipv6, "server6"),
        (server.ipv4, "server46"),
        (server.ipv6, "server46"),
        (own.ipv4, role),
        (own.ipv6, role),
        (sim_address, "sim"),
    ]
    return "".join(f"{address}\t{names}\n" for address, names in rows)
