"""A sample's figures and series, from a link's history whose right answers are known."""

import pytest

from quicrig.evidence import (
    Direction,
    Endpoint,
    EndpointReport,
    Evidence,
    History,
    LinkReport,
    Step,
)
from quicrig.results.model import Sample
from quicrig.running.measuring.passage import MAX_POINTS, UNMARKED, with_passage
from quicrig.testcase import Verdict
from support.cells import one_cell

STEP_NS = 4_000_000
# 100 Mbit/s of the endpoints', and 300 of TCP's.
BUSY = Step(
    forwarded=76,
    queue_drops=15,
    aqm_drops=5,
    dropped=4,
    waited_ns=76 * 3_000_000,
    bytes=50_000,
    competitor_bytes=150_000,
)
TCP_ALONE = Step(forwarded=500, competitor_bytes=500_000)


def passed(*settings):
    """The transfer lasts from the link's first second to its third, and then comes a close."""
    steps = [TCP_ALONE] * 250 + [BUSY] * 500 + [TCP_ALONE] * 100 + [Step(bytes=60)]
    way = Direction(history=History(step_ns=STEP_NS, steps=steps), peak_queue_bytes=7000)
    congestion = [(ms * 1_000_000, ms * 1024, 25_000_000) for ms in range(2501, 5000, 2)]
    report = EndpointReport(format=1, effective={}, launch_unix_s=999, congestion=congestion)
    link = LinkReport(to_client=way, began_unix_s=1000, late_share=0.001)
    evidence = Evidence({}, {}, link=link, server=Endpoint(report=report))
    verdict = Verdict(sample=Sample(goodput_mbps=98, duration_s=2))
    return with_passage(verdict, evidence, one_cell(settings=settings))


def test_only_what_happened_during_the_transfer_counts():
    sample = passed("competitor=cubic").sample
    assert sample.tcp_goodput_mbps == pytest.approx(300)
    expected = {"flow_share_percent": 25, "queue_delay_ms": 3, "queue_drops_percent": 20}
    expected |= {"random_loss_percent": 5, "queue_peak_bytes": 7000, "link_late_percent": 0.1}
    assert {name: sample.metrics[name] for name in expected} == pytest.approx(expected)


def test_the_links_and_the_senders_series_share_their_steps():
    series = passed("delay=10ms").sample.series
    assert (
        series.step_s == 0.02 and {*map(len, series.values.values())} == {100} and MAX_POINTS >= 100
    )
    assert [*series.values] == [
        "goodput_mbps",
        "queue_delay_ms",
        "drops_per_s",
        "cwnd_kib",
        "rtt_ms",
    ]
    assert ({*series.values["goodput_mbps"]}, {*series.values["drops_per_s"]}) == ({100}, {6000})
    assert series.values["cwnd_kib"][24:27] == (None, 2510, 2530)


def test_a_marking_queue_that_could_only_drop_says_so():
    assert (passed("aqm=ecn").warnings, passed("aqm=codel").warnings) == ((UNMARKED,), ())


def test_an_unshaped_sample_stays_as_it_is():
    assert passed().sample == Sample(goodput_mbps=98, duration_s=2)
