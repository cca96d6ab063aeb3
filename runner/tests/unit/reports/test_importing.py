import copy
import csv
import io
import json

import pytest

from quicrig.basics.errors import UsageError
from quicrig.reports.convert.importing import import_run
from quicrig.results import GOODPUT
from quicrig.results.model import HostInfo, load_run
from quicrig.results.summary import upstream_result
from support.cli import invoke
from support.runs import measured, result, run_of


def handshake(word):
    return [{"abbr": "H", "name": "handshake", "result": word}]


def goodput(word, details, **more):
    return [{"name": "goodput", "abbr": "G", "result": word, "details": details, **more}]


UPSTREAM = {
    "start_time": 100.5,
    "servers": ["s1", "../s2"],
    "clients": ["c1", "c2", "c3"],
    "urls": {"s1": "https://example.org/s1"},
    "tests": {"H": {"name": "handshake", "desc": "a &lt; b"}},
    "results": [*map(handshake, ["succeeded", "failed", "unsupported", None, "Succeeded"]), []],
    "measurements": [goodput("succeeded", "9412 (± 23) kbps"), goodput("failed", ""), *[[]] * 4],
}
TUM = {
    "interop_start_time_unix_timestamp": 200.25,
    "server_node_name": "north",
    "client_node_name": "south",
    "server_implementations": {"s1": "abc", "s2": "def"},
    "client_implementations": {"c1": "123"},
    "results": [[], []],
    "measurements": [
        goodput(
            "succeeded",
            [2702.0812345678, 2650.1, 2710],
            average="2687.39 (± 32.54) Mbps",
            filesize=1 << 30,
            server="s1",
            client="c1",
        ),
        goodput("failed", [], average="", server="s2", client="c1"),
    ],
    "args": {"repetitions": 4, "server_implementation_params": {"rmem_value": 9}, "debug": True},
}


def imported(tmp_path, data, encoding="utf-8"):
    text = data if isinstance(data, str) else json.dumps(data)
    (tmp_path / "result.json").write_bytes(text.encode(encoding))
    return import_run(tmp_path / "result.json")


def test_upstreams_rows_are_read_client_by_client(tmp_path):
    run = imported(tmp_path, UPSTREAM)
    assert [(c.server, c.client, c.test, c.outcome) for c in run.cells] == [
        ("s1", "c1", "handshake", "passed"),
        ("s1", "c1", "goodput", "passed"),
        ("../s2", "c1", "handshake", "failed"),
        ("../s2", "c1", "goodput", "failed"),
        ("s1", "c2", "handshake", "unsupported"),
        ("../s2", "c2", "handshake", "skipped"),
        ("s1", "c3", "handshake", "passed"),
    ]
    assert (run.tests["handshake"].description, run.tests["goodput"].is_measurement) == (
        "a < b",
        True,
    )


def test_a_mean_does_not_become_samples(tmp_path):
    run = imported(tmp_path, UPSTREAM)
    cell = run.cells[1]
    assert (cell.samples, cell.average.mean_mbps, cell.average.deviation_mbps) == ((), 9.412, 0.023)
    assert (run.start_time, run.end_time, run.host, run.profile) == (100.5, None, HostInfo(), "")
    assert upstream_result(run, "logs")["measurements"] == UPSTREAM["measurements"]


def test_tums_values_all_become_samples(tmp_path):
    run = imported(tmp_path, TUM)
    good, bad = run.cells
    assert [sample.goodput_mbps for sample in good.samples] == [2702.0812345678, 2650.1, 2710]
    assert {(s.bytes, s.verified, s.duration_s) for s in good.samples} == {(1 << 30, False, None)}
    assert good.warnings == ("only 3 of 4 repetitions succeeded",)
    assert (bad.server, bad.outcome, bad.samples) == ("s2", "failed", ())
    assert (run.start_time, run.stacks["s2"].version, run.profile, run.profile_values) == (
        200.25,
        "def",
        "north to south",
        {"server_implementation_params": {"rmem_value": 9}, "file_bytes": 1 << 30},
    )


