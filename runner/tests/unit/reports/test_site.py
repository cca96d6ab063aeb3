import gzip
import http.client
import io
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

from quicrig.basics.errors import UsageError
from quicrig.reports.site import prune_site, serving, write_site
from quicrig.reports.site.flame_graphs import inert_svg
from quicrig.reports.site.opening import RefusedError
from quicrig.results.model import StackInfo
from quicrig.running.measuring.flame_graph import draw
from support import cli
from support.released import RELEASED
from support.runs import measured, result, run_of, saved
from support.sites import copied_logs, listed_runs, script_data

SVG = '<svg xmlns="http://www.w3.org/2000/svg">{}</svg>'


def make_run(folder, *, logs="logs", files=(), server="quiche", **fields):
    attempt = {"outcome": "passed", "logs": logs, "files": files}
    cell = {"server": server, "client": "picoquic", "test": "handshake", "outcome": "passed"}
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    run = {"format": 1, "cells": [cell | {"attempts": [attempt]}], **fields}
    (folder / "run.json").write_text(json.dumps(run))
    return folder


def only_attempt(site):
    (script,) = site.glob("runs/*/cells-*.js")
    return script_data(script)[0]["attempts"][0]


def only_file_entry(site):
    (entry,) = only_attempt(site)["files"]
    return entry


def report_nights(tmp_path, site, *runs):
    nights = [run.model_copy(update={"start_time": n + 1}) for n, run in enumerate(runs)]
    write_site([saved(tmp_path / f"night{n}", run) for n, run in enumerate(nights)], site)
    return script_data(site / "history/index.js")


def first_view(site):
    manifest = script_data(site / "site.js")
    return [entry["name"] for entry in manifest["runs"] if entry["key"] in manifest["latest"]]


