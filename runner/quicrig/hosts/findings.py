"""What `quicrig doctor` reports, and the one check that it makes on every host."""

from dataclasses import dataclass
from typing import Literal

from quicrig.hosts.docker import Docker


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "problem"]
    text: str


def check_engine(docker: Docker) -> Finding:
    return Finding("ok", f"Docker Engine {docker.engine_version()}")
