"""What each image is made from. Its tag is a digest of exactly that."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from quicrig import resources

_NOT_SOURCES = {"__pycache__", "target"}


@dataclass(frozen=True)
class Recipe:
    name: str
    context: Path
    # The images that the Dockerfile starts from, by the build arguments that name them.
    parents: Mapping[str, "Recipe"] = field(default_factory=dict)
    sources: tuple[str, ...] = ("**/*",)
    dockerfile: str = "Dockerfile"
    # Files that the build sees besides those in `context`.
    added: Mapping[str, bytes] = field(default_factory=dict)
    # With labels, the image is a stack's, and also gets one that lists its libraries.
    labels: Mapping[str, str] = field(default_factory=dict)
    # It downloads over TLS, so its context gets the host's CA bundle.
    downloads: bool = False
    # The context is a user's folder. Docker reads it itself, with its modes, links and
    # .dockerignore, and only Docker's cache can tell whether the image is up to date.
    is_users: bool = False
    # On two cores, with nothing cached.
    expected_s: float = 30

    def contents(self) -> dict[str, bytes]:
        if self.is_users:
            return {"folder": bytes(self.context)}
        found = {
            path.relative_to(self.context).as_posix(): path.read_bytes()
            for pattern in self.sources
            for path in self.context.glob(pattern)
            if path.is_file() and _NOT_SOURCES.isdisjoint(path.relative_to(self.context).parts)
        }
        return dict(sorted({**found, **self.added}.items()))

    @property
    def repository(self) -> str:
        return f"quicrig/{self.name}"

    @cached_property
    def reference(self) -> str:
        described = (
            [parent.reference for parent in self.parents.values()],
            sorted(self.labels.items()),
            [(name, hashlib.sha256(data).hexdigest()) for name, data in self.contents().items()],
        )
        return f"{self.repository}:{hashlib.sha256(repr(described).encode()).hexdigest()[:12]}"


BASE = Recipe("base", resources.COMPOSE / "base")
_ON_BASE = {"BASE_IMAGE": BASE}
TOOLS = Recipe("tools", resources.COMPOSE / "tools", _ON_BASE, expected_s=45)
SIM = Recipe("sim", resources.COMPOSE / "sim", {**_ON_BASE, "TOOLS_IMAGE": TOOLS}, expected_s=90)
PERF = Recipe("perf", resources.COMPOSE / "perf", {"TOOLS_IMAGE": TOOLS}, expected_s=20)
TOOLCHAIN = Recipe("toolchain", resources.IMPLEMENTATIONS / "toolchain", _ON_BASE, expected_s=140)
RUNTIME = Recipe("runtime", resources.IMPLEMENTATIONS / "runtime", _ON_BASE)

INFRASTRUCTURE = {recipe.name: recipe for recipe in (BASE, TOOLS, SIM, PERF, TOOLCHAIN, RUNTIME)}
