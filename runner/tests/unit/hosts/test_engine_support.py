"""Which engines are refused, and what a container's creator sees of Docker's configuration."""

import json
from pathlib import Path

import pytest

from quicrig.hosts.docker_config import without_proxies
from quicrig.hosts.engine_support import why_unsupported


@pytest.mark.parametrize(
    ("version", "server", "info", "cause"),
    [
        ("20.10.24+dfsg1", {"Arch": "amd64"}, {"Architecture": "x86_64", "Name": "podman"}, ""),
        ("29.0.0-rc.1", {}, {"SecurityOptions": None}, ""),
        ("19.03.15", {}, {}, "too old"),
        ("5.4.2", {}, {"host": {"buildahVersion": "1.39.3"}}, "the engine is Podman 5.4.2"),
        ("28.5.2", {"Arch": "arm64"}, {}, "host is arm64"),
        ("28.5.2", {}, {"PidsLimit": False}, "no `pids` control group"),
    ],
)
def test_a_refusal_names_its_cause(version, server, info, cause):
    said = why_unsupported(version, server, info)
    assert cause in said and bool(cause) == bool(said)


def test_the_configuration_loses_its_passwords_and_nothing_else(tmp_path, monkeypatch):
    config = {"Proxies": {"default": {}}, "auths": {"registry": {}}, "currentContext": "lab"}
    (tmp_path / "config.json").write_text(f"\n{json.dumps(config)} trailing")
    (tmp_path / "contexts").mkdir()
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    copy = Path(without_proxies()["DOCKER_CONFIG"])
    assert json.loads((copy / "config.json").read_text()) == {"currentContext": "lab"}
    assert (copy / "contexts").samefile(tmp_path / "contexts")


@pytest.mark.parametrize("text", ["", "[]", '{"auths": {}}'])
def test_a_configuration_without_proxies_is_used_as_it_is(tmp_path, monkeypatch, text):
    (tmp_path / "config.json").write_text(text)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    assert without_proxies() == {}
