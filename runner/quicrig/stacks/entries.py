"""The stacks that can be selected, and the manifests and labels that describe them."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from quicrig.basics import resources
from quicrig.basics.errors import UsageError, unknown
from quicrig.basics.typed_files import FormatNumber, Strict, as_words, folded, load_yaml
from quicrig.evidence import ROLES, Role
from quicrig.hosts.docker import Image

CONTRACT = "1"
MANIFEST_FILE = "manifest.yaml"
LABEL_PREFIX = "org.quicrig."
DATAPATHS = ("udp", "xdp", "dpdk")
HTTP_VERSIONS = ("0.9", "3")
ABILITIES = ("perf", "repeat")
ROLES_BY_WORD: Mapping[str, tuple[Role, ...]] = {
    "both": ROLES,
    "server": ("server",),
    "client": ("client",),
}


def tuned_labels(datapaths: Iterable[str], **others: str) -> dict[str, str]:
    """How a tuned image declares itself."""
    values = {"contract": CONTRACT, "datapaths": ",".join(datapaths), **others}
    return {LABEL_PREFIX + name: value for name, value in values.items()}


def is_profile_guided(labels: Mapping[str, str]) -> bool:
    return labels.get(LABEL_PREFIX + "pgo") == "on"


_FOLDED, _WORDS = BeforeValidator(folded), BeforeValidator(as_words)


class Declaration(Strict):
    """What every manifest may say, be it ours or a user's."""

    format: FormatNumber
    url: str = ""
    version: str = ""
    origin: str = ""
    role: Annotated[Literal["both", "server", "client"], _FOLDED] = "both"
    # With none, the image is a stock one.
    datapaths: Annotated[tuple[Literal["udp", "xdp", "dpdk"], ...], _WORDS] = ()
    settings: Annotated[tuple[str, ...], _WORDS] = ()
    http: Annotated[tuple[Literal["0.9", "3"], ...], _WORDS] = ()
    abilities: Annotated[tuple[Literal["perf", "repeat"], ...], _WORDS] = ()
    transport: Annotated[Literal["quic", "tcp"], _FOLDED] = "quic"
    # A stock client that honours `sink=none`.
    discards: bool = False
    # With `optional`, a stock image takes an empty SSLKEYLOGFILE and QLOGDIR to mean "no log".
    logs: Annotated[Literal["required", "optional"], _FOLDED] = "required"

    def labels(self) -> dict[str, str]:
        values = {
            "version": self.version,
            "origin": self.origin,
            "role": "" if self.role == "both" else self.role,
            "settings": ",".join(self.settings),
            "http": ",".join(self.http),
            "abilities": ",".join(self.abilities),
            "transport": "tcp" if self.transport == "tcp" else "",
            "discards": "true" if self.discards else "",
            "logs": "optional" if self.logs == "optional" else "",
        }
        labels = {LABEL_PREFIX + name: value for name, value in values.items() if value}
        return labels | (tuned_labels(self.datapaths) if self.datapaths else {})

    def entry(self, name: str) -> "Entry":
        roles = ROLES_BY_WORD[self.role]
        return Entry(name, f"quicrig/{name}", self.url, roles, self.labels(), is_built_in=True)


class Manifest(Declaration):
    # Other stacks whose adapter's source this one compiles too.
    shares: tuple[str, ...] = ()
    # Its Dockerfile builds the library from `source/`, if its context has that folder.
    takes_source: bool = False


@dataclass(frozen=True)
class Entry:
    """One image. It gives a stack for each of its datapaths."""

    name: str
    image: str
    url: str = ""
    roles: tuple[Role, ...] = ROLES
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # quicrig builds the image itself, from implementations/<name> or else from the user's `folder`.
    is_built_in: bool = False
    folder: Path | None = None
    # The user's folder with the library's source, in place of the published copy.
    source: Path | None = None
    # The entry whose earlier image this is.
    baseline_of: str = ""
    # Known once the image is there; otherwise `problem` says why it is not.
    found: Image | None = None
    problem: str = ""

    def label(self, name: str) -> str:
        return self.labels.get(LABEL_PREFIX + name, "")

    def declared(self, name: str) -> list[str]:
        return [word.strip() for word in self.label(name).split(",") if word.strip()]

    @property
    def is_tuned(self) -> bool:
        return self.label("contract") == CONTRACT

    @property
    def is_tcp(self) -> bool:
        return self.label("transport") == "tcp"

    @property
    def discards(self) -> bool:
        return self.label("discards") == "true"

    @property
    def has_optional_logs(self) -> bool:
        return self.is_tuned or self.label("logs") == "optional"

    @property
    def http_versions(self) -> list[str]:
        return self.declared("http") or [*HTTP_VERSIONS]


@dataclass(frozen=True)
class Stack:
    entry: Entry
    datapath: str = "udp"

    @property
    def name(self) -> str:
        return self.entry.name + ("" if self.datapath == "udp" else f"-{self.datapath}")

    @property
    def judged_name(self) -> str:
        """For a baseline, the name of the stack that is judged against it. Else its own."""
        return (self.entry.baseline_of or self.entry.name) + self.name.removeprefix(self.entry.name)

    @property
    def is_tuned(self) -> bool:
        return self.entry.is_tuned

    @property
    def must_be_named(self) -> bool:
        """AF_XDP and DPDK come with rights over the host, which no label of an image earns."""
        is_ours = self.entry.is_built_in and self.entry.folder is None
        return self.datapath != "udp" and not is_ours

    def can(self, ability: str) -> bool:
        return ability in self.entry.declared("abilities")

    def understands(self, setting: str) -> bool:
        return self.is_tuned and setting in self.entry.declared("settings")


def built_in_manifests() -> dict[str, Manifest]:
    files = sorted(resources.IMPLEMENTATIONS.glob(f"*/{MANIFEST_FILE}"))
    return {file.parent.name: load_yaml(file, Manifest) for file in files}


def built_in_entries() -> dict[str, Entry]:
    return {name: manifest.entry(name) for name, manifest in built_in_manifests().items()}


def with_sources(entries: Mapping[str, Entry], items: Iterable[str]) -> dict[str, Entry]:
    """Each item is `name=folder`."""
    result = dict(entries)
    able = [name for name, manifest in built_in_manifests().items() if manifest.takes_source]
    for item in items:
        name, _, folder = item.partition("=")
        if not (name and folder):
            raise UsageError(f"--source takes NAME=DIR, such as picoquic=./src, not {item!r}.")
        if name not in able:
            raise unknown("stack that can be built from a folder", name, able)
        if not entries[name].is_built_in:
            raise UsageError(f"{name} has both another image and a source folder. Keep one.")
        if not Path(folder).is_dir():
            raise UsageError(f"--source {name}: {folder} is not a folder. Check the path.")
        result[name] = dataclasses.replace(entries[name], source=Path(folder))
    return result


def stacks_of(entries: Mapping[str, Entry]) -> dict[str, Stack]:
    stacks: dict[str, Stack] = {}
    for datapath in DATAPATHS:
        for entry in entries.values():
            offered = (entry.declared("datapaths") if entry.is_tuned else None) or ["udp"]
            if datapath in offered and not entry.baseline_of:
                stack = Stack(entry, datapath)
                stacks.setdefault(stack.name, stack)
    return stacks