def get(url, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read()
    finally:
        connection.close()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def site(tmp_path):
    return tmp_path / "public" / "site"


def test_adding_a_run_keeps_the_earlier_ones(tmp_path, site):
    assert write_site([make_run(tmp_path / "monday")], site).unreadable == []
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
    assert script_data(site / "runs" / second["key"] / "run.js")["cells"][0]["server"] == "quinn"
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
    cut, absent = write_site(runs, site).unreadable
    assert "cut.json:1: not valid JSON" in cut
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
        ("quicrig-site.json", '{"format": 4}', "site format 4.*Upgrade"),
        ("quicrig-site.json", '{"form', "not valid JSON"),
        ("quicrig-site.json", '{"format": 2, "runs": 3}', "runs: Input should be"),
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
    with pytest.raises(UsageError, match="is no directory"):
        write_site([run], run / "run.json")


def test_every_file_of_an_attempt_is_copied_or_named(tmp_path, site):
    run = make_run(tmp_path / "run", files=["a #1?.txt"])
    logs = ["a #1?.txt", *(f"server/qlog/{number}.qlog" for number in range(20)), "sim/link.json"]
    for name in (*logs, "client/core", "gaps.pcap", "server_www/file", "retry-1/output.txt"):
        (run / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (run / "logs" / name).write_bytes(name.encode() if name in logs else bytes(9))
    write_site([run], site)
    assert copied_logs(site) == {f"logs/{name}": name.encode() for name in logs}
    attempt = only_attempt(site)
    assert [file["name"] for file in attempt["files"] if "problem" in file] == ["client/core"]
    assert attempt["others"] == ["gaps.pcap", "server_www"]


def test_the_copies_stay_when_a_run_is_reported_again_without_its_logs(tmp_path, site):
    run = shutil.copytree(RELEASED / "run", tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    profile = {"event": "cycles", "categories": {}, "samples": 1, "flame_graph": "flames.svg"}
    record["cells"][0]["cpu_profiles"] = {"server": profile}
    record["cells"][0]["attempts"][0]["files"] = ["output.txt"]
    (run / "run.json").write_text(json.dumps(record))
    (run / "flames.svg").write_text(SVG.format("<g/>"))
    write_site([run], site)
    before = contents(site / "runs")
    assert len(copied_logs(site)) == 16 and list(site.rglob("flames-*.svg"))
    (tmp_path / "bare").mkdir()
    write_site([Path(shutil.copy(run / "run.json", tmp_path / "bare"))], site)
    assert contents(site / "runs") == before


def test_a_log_that_has_changed_is_copied_anew(tmp_path, site):
    run = make_run(tmp_path / "run", files=["output.txt"])
    for text in ("begun", "begun and ended"):
        (run / "logs/output.txt").write_text(text)
        write_site([run], site)
        assert copied_logs(site) == {"logs/output.txt": text.encode()}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (gzip.compress(b"text" * 99)[:-9], "a damaged gzip file"),
        (gzip.compress(b"text\n" * 999_999), "it unpacks to over 100 times its size"),
    ],
    ids=["damaged", "huge"],
)
def test_a_packed_log_that_cannot_be_checked_is_named(tmp_path, site, content, problem):
    run = make_run(tmp_path / "run", files=["x.gz"])
    (run / "logs/x.gz").write_bytes(content)
    write_site([run], site)
    assert only_file_entry(site)["problem"] == problem and not list(site.rglob("*.gz"))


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
    assert only_file_entry(site)["problem"] == problem
    holders = [path for path, data in contents(tmp_path).items() if b"not for publishing" in data]
    assert set(holders) == {private / "key", run / "logs/file-link"}


def test_a_runs_id_never_becomes_a_path(tmp_path, site):
    write_site([make_run(tmp_path / "run", id="../../escaped")], site)
    assert list(site.parent.iterdir()) == [site]
    assert len(list(site.glob("runs/*/run.js"))) == 1


def test_no_copy_has_a_name_that_means_anything_to_a_server(tmp_path, site):
    copies = {
        "x.html": "x_html.txt",
        "x_html": "x_html-2.txt",
        "x.var.txt": "x_var.txt",
        "x.php.log": "x_php.log.txt",
        "x.pcap": "x_pcap.txt",
        ".htaccess": "_htaccess.txt",
        "keys.log": "keys.log.txt",
    }
    run = make_run(tmp_path / "run", files=[*copies])
    for name in copies:
        (run / "logs" / name).write_text("<script></script>")
    write_site([run], site)
    hrefs = {file["name"]: file["href"] for file in only_attempt(site)["files"]}
    assert hrefs == {name: f"logs/{copy}" for name, copy in copies.items()}


def test_an_experiments_directory_stands_for_its_parts(tmp_path, site):
    for part in ("sockets", "dpdk"):
        make_run(tmp_path / "offloads" / part, experiment=f"Offloads: {part}")
    assert write_site([tmp_path / "offloads"], site).unreadable == []
    assert first_view(site) == ["offloads/dpdk", "offloads/sockets"]


def test_the_first_view_leaves_out_superseded_runs_but_names_every_stack(tmp_path, site):
    runs = [
        run_of(result(server="retired")),
        run_of(result()),
        run_of(measured([1]), profile="local"),
        run_of(measured([2]), profile="other"),
        run_of(result("failed")),
    ]
    report_nights(tmp_path, site, *runs)
    assert first_view(site) == ["night0", "night2", "night3", "night4"]


def test_history_finds_changed_verdicts_and_images_and_looks_past_errors(tmp_path, site):
    nights = [("passed", "one"), ("error", "one"), ("failed", "two"), ("failed", "two")]
    runs = [run_of(result(outcome), stacks={"a": StackInfo(image_id=i)}) for outcome, i in nights]
    index = report_nights(tmp_path, site, *runs)
    [change] = index["changes"]
    assert {"before": 0, "run": 2, "from": "passed", "to": "failed"}.items() <= change.items()
    assert [(image["stack"], image["run"]) for image in index["image_changes"]] == [("a", 2)]


@pytest.mark.parametrize(
    ("rates", "fields", "effects"),
    [
        ([790, 800, 810, 795, 805], {}, [-0.2]),
        ([1190, 1200, 1210], {}, [0.2]),
        ([970, 971, 972, 973, 974], {}, []),
        ([500, 1400, 800, 1300, 700], {}, []),
        ([500], {}, []),
        ([790, 800, 810, 795, 805], {"host": {"cpu": "another"}}, []),
        ([790, 800, 810, 795, 805], {"profile": "other"}, []),
    ],
)
def test_a_shift_must_be_large_significant_and_on_one_profile(
    tmp_path, site, rates, fields, effects
):
    steady = [990, 1000, 1010, 995, 1005]
    before = run_of(measured(steady), measured(steady, client="c"))
    after = run_of(measured(rates), measured(steady, client="c"), **fields)
    index = report_nights(tmp_path, site, before, after)
    assert [change["effect"] for change in index["changes"]] == pytest.approx(effects)


def test_a_damaged_copy_of_a_run_is_named_by_the_next_report(tmp_path, site):
    write_site([make_run(tmp_path / "old")], site)
    shutil.rmtree(site / "runs")
    [message] = write_site([make_run(tmp_path / "new")], site).unreadable
    assert "copy of old is damaged" in message
    assert first_view(site) == ["new"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("older")])
def test_all_but_the_records_and_logs_is_worked_out_again(tmp_path, site, damage):
    old = shutil.copytree(RELEASED / "run", tmp_path / "old")
    new = make_run(tmp_path / "new", start_time=2e9)
    write_site([old, new], site)
    write_site([new], site)
    shutil.rmtree(old)
    before = contents(site)
    sources = ("run.json", "files.json", "quicrig-site.json")
    for file in before:
        if file.name not in sources and "logs" not in file.parts:
            damage(file)
    assert write_site([new], site).unreadable == []
    assert contents(site) == before


