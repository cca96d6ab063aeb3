"""The suite `perf`: uploads, requests, handshakes and idle connections on a direct link."""

import dataclasses
import statistics
from collections.abc import Callable

from quicrig.checks import judge_requests, totals_of
from quicrig.evidence import Evidence
from quicrig.results import (
    CONNECTION_MEMORY,
    HANDSHAKE_RATE,
    LATENCIES,
    REQUEST_RATE,
    Metric,
    Sample,
)
from quicrig.testcase import Failed, GiB, Inconclusive, Perf, TestCase, Verdict

# A ticket may expire, or a server may change its key.
LEAST_RESUMED = 0.99
# The readings that count lie this far inside a rest, so that its neighbours cannot show in them.
REST_MARGIN = 0.2
# Those of MsQuic's secnetperf, whose figures Microsoft publishes.
MESSAGES = {"request": "512", "response": "4000"}


def _with(verdict: Verdict, changes: Callable[[Sample], dict[str, object]]) -> Verdict:
    assert verdict.sample is not None, "judge_requests gives one"
    return dataclasses.replace(
        verdict, sample=verdict.sample.model_copy(update=changes(verdict.sample))
    )


def _rate(evidence: Evidence, metric: Metric) -> Verdict:
    verdict, perf = judge_requests(evidence), totals_of(evidence)
    rate = {metric.name: perf.requests / perf.elapsed_ns * 1e9}
    return _with(verdict, lambda sample: {"metrics": sample.metrics | rate})


def check_requests(evidence: Evidence) -> Verdict:
    return _rate(evidence, REQUEST_RATE)


def check_upload(evidence: Evidence) -> Verdict:
    verdict, perf = judge_requests(evidence), totals_of(evidence)
    transfer = {"goodput_mbps": perf.request_bytes * 8e3 / perf.elapsed_ns, "metrics": {}}
    return _with(verdict, lambda _: transfer | {"requests": None, "latencies_us": ()})


def check_handshakes(evidence: Evidence) -> Verdict:
    verdict, perf = _rate(evidence, HANDSHAKE_RATE), totals_of(evidence)
    server = evidence.server.report and evidence.server.report.perf
    for role, totals in (("client", perf), ("server", server)):
        if totals and totals.handshakes < perf.requests:
            raise Failed(
                f"the {role} counted {totals.handshakes:,} handshakes for {perf.requests:,} "
                "requests, each of which was to have its own"
            )
    if evidence.settings["resume"] == "off" and perf.resumed:
        raise Failed(f"client resumed {perf.resumed:,} sessions, though resume=off")
    if evidence.settings["resume"] == "on" and perf.resumed < LEAST_RESUMED * perf.handshakes:
        raise Failed(f"only {perf.resumed:,} of {perf.handshakes:,} handshakes were resumed")
    return verdict


def check_idle(evidence: Evidence) -> Verdict:
    verdict, perf = judge_requests(evidence), totals_of(evidence)
    connections = int(evidence.settings["connections"])
    if len(perf.rests_ns) != 2 or not connections < perf.handshakes == perf.requests / 2:
        raise Failed(f"client did not rest twice and ask each of {connections:,} connections twice")
    before, after = (_server_memory(evidence, *rest) for rest in perf.rests_ns)
    if after <= before:
        raise Inconclusive("the server's memory did not grow. Raise the setting `connections`")
    metrics = {CONNECTION_MEMORY.name: (after - before) / connections}
    # Its requests only prove the connections, and have no rate or cost worth telling.
    untimed = {"duration_s": None, "bytes": None, "requests": None, "latencies_us": ()}
    return _with(verdict, lambda _: untimed | {"metrics": metrics})


def _server_memory(evidence: Evidence, from_ns: int, to_ns: int) -> float:
    margin_ns = round(REST_MARGIN * (to_ns - from_ns))
    from_s, to_s = evidence.metered_s(from_ns + margin_ns), evidence.metered_s(to_ns - margin_ns)
    inside = [each for each in evidence.server.readings if from_s <= each.time_s <= to_s]
    if not (known := [each.memory_bytes for each in inside if each.memory_bytes is not None]):
        raise Inconclusive(
            "the server's memory was not read while it rested. That needs the control group "
            "`memory`, and a `duration` of half a second"
        )
    return statistics.median(known)


TESTS = [
    TestCase(
        name="bulkupload",
        abbreviation="BU",
        description="Goodput of one large upload on a direct link.",
        check=check_upload,
        files=(1 * GiB,),
        scenario=None,
        repetitions=5,
        is_bulk=True,
        perf=Perf("upload"),
    ),
    TestCase(
        name="requestrate",
        abbreviation="RR",
        description="Requests a second, with each answer setting off the next request.",
        check=check_requests,
        files=(),
        scenario=None,
        repetitions=5,
        metrics=(REQUEST_RATE, LATENCIES[50], LATENCIES[99]),
        perf=Perf("requests", {"connections": "10", "streams": "10", "duration": "3", **MESSAGES}),
    ),
    TestCase(
        name="latency",
        abbreviation="LT",
        description="The time of a request: one at a time, or at a fixed `load`.",
        check=check_requests,
        files=(),
        scenario=None,
        repetitions=5,
        metrics=(*LATENCIES.values(), REQUEST_RATE),
        perf=Perf(
            "requests",
            {"connections": "1", "streams": "1", "duration": "3", "load": "", **MESSAGES},
        ),
    ),
    TestCase(
        name="handshakerate",
        abbreviation="HR",
        description="New connections a second, each counted when its first answer has come.",
        check=check_handshakes,
        files=(),
        scenario=None,
        repetitions=5,
        metrics=(HANDSHAKE_RATE, LATENCIES[50], LATENCIES[99]),
        perf=Perf("handshakes", {"connections": "16", "duration": "3", "resume": "off"}),
    ),
    TestCase(
        name="idlememory",
        abbreviation="IM",
        description="The server's memory for each idle connection.",
        check=check_idle,
        files=(),
        scenario=None,
        repetitions=3,
        metrics=(CONNECTION_MEMORY,),
        perf=Perf("idle", {"connections": "2000", "duration": "2"}),
    ),
]
