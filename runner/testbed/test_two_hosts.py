"""quicrig on this machine drives two guests over SSH, as a user with sudo. A cable joins them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from quicrig.hosts.host import Host
from quicrig.hosts.ssh import CONFIG_VARIABLE, connect
from support import cli
from support.guests import SMALL_BULK, Guest, Lab, igb_ports

PROFILE = """\
format: 1
server: {host: alpha, attachment: vf, port: enp1s0, hugepages: 128MiB}
client: {host: beta, attachment: port, port: enp1s0,
  tuning: {rmem_max: 8MiB, offloads: {tx-udp-segmentation: off}}}
"""


@pytest.fixture(scope="module")
def pair(lab: Lab) -> Iterator[list[Guest]]:
    def cabled(name: str, is_server: str) -> str:
        stream = f"stream,id=cable,server={is_server},addr.type=unix,addr.path=/state/cable"
        plug = "hubport,id=plug,hubid=0,netdev=cable"
        return f"{igb_ports(name, 1)} -netdev {stream} -netdev {plug}"

    with lab.booted(alpha=cabled("alpha", "on"), beta=cabled("beta", "off")) as guests:
        for guest in guests:
            guest.script("rm -f /usr/local/bin/quicrig /usr/libexec/docker/cli-plugins/*compose")
            assert guest.attempt("docker", "compose", "version").status != 0
        yield guests


@pytest.fixture(autouse=True)
def _ssh_config(lab: Lab, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv(CONFIG_VARIABLE, str(lab.ssh_config))


@pytest.fixture
def profile(tmp_path: Path) -> str:
    (tmp_path / "two.yaml").write_text(PROFILE)
    return f"--profile={tmp_path / 'two.yaml'}"


@contextlib.contextmanager
def left_as_found(pair: list[Guest]) -> Iterator[None]:
    with pair[0].left_as_found(), pair[1].left_as_found():
        yield


def test_a_run_passes_and_copies_a_missing_image_once(pair, profile, tmp_path):
    pair[1].script("docker rmi $(docker images --quiet quicrig/picoquic)")
    with left_as_found(pair):
        line = f"-s quiche,quiche-dpdk -c picoquic {SMALL_BULK} --set sink=file"
        finished = cli.run(tmp_path / "run", line, profile)
        finished.assert_passed(2)
    [copied] = [line for line in finished.stderr.splitlines() if line.startswith("Copying")]
    assert "quicrig/picoquic" in copied and "to beta" in copied
    for cell in finished.cells:
        hardware, logs = cell["hardware"], finished.directory / cell["attempts"][0]["logs"]
        assert [hardware[role]["host"] for role in ("server", "client")] == ["alpha", "beta"]
        assert cell["link"] == "vf to port, over a wire"
        assert {"file", "link-bytes"} <= set(cell["samples"][0]["checks"])
        assert (logs / "server/report.json").exists() and (logs / "client/report.json").exists()


def test_after_a_dropped_connection_cells_are_kept_and_both_hosts_restored(pair, profile, tmp_path):
    (alpha, beta), directory = pair, tmp_path / "run"
    line = f"-s quiche -c picoquic {SMALL_BULK} --sweep gso=on,off"
    with left_as_found(pair):
        with alpha.left_as_found(), cli.start(directory, line, profile) as process:
            try:
                cli.wait_until(lambda: process.poll() is not None or _cells(directory), 900)
                cli.wait_until(lambda: "enp1s0" not in beta.run("ip", "link"), 300)
                beta.plug_in("lan", False)
                _, errors = process.communicate(timeout=300)
            finally:
                process.kill()
                beta.plug_in("lan", True)
        assert process.returncode == 3
        assert "the connection to beta was lost" in errors and "Traceback" not in errors
        assert "quicrig hw restore --host beta" in errors
        [kept] = _cells(directory)
        assert kept["outcome"] == "passed"

        assert "enp1s0" not in beta.run("ip", "link")
        restored = cli.quicrig("hw", "restore", profile)
        assert restored.status == 0, restored.stderr
        assert "Nothing to restore on alpha." in restored.stdout
        assert "Restored beta." in restored.stdout
    resumed = cli.run(directory, "--resume")
    resumed.assert_passed(2)
    assert resumed.cells[0] == kept and "Copying" not in resumed.stderr


def _cells(directory: Path) -> list[dict]:
    return cli.recorded(directory)["cells"] if (directory / "run.json").exists() else []


def test_every_word_reaches_the_other_host_as_it_is(pair):
    words = ["a b", "$(echo x)", "`echo x`", "'", '"', ";", "*", "\\", "a\nb", "", "~"]
    with connect("alpha", Host()) as remote:
        done = remote.run(["printf", "<%s>", *words], timeout_s=60)
    assert done.stdout == "".join(f"<{word}>" for word in words)


def test_an_unknown_host_key_is_refused(pair):
    done = cli.quicrig("hw", "discover", "--host", "stranger")
    assert done.status == 3 and "Host key verification failed" in done.stderr


def test_the_port_of_the_ssh_connection_is_refused_without_a_default_route(pair, tmp_path):
    (tmp_path / "p.yaml").write_text(PROFILE.replace("port, port: enp1s0", "port, port: enp0s9"))
    pair[1].run("ip", "route", "del", "default")
    done = cli.quicrig("hw", "plan", "--datapath=udp", f"--profile={tmp_path / 'p.yaml'}")
    pair[1].run("ip", "route", "add", "default", "via", "10.0.2.2")
    assert done.status == 3 and "on beta carries an SSH connection" in done.stderr
