"""What each image is made from. Its tag is a digest of exactly that."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from quicrig.basics import resources

# Every image that quicrig builds has a name that begins so. No registry is behind it.
LOCAL_PREFIX = "quicrig/"
# What tools leave in a checkout. A wheel or another copy lacks it, and must give the same digests.
_NOT_SOURCE = re.compile(
    r"(^|/)(target|__pycache__|\.venv|\.\w+_cache)/|(\.py[cdo]|\.DS_Store|\.sw[op]|~)$"
)
_PGO_ARGUMENT = re.compile(rb"^[ \t]*(?i:ARG)[ \t]+PGO\b", re.MULTILINE)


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
    # Only other builds use it, never a test.
    is_compiler: bool = False
    # The context is a user's folder. Docker reads it itself, with its modes, links and
    # .dockerignore, and only Docker's cache can tell whether the image is up to date.
    is_users: bool = False
    # On two cores, with nothing cached.
    expected_s: float = 30

    def contents(self) -> dict[str, bytes]:
        if self.is_users:
            return {"folder": bytes(self.context)}
        found = {
            name: path.read_bytes()
            for pattern in self.sources
            for path in self.context.glob(pattern)
            if not _NOT_SOURCE.search(name := path.relative_to(self.context).as_posix())
            and path.is_file()
        }
        return dict(sorted({**found, **self.added}.items()))

    @property
    def repository(self) -> str:
        return f"{LOCAL_PREFIX}{self.name}"

    @property
    def reference(self) -> str:
        return f"{self.repository}:{self.digest}"

    @property
    def is_publishable(self) -> bool:
        """Whether its digest tells what it holds, and that is of use on another machine."""
        return not (self.is_users or self.downloads or self.is_compiler)

    @property
    def takes_pgo(self) -> bool:
        """Whether a profile can guide its build. The digest is the same, and a label tells."""
        return _PGO_ARGUMENT.search((self.context / self.dockerfile).read_bytes()) is not None

    @cached_property
    def digest(self) -> str:
        described = (
            [parent.reference for parent in self.parents.values()],
            sorted(self.labels.items()),
            [(name, hashlib.sha256(data).hexdigest()) for name, data in self.contents().items()],
        )
        return hashlib.sha256(repr(described).encode()).hexdigest()[:12]


BASE = Recipe("base", resources.COMPOSE / "base")
_ON_BASE = {"BASE_IMAGE": BASE}
TOOLS = Recipe("tools", resources.COMPOSE / "tools", _ON_BASE, expected_s=45)
SIM = Recipe(
    "sim",
    resources.COMPOSE / "sim",
    {**_ON_BASE, "TOOLS_IMAGE": TOOLS},
    ("Dockerfile", "src/*"),
    expected_s=90,
)
PERF = Recipe("perf", resources.COMPOSE / "perf", {"TOOLS_IMAGE": TOOLS}, expected_s=20)
TOOLCHAIN = Recipe(
    "toolchain", resources.IMPLEMENTATIONS / "toolchain", _ON_BASE, is_compiler=True, expected_s=140
)
RUNTIME = Recipe("runtime", resources.IMPLEMENTATIONS / "runtime", _ON_BASE)

INFRASTRUCTURE = {recipe.name: recipe for recipe in (BASE, TOOLS, SIM, PERF, TOOLCHAIN, RUNTIME)}