def test_our_own_result_file_comes_back(tmp_path):
    ours = run_of(
        result("failed"),
        measured([4000, 4200], settings={"gso": "on"}),
        measured([900], settings={"gso": "off"}),
    )
    failed, swept = imported(tmp_path, upstream_result(ours, "logs")).cells
    assert (failed.outcome, swept.outcome, swept.average) == ("failed", "passed", None)
    assert "4100 (± 141) Mbps with gso=on" in swept.figure.text


def test_a_result_reads_the_same_however_it_was_saved(tmp_path):
    text = json.dumps(UPSTREAM, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert imported(tmp_path, text, "utf-8-sig") == imported(tmp_path, UPSTREAM)


def test_sorted_keys_and_another_letter_case_change_nothing(tmp_path):
    clean = json.dumps(TUM).replace("s1", "s3")
    saved = json.dumps(json.loads(clean.replace('"goodput"', '" Goodput"')), sort_keys=True)
    assert imported(tmp_path, saved).cells == imported(tmp_path, clean).cells


def test_a_name_stays_text_on_upstreams_page(tmp_path):
    written = upstream_result(imported(tmp_path, UPSTREAM | {"servers": ["<b>", "a&b"]}), "logs")
    assert written["servers"] == ["&lt;b>", "a&b"] and "<" not in json.dumps(written)


def tum_with(**changes):
    data = copy.deepcopy(TUM)
    data["measurements"][0][0].update(changes)
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (json.dumps(UPSTREAM)[:-30], "not valid JSON.*must be whole"),
        ([1], "it has no results"),
        ({"format": 1, "cells": []}, "a quicrig run already"),
        (UPSTREAM | {"clients": ["c1"]}, "results has 6 rows, but 2 servers and 1 clients make 2"),
        (UPSTREAM | {"measurements": [[]]}, "measurements has 1 rows"),
        (UPSTREAM | {"servers": ["s", "s"]}, "'s' appears twice in servers"),
        (UPSTREAM | {"servers": ["s", "\ud800"]}, "half a character"),
        (UPSTREAM | {"results": [handshake("fine")] * 6}, "results.0.0.result"),
        (UPSTREAM | {"results": [handshake(None) * 2] * 6}, "'handshake' appears twice"),
        (tum_with(server="s2"), "stands in the row of s1 and c1"),
        (tum_with(average="3 (± 1)"), "does not give the values' unit"),
        (tum_with(details=[float("nan")]), "details.0"),
        (tum_with(details=[-1]), "details.0"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_a_bad_result_is_refused_by_name_and_cause(tmp_path, data, message):
    with pytest.raises(UsageError, match=f"result.json.*{message}"):
        imported(tmp_path, data)


def test_an_imported_run_serves_the_other_commands(tmp_path):
    for name, data in {"old": TUM, "new": tum_with(details=[1000, 1010, 990])}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(data))
        assert invoke("import", f"{name}.json", "-l", name, cwd=tmp_path).status == 0
    compared = invoke("compare", "old", "new", "-o", "comment.md", cwd=tmp_path)
    assert (compared.status, "-63.0%" in compared.stdout) == (1, True)
    assert (tmp_path / "comment.md").read_text().startswith("## 1 regression in 2 cells")
    rows = csv.DictReader(io.StringIO(invoke("export", "new", cwd=tmp_path).stdout))
    assert [row["goodput_mbps"] for row in rows] == ["1000.0", "1010.0", "990.0"]

    again = invoke("import", "new.json", "-l", "old", cwd=tmp_path)
    assert (again.status, load_run(tmp_path / "old").cells[0].median(GOODPUT)) == (
        2,
        2702.0812345678,
    )


@pytest.mark.parametrize("slip", ["ZO\u00cb", "zoe\u0308", "zo\u00eb.", "\uff5ao\u00eb"])
def test_a_name_that_one_row_of_a_table_spells_otherwise_is_refused(tmp_path, slip):
    file = tmp_path / "table.csv"
    file.write_text(f"server,client,goodput\nzo\u00eb,b,1\n{slip},b,2\n", encoding="utf-8")
    with pytest.raises(UsageError, match=r"table\.csv:3: .* is nearly .* of line 2"):
        import_run(file)
