"""The recipes that follow from the folders in implementations/.

A stack's Dockerfile is its whole image, unless it has an adapter in the Cargo workspace. Then it
holds the stack's C libraries, and shared Dockerfiles add the dependencies and the adapter.
"""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from quicrig.basics import resources
from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import read_bytes
from quicrig.stacks.entries import Entry, built_in_entries, built_in_manifests
from quicrig.stacks.images.recipes import INFRASTRUCTURE, RUNTIME, Recipe
from quicrig.stacks.images.source_folders import source_files

_PARENT = re.compile(
    r"""^[ \t]*(?i:ARG)[ \t]+(\w+)=["']?quicrig/([\w-]+)(?::latest)?["']?[ \t]*$""", re.MULTILINE
)
_WORKSPACE = ("Cargo.*", "*/Cargo.toml", "cargo-step.sh")
_ENDPOINT = ("datapath/build.rs", "datapath/src/**/*", "endpoint/src/**/*")


def recipe_of(entry: Entry) -> Recipe:
    if entry.folder:
        parents = _parents(entry.folder)
        return Recipe(entry.name, entry.folder, parents, labels=entry.labels, is_users=True)
    folder = resources.IMPLEMENTATIONS / entry.name
    if not (folder / "Cargo.toml").exists():
        return Recipe(entry.name, folder, _parents(folder), labels=entry.labels, expected_s=10)
    shared = [f"{name}/src/**/*" for name in built_in_manifests()[entry.name].shares]
    own = (f"{entry.name}/build.rs", f"{entry.name}/src/**/*")
    return Recipe(
        entry.name,
        resources.IMPLEMENTATIONS,
        {"BUILDER_IMAGE": _builder(entry), "RUNTIME_IMAGE": RUNTIME},
        (*_WORKSPACE, "adapter.Dockerfile", "guide.sh", *own, *shared, *_ENDPOINT),
        "adapter.Dockerfile",
        {**_package(entry.name), **_licence()},
        entry.labels,
        expected_s=50,
    )


def prover_recipe() -> Recipe:
    folder = resources.IMPLEMENTATIONS / "prover"
    return Recipe("prover", folder, _parents(folder), expected_s=5)


def shaper_recipe() -> Recipe:
    return Recipe(
        "shaper",
        resources.IMPLEMENTATIONS,
        {"CRATES_IMAGE": _crates(), **_parents(resources.IMPLEMENTATIONS / "shaper")},
        (*_WORKSPACE, "shaper/**/*"),
        "shaper/Dockerfile",
        _licence(),
    )


def all_recipes(entries: Mapping[str, Entry]) -> dict[str, Recipe]:
    """Every image that quicrig can build, by name."""
    found = dict(INFRASTRUCTURE)
    unvisited = [
        prover_recipe(),
        shaper_recipe(),
        *(recipe_of(entry) for entry in entries.values() if entry.is_built_in),
    ]
    while unvisited:
        recipe = unvisited.pop()
        found[recipe.name] = recipe
        unvisited += recipe.parents.values()
    return found


def _library(name: str, added: Mapping[str, bytes]) -> Recipe:
    return Recipe(
        f"{name}-library",
        resources.IMPLEMENTATIONS / name,
        _parents(resources.IMPLEMENTATIONS / name),
        ("Dockerfile", "*.sh", "*.txt", "library/**/*"),
        added=added,
        downloads=True,
        expected_s=150,
    )


def _builder(entry: Entry) -> Recipe:
    library = _library(entry.name, source_files(entry.source) if entry.source else {})
    return Recipe(
        f"{entry.name}-builder",
        resources.IMPLEMENTATIONS,
        {"CRATES_IMAGE": _crates(), "LIBRARY_IMAGE": library},
        (*_WORKSPACE, "builder.Dockerfile"),
        "builder.Dockerfile",
        _package(entry.name),
        is_compiler=True,
        expected_s=50,
    )


def _crates() -> Recipe:
    return Recipe(
        "crates",
        resources.IMPLEMENTATIONS,
        {"TOOLCHAIN_IMAGE": INFRASTRUCTURE["toolchain"]},
        (*_WORKSPACE, "crates.Dockerfile"),
        "crates.Dockerfile",
        downloads=True,
        expected_s=60,
    )


def _sdk() -> Recipe:
    return Recipe(
        "sdk",
        resources.IMPLEMENTATIONS,
        {"CRATES_IMAGE": _crates(), "TOOLCHAIN_IMAGE": INFRASTRUCTURE["toolchain"]},
        (*_WORKSPACE, "guide.sh", "sdk/**/*", *_ENDPOINT),
        "sdk/Dockerfile",
        _licence(),
        is_compiler=True,
        expected_s=60,
    )


def _parents(folder: Path) -> dict[str, Recipe]:
    """A Dockerfile names each of its parents as `ARG X=quicrig/name`."""
    dockerfile = folder / "Dockerfile"
    named = _PARENT.findall(read_bytes(dockerfile).decode("utf-8-sig", "replace").replace("\r", ""))
    return {argument: _parent(name, dockerfile) for argument, name in named}


def _parent(name: str, dockerfile: Path) -> Recipe:
    if name in INFRASTRUCTURE:
        return INFRASTRUCTURE[name]
    if name == "sdk":
        return _sdk()
    if entry := built_in_entries().get(name):
        return recipe_of(entry)
    folder = resources.IMPLEMENTATIONS / name.removesuffix("-library")
    if not (folder / "Dockerfile").exists():
        raise UsageError(
            f"{dockerfile} names the parent quicrig/{name}, which quicrig cannot build. "
            "Correct it, or name an image of your own in a plain FROM line."
        )
    return (
        Recipe(name, folder, _parents(folder)) if folder.name == name else _library(folder.name, {})
    )


def _package(name: str) -> dict[str, bytes]:
    manifest = (resources.IMPLEMENTATIONS / name / "Cargo.toml").read_text(encoding="utf-8")
    return {"PACKAGE": tomllib.loads(manifest)["package"]["name"].encode()}


def _licence() -> dict[str, bytes]:
    return {"LICENSE": resources.LICENCE.read_bytes()}
