"""Hardware profiles: what carries each role's packets in a high-rate test."""

from collections.abc import Callable
from enum import StrEnum
from ipaddress import IPv4Address, IPv4Interface, IPv6Interface, ip_network
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from quicrig.basics import resources
from quicrig.basics.errors import did_you_mean, unknown
from quicrig.basics.inputs import typed_path
from quicrig.basics.notation import LOCAL, parse_cpus, parse_host, parse_mac, parse_port
from quicrig.basics.typed_files import FormatNumber, Mistake, Strict, load_yaml
from quicrig.basics.units import parse_size
from quicrig.evidence import ROLES, Role
from quicrig.planning.addresses import ROUTED_IPV4
from quicrig.testcase import GiB, MiB

# From the ranges that RFC 2544 and RFC 5180 set aside for benchmarks.
DEFAULT_IPV4 = {"server": "198.18.0.100/24", "client": "198.18.0.101/24"}
DEFAULT_IPV6 = {"server": "2001:2::100/64", "client": "2001:2::101/64"}


class Attachment(StrEnum):
    VETH = "veth"
    MEMIF = "memif"
    VF = "vf"
    PORT = "port"


class VethDriver(StrEnum):
    AF_XDP = "af_xdp"
    AF_PACKET = "af_packet"


def _word_of(kind: type[StrEnum]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (word := str(value).strip().casefold()) not in list(kind):
            raise ValueError(f"unknown value {value!r}. {did_you_mean(word, map(str, kind))}")
        return word

    return read


def _cpus(value: object) -> tuple[int, ...]:
    return parse_cpus(",".join(map(str, value)) if isinstance(value, list | tuple) else str(value))


def _with_prefix(length: int) -> Callable[[object], str]:
    return lambda value: str(value).strip() + ("" if "/" in str(value) else f"/{length}")


def _usable(address: IPv4Interface | IPv6Interface) -> IPv4Interface | IPv6Interface:
    ip = address.ip
    is_special = ip.is_loopback or ip.is_multicast or ip.is_link_local or ip.is_unspecified
    if is_special or "%" in str(address) or ip in ip_network(ROUTED_IPV4):
        raise ValueError(f"{ip} cannot be used on a testbed's link. Take a private address")
    return address


def _page_size(size: int) -> int:
    if size not in (2 * MiB, GiB):
        raise ValueError("expected 2MiB or 1GiB")
    return size


_TEXT_OR_NUMBER = {"type": ["string", "integer"]}
Cpus = Annotated[
    tuple[int, ...],
    BeforeValidator(_cpus),
    WithJsonSchema({"type": ["array", "string", "integer"], "items": _TEXT_OR_NUMBER}),
]
Size = Annotated[
    int, BeforeValidator(lambda value: parse_size(str(value))), WithJsonSchema(_TEXT_OR_NUMBER)
]
BufferSize = Annotated[Size, Field(lt=2 * GiB)]
HostName = Annotated[str, AfterValidator(parse_host)]
PortName = Annotated[str, AfterValidator(parse_port)]
Mac = Annotated[str, AfterValidator(parse_mac), WithJsonSchema(_TEXT_OR_NUMBER)]
Mtu = Annotated[int, Field(ge=1280, le=9000)]
Ipv4 = Annotated[IPv4Interface, BeforeValidator(_with_prefix(24)), AfterValidator(_usable)]
Ipv6 = Annotated[IPv6Interface, BeforeValidator(_with_prefix(64)), AfterValidator(_usable)]
Word = Annotated[
    str,
    Field(pattern=r"^[a-z][a-z0-9_-]*$"),
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]
_IN_USE = "Allows taking the whole port although it is up with an address or a route."
Switch = Annotated[bool, WithJsonSchema({"enum": [True, False, "on", "off", "yes", "no"]})]


class Dpdk(Strict):
    """DPDK's parameters. The defaults are those of the paper's Table II."""

    burst: int = Field(32, ge=1, le=512)
    mbufs: int = Field(16383, ge=1023, le=1 << 22)
    mbuf_cache: int = Field(256, ge=0, le=512)
    descriptors: int = Field(4096, ge=64, le=16384)
    tx_ring: int = Field(4096, ge=1, le=65536)
    veth_driver: Annotated[VethDriver, BeforeValidator(_word_of(VethDriver))] = VethDriver.AF_XDP

    @property
    def fewest_mbufs_for_a_card(self) -> int:
        """Both rings hold buffers, and a driver frees sent ones only as it sends more."""
        return 2 * self.descriptors + 3 * self.mbuf_cache // 2 + 4 * self.burst

    @property
    def why_memif_stalls(self) -> str:
        """Both of its rings hold the server's buffers."""
        needed = 2 * (self.descriptors + self.burst)
        problem = f"a memif with {self.descriptors} descriptors needs {needed} mbufs or more"
        return problem if self.mbufs < needed else ""


class Rings(Strict):
    rx: int | None = Field(None, ge=1, le=65536)
    tx: int | None = Field(None, ge=1, le=65536)


class Tuning(Strict):
    """Changes to the role's host, for as long as a run measures."""

    rmem_max: BufferSize | None = None
    rmem_default: BufferSize | None = None
    wmem_max: BufferSize | None = None
    wmem_default: BufferSize | None = None
    offloads: dict[Word, Switch] = Field({}, description="By the names that `ethtool -K` takes.")
    rings: Rings = Rings()
    irq_cores: Cpus = Field(
        (), description="Where the kernel handles what arrives. By default, on the role's cores."
    )
    governor: Word | None = Field(None, description="The frequency governor of the role's cores.")

    @property
    def buffer_limits(self) -> dict[str, int]:
        """By their names in net.core."""
        names = {"rmem_max", "rmem_default", "wmem_max", "wmem_default"}
        return self.model_dump(include=names, exclude_none=True)


class Side(Strict):
    attachment: Annotated[Attachment, BeforeValidator(_word_of(Attachment))]
    host: HostName = Field(LOCAL, description="`local`, or a name that `ssh` takes.")
    port: PortName | None = Field(None, description="A PCI address, or an interface's name.")
    vf: int | None = Field(None, ge=0, le=255, description="By default, the port's first VF.")
    ipv4: Ipv4 | None = None
    ipv6: Ipv6 | None = None
    gateway: IPv4Address | None = Field(None, description="It leads to a peer in another subnet.")
    keep_address: Switch = Field(
        False, description="Uses the IPv4 address and the gateway that the port has now."
    )
    mac: Mac | None = None
    vlan: int | None = Field(None, ge=1, le=4094)
    mtu: Mtu | None = Field(None, description="By default, the profile's.")
    trust: Switch | None = None
    spoof_check: Switch | None = None
    allow_shared_port: Switch = Field(
        False, description="Allows a VF of a port that has an address, a route or SSH on it."
    )
    allow_port_in_use: Switch = Field(False, description=_IN_USE)
    allow_no_iommu: Switch = Field(
        False, description="Allows DPDK without an IOMMU, so that an image can reach all memory."
    )
    allow_lasting_changes: Switch = Field(
        False, description="Allows changes to the card that a reboot does not undo."
    )
    cores: Cpus = Field(
        (), description="CPU numbers. By default, one core that the other role does not have."
    )
    numa_node: int | None = Field(None, ge=0, description="By default, the card's.")
    hugepages: Size | None = Field(None, description="How much to keep free for a DPDK endpoint.")
    hugepage_size: Annotated[Size, AfterValidator(_page_size)] = 2 * MiB
    dpdk: Dpdk = Dpdk()
    tuning: Tuning = Tuning()

    @property
    def is_on_card(self) -> bool:
        return self.attachment in (Attachment.VF, Attachment.PORT)

    @model_validator(mode="after")
    def _keys_fit_attachment(self) -> Self:
        if self.is_on_card and self.port is None:
            raise Mistake(["port"], "name the port. `quicrig hw discover` lists them")
        for key in self.model_dump(exclude_defaults=True):
            if key in ("vf", "vlan", "trust", "spoof_check", "allow_shared_port"):
                if self.attachment != Attachment.VF:
                    raise Mistake([key], "this key is for `attachment: vf` only")
            elif key in ("allow_port_in_use", "keep_address"):
                if self.attachment != Attachment.PORT:
                    raise Mistake([key], "this key is for `attachment: port` only")
            elif key in ("ipv4", "gateway") and self.keep_address:
                raise Mistake([key], "`keep_address` takes this from the port. Remove one of them")
            elif key not in ("attachment", "cores", "dpdk") and not self.is_on_card:
                is_steering = key == "tuning" and self.tuning.model_fields_set == {"irq_cores"}
                if not (is_steering and self.attachment == Attachment.VETH):
                    raise Mistake([key], "this key is for the attachments `vf` and `port` only")
        return self


class Capture(Strict):
    """A port that gets a copy of the link's packets, from a splitter or a mirroring switch."""

    host: HostName = LOCAL
    port: PortName
    allow_port_in_use: Switch = Field(False, description=_IN_USE)
    snap_length: int = Field(128, ge=64, le=65535, description="The bytes kept of each packet.")


class Profile(Strict):
    format: FormatNumber
    description: str = ""
    mtu: Mtu = 1500
    server: Side
    client: Side
    capture: Capture | None = None

    def side(self, role: Role) -> Side:
        return self.server if role == "server" else self.client

    def ipv4(self, role: Role) -> IPv4Interface:
        return self.side(role).ipv4 or IPv4Interface(DEFAULT_IPV4[role])

    def ipv6(self, role: Role) -> IPv6Interface:
        return self.side(role).ipv6 or IPv6Interface(DEFAULT_IPV6[role])

    def mtu_of(self, role: Role) -> int:
        return self.side(role).mtu or self.mtu

    @property
    def is_on_cards(self) -> bool:
        return self.server.is_on_card

    @model_validator(mode="after")
    def _sides_fit_together(self) -> Self:
        server, client = self.server, self.client
        if server.attachment != client.attachment and not (server.is_on_card and client.is_on_card):
            raise Mistake(
                ["client", "attachment"],
                f"the server's {server.attachment} cannot be joined to the client's "
                f"{client.attachment}. Give both the same attachment",
            )
        if self.capture and not self.is_on_cards:
            raise Mistake(["capture"], "a capture is for the attachments `vf` and `port` only")
        if server.mac and server.mac == client.mac:
            raise Mistake(["client", "mac"], "both roles have this address. Give each its own")
        return self

    @model_validator(mode="after")
    def _buffers_fill_a_memif(self) -> Self:
        if self.server.attachment == Attachment.MEMIF and self.server.dpdk.why_memif_stalls:
            raise Mistake(["server", "dpdk"], self.server.dpdk.why_memif_stalls)
        return self

    @model_validator(mode="after")
    def _one_host_serves_both(self) -> Self:
        if self.server.host != self.client.host:
            return self
        if shared := set(self.server.cores) & set(self.client.cores):
            raise Mistake(
                ["client", "cores"], f"both roles have core {min(shared)}. Give each its own cores"
            )
        for name, size in self.client.tuning.buffer_limits.items():
            if self.server.tuning.buffer_limits.get(name, size) != size:
                raise Mistake(
                    ["client", "tuning", name],
                    "the roles share a host, which has one such limit. Give both the same",
                )
        return self

    @model_validator(mode="after")
    def _addresses_are_neighbours(self) -> Self:
        if self.server.keep_address != self.client.keep_address:
            keeper, other = sorted(ROLES, key=lambda role: not self.side(role).keep_address)
            if not self.side(other).ipv4:
                problem = f"the {keeper} keeps its address. Write `keep_address` or `ipv4` here too"
                raise Mistake([other], problem)
        is_routed = all(self.side(role).gateway for role in ROLES)
        is_kept = any(self.side(role).keep_address for role in ROLES)
        for key in ("ipv6",) if is_kept else ("ipv4", "ipv6"):
            server, client = map(getattr(self, key), ROLES)
            is_apart = server.network != client.network and not (key == "ipv4" and is_routed)
            if server.ip == client.ip or is_apart:
                raise Mistake(
                    ["client" if getattr(self.client, key) else "server", key],
                    f"the server has {server} and the client {client}. Give them two addresses "
                    "of one subnet" + ", or each its `gateway`" * (key == "ipv4"),
                )
        return self


def built_in_profiles() -> dict[str, Path]:
    return {
        file.stem: file for file in sorted(resources.PROFILES.glob("*.yaml"), key=lambda f: f.stem)
    }


def profile_file(name_or_file: str) -> Path:
    built_in, file = built_in_profiles(), typed_path(name_or_file)
    if name_or_file in built_in or (name_or_file.casefold() in built_in and not file.is_file()):
        return built_in[name_or_file.casefold()]
    if file.is_file() or file.suffix or len(file.parts) > 1:
        return file
    raise unknown("profile", name_or_file, built_in)


def lasting_name(name_or_file: str) -> str:
    """What names the same profile from any directory."""
    file = profile_file(name_or_file)
    return file.stem if file in built_in_profiles().values() else str(file.absolute())


def load_profile(name_or_file: str) -> Profile:
    return load_yaml(profile_file(name_or_file), Profile)
