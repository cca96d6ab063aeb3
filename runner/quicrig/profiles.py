"""Hardware profiles: what carries each role's packets in a high-rate test."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from quicrig import resources
from quicrig.errors import did_you_mean, unknown
from quicrig.evidence import Role
from quicrig.inputs import FormatNumber, Strict, load_yaml


class Attachment(StrEnum):
    VETH = "veth"
    MEMIF = "memif"


class VethDriver(StrEnum):
    AF_XDP = "af_xdp"
    AF_PACKET = "af_packet"


def _word_of(kind: type[StrEnum]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (word := str(value).strip().casefold()) not in list(kind):
            raise ValueError(f"unknown value {value!r}. {did_you_mean(word, map(str, kind))}")
        return word

    return read


def _as_list(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


class Dpdk(Strict):
    """DPDK's parameters. The defaults are those of the paper's Table II."""

    burst: int = Field(32, ge=1, le=512)
    mbufs: int = Field(16383, ge=1023, le=1 << 22)
    mbuf_cache: int = Field(256, ge=0, le=512)
    descriptors: int = Field(4096, ge=64, le=16384)
    tx_ring: int = Field(4096, ge=1, le=65536)
    veth_driver: Annotated[VethDriver, BeforeValidator(_word_of(VethDriver))] = VethDriver.AF_XDP


class Side(Strict):
    attachment: Annotated[Attachment, BeforeValidator(_word_of(Attachment))]
    cores: Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_as_list)] = Field(
        (), description="CPU numbers. By default, one core that the other role does not have."
    )
    dpdk: Dpdk = Dpdk()


class Profile(Strict):
    format: FormatNumber
    description: str = ""
    mtu: int = Field(1500, ge=1280, le=9000)
    server: Side
    client: Side

    @model_validator(mode="after")
    def _sides_fit_together(self) -> Self:
        if self.server.attachment != self.client.attachment:
            raise ValueError(
                f"the server's {self.server.attachment} cannot be joined to the client's "
                f"{self.client.attachment}. Give both the same attachment"
            )
        if shared := set(self.server.cores) & set(self.client.cores):
            raise ValueError(f"both roles have core {min(shared)}. Give each its own cores")
        return self

    def side(self, role: Role) -> Side:
        return self.server if role == "server" else self.client


def built_in_profiles() -> dict[str, Path]:
    return {
        file.stem: file for file in sorted(resources.PROFILES.glob("*.yaml"), key=lambda f: f.stem)
    }


def load_profile(name_or_file: str) -> Profile:
    built_in, file = built_in_profiles(), Path(name_or_file)
    if name_or_file in built_in:
        return load_yaml(built_in[name_or_file], Profile)
    if file.is_file() or file.suffix or len(file.parts) > 1:
        return load_yaml(file, Profile)
    raise unknown("profile", name_or_file, built_in)
