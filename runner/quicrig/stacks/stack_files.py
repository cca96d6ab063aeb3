"""The stacks that a user brings: upstream's JSON, folders with a manifest, and swapped images."""

import dataclasses
import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from quicrig.basics import resources
from quicrig.basics.errors import UsageError, did_you_mean, unknown
from quicrig.basics.inputs import load_json, read_bytes
from quicrig.basics.typed_files import load_yaml
from quicrig.stacks.entries import (
    DATAPATHS,
    MANIFEST_FILE,
    ROLES_BY_WORD,
    Declaration,
    Entry,
    built_in_entries,
)

_SHAPE = 'Write {"NAME": {"image": "...", "url": "...", "role": "both"}}.'
_REPOSITORY = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")
_TUNED_LABEL = re.compile(rb"(?m)^[^#\n]*org\.quicrig\.contract")
_KEYS = {"image", "url", "role"}
_MAX_NAME = 64
# They name a stack's other datapaths, and the stages of a built-in stack's build.
_TAKEN_ENDINGS = tuple(f"-{word}" for word in (*DATAPATHS, "library", "builder"))


class OwnManifest(Declaration):
    # By default, the folder's.
    name: str = ""


def load_entries(
    location: Path | None,
    replacements: Sequence[str] = (),
    upstream_images: bool = False,
    named: Iterable[str] = (),
) -> dict[str, Entry]:
    """What `location` holds wins over built-in names, and a `name=image` item over both.

    One of upstream's stacks needs only to be named, as on upstream's own command line.
    """
    entries, own = built_in_entries(), _entries_at(location) if location else {}
    words = (*named, *(item.rpartition("=")[0].strip() for item in replacements))
    wanted = {word.casefold() for word in words} - {name.casefold() for name in own}
    upstream = _upstream_entries(entries)
    entries |= {name: e for name, e in upstream.items() if upstream_images or name in wanted}
    entries |= own
    for item in replacements:
        swapped = _with_image(entries, "-r", item)
        entries[swapped.name] = swapped
    return entries


def with_baselines(entries: Mapping[str, Entry], items: Sequence[str]) -> dict[str, Entry]:
    """Each `name=image` item adds an entry that nobody can select. It goes where that name goes."""
    result = dict(entries)
    for item in items:
        earlier = _with_image(entries, "--baseline", item)
        if (name := f"{earlier.name}-base") in result:
            raise UsageError(
                f"--baseline {earlier.name} makes the stack {name!r}, and there is one already."
            )
        result[name] = dataclasses.replace(earlier, name=name, baseline_of=earlier.name)
    return result


def _with_image(entries: Mapping[str, Entry], flag: str, item: str) -> Entry:
    name, _, image = (part.strip() for part in item.rpartition("="))
    if not (name and image):
        raise UsageError(
            f"{flag} takes NAME=IMAGE, such as `{flag} quiche=my/image`, not {item!r}."
        )
    if (name := spelt_as_in(entries, name)) not in entries:
        raise unknown("stack", name, entries)
    require_image_name(image, f"{flag} {name}")
    return Entry(name, image, entries[name].url, entries[name].roles)


def spelt_as_in(names: Collection[str], word: str) -> str:
    """Letter case counts only where it tells two names apart."""
    alike = (name for name in names if name.casefold() == word.casefold())
    return word if word in names else next(alike, word)


def _upstream_entries(built_in: Mapping[str, Entry]) -> dict[str, Entry]:
    """A built-in stack keeps its name, so that it can meet its namesake."""
    entries = [
        dataclasses.replace(entry, name=f"{name}-upstream") if name in built_in else entry
        for name, entry in _json_entries(resources.IMPLEMENTATIONS / "upstream.json").items()
    ]
    return {entry.name: entry for entry in entries}


def _entries_at(location: Path) -> dict[str, Entry]:
    if not is_own_stack(location):
        return _json_entries(location)
    entries: dict[str, Entry] = {}
    for manifest in manifests_at(location):
        entry = own_entry(manifest)
        if other := entries.get(entry.name):
            raise UsageError(
                f"{other.folder} and {entry.folder} are both named {entry.name!r}. "
                f"Change `name` in one {MANIFEST_FILE}."
            )
        entries[entry.name] = entry
    return entries


def is_own_stack(location: Path) -> bool:
    return location.is_dir() or location.suffix.casefold() in (".yaml", ".yml")


