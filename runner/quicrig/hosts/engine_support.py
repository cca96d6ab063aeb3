"""Which container engines quicrig runs on, judged by what they say of themselves. No I/O."""

from collections.abc import Mapping
from typing import Any

OLDEST_ENGINE = (20, 10)
# As Docker and as the kernel name it.
X86_64 = ("amd64", "x86_64")


def why_unsupported(version: str, server: Mapping[str, Any], info: Mapping[str, Any]) -> str:
    """`server` is that part of `docker version`, and `info` is all of `docker info`."""
    # Podman may answer Docker's client, or stand in for it and print its own kind of `info`.
    components = [component.get("Name", "") for component in server.get("Components") or ()]
    if "Podman Engine" in components or "buildahVersion" in (info.get("host") or {}):
        return (
            f"the engine is Podman {version}, which quicrig does not support. "
            "Install Docker Engine 20.10 or later, or point DOCKER_HOST at one."
        )
    if tuple(int(part) for part in version.split(".")[:2] if part.isdecimal()) < OLDEST_ENGINE:
        return (
            f"the engine has the version {version}, so it is too old a Docker Engine, or it is "
            "Podman. Install Docker Engine 20.10 or later."
        )
    for architecture in (server.get("Arch"), info.get("Architecture")):
        if architecture and architecture not in X86_64:
            return (
                f"the engine's host is {architecture}, and quicrig's images build and run on "
                "x86-64 (amd64) only. Use such a machine, or point DOCKER_HOST at one."
            )
    if any("name=rootless" in option for option in info.get("SecurityOptions") or ()):
        return (
            "the Docker engine is rootless, so it can neither pin an endpoint to a core nor load "
            "XDP programs. Use an engine that runs as root: `docker context use default`."
        )
    for key, controller in (("MemoryLimit", "memory"), ("PidsLimit", "pids")):
        if info.get(key) is False:
            return (
                f"the Docker engine has no `{controller}` control group, so one endpoint could "
                "exhaust the host. Enable that controller in the host's kernel."
            )
    return ""
