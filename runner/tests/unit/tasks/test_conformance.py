"""The points of `stack check`, from the reasons that the judge really gives."""

import dataclasses

import pytest

from quicrig.basics.errors import UsageError
from quicrig.evidence import Endpoint, EndpointReport, Evidence
from quicrig.results.model import Outcome
from quicrig.running.judge import Ending, judge_endings, judge_evidence
from quicrig.stacks.entries import LABEL_PREFIX, Entry, built_in_entries
from quicrig.tasks.conformance.findings import Seen, direct_points, simulated_points
from quicrig.tasks.conformance.labels import labels_point
from quicrig.tasks.conformance.points import exit_status
from quicrig.tasks.conformance.rights import granted
from support.cells import one_cell

KEYLOG = "".join(
    f"{sender}_{secret} 0a 0b\n"
    for sender in ("CLIENT", "SERVER")
    for secret in ("HANDSHAKE_TRAFFIC_SECRET", "TRAFFIC_SECRET_0")
)
GOOD = {"has_downloads": True, "keylog": KEYLOG, "peer_keylog": KEYLOG, "has_qlog": True}
PASSED = {"outcome": Outcome.PASSED}
DONE, RUNNING = Ending(0), Ending()


def ended(server=RUNNING, client=DONE, is_ready=True, has_downloads=False):
    verdict = judge_endings(one_cell(), {"server": server, "client": client}, is_ready, 20)
    return {"outcome": verdict.outcome, "reason": verdict.reason, "has_downloads": has_downloads}


def reported(effective, stack="quiche", **fields):
    """What the judge makes of a server's report."""
    report = effective and EndpointReport(format=1, effective=effective)
    cell = one_cell(stack, "quiche", "transfer", settings=["server.gso=off"])
    verdict = judge_evidence(cell, Evidence({}, {}, server=Endpoint(report=report, **fields)))
    return {"outcome": verdict.outcome, "reason": verdict.reason}


def cells_of(role, every=PASSED, peer="a", **cells):
    declined = ended(**{role: Ending(127)})
    fields = {
        **{case: cells.get(case, every) for case in ("handshake", "transfer", "http3", "ipv6")},
        f"unknown-{role}": cells.get("unknown", declined),
    }
    if role == "client":
        fields["unknown-without-urls"] = cells.get("without_urls", fields["unknown-client"])
    return [Seen(role, case=case, peer=peer, **{**GOOD, **v}) for case, v in fields.items()]


def points_of(role, every=PASSED, **cells):
    return simulated_points(role, cells_of(role, every, **cells), is_tuned=True)[0]


def having(status, points):
    return [point.name for point in points if point.status == status]


@pytest.mark.parametrize("role", ["server", "client"])
def test_a_sound_image_holds_every_point(role):
    assert {point.status for point in points_of(role)} == {"ok"}


NO_REPORT = reported(None, report_problem="wrote no readable /logs/report.json")


@pytest.mark.parametrize(
    ("role", "cells", "missed"),
    [
        ("server", {"every": ended(Ending(127, start_error="no such file"))}, "start"),
        ("client", {"every": ended(client=Ending(127, "x: command not found"))}, "start"),
        ("server", {"every": ended(Ending(1), RUNNING, False)}, "start"),
        ("server", {"every": ended(DONE, RUNNING, False)}, "start"),
        ("server", {"transfer": ended(DONE, RUNNING)}, "start"),
        ("server", {"unknown": PASSED}, "unknown-testcase"),
        ("client", {"unknown": ended(client=Ending(1))}, "unknown-testcase"),
        ("client", {"without_urls": ended(client=Ending(1))}, "unknown-testcase"),
        ("client", {"every": ended(client=Ending(127))}, "role"),
        ("server", {"every": ended(client=RUNNING, is_ready=False)}, "probe"),
        ("server", {"http3": ended(client=Ending(1))}, "serves"),
        ("server", {"every": ended(client=RUNNING)}, "serves"),
        ("client", {"every": ended(client=RUNNING)}, "downloads"),
        (
            "client",
            {"transfer": {"outcome": Outcome.FAILED, "reason": "2 handshakes"}},
            "downloads",
        ),
        ("client", {"every": ended(client=RUNNING, has_downloads=True)}, "exit"),
        ("client", {"every": ended(client=Ending(1), has_downloads=True)}, "exit"),
        ("client", {"ipv6": ended(client=Ending(1))}, "ipv6"),
        ("client", {"every": {**PASSED, "keylog": KEYLOG.replace("0b", "0c")}}, "keylog"),
        ("client", {"every": {**PASSED, "keylog": KEYLOG.partition("\n")[2]}}, "keylog"),
        ("server", {"every": NO_REPORT}, "report"),
        ("server", {"every": reported({"gso": "off"})}, "report"),
    ],
)
def test_each_fault_misses_its_own_point_and_no_other(role, cells, missed):
    points = points_of(role, **cells)
    assert having("missed", points) == [missed]
    assert [point.name for point in points if point.fix] == [missed]
    assert exit_status(points) == 1


