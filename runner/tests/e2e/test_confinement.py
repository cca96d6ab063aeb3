"""What a run's containers get from their host, and the engines that cannot confine them."""

import json
import secrets
from contextlib import closing

import pytest

from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.hosts.ownership import Owner
from quicrig.lanes.lane import Lane, LaneSpec
from support import cli
from support.wrapped_docker import wrapped_docker

PASSWORD = "made-up-7c1f"
# Docker's defaults, and NET_ADMIN.
UPSTREAMS_RIGHTS = "00000000a80435fb"


@pytest.fixture
def _behind_a_proxy(tools_image, tmp_path, monkeypatch):
    proxy = f"http://someone:{PASSWORD}@127.0.0.1:1"
    proxies = {"default": dict.fromkeys(("httpProxy", "httpsProxy", "ftpProxy", "allProxy"), proxy)}
    (tmp_path / "config.json").write_text(json.dumps({"proxies": proxies}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    assert PASSWORD in cli.docker("run", "--rm", "--network=none", tools_image, "env")


def test_a_stock_image_gets_what_upstream_gives_and_no_proxy(
    implementations, sim_image, _behind_a_proxy, tmp_path
):
    """This server binds port 443 as an ordinary user, and takes 2 s to end."""
    finished = cli.run(tmp_path / "run", "-s drops-root -c quiche -t handshake", implementations)
    finished.assert_passed(1)
    output = (finished.directory / "drops-root_quiche/handshake/output.txt").read_text()
    assert "ROLE=server" in output and "_proxy" not in output.casefold()
    assert f"CapBnd:\t{UPSTREAMS_RIGHTS}" in output
    assert "flushed" in output


def test_no_holder_gets_a_proxy(tools_image, sim_image, _behind_a_proxy):
    spec = LaneSpec(secrets.token_hex(4), Owner.this_process().label(), tools_image, sim_image, 0)
    with closing(Lane(Docker(Host()), spec)) as lane:
        lane.start()
        names = [holder.container for holder in lane.holders.values()]
        variables = cli.docker("inspect", "--format={{.Config.Env}}", *names)
    assert variables.count("PATH=") == 3 and "_proxy" not in variables.casefold()


def test_pinning_that_the_engine_drops_is_an_error(tmp_path):
    env = wrapped_docker(tmp_path, 'set -- "${@/#--cpuset-cpus=*/--label=unpinned}"')
    line = "-s quiche -c quiche -t bulkgoodput --set size=8MiB --set repetitions=1"
    cell = cli.run(tmp_path / "run", line, env=env).cell(outcome="error", samples=[])
    assert "the engine did not apply CpusetCpus=" in cell["reason"]
    examined = cli.quicrig("doctor", env=env)
    assert examined.status == 3 and "the engine cannot pin" in " ".join(examined.stdout.split())


def edited(command, expression):
    return f'if [[ "$*" == {command!r}* ]]; then "$real" "$@" | sed {expression!r}; exit; fi'


def test_a_priority_that_the_simulator_did_not_get_ends_the_run(tmp_path):
    env = wrapped_docker(tmp_path, edited("container inspect", 's/Shares": 8192/Shares": 0/'))
    finished = cli.run(tmp_path / "run", "-s quiche -c quiche -t handshake", env=env)
    assert finished.status == 3 and "did not apply CpuShares=8192" in finished.stderr


def test_an_image_for_another_architecture_is_an_error(implementations, tmp_path):
    env = wrapped_docker(tmp_path, edited("image inspect -- quicrig-test", "s/amd64/arm64/"))
    line = "-s stock -c stock -t handshake"
    cell = cli.run(tmp_path / "run", line, implementations, env=env).cell(outcome="error")
    assert "is built for arm64" in cell["reason"]


@pytest.mark.parametrize(
    ("command", "expression", "cause"),
    [
        ("info", "s/x86_64/aarch64/", "host is aarch64"),
        ("info", "s/name=seccomp/name=rootless/", "is rootless"),
        ("version", 's/"Engine"/"Podman Engine"/', "is Podman"),
    ],
)
def test_an_engine_that_is_not_supported_is_refused_at_once(tmp_path, command, expression, cause):
    only_asks = '[[ $1 == info || $1 == version ]] || echo "$@" >> "${0%/*}/other-calls"\n'
    env = wrapped_docker(tmp_path, only_asks + edited(command, expression))
    for line in (["doctor"], ["run", "-l", tmp_path / "run"]):
        finished = cli.quicrig(*line, env=env)
        assert finished.status == 3
        assert cause in " ".join((finished.stdout + finished.stderr).split())
    assert not (tmp_path / "run").exists() and not (tmp_path / "bin/other-calls").exists()
