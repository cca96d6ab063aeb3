"""What an endpoint's container is given."""

import dataclasses
from pathlib import Path

import pytest

from quicrig.basics.errors import HostError
from quicrig.lanes import contract
from quicrig.lanes.attach import Needs
from quicrig.lanes.machine import require_room
from quicrig.planning.limits import Limits, limits_of
from quicrig.planning.selection import choose
from quicrig.results.model import Selection
from quicrig.stacks.entries import Declaration, Entry, Stack, built_in_entries, tuned_labels
from quicrig.testcase import GiB, MiB
from support.cells import one_cell

UPSTREAMS_LOGS = ("/logs/keys.log", "/logs/qlog/")


@pytest.mark.parametrize(
    ("declared", "test", "logs"),
    [
        ({}, "bulkgoodput", UPSTREAMS_LOGS),
        ({"logs": "required"}, "bulkgoodput", UPSTREAMS_LOGS),
        ({"logs": "Optional"}, "bulkgoodput", ("", "")),
        ({"logs": "optional"}, "goodput", UPSTREAMS_LOGS),
        ({"datapaths": "udp"}, "bulkgoodput", ("", "")),
        ({"datapaths": "udp"}, "handshake", UPSTREAMS_LOGS),
    ],
)
def test_only_an_image_that_can_do_without_logs_is_given_none(declared, test, logs):
    stack = Stack(Declaration(format=1, **declared).entry("mine"))
    cell = dataclasses.replace(one_cell(test=test), server=stack)
    given = contract.variables(cell, "server", (), Needs(), {})
    assert (given["SSLKEYLOGFILE"], given["QLOGDIR"]) == logs


LABELS = tuned_labels(["udp", "xdp", "dpdk"])


@pytest.mark.parametrize(
    "theirs",
    [
        Entry("x", "their/image", labels=LABELS),
        Entry("x", "quicrig/x", labels=LABELS, is_built_in=True, folder=Path("x")),
    ],
)
@pytest.mark.parametrize(
    ("selected", "servers"),
    [
        ({}, {"x"}),
        ({"servers": ["x-xdp"]}, {"x-xdp"}),
        ({"must_include": "X-dpdk"}, {"x", "x-dpdk"}),
    ],
)
def test_only_a_name_earns_someone_elses_image_a_datapath(theirs, selected, servers):
    selection = Selection(clients=["quiche"], tests=["handshake"], **selected)
    lineup = choose(selection, built_in_entries() | {"x": theirs}).lineup
    assert {stack.name for stack in lineup.servers if stack.entry is theirs} == servers
    assert "servers" in selected or "quiche-xdp" in [stack.name for stack in lineup.servers]


@pytest.mark.parametrize(
    ("settings", "rights"), [([], ["NET_ADMIN"]), (["msg_zerocopy=on"], ["NET_ADMIN", "IPC_LOCK"])]
)
def test_on_kernel_sockets_only_a_setting_adds_a_right(settings, rights):
    given = contract.variables(one_cell(settings=settings), "server", (), Needs(), {})
    assert contract.capabilities(Needs(), given) == rights


def test_the_limit_on_memory_grows_with_the_files():
    assert limits_of(one_cell(test="handshake")) == Limits(2 * GiB, 1024)
    assert limits_of(one_cell(settings=["size=8GiB"])) == Limits(34 * GiB, 1024)
    assert limits_of(one_cell(settings=["max_memory=1G", "max_processes=50"])) == Limits(GiB, 50)


def test_logs_count_towards_the_room_that_a_run_needs():
    free = GiB + 800 * MiB
    require_room([one_cell("quiche")], free)
    with pytest.raises(HostError, match=r"its files and logs need 2\.0 GiB"):
        require_room([one_cell("stock")], free)


@pytest.mark.parametrize(
    ("settings", "before", "received", "overtime_s"),
    [
        ([], 100 * MiB, 200 * MiB, 60),
        ([], 900 * MiB, 901 * MiB, 0),
        ([], 2 * GiB, 3 * GiB, 0),
        (["timeout=60"], 100 * MiB, 200 * MiB, 0),
    ],
)
def test_only_a_download_under_way_gets_overtime(settings, before, received, overtime_s):
    assert one_cell(settings=settings).overtime_s(60, before, received) == overtime_s
