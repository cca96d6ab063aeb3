"""The SDK's image, as the author of an adapter meets it."""

import json
from pathlib import Path

import pytest

from support import manual
from support.cli import docker, try_docker

SERVER = "ROLE=server TESTCASE=perf QUICRIG_CONTRACT=1 timeout --preserve-status 1"
MISTAKES = {
    "no-version": "must set its table's `version` to QUICRIG_ENDPOINT_VERSION",
    "other-version": "version 2 of quicrig_endpoint.h, and this library has version 1",
    "no-receive": "lacks the callback `receive`",
    "no-start": "`start` failed",
    "beyond-room": "bytes from `transmit`, but was lent room for",
    "no-path": "gave `transmit` no usable path",
    "early-send": "called quicrig_unsent before the stream had an answer",
    "beyond-piece": "told quicrig_sent of 6 bytes, but the piece has 5",
    "null-bytes": "gave 8 bytes at the address 0x0",
    "null-handshake": "gave NULL for the handshake",
    "freed-stream": "gave quicrig_on_reset a stream that was freed",
    "closed-connection": "gave quicrig_on_closed a connection that has closed",
}


@pytest.fixture(scope="module")
def shell(image):
    mount = f"--volume={Path(__file__).parent / 'sdk'}:/given:ro"
    options = ("--detach", "--rm", "--init", "--network=none", "--cap-add=IPC_LOCK", mount)
    container = docker("run", *options, image("sdk"), "sleep", "3000")
    build = """
        mkdir /logs /www
        cc -o mistakes /given/mistakes.c $(pkg-config --cflags --libs quicrig-endpoint)
        cc -o own_dpdk /given/own_dpdk.c $(pkg-config --cflags --libs quicrig-datapath libdpdk)
    """
    try:
        docker("exec", container, "sh", "-ec", build)
        yield lambda script, **more: try_docker(
            "exec", "-i", container, "bash", "-ec", script, **more
        )
    finally:
        docker("rm", "--force", container)


def test_an_adapter_without_a_mistake_gets_its_report_written(shell):
    done = shell(f"{SERVER} ./mistakes none; cat /logs/report.json")
    assert json.loads(done.stdout)["perf"]["response_bytes"] == 5, done.stderr


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named(shell, mistake):
    done = shell(f"{SERVER} ./mistakes {mistake}")
    assert done.returncode == 1
    assert done.stderr.startswith("error: the adapter") and MISTAKES[mistake] in done.stderr


def test_a_librarys_own_dpdk_code_works_on_a_memif_and_outlives_its_peer(shell):
    script = """
        export QUICRIG_DATAPATH=dpdk QUICRIG_IPV4=192.0.2.1/24
        memif=net_memif,socket=/tmp/memif,socket-abstract=no
        QUICRIG_DPDK_DEVICE=$memif,role=client,zero-copy=yes timeout 20 ./own_dpdk server &
        QUICRIG_DPDK_DEVICE=$memif,role=server timeout 20 ./own_dpdk client
        wait $!
    """
    done = shell(script)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == ["client heard server", "server heard client"]


def test_a_rust_stack_builds_outside_the_workspace(shell):
    script = f"""
        mkdir -p /mine/src; cd /mine; cat > Cargo.toml; cp /given/main.rs src/
        cargo build --quiet --offline --config profile.dev.debug=false
        rm -f /logs/report.json; {SERVER} /target/debug/endpoint; cat /logs/report.json
    """
    done = shell(script, stdin=manual.blocks("sdk.md", "Rust", "toml"))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["effective"]["datapath"] == "udp"
