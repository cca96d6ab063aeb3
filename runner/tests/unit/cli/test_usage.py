"""Each mistake gets one message, with its cause and its fix, and the right exit status."""

import json
import sys
from pathlib import Path

import pytest

from support.cli import invoke

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run -s quich", "unknown stack 'quich'. Did you mean 'quiche'?"),
        ("run -c picoquic-dpkd", "Did you mean 'picoquic-dpdk'?"),
        ("run -t handshak", "unknown test 'handshak'. Did you mean 'handshake'?"),
        ("run --set sise=1M", "unknown setting 'sise'. Did you mean 'size'?"),
        ("run --set gso=of", "Did you mean 'off'?"),
        ("run --set size=big", "expected a size such as 256MiB"),
        ("run --set size", "takes KEY=VALUE"),
        ("run --set sever.gso=on", "Did you mean 'server'?"),
        ("run --set server.size=1M", "cannot be set for the server alone"),
        ("run --set gso=on --sweep gso=on,off", "given twice"),
        ("run --sweep repetitions=1,0", "a whole number from 1"),
        ("run --profile local-memf", "Did you mean 'local-memif'?"),
        ("run --profile absent.yaml", "absent.yaml: No such file"),
        ("run --implementations absent.json", "absent.json: No such file"),
        ("run -r quiche", "takes NAME=IMAGE"),
        ("run -r quiche=--privileged", "is not an image's name"),
        ("run -s curl", "'curl' cannot be a server"),
        ("run --implementations .", "holds no manifest.yaml"),
        ("stack new ../Mine", "cannot name an image"),
        ("run -t bulkgoodput --set size=17TiB", "expected 16TiB at most"),
        ("stack new quiche", "belongs to one of quicrig's own images"),
        ("stack new mine -o /dev/null/mine", "cannot write into"),
        ("stack check ./absent", "is not a folder with a manifest.yaml"),
        ("stack check quiche -l /dev/null", "already exists"),
        ("run -s quiche -c quiche -i picoquic", "no selected pair includes"),
        ("run --testcases absent", "holds no Python file"),
        ("run --resume", "needs the run's directory"),
        ("run -p webtransport", "not supported"),
        ("run --shard 3/2", "I from 1 to N"),
        ("run --pin absent", "absent: No such file"),
        ("run --known-failures absent.yaml", "absent.yaml: No such file"),
        ("compare absent other", "absent: No such file"),
        ("merge absent -l whole", "absent: No such file"),
        ("import absent.json -l run", "absent.json: No such file"),
        ("build quish", "Did you mean 'quiche'?"),
        ("build --push example.org/lab:v1", "--push must name a repository"),
        ("run --registry https://example.org/lab", "--registry must name a repository"),
        ("inspect absent.pcap", "absent.pcap: No such file"),
        ("report absent -o site", "absent: No such file"),
    ],
)
def test_bad_usage_exits_with_2_before_anything_starts(tmp_path, line, message):
    finished = invoke(*line.split(), env=NO_ENGINE, cwd=tmp_path)
    assert finished.status == 2
    [said] = finished.stderr.splitlines()
    assert message in said
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["run", "build", "clean", "doctor", "stack check quiche"])
@pytest.mark.parametrize(
    ("env", "message"),
    [
        (NO_ENGINE, "Start it"),
        ({"PATH": str(Path(sys.executable).parent)}, "Install Docker Engine"),
    ],
)
def test_without_docker_the_exit_status_is_3(tmp_path, command, env, message):
    finished = invoke(*command.split(), env=env, cwd=tmp_path)
    assert finished.status == 3
    [said] = (finished.stderr + finished.stdout).splitlines()
    assert message in said
    assert list(tmp_path.iterdir()) == []


def test_an_earlier_run_is_never_overwritten(tmp_path):
    (tmp_path / "run.json").write_text("precious")
    finished = invoke("run", "-l", tmp_path)
    assert (finished.status, (tmp_path / "run.json").read_text()) == (2, "precious")


def test_listing_needs_no_docker(tmp_path):
    file = tmp_path / "stacks.json"
    file.write_text(
        json.dumps({"quiche": {"image": "theirs"}, "[red]x": {"image": "x", "role": "client"}})
    )
    listed = invoke("list", "stacks", "--json", "--implementations", file, env=NO_ENGINE)
    rows = {row["name"]: (row["image"], row["tier"]) for row in json.loads(listed.stdout)}
    assert "quiche-dpdk" not in rows and "quic-go" not in rows
    assert [rows[name] for name in ("quiche", "[red]x", "picoquic-dpdk", "nginx")] == [
        ("theirs", "unknown"),
        ("x", "unknown"),
        ("quicrig/picoquic", "tuned"),
        ("quicrig/nginx", "stock"),
    ]
    assert "quic-go" in invoke("list", "stacks", "--upstream-images", env=NO_ENGINE).stdout
    assert "[red]x" in invoke("list", "stacks", "--implementations", file, env=NO_ENGINE).stdout
    assert "bulkgoodput" in invoke("list", "tests").stdout
    assert "local-memif" in invoke("list", "profiles").stdout
