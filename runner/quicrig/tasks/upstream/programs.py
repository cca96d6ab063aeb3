"""The programs that upstream calls, and ours in place of those that the host lacks."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from quicrig.basics.errors import HostError
from quicrig.hosts.docker import Docker

_CAPTURE_TOOLS = ("tshark", "editcap")
_UPSTREAMS_WIRESHARK = (4, 5)


def version_in(text: str) -> tuple[int, ...]:
    match = re.search(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else ()


def provide_programs(
    folder: Path, docker: Docker, start_tools: Sequence[str], say: Callable[[str], None]
) -> None:
    """Fills `folder`, which is for the front of the PATH.

    `start_tools` ends a `docker run` with its labels and the tools image.
    """
    if not shutil.which("openssl"):
        raise HostError(
            "upstream makes its certificates with openssl, which is missing. Install it."
        )
    real_docker = shlex.quote(shutil.which("docker") or "docker")
    if docker.compose_command == ("docker-compose",):
        say("`docker compose` is missing, so docker-compose takes its place")
        redirect = 'if [ "$1" = compose ]; then shift; exec docker-compose "$@"; fi'
        _write_script(folder / "docker", f'{redirect}\nexec {real_docker} "$@"')
    if _has_wireshark(docker):
        return
    say("tshark 4.5 or later is missing, so the tshark of quicrig/tools takes its place")
    # Upstream keeps its captures in /tmp, and has editcap write to the temporary folder.
    mounts = [f"--volume={path}:{path}" for path in {"/tmp", tempfile.gettempdir()}]
    options = ("--detach", "--network=none", f"--user={os.getuid()}:{os.getgid()}", *mounts)
    container = docker.run("run", *options, *start_tools, "sleep", "infinity")
    for name in _CAPTURE_TOOLS:
        _write_script(folder / name, f'exec {real_docker} exec {container} {name} "$@"')


def _has_wireshark(docker: Docker) -> bool:
    if not all(map(shutil.which, _CAPTURE_TOOLS)):
        return False
    said = docker.host.run(["tshark", "--version"], timeout_s=60).stdout
    return version_in(said) >= _UPSTREAMS_WIRESHARK


def _write_script(file: Path, body: str) -> None:
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)
