"""What the kernel and the peer saw counts for more than an endpoint's word."""

import dataclasses

import pytest

from quicrig.evidence import Content, Endpoint, EndpointReport, Evidence, Received
from quicrig.planning.catalog import load_tests
from quicrig.planning.plan import cells_for
from quicrig.planning.profiles import load_profile
from quicrig.running.in_effect import require_seen
from quicrig.stacks.entries import Entry, Stack, tuned_labels
from quicrig.testcase import Inconclusive
from support.cells import one_cell

PACKETS = 10_000


def endpoint(effective=None, **changes):
    said = {"gso": "off", "gro": "off", "mtu": "1500", "peer_window": str(3 << 20)}
    report = EndpointReport(format=1, effective=said | (effective or {}))
    whole = Endpoint(report=report, kernel_sends=PACKETS, received=Received(PACKETS, 0, PACKETS))
    return dataclasses.replace(whole, **changes)


def see(**ends):
    cell = one_cell("picoquic", "picoquic", settings=["ecn=on"])
    ends = {"server": endpoint(), "client": endpoint(), **ends}
    require_seen(cell, Evidence({"f": Content(1400 * PACKETS, "")}, {}, **ends))


@pytest.mark.parametrize(
    ("ends", "reason"),
    [
        ({"server": endpoint(kernel_sends=300)}, "server reported gso=off"),
        ({"client": endpoint(received=Received(300, 0, 1))}, "client reported gro=off"),
        ({"client": endpoint(received=Received(PACKETS, 0, 0))}, "no packet of the server's"),
        ({"server": endpoint({"peer_window": "4718592"})}, "the client offered 4718592"),
    ],
)
def test_a_setting_that_was_not_seen_is_an_error(ends, reason):
    see()
    with pytest.raises(Inconclusive, match=reason):
        see(**ends)


def test_a_tuned_image_without_a_switch_for_gso_runs_with_it_off_and_is_checked():
    entry = Entry("plain", "image", labels=tuned_labels(["udp"]))
    pairs, tests = [(Stack(entry), Stack(entry))], [load_tests()["bulkgoodput"]]
    cell, skipped = cells_for(pairs, tests, {"gso": ["off", "on"]}, load_profile("local"))
    assert (cell.skip_reason, "does not take" in skipped.skip_reason) == ("", True)

    def see_with(kernel_sends):
        server = endpoint({"gso": "unknown"}, kernel_sends=kernel_sends)
        files = {"f": Content(1400 * PACKETS, "")}
        require_seen(cell, Evidence(files, {}, server=server, client=endpoint()))

    see_with(PACKETS)
    with pytest.raises(
        Inconclusive, match="gso=off was asked for, but the server does not take it"
    ):
        see_with(300)
