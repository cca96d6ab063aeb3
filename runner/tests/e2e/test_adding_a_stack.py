"""Runs the very commands of docs/adding-a-stack.md."""

from contextlib import contextmanager

from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from support import cli, manual


def follow(heading, folder):
    return manual.follow(manual.blocks("adding-a-stack.md", heading, "sh"), folder)


@contextmanager
def standing_in(image, *names):
    """No registry is asked for a name that is here. Whatever bore it before gets it back."""
    before = {name: Docker(Host()).image(name) for name in names}
    try:
        for name in names:
            cli.docker("tag", image, name)
        yield
    finally:
        for name, earlier in before.items():
            cli.docker("tag", earlier.id, name) if earlier else cli.docker("rmi", name)


def test_an_existing_image(image, tmp_path):
    mine, theirs = "example/my-quic", "martenseemann/quic-go-interop:latest"
    with standing_in(image("nginx"), mine, theirs):
        _, runs = follow("An existing image", tmp_path)
    servers = {name: run["stacks"][run["servers"][0]] for name, run in runs.items()}
    assert {name: server["image"] for name, server in servers.items()} == {
        "file": mine,
        "swap": mine,
        "upstream": theirs,
    }
    assert {cell["outcome"] for run in runs.values() for cell in run["cells"]} == {"passed"}
    assert "-s quic-go" in runs["upstream"]["cells"][0]["command"]


def test_a_new_image(tmp_path):
    said, runs = follow("A new image", tmp_path)
    assert "quicrig/my-quic: 19 ok." in said
    assert said.count("every file arrives intact with quiche and picoquic") == 2
    assert [cell["outcome"] for cell in runs["new"]["cells"]] == ["passed"] * 4
    stack = runs["new"]["stacks"]["my-quic"]
    assert (stack["version"], stack["tier"]) == ("1.2", "stock")
