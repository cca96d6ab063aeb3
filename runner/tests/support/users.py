"""Runs commands as a user who is not root, and has nothing but access to Docker."""

import os
import subprocess
import sys
from pathlib import Path

_IS_ROOT = os.getuid() == 0
# nobody.
UID = 65534 if _IS_ROOT else os.getuid()


def python_for_all():
    """Root's own Python may lie in its home, which nobody else can enter."""
    for python in (Path(sys.base_prefix, "bin/python3"), Path("/usr/bin/python3")):
        if not _IS_ROOT or all(p.stat().st_mode & 0o001 for p in python.resolve().parents):
            return python
    raise RuntimeError(
        "These tests need a Python that every user can run: apt install python3-venv"
    )


def as_ordinary_user(home, *command):
    """Returns what it printed. The environment is that of a new login."""
    docker_socket = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    identity = {}
    if _IS_ROOT:
        docker_group = Path(docker_socket.removeprefix("unix://")).stat().st_gid
        identity = {"user": UID, "group": UID, "extra_groups": [docker_group]}
    folders = [p for p in os.get_exec_path() if not (_IS_ROOT and p.startswith(f"{Path.home()}/"))]
    done = subprocess.run(
        command,
        cwd=home,
        env={"HOME": str(home), "PATH": os.pathsep.join(folders), "DOCKER_HOST": docker_socket},
        capture_output=True,
        text=True,
        timeout=600,
        **identity,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