def manifests_at(location: Path) -> list[Path]:
    """`location` is a manifest, a stack's folder, or a folder of such folders."""
    if not location.is_dir():
        return [location]
    found = [*location.glob(MANIFEST_FILE)] or sorted(location.glob(f"*/{MANIFEST_FILE}"))
    if not found:
        raise UsageError(
            f"{location} holds no {MANIFEST_FILE}. Name a JSON file in upstream's format, or a "
            "folder that `quicrig stack new` wrote."
        )
    return found


def own_entry(file: Path) -> Entry:
    manifest, folder = load_yaml(file, OwnManifest), file.parent.resolve()
    name = manifest.name or folder.name.casefold()
    if problem := name_problem(name):
        raise UsageError(f"{file}: {problem} Set another with the key `name`.")
    if not (folder / "Dockerfile").is_file():
        raise UsageError(f"{file} has no Dockerfile beside it. Add one that builds the image.")
    # Stacks are listed and selected by the manifest, before there is an image.
    if not manifest.datapaths and _TUNED_LABEL.search(read_bytes(folder / "Dockerfile")):
        raise UsageError(
            f"{file} describes a stock image, but its Dockerfile has the label "
            "org.quicrig.contract. Move what its labels say into the manifest, as in "
            "`datapaths: [udp, dpdk]`."
        )
    return dataclasses.replace(manifest.entry(name), folder=folder)


def name_problem(name: str) -> str:
    """A user's stack becomes the image quicrig/NAME, which must not displace one of ours."""
    if not _REPOSITORY.fullmatch(name) or len(name) > _MAX_NAME:
        return (
            f"{name!r} cannot name an image: that takes up to {_MAX_NAME} lower-case letters and "
            "digits, with single hyphens, dots or underscores between them."
        )
    if name.endswith(_TAKEN_ENDINGS):
        return f"the ending of the name {name!r} has a meaning of its own in quicrig."
    folders = (resources.IMPLEMENTATIONS, resources.COMPOSE)
    if name == "debian" or any((folder / name / "Dockerfile").exists() for folder in folders):
        return f"the name {name!r} belongs to one of quicrig's own images."
    return ""


def require_image_name(image: str, where: str) -> None:
    """Only the slips of pasting are caught here. Docker judges the rest."""
    if "://" in image or image.startswith("-") or not re.fullmatch(r"[!-~]+", image):
        raise UsageError(
            f"{where}: {image!r} is not an image's name. Write it as `docker pull` takes it, "
            "such as owner/image:latest."
        )


def _json_entries(file: Path) -> dict[str, Entry]:
    data = load_json(file)
    if not isinstance(data, dict):
        raise UsageError(f"{file} is not an implementations file. {_SHAPE}")
    return {name: _json_entry(file, name, value) for name, value in data.items()}


def _json_entry(file: Path, name: str, value: object) -> Entry:
    where = f"{file}: the entry {name!r}"
    fields = _texts(value, where) if isinstance(value, dict) else {}
    image, url = fields.get("image", ""), fields.get("url", "")
    if "image" not in fields and "role" in fields and "://" not in url:
        # Upstream's first form had the image under `url`, and no project page.
        image, url = url, ""
    if not (name.strip() and image):
        raise UsageError(f"{where} needs a name and an image. {_SHAPE}")
    require_image_name(image, where)
    role = fields.get("role", "").casefold() or "both"
    if role not in ROLES_BY_WORD:
        fix = did_you_mean(role, ROLES_BY_WORD)
        raise UsageError(f"{where} has the unknown role {role!r}. {fix}")
    return Entry(name, image, url, ROLES_BY_WORD[role])


def _texts(fields: Mapping[str, object], where: str) -> dict[str, str]:
    """The three keys that count. Upstream ignores others, and forks have added some."""
    texts, unused = {}, _KEYS - {key.strip().casefold() for key in fields}
    for written, value in fields.items():
        if (key := written.strip().casefold()) not in _KEYS:
            if meant := difflib.get_close_matches(key, unused, 1, cutoff=0.7):
                raise UsageError(f"{where} has the unknown key {key!r}. Did you mean {meant[0]!r}?")
            continue
        if key in texts:
            raise UsageError(f"{where} has the key {key!r} twice. Keep one of them.")
        if not isinstance(value, str | None):
            raise UsageError(f"{where} needs text as its {key}, not {value!r:.40}. {_SHAPE}")
        texts[key] = (value or "").strip()
    return texts
