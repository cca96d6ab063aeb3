"""The stacks that can be selected: built-in manifests, and images named in upstream's JSON."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from quicrig import resources
from quicrig.docker import Image
from quicrig.errors import UsageError, did_you_mean, unknown
from quicrig.evidence import ROLES, Role
from quicrig.inputs import FormatNumber, Strict, load_json, load_yaml

CONTRACT = "1"
LABEL_PREFIX = "org.quicrig."
DATAPATHS = ("udp", "xdp", "dpdk")
HTTP_VERSIONS = ("0.9", "3")
_ROLES_BY_WORD: Mapping[str, tuple[Role, ...]] = {
    "both": ROLES,
    "server": ("server",),
    "client": ("client",),
}


def tuned_labels(datapaths: Iterable[str], **others: str) -> dict[str, str]:
    """How a tuned image declares itself."""
    values = {"contract": CONTRACT, "datapaths": ",".join(datapaths), **others}
    return {LABEL_PREFIX + name: value for name, value in values.items()}


class Manifest(Strict):
    format: FormatNumber
    url: str
    version: str
    origin: str
    role: Literal["both", "server", "client"] = "both"
    # With none, the image is a stock one.
    datapaths: tuple[Literal["udp", "xdp", "dpdk"], ...] = ()
    settings: tuple[str, ...] = ()
    http: tuple[Literal["0.9", "3"], ...] = ()
    transport: Literal["quic", "tcp"] = "quic"
    # A stock client that honours `sink=none`.
    discards: bool = False
    # Other stacks whose adapter's source this one compiles too.
    shares: tuple[str, ...] = ()
    # Its Dockerfile builds the library from `source/`, if its context has that folder.
    takes_source: bool = False

    def labels(self) -> dict[str, str]:
        values = {
            "version": self.version,
            "origin": self.origin,
            "settings": ",".join(self.settings),
            "http": ",".join(self.http),
            "transport": "tcp" if self.transport == "tcp" else "",
            "discards": "true" if self.discards else "",
        }
        labels = {LABEL_PREFIX + name: value for name, value in values.items() if value}
        return labels | (tuned_labels(self.datapaths) if self.datapaths else {})


@dataclass(frozen=True)
class Entry:
    """One image. It gives a stack for each of its datapaths."""

    name: str
    image: str
    url: str = ""
    roles: tuple[Role, ...] = ROLES
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # quicrig builds the image itself, from implementations/<name>.
    is_built_in: bool = False
    # The user's folder with the library's source, in place of the published copy.
    source: Path | None = None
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
    def is_tuned(self) -> bool:
        return self.entry.is_tuned

    def understands(self, setting: str) -> bool:
        return self.is_tuned and setting in self.entry.declared("settings")


def built_in_manifests() -> dict[str, Manifest]:
    files = sorted(resources.IMPLEMENTATIONS.glob("*/manifest.yaml"))
    return {file.parent.name: load_yaml(file, Manifest) for file in files}


def built_in_entries() -> dict[str, Entry]:
    return {
        name: Entry(
            name,
            f"quicrig/{name}",
            manifest.url,
            _ROLES_BY_WORD[manifest.role],
            manifest.labels(),
            is_built_in=True,
        )
        for name, manifest in built_in_manifests().items()
    }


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


def load_entries(file: Path | None, replacements: Iterable[str] = ()) -> dict[str, Entry]:
    """The file's entries win over built-in names, and a `name=image` item over both."""
    entries = built_in_entries() | (_imported_entries(file) if file else {})
    for item in replacements:
        name, _, image = (part.strip() for part in item.rpartition("="))
        if not (name and image):
            raise UsageError(f"-r takes NAME=IMAGE, such as `-r quiche=my/image`, not {item!r}.")
        if name not in entries:
            raise unknown("stack", name, entries)
        entries[name] = Entry(name, image, entries[name].url, entries[name].roles)
    return entries


def _imported_entries(file: Path) -> dict[str, Entry]:
    shape = 'Write {"NAME": {"image": "...", "url": "...", "role": "both"}}.'
    data = load_json(file)
    if not isinstance(data, dict):
        raise UsageError(f"{file} is not an implementations file. {shape}")
    entries = {}
    for name, fields in data.items():
        image = fields.get("image") if isinstance(fields, dict) else None
        if not name or not isinstance(image, str) or not image.strip():
            raise UsageError(f"{file}: the entry {name!r} needs a name and an image. {shape}")
        role = str(fields.get("role", "both")).strip().casefold()
        if role not in _ROLES_BY_WORD:
            fix = did_you_mean(role, _ROLES_BY_WORD)
            raise UsageError(f"{file}: the entry {name!r} has the unknown role {role!r}. {fix}")
        entries[name] = Entry(
            name, image.strip(), str(fields.get("url") or ""), _ROLES_BY_WORD[role]
        )
    return entries


def stacks_of(entries: Mapping[str, Entry]) -> dict[str, Stack]:
    stacks: dict[str, Stack] = {}
    for datapath in DATAPATHS:
        for entry in entries.values():
            offered = (entry.declared("datapaths") if entry.is_tuned else None) or ["udp"]
            if datapath in offered:
                stack = Stack(entry, datapath)
                stacks.setdefault(stack.name, stack)
    return stacks
