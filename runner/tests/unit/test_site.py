import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from quicrig.errors import HostError, UsageError
from quicrig.site import write_site


def make_run(folder, *, logs="logs", files=(), server="quiche", **fields):
    attempt = {"outcome": "passed", "logs": logs, "files": files}
    cell = {"server": server, "client": "picoquic", "test": "handshake", "outcome": "passed"}
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    run = {"format": 1, "cells": [cell | {"attempts": [attempt]}], **fields}
    (folder / "run.json").write_text(json.dumps(run))
    return folder


def script_data(script):
    literal = re.fullmatch(r"\w+\(JSON\.parse\((.*)\)\);\n", script.read_text())[1]
    return json.loads(json.loads(literal))


def listed_runs(site):
    return script_data(site / "site.js")["runs"]


def only_file_entry(site):
    (script,) = site.glob("runs/*/run.js")
    (entry,) = script_data(script)["run"]["cells"][0]["attempts"][0]["files"]
    return entry


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def site(tmp_path):
    return tmp_path / "public" / "site"


def test_adding_a_run_keeps_the_earlier_ones(tmp_path, site):
    assert write_site([make_run(tmp_path / "monday")], site) == []
    before = contents(site / "runs")
    write_site([make_run(tmp_path / "tuesday") / "run.json"], site)
    monday, tuesday = listed_runs(site)
    assert (monday["name"], tuesday["name"]) == ("monday", "tuesday")
    assert script_data(site / "site.js")["latest"] == [tuesday["key"]]
    assert before.items() < contents(site / "runs").items()


@pytest.mark.parametrize(("fields", "second_folder"), [({"id": "r1"}, "moved"), ({}, "run")])
def test_the_same_run_is_replaced_with_its_logs(tmp_path, site, fields, second_folder):
    run = make_run(tmp_path / "run", files=["old.txt"], **fields)
    (run / "logs/old.txt").write_text("old")
    write_site([run], site)
    (first,) = listed_runs(site)
    assert list(site.rglob("old.txt"))
    write_site([make_run(tmp_path / second_folder, server="quinn", **fields)], site)
    (second,) = listed_runs(site)
    assert second["stacks"] == ["quinn", "picoquic"]
    assert second["revision"] != first["revision"]
    assert not list(site.rglob("old.txt"))


def test_different_runs_with_one_id_both_stay_and_a_repeated_one_counts_once(tmp_path, site):
    first = make_run(tmp_path / "a", id="r1")
    write_site([first, make_run(tmp_path / "b", id="r1", server="quinn"), first], site)
    assert [entry["name"] for entry in listed_runs(site)] == ["a", "b"]


def test_reports_at_the_same_time_lose_no_run(tmp_path, site):
    runs = [make_run(tmp_path / f"run{number}") for number in range(6)]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: write_site([run], site), runs))
    assert len(listed_runs(site)) == len(runs)


def test_each_unreadable_run_gets_one_message(tmp_path, site):
    (tmp_path / "cut.json").write_text('{"format": 1, "cel')
    runs = [tmp_path / "cut.json", make_run(tmp_path / "good"), tmp_path / "absent"]
    cut, absent = write_site(runs, site)
    assert "cut.json is damaged" in cut
    assert "absent: No such file" in absent
    assert [entry["name"] for entry in listed_runs(site)] == ["good"]


def test_nothing_is_written_without_a_readable_run(tmp_path, site):
    with pytest.raises(UsageError, match="absent"):
        write_site([tmp_path / "absent"], site)
    assert not site.exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("index.html", "my home page", "not a quicrig site"),
        ("quicrig-site.json", '{"format": 2}', "site format 2"),
        ("quicrig-site.json", '{"form', "damaged"),
        ("quicrig-site.json", '{"format": 1, "runs": 3}', "damaged"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, site, name, text, message):
    site.mkdir(parents=True)
    (site / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        write_site([make_run(tmp_path / "run")], site)
    assert contents(site) == {site / name: text.encode()}


def test_a_file_cannot_be_the_site(tmp_path):
    run = make_run(tmp_path / "run")
    with pytest.raises(UsageError, match="cannot make the folder"):
        write_site([run], run / "run.json")


def test_a_site_that_cannot_be_written_is_the_hosts_fault(tmp_path, site):
    run = make_run(tmp_path / "run")
    write_site([run], site)
    (site / "index.html").unlink()
    (site / "index.html").mkdir()
    with pytest.raises(HostError, match="cannot write the site"):
        write_site([run], site)


def test_only_listed_logs_are_copied(tmp_path, site):
    run = make_run(tmp_path / "run", files=["a #1?.txt"])
    (run / "logs/a #1?.txt").write_text("listed")
    (run / "logs/unlisted.txt").write_text("unlisted")
    write_site([run], site)
    assert [path.read_text() for path in site.rglob("*.txt")] == ["listed"]
    assert only_file_entry(site) == {
        "name": "a #1?.txt",
        "href": "logs/a%20%231%3F.txt",
        "bytes": 6,
    }


@pytest.mark.parametrize(
    ("logs", "name", "problem"),
    [
        ("logs", "../../private/key", "outside the run's folder"),
        ("../private", "key", "outside the run's folder"),
        ("{private}", "key", "outside the run's folder"),
        ("logs", "{private}/key", "outside the run's folder"),
        ("logs", "file-link", "a symbolic link"),
        ("logs/folder-link", "key", "a symbolic link"),
        ("logs", "pipe", "not a regular file"),
        ("", "logs", "not a regular file"),
        ("logs", "absent", "No such file or directory"),
        ("logs", "nul\0", "not a valid file name"),
    ],
)
def test_a_log_that_is_no_plain_file_of_the_run_is_left_out(tmp_path, site, logs, name, problem):
    private = tmp_path / "private"
    private.mkdir()
    (private / "key").write_text("not for publishing")
    name = name.format(private=private)
    run = make_run(tmp_path / "run", logs=logs.format(private=private), files=[name])
    (run / "logs/file-link").symlink_to(private / "key")
    (run / "logs/folder-link").symlink_to(private)
    os.mkfifo(run / "logs/pipe")
    write_site([run], site)
    assert only_file_entry(site) == {"name": name, "problem": problem}
    holders = [path for path, data in contents(tmp_path).items() if b"not for publishing" in data]
    assert set(holders) == {private / "key", run / "logs/file-link"}


def test_a_runs_id_never_becomes_a_path(tmp_path, site):
    write_site([make_run(tmp_path / "run", id="../../escaped")], site)
    assert list(site.parent.iterdir()) == [site]
    assert len(list(site.glob("runs/*/run.js"))) == 1
