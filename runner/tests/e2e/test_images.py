"""The images that quicrig builds, and the Compose files that start them."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rich.console import Console

from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.stacks.entries import is_profile_guided
from quicrig.stacks.images import INFRASTRUCTURE, Builder, Recipe
from support import cli
from support.stacks import TUNED


@pytest.mark.parametrize("name", ["base", "tools", "sim", "shaper", *TUNED])
def test_a_runtime_image_holds_no_compiler_proxy_or_private_ca(image, name):
    script = """
        command -v cc gcc g++ clang rustc cargo
        find / -xdev -name 'host-ca*'
        env | grep -i proxy
        echo clean
    """
    assert (
        cli.docker("run", "--rm", "--network=none", "--entrypoint=bash", image(name), "-c", script)
        == "clean"
    )


@pytest.mark.parametrize(
    ("name", "holders"),
    [
        ("quiche", ["Cloudflare", "Apache License"]),
        ("quiceh", ["Cloudflare", "AWS"]),
        ("picoquic", ["Private Octopus", "DeNA"]),
        ("lsquic", ["LiteSpeed", "Apache License"]),
        ("msquic", ["Microsoft", "Apache License"]),
        ("libngtcp2", ["ngtcp2 contributors", "nghttp3 contributors"]),
        ("quinn-proto", ["quinn Developers", "Brian Smith"]),
    ],
)
def test_an_image_carries_the_notices_of_what_it_holds(image, name, holders):
    script = "cd /usr/share/doc; cat {librte-eal25,libipsec-mb2}/copyright"
    script += "; find quicrig -type f -exec cat {} +"
    options = ("--rm", "--network=none", "--entrypoint=bash")
    notices = cli.docker("run", *options, image(name), "-ec", script)
    assert [h for h in [*holders, "quicrig", "twox-hash", "Intel"] if h not in notices] == []


def test_the_base_is_trixie_with_no_entry_point(image):
    image("base")
    assert json.loads(cli.docker("inspect", "quicrig/base"))[0]["Config"]["Entrypoint"] is None
    assert "trixie" in cli.docker(
        "run", "--rm", "--network=none", "quicrig/base", "cat", "/etc/os-release"
    )


def test_a_second_build_builds_nothing():
    assert cli.quicrig("build").status == 0
    again = cli.quicrig("build", "--debug")
    assert again.status == 0
    assert "docker build" not in again.stderr


def test_the_doctor_finds_this_machine_fit(tools_image):
    finished = cli.quicrig("doctor")
    assert finished.status == 0, finished.stdout
    assert "a lane starts" in finished.stdout


def test_lanes_start_with_compose_2_too(image, tmp_path):
    """The other tests use the machine's own Compose, which may be 1.29. This one is Debian's."""
    (tmp_path / "cli-plugins").mkdir()
    fetch = f"""
        apt-get update && apt-get download docker-compose && dpkg -x docker-compose*.deb /x
        install -o {os.getuid()} "$(find /x -type f -name docker-compose -size +1M)" /plugins/
    """
    proxies = [f"--env={name}" for name in os.environ if name.lower().endswith("_proxy")]
    mount = f"--volume={tmp_path}/cli-plugins:/plugins"
    cli.docker("run", "--rm", "--network=host", *proxies, mount, image("base"), "sh", "-ec", fetch)
    line = "-s quiche -c picoquic -t handshake,bulkgoodput --set size=1MiB --set repetitions=1 -d"
    finished = cli.run(tmp_path / "run", line, env={"DOCKER_CONFIG": str(tmp_path)})
    finished.assert_passed(2)
    assert "docker compose --file" in finished.stderr
    assert cli.leftovers(tmp_path / "run") == []


def test_an_image_is_built_again_only_for_the_other_kind_of_build(image, tmp_path):
    image("base")
    steps = f"ARG PGO=off\nLABEL org.quicrig.pgo=$PGO folder={tmp_path}"
    (tmp_path / "Dockerfile").write_text(f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\n{steps}")
    recipe = Recipe("guidable", tmp_path, {"BASE_IMAGE": INFRASTRUCTURE["base"]})
    built = [
        Builder(Docker(Host()), Progress(Console()), pgo=pgo).ensure([recipe])["guidable"]
        for pgo in (None, True, None, False)
    ]
    cli.docker("rmi", "--force", *{each.id for each in built})
    assert [is_profile_guided(each.labels) for each in built] == [False, True, True, False]


def test_a_build_goes_through_the_proxy_and_forgets_it(image, tmp_path, monkeypatch):
    asked = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

    image("base")
    (tmp_path / "Dockerfile").write_text(
        f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nRUN apt-get update; : {tmp_path}"
    )
    recipe = Recipe("proxied", tmp_path, {"BASE_IMAGE": INFRASTRUCTURE["base"]})
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("http_proxy", address := f"http://127.0.0.1:{proxy.server_port}")
        Builder(Docker(Host()), Progress(Console())).ensure([recipe])
        proxy.shutdown()
    recorded = cli.docker("history", "--no-trunc", recipe.reference) + cli.docker(
        "inspect", recipe.reference
    )
    cli.docker("rmi", recipe.reference, recipe.repository)
    assert any("trixie" in url for url in asked)
    assert address not in recorded
