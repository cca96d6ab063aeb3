"""What `quicrig doctor` reports, and the one check that it makes on every host."""

from dataclasses import dataclass
from typing import Literal

from quicrig.docker import Docker

OLDEST_ENGINE = (20, 10)


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "problem"]
    text: str


def check_engine(docker: Docker) -> Finding:
    version = docker.engine_version()
    numbers = tuple(int(part) for part in version.split(".")[:2] if part.isdecimal())
    if numbers < OLDEST_ENGINE:
        return Finding("problem", f"Docker Engine {version} is too old. Install 20.10 or later.")
    return Finding("ok", f"Docker Engine {version}")
