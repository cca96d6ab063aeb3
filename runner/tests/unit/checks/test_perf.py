"""The checks of the suite `perf`, on reports whose right figures are known."""

from dataclasses import replace

import pytest

from quicrig.evidence import Endpoint, EndpointReport, Evidence, LinkCounters, PerfReport, Reading
from quicrig.planning.catalog import load_tests
from quicrig.results.histograms import coarsened, merged, percentile, tail
from quicrig.testcase import Failed, Inconclusive

TESTS = load_tests()
SECOND = 10**9
SETTINGS = {"request": "10", "response": "4000", "duration": "2", "resume": "off"}
TOTALS = {"handshakes": 1, "requests": 1000, "request_bytes": 10_000, "response_bytes": 4_000_000}
TIMES = {"elapsed_ns": 2 * SECOND, "latencies_ns": [(10_000, 980), (50_000, 15), (900_000, 5)]}
ON_LINK = ((0, 0), (1, 2_200_000), (2.1, 4_400_000), (3, 4_400_100))


def evidence(client=None, server=None, settings=None, link=ON_LINK, span_ns=2 * SECOND):
    def endpoint(totals, **counters):
        report = EndpointReport(
            format=1, effective={}, counters=counters, perf=PerfReport(**totals)
        )
        return Endpoint(True, 30, report)

    return Evidence(
        {},
        {},
        client=endpoint(TOTALS | TIMES | (client or {})),
        server=endpoint(TOTALS | (server or {}), span_ns=span_ns),
        settings=SETTINGS | (settings or {}),
        link_counters=LinkCounters(0.2, link) if link else None,
    )


def test_the_rate_and_the_percentiles_are_those_of_the_histogram():
    verdict = TESTS["latency"].check(evidence())
    assert verdict.sample.metrics == {
        "requests_per_s": 500,
        "latency_p50_us": 10,
        "latency_p99_us": 50,
        "latency_p999_us": 900,
    }
    assert {"server-counts", "server-time", "link-bytes", "link-time"} < {*verdict.sample.checks}
    assert verdict.warnings == ()


def test_unanswered_requests_are_reported_and_stay_in_the_percentiles():
    found = evidence(
        {"failed": 3, "unfinished": 997, "first_failure": "x"}, settings={"load": "1000"}
    )
    verdict = TESTS["latency"].check(found)
    assert (verdict.sample.failed, verdict.sample.unfinished) == (3, 997)
    assert [verdict.sample.metrics[f"latency_p{n}_us"] for n in (50, 99)] == [900, 2_000_000]
    assert verdict.warnings[0].startswith("3 of 2,000 requests failed, and 997 stayed unanswered")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"client": {"failed": 11}}, "11 of 1,011 requests failed"),
        ({"client": {"unfinished": 11}}, "11 stayed unanswered"),
        ({"client": {"latencies_ns": [(1, 990)]}}, "ranked the times of 990"),
        ({"client": {"response_bytes": 1}}, "client's counts of bytes"),
        ({"client": {"elapsed_ns": SECOND}}, "was to run for 2 s"),
        ({"client": {"elapsed_ns": 31 * SECOND}}, "lived for 30"),
        ({"settings": {"load": "600"}}, "1,000 requests of the 1,200"),
        ({"server": {"requests": 999}}, "the client has 1,000, and the server 999"),
        ({"server": {"requests": 1001}}, "the client has 1,000, and the server 1,001"),
        ({"server": {"request_bytes": 0}}, "counts of request bytes differ"),
        ({"span_ns": 3 * SECOND}, "the server had requests for 3.000 s"),
        ({"link": ((0, 0), (2, 3_999_999))}, "received 3,999,999 bytes"),
        ({"link": ((0, 0), (2, 9_000_000))}, "received 9,000,000 bytes"),
        ({"link": ((0, 0), (2.2, 3_000_000), (3, 4_400_000))}, "crossed the link after that"),
    ],
)
def test_counts_that_disagree_fail(changes, reason):
    with pytest.raises(Failed, match=reason):
        TESTS["requestrate"].check(evidence(**changes))


def test_a_count_that_nobody_witnessed_is_warned_of():
    alone = replace(evidence(link=None), server=Endpoint())
    assert "only the client counted" in TESTS["requestrate"].check(alone).warnings[0]


@pytest.mark.parametrize(
    ("client", "server", "resume", "reason"),
    [
        ({"handshakes": 10}, {}, "off", "the client counted 10 handshakes"),
        ({}, {"handshakes": 10}, "off", "the server counted 10 handshakes"),
        ({"resumed": 1}, {}, "off", "though resume=off"),
        ({"resumed": 900}, {}, "on", "only 900 of 1,000"),
    ],
)
def test_handshakes_are_as_many_and_of_the_kind_that_is_claimed(client, server, resume, reason):
    each, check = {"handshakes": 1000}, TESTS["handshakerate"].check
    assert check(evidence(each, each)).sample.metrics["handshakes_per_s"] == 500
    with pytest.raises(Failed, match=reason):
        check(evidence(each | client, each | server, {"resume": resume}))


def test_idle_memory_is_the_growth_from_one_rest_to_the_next():
    rests = {"handshakes": 500, "rests_ns": [(0, SECOND), (2 * SECOND, 4 * SECOND)]}
    found = evidence(rests, settings={"connections": "484"})
    levels = [0, 100, 100, 100, 9000, 9000, 5000, 4940, 4940, 4940, 0]

    def check(levels):
        readings = [Reading(n * 0.4, memory_bytes=level) for n, level in enumerate(levels)]
        return TESTS["idlememory"].check(
            replace(found, server=replace(found.server, readings=readings))
        )

    assert check(levels).sample.metrics == {"bytes_per_connection": 10}
    with pytest.raises(Inconclusive, match="was not read"):
        check([None] * len(levels))


def test_samples_are_pooled_by_their_counts_and_not_by_their_percentiles():
    pooled = merged([coarsened([(10.1, 97), (1000, 3)]), coarsened([(9.9, 900)])])
    assert pooled == ((10, 997), (1000, 3)) and percentile(pooled, 99) == 10
    assert tail(pooled, 1000) == [(10, 1), (1000, 0.5015)]