@pytest.mark.parametrize(("good", "bad"), ["ab", "ba"])
def test_a_server_that_only_one_peer_reaches_is_told_which(good, bad):
    by_peer = {good: PASSED, bad: ended(client=RUNNING)}
    cells = [seen for peer in "ab" for seen in cells_of("server", by_peer[peer], peer)]
    points, working_peer = simulated_points("server", cells, is_tuned=True)
    [miss] = [point for point in points if point.status != "ok"]
    assert (miss.name, working_peer) == ("serves", good)
    assert miss.finding.startswith(f"in handshake with {bad}, client did not finish")


def test_a_client_that_declines_only_as_upstream_asks_earns_advice():
    points = points_of("client", unknown=PASSED, without_urls=ended(client=Ending(127)))
    assert (having("advice", points), exit_status(points)) == (["unknown-testcase"], 0)


def test_missing_logs_earn_advice_only():
    points = points_of("server", {**PASSED, "keylog": "", "has_qlog": False})
    assert (having("advice", points), exit_status(points)) == (["keylog", "qlog"], 0)


def test_the_hosts_fault_is_not_laid_on_the_image():
    points = points_of("client", transfer={"outcome": Outcome.ERROR, "reason": "ns-3 fell behind"})
    assert (having("missed", points), having("ok", points), exit_status(points)) == ([], [], 3)


@pytest.mark.parametrize(
    ("udp", "dpdk", "missed"),
    [
        (PASSED, PASSED, []),
        (PASSED, ended(Ending(69)), []),
        (ended(Ending(1)), PASSED, ["bulk"]),
        (reported({"datapath": "udp", "gso": "on"}), PASSED, ["settings"]),
        (PASSED, reported({"datapath": "udp"}, "quiche-dpdk"), ["datapath"]),
        (
            PASSED,
            reported({"datapath": "dpdk"}, "quiche-dpdk", kernel_datagrams=9000),
            ["datapath"],
        ),
    ],
)
def test_the_points_of_the_direct_link(udp, dpdk, missed):
    cells = {"udp": Seen("server", **udp), "dpdk": Seen("server", **dpdk)}
    points = direct_points("server", cells, ["gso=off"])
    assert (having("missed", points), exit_status(points)) == (missed, len(missed))


@pytest.mark.parametrize(
    ("labels", "finding"),
    [
        ({"contract": "2", "datapaths": "udp"}, "contract holds '2'"),
        ({"contract": "1"}, "datapaths is missing"),
        ({"contract": "1", "datapaths": "udp,dpkd"}, "Did you mean 'dpdk'?"),
        ({"contract": "1", "datapaths": "udp", "settings": "size"}, "settings holds 'size'"),
        ({"datapath": "udp"}, "Did you mean 'datapaths'?"),
        ({"settings": "gso"}, "no effect unless the image is tuned"),
        ({"logs": "optinal"}, "Did you mean 'optional'?"),
        ({"libraries": "quiche"}, "not a JSON array"),
    ],
)
def test_a_wrong_label_is_named(labels, finding):
    entry = Entry("a", "a", labels={LABEL_PREFIX + name: value for name, value in labels.items()})
    point = labels_point(entry)
    assert point.status == "missed" and finding in point.finding


@pytest.mark.parametrize("entry", built_in_entries().values(), ids=lambda entry: entry.name)
def test_our_own_labels_are_right_and_others_are_left_alone(entry):
    labelled = dataclasses.replace(entry, labels={**entry.labels, "maintainer": "x"})
    assert labels_point(labelled).status == "ok"


@pytest.mark.parametrize(
    ("asked", "vouched", "tried"),
    [
        ([], [], ["udp"]),
        (["dpdk"], [], ["udp", "dpdk"]),
        ([], ["udp", "xdp"], ["udp", "xdp"]),
        (["udp"], ["udp", "xdp"], ["udp"]),
    ],
)
def test_an_images_own_label_earns_it_no_datapath(asked, vouched, tried):
    assert granted(["udp", "xdp", "dpdk"], asked, vouched) == tried


@pytest.mark.parametrize(
    ("offered", "asked", "message"),
    [(["xdp"], [], "add --datapaths xdp"), (["udp"], ["xdp"], "does not offer the datapath xdp")],
)
def test_a_check_that_cannot_be_made_as_asked_is_refused(offered, asked, message):
    with pytest.raises(UsageError, match=message):
        granted(offered, asked, [])
