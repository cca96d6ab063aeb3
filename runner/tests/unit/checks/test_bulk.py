"""Each rule of `bulkgoodput`, broken on its own."""

import pytest

from quicrig.evidence import (
    Content,
    Direction,
    Endpoint,
    EndpointReport,
    Evidence,
    LinkCounters,
    LinkReport,
    Received,
)
from quicrig.running.judge import judge_evidence
from support.cells import one_cell

SIZE = 125_000_000
FILES = {"f": Content(SIZE, "abc")}


def counters(seconds=1.0, total=SIZE):
    """A handshake at 0.498 s, a steady transfer from 0.5 s on, and a close long after it."""
    steps = round(seconds / 0.002)
    transfer = [(0.5 + 0.002 * n, 3000 + total * n // steps) for n in range(steps + 1)]
    return LinkCounters(0.002, ((0, 0), (0.496, 0), (0.498, 3000), *transfer, (9, 3100 + total)))


def sent(total=SIZE):
    readings = [(int(time_s * 1e9), so_far) for time_s, so_far in counters(total=total).readings]
    return Endpoint(report=EndpointReport(format=1, effective={}, sent=readings))


def tuned(
    link=None, elapsed_s=1.0, lifetime_s=2, datapath="udp", kernel_datagrams=0, server=None, **file
):
    cell = one_cell("stock", "quiche" if datapath == "udp" else f"quiche-{datapath}")
    report = EndpointReport(
        format=1,
        effective={"datapath": datapath, "sink": "hash", "window": str(3 << 20)},
        transfer={
            "elapsed_ns": int(elapsed_s * 1e9),
            "files": [{"name": "f", "bytes": SIZE, "xxh3_128": "abc", **file}],
        },
    )
    client = Endpoint(True, lifetime_s, report, kernel_datagrams=kernel_datagrams)
    seen = {"server": server or Endpoint(), "client": client, "link_counters": link}
    return judge_evidence(cell, Evidence(FILES, {}, settings={"sink": "hash"}, **seen))


def stock(link, downloads=FILES, datagrams=2000, segments=0):
    client = Endpoint(received=Received(datagrams, segments))
    settings = {"sink": "file"}
    evidence = Evidence(FILES, downloads, client=client, link_counters=link, settings=settings)
    return judge_evidence(one_cell("stock", "stock"), evidence)


def test_both_clocks_give_the_rate():
    assert tuned(counters()).sample.goodput_mbps == pytest.approx(1000)
    assert stock(counters()).sample.goodput_mbps == pytest.approx(1000)


def test_what_a_server_repeats_behind_a_link_that_drops_is_part_of_its_figure():
    link = LinkReport(to_client=Direction(queue_drops=1))
    evidence = Evidence(
        FILES, FILES, link=link, link_counters=counters(total=2 * SIZE), settings={"sink": "file"}
    )
    verdict = judge_evidence(one_cell("stock", "stock"), evidence)
    assert verdict.sample.goodput_mbps == pytest.approx(1000)
    assert "the server repeated much that was not lost" in verdict.warnings[0]


def test_a_client_may_try_tcp_first():
    assert stock(counters(), segments=12).outcome == "passed"


def test_a_sample_names_only_the_checks_that_could_be_made():
    assert tuned().sample.checks == ("digest", "lifetime")
    assert "only the client timed" in tuned().warnings[0]
    assert tuned(server=sent()).sample.checks[-1] == "server-time"
    assert tuned(counters(), server=sent()).sample.checks[-1] == "link-time"


@pytest.mark.parametrize(
    ("verdict", "outcome", "reason"),
    [
        (lambda: tuned(xxh3_128="abd"), "failed", "digest is abd"),
        (lambda: tuned(xxh3_128=None), "failed", "digest is None"),
        (lambda: tuned(bytes=5), "failed", "received 5 bytes"),
        (lambda: tuned(name="g"), "failed", "exactly the requested file"),
        (lambda: tuned(elapsed_s=0), "failed", "no link delivers"),
        (lambda: tuned(elapsed_s=3), "failed", "ran for only"),
        (lambda: tuned(counters(), elapsed_s=0.91), "failed", "was receiving for"),
        (lambda: tuned(counters(), elapsed_s=1.1), "error", "was receiving for only"),
        (lambda: tuned(server=sent(), elapsed_s=0.91), "failed", "was sending for"),
        (lambda: tuned(server=sent(), elapsed_s=1.1), "error", "was sending for only"),
        (lambda: tuned(server=sent(total=0), elapsed_s=0.1), "failed", "less than the file"),
        (lambda: tuned(counters(total=SIZE // 2)), "failed", "less than the file"),
        (lambda: tuned(datapath="dpdk", kernel_datagrams=90_000), "error", "bypassed the kernel"),
        (lambda: stock(counters(), {"f": Content(SIZE, "abd")}), "failed", "differ"),
        (lambda: stock(counters(), datagrams=9, segments=2000), "failed", "2,000 TCP segments"),
        (lambda: stock(counters(), datagrams=80_000, segments=100), "failed", "100 TCP segments"),
        (lambda: stock(counters(), datagrams=9), "failed", "9 UDP datagrams, too few"),
        (lambda: stock(counters(total=2 * SIZE)), "failed", "not that of one download"),
        (lambda: stock(counters(0.15)), "error", "under 100 sampling periods"),
    ],
)
def test_a_broken_rule_gives_no_sample(verdict, outcome, reason):
    verdict = verdict()
    assert (verdict.outcome, verdict.sample) == (outcome, None)
    assert reason in verdict.reason
