"""What each image is made from. Its tag is a digest of exactly that."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from quicrig import resources
from quicrig.stacks import Entry

_NOT_SOURCES = {"__pycache__", "target"}


@dataclass(frozen=True)
class Recipe:
    name: str
    context: Path
    # Images that the Dockerfile takes as the build arguments <NAME>_IMAGE.
    parents: tuple["Recipe", ...] = ()
    sources: tuple[str, ...] = ("**/*",)
    dockerfile: str = "Dockerfile"
    stage: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    # It downloads over TLS, so its context gets the host's CA bundle.
    downloads: bool = False
    # On two cores, with nothing cached.
    expected_s: float = 30

    @cached_property
    def files(self) -> dict[str, Path]:
        found = {
            path.relative_to(self.context).as_posix(): path
            for pattern in self.sources
            for path in self.context.glob(pattern)
            if path.is_file() and _NOT_SOURCES.isdisjoint(path.relative_to(self.context).parts)
        }
        return dict(sorted(found.items()))

    @property
    def repository(self) -> str:
        return f"quicrig/{self.name}"

    @cached_property
    def reference(self) -> str:
        described = (
            [parent.reference for parent in self.parents],
            sorted(self.labels.items()),
            [
                (name, hashlib.sha256(path.read_bytes()).hexdigest())
                for name, path in self.files.items()
            ],
        )
        return f"{self.repository}:{hashlib.sha256(repr(described).encode()).hexdigest()[:12]}"


BASE = Recipe("base", resources.COMPOSE / "base")
TOOLS = Recipe("tools", resources.COMPOSE / "tools", (BASE,), expected_s=45)
SIM = Recipe("sim", resources.COMPOSE / "sim", (BASE, TOOLS), expected_s=120)
TOOLCHAIN = Recipe("toolchain", resources.IMPLEMENTATIONS / "toolchain", (BASE,), expected_s=140)
RUNTIME = Recipe("runtime", resources.IMPLEMENTATIONS / "runtime", (BASE,))

INFRASTRUCTURE = {recipe.name: recipe for recipe in (BASE, TOOLS, SIM, TOOLCHAIN, RUNTIME)}


def stack_recipes(entry: Entry) -> tuple[Recipe, Recipe]:
    """The stack's builder image, with its dependencies compiled, and its runtime image.

    The second reuses the layers of the first, whose tag keeps them from being pruned.
    """
    name, context = entry.name, resources.IMPLEMENTATIONS
    workspace = ("Cargo.*", "*/Cargo.toml", "cargo-step.sh")
    dockerfile = f"{name}/Dockerfile"
    builder = Recipe(
        f"{name}-builder",
        context,
        (BASE, TOOLCHAIN),
        (*workspace, dockerfile, f"{name}/*.sh", f"{name}/*.txt"),
        dockerfile,
        stage="builder",
        downloads=True,
        expected_s=200,
    )
    image = Recipe(
        name,
        context,
        (BASE, TOOLCHAIN, RUNTIME, builder),
        (*workspace, f"{name}/**/*", "datapath/build.rs", "datapath/src/**/*", "endpoint/src/**/*"),
        dockerfile,
        labels=entry.labels,
        downloads=True,
        expected_s=50,
    )
    return builder, image
