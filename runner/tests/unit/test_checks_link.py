"""The tests with an outage, loss or damage, and the measurements."""

import pytest

from quicrig.evidence import Content, Direction, LinkReport, Outage
from quicrig.trace import Close
from support.traces import Script, fails, is_inconclusive, one_rtt, passes

LOSSY = LinkReport(to_server=Direction(dropped=1))
DAMAGING = LinkReport(to_client=Direction(corrupted=1))
OVERFLOWING = LinkReport(to_client=Direction(queue_drops=50))


def with_outage(start_s, dropped=30):
    outage = Outage(start_unix_s=1000 + start_s, end_unix_s=1002 + start_s, dropped=dropped)
    return Script().connect().wait(10).fetch().evidence(link=LinkReport(outages=(outage,)))


def test_blackhole():
    passes("blackhole", with_outage(5))
    is_inconclusive("blackhole", Script().connect(), "dropped no packet")
    is_inconclusive("blackhole", with_outage(5, dropped=0), "dropped no packet")
    is_inconclusive("blackhole", with_outage(9), "did not fall within the transfer")
    is_inconclusive("blackhole", with_outage(-1), "did not fall within the transfer")


@pytest.mark.parametrize(
    ("name", "link", "other"),
    [
        ("transferloss", LOSSY, DAMAGING),
        ("handshakeloss", LOSSY, DAMAGING),
        ("transfercorruption", DAMAGING, LOSSY),
        ("handshakecorruption", DAMAGING, LOSSY),
    ],
)
def test_the_impairment_must_strike(name, link, other):
    script = Script().connect()
    passes(name, script.evidence(link=link))
    is_inconclusive(name, script.evidence(link=other), "nothing was tested")
    is_inconclusive(name, script.evidence(link=OVERFLOWING), "nothing was tested")


@pytest.mark.parametrize(
    ("name", "link"), [("handshakeloss", LOSSY), ("handshakecorruption", DAMAGING)]
)
def test_each_file_takes_a_connection(name, link):
    files = {f"file-{n}": Content(1024, "aa") for n in range(50)}
    script = Script().hello().flight().next_connection()
    for _ in range(49):
        script.connect().next_connection()
    fails(name, script.evidence(files, link=link), "49 handshakes, and this test takes at least 50")
    passes(name, script.connect().next_connection().evidence(files, link=link))
    passes(name, script.connect().client(one_rtt(Close(1))).evidence(files, link=link))


MEGABYTE = {"large": Content(1_000_000, "aa")}


def download(seconds=2, captured_bytes=1_050_000, tcp_flow=()):
    """The server's 1-RTT packets reach the client from 1001 s on."""
    script = Script(delay_s=0).hello().flight().finish().wait(1).server(one_rtt())
    script.wait(seconds).server(one_rtt(size=captured_bytes))
    script.wait(1).client(one_rtt()).server(one_rtt(), lost=True)
    return script.evidence(MEGABYTE, link=LinkReport(tcp_flow=tcp_flow))


def test_goodput():
    sample = passes("goodput", download()).sample
    assert (sample.goodput_mbps, sample.duration_s, sample.bytes) == (4, 2, 1_000_000)
    assert (sample.clock, sample.verified, sample.tcp_goodput_mbps) == ("capture", True, None)
    is_inconclusive("goodput", download(captured_bytes=500_000), "so it is incomplete")
    is_inconclusive("goodput", download(seconds=0), "clock did not advance")


def test_tcp_is_measured_over_the_same_interval():
    flow = ((990, 0), (1000, 9_000_000), (1002, 10_000_000), (1004, 10_500_000), (1010, 20_000_000))
    sample = passes("crosstraffic", download(tcp_flow=flow)).sample
    assert (sample.goodput_mbps, sample.tcp_goodput_mbps) == (4, 3)


def test_tcp_readings_may_end_just_before_the_transfer():
    sample = passes("crosstraffic", download(tcp_flow=((1001, 0), (1002.9, 950_000)))).sample
    assert sample.tcp_goodput_mbps == pytest.approx(4)


@pytest.mark.parametrize(
    ("flow", "reason"),
    [
        ((), "did not run"),
        (((1000, 0), (1002, 500)), "ran for 1.0 s of the transfer's 2.0 s"),
        (((900, 0), (901, 500)), "ran for 0.0 s"),
        (((990, 0), (1000, 500), (1010, 500)), "carried nothing"),
    ],
)
def test_cross_traffic_needs_tcp(flow, reason):
    is_inconclusive("crosstraffic", download(tcp_flow=flow), reason)
