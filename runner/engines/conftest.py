"""The newest engine that Debian serves, set up as new installations are, and a registry for it.

The engine has a network namespace of its own with nothing but loopback, so it can download no
package and no compiler. Debian's registry runs twice on one store: on this machine's loopback,
where this machine's engine publishes, and on that of the namespace, where the newest one pulls.
"""

import os
import re
import resource
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from quicrig.basics import resources
from support import cli
from support.second_engine import second_engine

# `make test-engines` unpacks them.
PROGRAMS = resources.ROOT / ".venv/newest-engine"
_, HARD_FILE_LIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)
AS_NEWLY_INSTALLED = {
    "features": {"containerd-snapshotter": True},
    "default-ulimits": {"nofile": {"Name": "nofile", "Soft": 1024, "Hard": HARD_FILE_LIMIT}},
    "iptables": False,
}


@dataclass(frozen=True)
class Engine:
    # What makes quicrig and the `docker` command use it.
    variables: dict
    # What a command begins with to share its loopback.
    beside: tuple = ()

    def docker(self, *arguments):
        return cli.docker(*arguments, env=os.environ | self.variables)

    def quicrig(self, *arguments, **variables):
        return cli.quicrig(*arguments, env=self.variables | variables)

    def run(self, directory, line, *more, **variables):
        return cli.run(directory, line, *more, env=self.variables | variables)

    def names(self):
        """An image that has lost its tag is named by its digest."""
        listed = self.docker("images", "--digests", "--format={{.Repository}}:{{.Tag}}@{{.Digest}}")
        return [re.sub(r":<none>|(?<!>)@.*", "", name) for name in listed.split()]


@dataclass(frozen=True)
class Registry:
    address: str
    store: Path

    def tags(self, repository):
        folder = self.store / "docker/registry/v2/repositories" / repository / "_manifests/tags"
        return {tag.name for tag in folder.glob("*")}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def serving(registry, engine, **more):
    configuration = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(registry.store)}},
        "http": {"addr": registry.address},
        **more,
    }
    with tempfile.TemporaryDirectory() as folder:
        file, log = Path(folder, "registry.yml"), Path(folder, "log")
        file.write_text(yaml.safe_dump(configuration))
        command = [*engine.beside, PROGRAMS / "bin/docker-registry", "serve", file]
        with log.open("w") as output:
            server = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            cli.wait_until(lambda: "listening on" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield
        finally:
            server.terminate()
            server.wait()


@pytest.fixture(scope="session")
def here():
    """This machine's own engine."""
    return Engine({"QUICRIG_REGISTRY": ""})


@pytest.fixture(scope="session")
def newest():
    assert (PROGRAMS / "bin/dockerd").exists(), "run these tests with `make test-engines`"
    path = {"PATH": f"{PROGRAMS / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    # The registry is on loopback, and the namespace has no way to a proxy.
    direct = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    # pytest's own folders are too long for a socket's path.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "client").mkdir()
        (folder / "client/cli-plugins").symlink_to(PROGRAMS / "cli-plugins")
        with second_engine(folder, [], AS_NEWLY_INSTALLED, direct | path) as address:
            chosen = {"DOCKER_HOST": address, "DOCKER_CONFIG": f"{folder}/client"}
            beside = ("nsenter", f"--net=/proc/{(folder / 'pid').read_text().strip()}/ns/net")
            engine = Engine({**path, **chosen, "QUICRIG_REGISTRY": ""}, beside)
            print(
                f"\nDocker Engine {engine.docker('version', '--format={{.Server.Version}}')}",
                f"with Compose {engine.docker('compose', 'version', '--short')}",
            )
            yield engine


@pytest.fixture(scope="session")
def registry(here, newest, tmp_path_factory):
    registry = Registry(free_address(), tmp_path_factory.mktemp("registry"))
    try:
        with serving(registry, here), serving(registry, newest):
            yield registry
    finally:
        if ours := [name for name in here.names() if name.startswith(f"{registry.address}/")]:
            here.docker("rmi", *ours)


@pytest.fixture(scope="session")
def publish(here, registry):
    """Publishes images from this machine's engine, and gives the repository."""

    def published(*names):
        finished = here.quicrig("build", "--push", f"{registry.address}/quicrig", *names)
        assert finished.status == 0, finished.stderr
        return f"{registry.address}/quicrig"

    return published


@pytest.fixture
def locked_registry(here, newest, tmp_path):
    """The address of one that knows no user."""
    (tmp_path / "users").touch()
    auth = {"htpasswd": {"realm": "quicrig", "path": str(tmp_path / "users")}}
    registry = Registry(free_address(), tmp_path / "store")
    with serving(registry, here, auth=auth), serving(registry, newest, auth=auth):
        yield registry.address


@pytest.fixture
def closed_address():
    return free_address()
