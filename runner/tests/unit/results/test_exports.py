import csv
import io
from xml.etree import ElementTree

import pytest

from quicrig.reports.sample_table import samples_csv
from quicrig.results.junit import junit_xml
from quicrig.results.model import Sample
from support.runs import measured, result, run_of

HOSTILE = '<b>&"]]>\x1b[31m\x00'


def parsed(run):
    return ElementTree.fromstring(junit_xml(run).encode())


def test_junit_keeps_the_outcomes_apart():
    root = parsed(
        run_of(
            measured([90, 110], settings={"gso": "on"}, duration_s=2.5),
            result("failed", "retry", reason="no Retry", command="quicrig run -t retry"),
            result("error", "ecn", reason="no image", client="c"),
            result("unsupported", "v2"),
            result("skipped", "ipv6", reason="no such link"),
            result("failed", "zerortt", reason="late", known_failure="not yet"),
        )
    )
    totals = {"tests": "6", "failures": "1", "errors": "1", "skipped": "3", "time": "2.500"}
    assert root.attrib == {"name": "quicrig", **totals}
    assert [(suite.get("name"), suite.get("tests")) for suite in root] == [
        ("server a, client b", "5"),
        ("server a, client c", "1"),
    ]
    assert {
        case.get("name"): (case[0].tag, case[0].get("message") or case[0].text)
        for case in root.iter("testcase")
    } == {
        "bulkgoodput [gso=on]": ("system-out", "goodput: 100 (± 14) Mbps"),
        "retry": ("failure", "no Retry"),
        "ecn": ("error", "no image"),
        "v2": ("skipped", "unsupported"),
        "ipv6": ("skipped", "skipped: no such link"),
        "zerortt": ("skipped", "known (not yet), failed: late"),
    }
    assert "quicrig run -t retry" in root.find(".//failure").text


def test_an_endpoints_words_stay_text_in_junit():
    root = parsed(run_of(result("failed", HOSTILE, HOSTILE, reason=HOSTILE, warnings=[HOSTILE])))
    assert root.find(".//failure").get("message") == '<b>&"]]>\\x1b[31m\\x00'
    assert root.find(".//b") is None


def test_a_run_that_was_cut_short_is_not_green():
    root = parsed(run_of(result(), planned_cells=3))
    assert root.find(".//error").get("message") == "2 of 3 cells have no result"


@pytest.mark.parametrize(
    "cells", [[], [result("unsupported"), result("skipped")], [result("failed", known_failure="x")]]
)
def test_a_run_in_which_nothing_passed_is_not_green(cells):
    root = parsed(run_of(*cells))
    assert (root.get("errors"), root.find(".//error").get("message")) == ("1", "no cell passed")
    assert parsed(run_of(*cells, result())).get("errors") == "0"


def rows_of(*runs, **options):
    return list(csv.DictReader(io.StringIO(samples_csv(runs, **options), newline="")))


def test_the_csv_has_a_row_for_each_sample_with_all_that_it_carries():
    rich = Sample(
        goodput_mbps=4123.456789,
        verified=True,
        checks=["digest", "lifetime"],
        limit="server",
        costs={"server": {"cpu_s_per_gib": 1.5, "drops": {"socket": 0}}},
        client={"effective": {"gso": "on"}},
    )
    first = run_of(measured([], samples=[rich], settings={"gso": "on"}), host={"cpu": "Xeon"})
    second = run_of(measured([1, 2], host={"cpu": "EPYC"}), result("failed"), host={"cpu": "Xeon"})
    rows = rows_of(("first", first), ("second", second))
    assert [(r["run"], r["sample"], r["goodput_mbps"], r["host.cpu"]) for r in rows] == [
        ("first", "1", "4123.456789", "Xeon"),
        ("second", "1", "1.0", "EPYC"),
        ("second", "2", "2.0", "EPYC"),
    ]
    wanted = {
        "format": "1",
        "server": "a",
        "client": "b",
        "settings.gso": "on",
        "verified": "true",
        "checks": "digest lifetime",
        "limit": "server",
        "costs.server.cpu_s_per_gib": "1.5",
        "costs.server.drops.socket": "0",
        "report.client.effective.gso": "on",
    }
    assert {column: rows[0][column] for column in wanted} == wanted
    last = rows_of(("second", second), every_cell=True)[-1]
    assert (last["test"], last["outcome"], last["sample"]) == ("handshake", "failed", "")


def test_no_name_becomes_a_formula_or_breaks_a_row():
    [row] = rows_of(("@run", run_of(measured([1], server="=1+1", client='a,"b"\n+c'))))
    assert (row["run"], row["server"], row["client"]) == ("'@run", "'=1+1", 'a,"b"\\n+c')