def test_the_sites_record_is_a_run_that_other_commands_read(tmp_path, site):
    write_site([RELEASED / "run"], site)
    [folder] = site.glob("runs/*")
    kept, own = (
        cli.invoke("export", run).stdout.splitlines() for run in (folder, RELEASED / "run")
    )
    assert len(kept) == 4
    # The column `run` holds the folder's name.
    assert [row.replace(folder.name, "run", 1) for row in kept] == own


def test_pruning_removes_old_logs_and_keeps_the_figures(tmp_path, site):
    for start, name in enumerate(["old", "new"]):
        run = make_run(tmp_path / name, files=[f"{name}.txt"], start_time=start + 1)
        (run / f"logs/{name}.txt").write_text(name)
        write_site([run], site)
    kept = {path for path in contents(site) if path.name != "old.txt"}
    assert prune_site(site, 5) == 0
    done = cli.invoke("report", "-o", site, "--keep-logs", 1)
    assert (done.status, done.stdout.splitlines()[0]) == (0, "Removed the logs of 1 run")
    assert contents(site).keys() == kept
    assert [entry["has_logs"] for entry in listed_runs(site)] == [False, True]


def test_a_badge_counts_the_latest_outcomes_of_the_newest_image(tmp_path, site):
    def night(image, *cells):
        return run_of(*cells, stacks={"a": StackInfo(image_id=image)})

    runs = [
        night("one", result("failed", "retry")),
        night("two", result("failed"), result("failed", "transfer")),
        night("two", result(), result("unsupported", "ecn")),
    ]
    report_nights(tmp_path, site, *runs)
    assert "a: 1 of 2 passed" in (site / "badges/a.svg").read_text()
    assert "b: 1 of 3 passed" in (site / "badges/b.svg").read_text()


@pytest.mark.parametrize(
    ("runs", "words", "is_green"),
    [
        ([run_of(result(), result("unsupported", "v2"))], "1 of 1 passed, 1 unsupported", True),
        ([run_of(result(), result("error", "v2"))], "1 of 2 passed, 1 error", False),
        ([run_of(result("unsupported"))], "no verdict, 1 unsupported", False),
        ([run_of(result(), planned_cells=9)], "1 of 1 passed, incomplete", False),
        ([run_of(result(), planned_cells=9), run_of(result())], "1 of 1 passed", True),
        (
            [run_of(result("failed")), run_of(result("skipped"), result(test="v2"))],
            "1 of 2 passed",
            False,
        ),
    ],
)
def test_a_badge_is_green_only_with_grounds(tmp_path, site, runs, words, is_green):
    report_nights(tmp_path, site, *runs)
    picture = ElementTree.parse(site / "badges/a.svg")
    assert picture.findtext("{*}title") == f"a: {words}"
    assert (picture.find("{*}rect").get("fill") == "#1a7f45") == is_green


def test_a_stacks_name_is_text_in_its_badge_and_no_path(tmp_path, site):
    name = "../<script>&"
    write_site([make_run(tmp_path / "run", server=name)], site)
    file = dict(script_data(site / "site.js")["badges"])[name]
    assert {path.name for path in site.rglob("*.svg")} == {file, "picoquic.svg"}
    assert ElementTree.parse(site / "badges" / file).findtext(".//{*}text") == name


def test_our_flame_graph_is_copied_whole():
    drawing = draw({("main", "send<T>"): 3, ("main", "read"): 1}, "a title")
    copy = inert_svg(io.BytesIO(drawing.encode()))
    assert ElementTree.canonicalize(copy) == ElementTree.canonicalize(drawing)


def test_a_flame_graph_loses_its_scripts_and_references():
    content = '<script>a()</script><rect x="1" onclick="a()" fill="url(x)"/><image href="x"/>'
    assert inert_svg(io.BytesIO(SVG.format(content).encode())) == SVG.format('<rect x="1" />')


@pytest.mark.parametrize("text", ["<html/>", "<svg", f'<!DOCTYPE a [<!ENTITY b "c">]>{SVG}'])
def test_a_flame_graph_that_is_no_plain_svg_is_refused(text):
    with pytest.raises(RefusedError):
        inert_svg(io.BytesIO(text.encode()))


def test_the_server_gives_out_the_site_and_nothing_else(tmp_path, site):
    write_site([make_run(tmp_path / "run")], site)
    (site.parent / "private").write_text("not for publishing")
    (site / "link").symlink_to(site.parent / "private")
    with serving(site, 0) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        assert get(url, "/") == (200, "text/html", (site / "index.html").read_bytes())
        for path in ["/../private", "/%2e%2e/private", "/link", "/runs", "/absent", "/%00"]:
            assert get(url, path)[0] == 404, path
        assert get(url, "/", Host="other.example")[0] == 403
        taken = cli.invoke("serve", site, "--port", urlsplit(url).port)
    assert taken.status == 2 and "Choose another with --port" in taken.stderr


def test_only_a_site_is_served(tmp_path):
    refused = cli.invoke("serve", tmp_path, "--port", 0)
    assert refused.status == 2 and "is not a quicrig site" in refused.stderr
