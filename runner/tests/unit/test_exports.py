from xml.etree import ElementTree

from quicrig.junit import junit_xml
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
