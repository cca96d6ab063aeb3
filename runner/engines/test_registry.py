"""Publishing and pulling, on both engines: each image store has its own builder and its own words.

The image is a small one that only a copy of the project has.
"""

import gzip
import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from quicrig.basics import resources
from quicrig.stacks.images import INFRASTRUCTURE
from support.github import BASH

NAME = "registry-test"
PASSWORD = "made-up-password"
PROXY = f"http://someone:{PASSWORD}@127.0.0.1:1"


class Copy:
    def __init__(self, root):
        ignored = shutil.ignore_patterns("target")
        for name in ("runner/quicrig", "compose", "implementations", "hwprofiles", "testcases"):
            shutil.copytree(resources.ROOT / name, root / name, ignore=ignored)
        shutil.copy(resources.LICENCE, root)
        self._path, self._folder = str(root / "runner"), root / "implementations" / NAME
        self._folder.mkdir()
        # quicrig knows an image as some stack's parent. A stack would bring the large ones along.
        (stack := self._folder.with_name("child")).mkdir()
        (stack / "manifest.yaml").write_text("format: 1\n")
        (stack / "Dockerfile").write_text(f"ARG PARENT=quicrig/{NAME}\nFROM $PARENT\n")
        self.change()

    def change(self, more=""):
        steps = f"ARG BASE=quicrig/base\nFROM $BASE\nRUN echo {secrets.token_hex()} > /id\n{more}"
        (self._folder / "Dockerfile").write_text(steps)

    def build(self, engine, *options, **variables):
        return engine.quicrig("build", NAME, *options, PYTHONPATH=self._path, **variables)


@pytest.fixture(params=["here", "newest"])
def engine(request, publish):
    engine = request.getfixturevalue(request.param)
    assert engine.quicrig("build", "base", "--registry", publish("base")).status == 0
    yield engine
    forget(engine)


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path / "copy")


def forget(engine):
    if names := [name for name in engine.names() if NAME in name]:
        engine.docker("rmi", *names)


def test_only_what_the_registry_lacks_is_built(engine, copy, registry):
    repository = f"{registry.address}/quicrig"
    assert f"push {repository}:{NAME}-" in copy.build(engine, "--push", repository).stderr
    again = copy.build(engine, "--push", repository, "--debug")
    assert again.status == 0
    assert "docker push" not in again.stderr

    forget(engine)
    pulled = copy.build(engine, "--debug", QUICRIG_REGISTRY=repository)
    assert pulled.status == 0
    assert "docker build" not in pulled.stderr

    copy.change()
    built = copy.build(engine, "--registry", repository)
    assert built.status == 0
    assert f"{repository} holds another version, or none, of {NAME}." in built.stderr
    assert "Building images: 1 to do" in built.stderr


def test_a_tag_that_was_moved_to_another_image_is_not_believed(engine, copy, registry):
    repository = f"{registry.address}/quicrig"
    assert copy.build(engine, "--push", repository).status == 0
    [tag] = [name for name in engine.names() if name.startswith(f"{repository}:{NAME}-")]
    engine.docker("tag", "quicrig/base", tag)
    engine.docker("push", tag)
    forget(engine)
    built = copy.build(engine, "--registry", repository)
    assert f"holds another version, or none, of {NAME}." in built.stderr
    assert engine.docker("run", "--rm", "--network=none", f"quicrig/{NAME}", "cat", "/id")


@pytest.mark.parametrize("option", ["--registry", "--push"])
@pytest.mark.parametrize(
    ("address", "cause"),
    [("closed_address", "is down or cannot be reached"), ("locked_registry", "`docker login`")],
)
def test_an_unusable_registry_is_named_with_the_cause(
    request, engine, copy, option, address, cause
):
    repository = f"{request.getfixturevalue(address)}/quicrig"
    finished = copy.build(engine, option, repository)
    assert finished.status == 3
    assert repository in finished.stderr.splitlines()[-1]
    assert cause in finished.stderr.splitlines()[-1]
    assert "Building images" not in finished.stderr
    assert [name for name in engine.names() if name.startswith(repository)] == []


def test_nothing_published_holds_the_builders_password_or_authority(
    engine, copy, registry, tmp_path
):
    (authority := tmp_path / "ca.pem").write_text("made-up authority")
    (client := tmp_path / "client").mkdir()
    (client / "config.json").write_text(json.dumps({"proxies": {"default": {"ftpProxy": PROXY}}}))
    if usual := engine.variables.get("DOCKER_CONFIG"):
        (client / "cli-plugins").symlink_to(f"{usual}/cli-plugins")
    site = {"https_proxy": PROXY, "QUICRIG_CA_BUNDLE": str(authority), "DOCKER_CONFIG": str(client)}
    copy.change('RUN test -n "$https_proxy" && test -n "$ftp_proxy"')

    before = set(registry.store.glob("**/blobs/**/data"))
    finished = copy.build(engine, "--push", f"{registry.address}/quicrig", **site)
    assert finished.status == 0, finished.stderr
    blobs = [file.read_bytes() for file in set(registry.store.glob("**/blobs/**/data")) - before]
    published = b"".join(gzip.decompress(b) if b.startswith(b"\x1f\x8b") else b for b in blobs)
    assert b"test -n" in published
    assert PASSWORD.encode() not in published
    assert authority.read_bytes() not in published


def test_an_image_with_settings_of_the_site_is_not_published(engine, copy, registry):
    copy.change(f"""
        ENV http_proxy={PROXY}
        RUN mkdir -p /usr/local/share/ca-certificates \\
         && touch /usr/local/share/ca-certificates/site.crt \\
         && echo 'Acquire::http::Proxy "{PROXY}";' > /etc/apt/apt.conf.d/site
    """)
    before = registry.tags("quicrig")
    finished = copy.build(engine, "--push", f"{registry.address}/quicrig")
    assert finished.status == 3
    assert all(name in finished.stderr for name in ("http_proxy", "site.crt", "apt.conf.d/site"))
    assert PASSWORD not in finished.stderr
    assert before
    assert registry.tags("quicrig") == before


def test_the_workflow_publishes_under_the_name_of_its_repository(here, registry, publish, tmp_path):
    workflow = yaml.safe_load((resources.ROOT / ".github/workflows/images.yml").read_text())
    *_, login, push = workflow["jobs"]["publish"]["steps"]
    publish("base")
    job = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DOCKER_CONFIG": str(tmp_path),
        "GITHUB_ACTOR": "someone",
        "GITHUB_REPOSITORY": "Lab/QuicRig",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "REGISTRY": registry.address,
        "STACKS": "base",
        "TOKEN": PASSWORD,
    }
    for step in (login, push):
        subprocess.run([*BASH, step["run"]], env=os.environ | here.variables | job, check=True)
    assert registry.tags("lab/quicrig") == {f"base-{INFRASTRUCTURE['base'].digest}"}
    assert f"--registry {registry.address}/lab/quicrig" in (tmp_path / "summary").read_text()
