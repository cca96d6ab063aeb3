"""`quicrig stack check` on real images: each point is seen to hold, and to be missed."""

import json
import shutil
from pathlib import Path

from quicrig.tasks.conformance.points import FIXES
from support import cli

FAULTY = Path(__file__).parent / "faulty"
EARLY = {"server": {"start", "unknown-testcase", "probe"}, "client": {"role"}}
LATE = {
    "server": {"serves", "keylog", "report", "settings", "datapath"},
    "client": {"downloads", "exit", "ipv6", "bulk", "datapath"},
}
LAST = {"client": {"ipv6", "memif", "clock", "repeat", "workload"}}


def check(*arguments, env=None):
    finished = cli.quicrig("stack", "check", "--json", *arguments, env=env)
    assert finished.stdout, finished.stderr
    return finished.status, json.loads(finished.stdout)


def having(status, result):
    found = {}
    for point in (point for point in result["points"] if point["status"] == status):
        found.setdefault(point["role"], set()).add(point["name"])
    return found


def test_the_faults_cover_every_point():
    assert set().union(*EARLY.values(), *LATE.values(), *LAST.values(), ["labels", "qlog"]) == set(
        FIXES
    )


def test_an_image_that_gets_nowhere(tmp_path):
    status, result = check(FAULTY, "--timeout=3", "-l", tmp_path, env={"CRON": "early"})
    assert (status, having("missed", result)) == (1, {"": {"labels"}, **EARLY})
    assert "serves" in having("skipped", result)["server"]
    assert result["logs"] == str(tmp_path) and list(tmp_path.glob("server/*/*/output.txt"))


def test_an_image_with_many_small_faults(tmp_path):
    status, result = check(FAULTY, "-l", tmp_path)
    assert (status, having("missed", result)) == (1, {"": {"labels"}, **LATE})
    assert having("advice", result) == {
        "server": {"qlog"},
        "client": {"keylog", "unknown-testcase"},
    }
    assert all(point["fix"] for point in result["points"] if point["status"] == "missed")


def test_an_image_that_declares_more_than_it_can_do():
    status, result = check(FAULTY, "--role=client", env={"CRON": "last"})
    assert (status, having("missed", result)) == (1, {"": {"labels"}, **LAST})
    missed = {p["name"]: p["finding"] for p in result["points"] if p["status"] == "missed"}
    assert missed["ipv6"].startswith("dpdk: ") and missed["workload"].startswith("bulkupload: ")
    assert "client reported a transfer of" in missed["clock"]
    shutil.rmtree(result["logs"])


def test_a_sound_tuned_image_by_its_id_gets_more_rights_only_when_asked(image, tmp_path):
    image_id = cli.docker("inspect", "--format={{.Id}}", image("picoquic"))
    status, result = check(image_id, "--role=server", "-l", tmp_path)
    left = [p["finding"] for p in result["points"] if p["status"] != "ok"]
    assert (status, [finding.split()[-1] for finding in left]) == (0, ["xdp", "dpdk"])
    runs = [cli.recorded(file.parent) for file in tmp_path.glob("*/run.json")]
    assert {stack["datapath"] for run in runs for stack in run["stacks"].values()} == {"udp"}

    status, result = check(image_id, "--role=client", "--datapaths=xdp,dpdk")
    assert (status, result["conforms"], result["logs"]) == (0, True, None)
    assert {point["status"] for point in result["points"]} == {"ok"}
    assert {"report", "settings", "datapath"} < having("ok", result)["client"]


def test_a_users_folder_is_built_as_docker_would_and_only_when_it_changes(tmp_path):
    (tmp_path / "manifest.yaml").write_text(
        """format: 1\nname: test-own\nversion: '"$HOME" \\ é'"""
    )
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY . /\n")
    (tmp_path / ".dockerignore").write_text("notes")

    def built(changed, text):
        (tmp_path / changed).write_text(text)
        finished = cli.quicrig("build", "--implementations", tmp_path, "test-own")
        assert finished.status == 0, finished.stderr
        return json.loads(cli.docker("inspect", "quicrig/test-own"))[0]

    first, same, other = built("program", "1"), built("notes", "1"), built("program", "2")
    cli.docker("rmi", *other["RepoTags"], first["Id"])
    assert first["Id"] == same["Id"] != other["Id"]
    assert first["Config"]["Labels"]["org.quicrig.version"] == '"$HOME" \\ é'

    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY absent /\n")
    broken = cli.quicrig("stack", "check", tmp_path)
    assert broken.status == 2 and "Dockerfile does not build" in broken.stderr
