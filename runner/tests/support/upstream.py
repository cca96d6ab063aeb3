"""What the tests of `quicrig upstream` share. Upstream's runner is no part of this project."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.cli import docker
from support.second_engine import second_engine


def real_checkout():
    folder = os.environ.get("QUICRIG_UPSTREAM_CHECKOUT")
    assert folder, "QUICRIG_UPSTREAM_CHECKOUT must name a checkout of the QUIC Interop Runner"
    return Path(folder).absolute()


@contextmanager
def engine_with(images):
    # pytest's own folders are too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder, second_engine(Path(folder), images) as address:
        yield address


@contextmanager
def leaving_no_trace(checkout, engine):
    def state():
        return {path: path.lstat().st_mtime_ns for path in (checkout, *checkout.rglob("*"))}

    before, there = state(), f"--host={engine}"
    yield
    assert state() == before
    assert docker(there, "ps", "--all", "--quiet") == ""
    assert docker(there, "network", "ls", "--quiet", "--filter=driver=bridge") == ""
    repositories = docker(there, "images", "--format={{.Repository}}").split()
    assert all(name.startswith("quicrig/") for name in repositories)
