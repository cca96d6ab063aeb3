"""What the manifests of the stock peers mean for a plan, a container and a verdict."""

import pytest

from quicrig.basics import resources
from quicrig.lanes import contract
from quicrig.lanes.attach import Needs
from quicrig.running.judge import Ending, judge_endings
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images import all_recipes
from support.cells import one_cell, planned
from support.stacks import STOCK_PEERS as PEERS


def told(cell, role):
    return contract.variables(cell, role, ["f"], Needs(), {})


def test_by_default_a_peer_takes_only_the_roles_that_it_has():
    cells = planned([], [], "handshake", stock=())
    assert set(PEERS) - {cell.server.name for cell in cells} == {"curl"}
    assert set(PEERS) - {cell.client.name for cell in cells} == {"nginx", "debian-haproxy"}


@pytest.mark.parametrize(
    ("server", "client", "test", "settings", "reason"),
    [
        ("tcp-tls", "tcp-tls", "bulkgoodput", ["sink=none"], ""),
        ("tcp-tls", "tcp-tls", "transfer", [], "tcp-tls speaks TCP"),
        ("tcp-tls", "tcp-tls", "goodput", [], "tcp-tls speaks TCP"),
        ("tcp-tls", "curl", "bulkgoodput", [], "tcp-tls speaks TCP"),
        ("ngtcp2", "tcp-tls", "bulkgoodput", [], "tcp-tls speaks TCP"),
        ("tcp-tls", "tcp-tls", "bulkgoodput", ["http=3"], "tcp-tls cannot speak HTTP/3"),
        ("nginx", "curl", "bulkgoodput", ["http=0.9"], "curl cannot speak HTTP/0.9"),
        ("nginx", "curl", "bulkgoodput", ["sink=hash"], "curl does not take the setting sink=hash"),
        ("nginx", "ngtcp2", "bulkgoodput", ["sink=none"], ""),
        ("nginx", "quiche", "bulkgoodput", ["gso=on"], "nginx does not take the setting gso=on"),
        # It is for the endpoint to say what it does not support.
        ("ngtcp2", "quiche", "handshake", [], ""),
    ],
)
def test_what_a_peer_cannot_do_is_skipped(server, client, test, settings, reason):
    skip_reason = one_cell(server, client, test, settings=settings).skip_reason
    assert reason in skip_reason and bool(reason) == bool(skip_reason)


def test_a_pair_without_http_0_9_is_measured_over_http_3_and_says_so():
    cell = one_cell("ngtcp2", "quiche")
    assert cell.settings == {"http": "3"}
    assert told(cell, "server")["TESTCASE"] == "http3"
    assert told(cell, "client")["QUICRIG_HTTP"] == "3"
    assert one_cell("nginx", "quiche").settings == one_cell("tcp-tls", "curl").settings == {}


def test_only_a_client_that_is_to_discard_is_told_so():
    cell = one_cell("ngtcp2", "ngtcp2", settings=["sink=none"])
    assert told(cell, "client")["QUICRIG_SINK"] == "none"
    assert "QUICRIG_SINK" not in {*told(cell, "server"), *told(one_cell("nginx", "curl"), "client")}


def test_a_silent_tcp_server_is_not_blamed_for_version_negotiation():
    endings = {"server": Ending(), "client": Ending()}
    verdict = judge_endings(one_cell("tcp-tls", "tcp-tls"), endings, False, 20)
    assert "did not answer a TCP probe" in verdict.reason


def test_the_peers_share_one_parent():
    recipes = all_recipes(built_in_entries())
    assert {recipes[name].parents["PEERS_IMAGE"].name for name in PEERS} == {"debian-peers"}


def test_the_runner_knows_no_peer_by_name():
    sources = [file.read_text() for file in (resources.ROOT / "runner/quicrig").rglob("*.py")]
    assert [name for name in PEERS if any(f'"{name}"' in text for text in sources)] == []
