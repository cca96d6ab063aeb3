"""How the suite `perf` and a repeated file are planned, and what the endpoints are told."""

import dataclasses

import pytest

from quicrig.basics.errors import UsageError
from quicrig.lanes import contract
from quicrig.lanes.attach import Needs
from quicrig.planning.catalog import load_tests, select_tests
from quicrig.planning.limits import limits_of
from quicrig.planning.plan import cells_for
from quicrig.planning.profiles import load_profile
from quicrig.stacks.entries import Declaration, Stack
from quicrig.testcase import GiB
from support.cells import one_cell, planned

PERF = {"bulkupload", "requestrate", "latency", "handshakerate", "idlememory"}
# As an image for the release c3826a9 declares itself.
RELEASED = Stack(Declaration(format=1, datapaths="udp", settings="sink,http").entry("old"))


def told(cell, role="client", files=()):
    given = contract.variables(cell, role, files, Needs(), {})
    return {name.removeprefix("QUICRIG_"): value for name, value in given.items()}


def test_the_suite_runs_only_when_it_is_named():
    def names(*words):
        return {test.name for test in select_tests(words, load_tests())}

    assert names("perf") == PERF
    assert PERF.isdisjoint(names() | names("throughput", "onlyMeasurements", "interop"))


def test_a_client_is_told_its_whole_workload_and_a_server_only_the_protocol():
    cell = one_cell(test="requestrate", settings=["response=1KiB", "request=0", "duration=500ms"])
    own = {"WORKLOAD": "requests", "CONNECTIONS": "10", "STREAMS": "10", "DURATION": "0.5"}
    assert own | {"REQUEST": "0", "RESPONSE": "1024"} == {
        name: told(cell)[name] for name in (*own, "REQUEST", "RESPONSE")
    }
    assert told(cell)["TESTCASE"] == told(cell, "server")["TESTCASE"] == "perf"
    assert {*own, "SINK"}.isdisjoint(told(cell, "server")) and "SINK" not in told(cell)
    assert cell.file_sizes == ()


def test_an_upload_needs_no_memory_however_large_it_is():
    cell = one_cell(test="bulkupload", settings=["size=100GiB"])
    assert (told(cell)["REQUEST"], cell.file_sizes) == (str(100 * GiB), ())
    assert (limits_of(cell).memory_bytes, cell.receiver) == (2 * GiB, "server")


@pytest.mark.parametrize(
    ("settings", "streams"),
    [
        ([], "1"),
        (["load=5"], "100"),
        (["load=5", "streams=2"], "2"),
        (["load=5", "connections=20000"], "5"),
    ],
)
def test_an_open_loop_has_room_for_requests_to_overtake(settings, streams):
    assert told(one_cell(test="latency", settings=settings))["STREAMS"] == streams


def test_a_stock_server_is_asked_for_a_file_over_http():
    cell = one_cell("stock", "quiche", "latency")
    assert (cell.skip_reason, cell.settings, cell.file_sizes) == ("", {"http": "0.9"}, (4000,))
    assert (told(cell, "server")["TESTCASE"], told(cell)["REQUEST"]) == ("transfer", "0")
    resumed = one_cell("stock", "quiche", "handshakerate", settings=["resume=on"])
    assert told(resumed, "server")["TESTCASE"] == "resumption"


@pytest.mark.parametrize(
    ("server", "client", "test", "settings", "reason"),
    [
        ("quiche", "stock", "latency", [], "stock cannot be the client"),
        ("stock", "quiche", "bulkupload", [], "stock does not declare the ability `perf`"),
        ("stock", "quiche", "latency", ["request=9"], "over HTTP a request is a GET"),
        ("stock", "quiche", "bulkgoodput", ["file_size=1MiB"], "stock does not declare `repeat`"),
        ("quiche", "quiche", "bulkgoodput", ["file_size=1MiB", "sink=file"], "a file that is"),
        ("stock", "quiche", "latency", ["busy_poll=on"], "stock does not take the setting"),
    ],
)
def test_what_a_pair_cannot_do_is_skipped(server, client, test, settings, reason):
    assert one_cell(server, client, test, settings=settings).skip_reason.startswith(reason)


def test_an_image_for_the_release_is_skipped_and_told_nothing_new():
    ours, tests = one_cell().server, load_tests()
    pairs = [(RELEASED, ours), (ours, RELEASED)]
    cells = cells_for(pairs, [tests[name] for name in PERF], {}, load_profile("local"))
    assert len(cells) == 10 and all("`perf`" in cell.skip_reason for cell in cells)
    download = dataclasses.replace(one_cell(), client=RELEASED)
    assert {
        name for name in told(download) if name in ("WORKLOAD", "BUSY_POLL", "REQUEST")
    } == set()


@pytest.mark.parametrize(
    ("test", "setting", "message"),
    [
        ("requestrate", "load=1000", "the setting load makes no sense for requestrate"),
        ("handshakerate", "streams=2", "streams makes no sense"),
        ("latency", "resume=on", "resume makes no sense"),
        ("latency", "size=1GiB", "size makes no sense"),
        ("bulkupload", "sink=none", "sink makes no sense"),
        ("bulkupload", "http=3", "http makes no sense"),
        ("bulkgoodput", "connections=2", "connections makes no sense"),
        ("idlememory", "connections=20001", "from 1 to 20000"),
        ("requestrate", "streams=1001", "from 1 to 1000"),
        ("requestrate", "connections=10001", "the limit is 100,000 in all"),
        ("requestrate", "response=2GiB", "1GiB at most"),
        ("requestrate", "duration=2h", "from 0.1 seconds to an hour"),
        ("requestrate", "client.streams=2", "cannot be set for the client alone"),
    ],
)
def test_nonsense_is_refused(test, setting, message):
    with pytest.raises(UsageError, match=message):
        planned(test=test, settings=[setting])


def test_a_setting_of_one_test_leaves_the_suites_others_alone():
    cells = planned(test="perf", settings=["load=1000"])
    assert [cell.test.name for cell in cells if cell.settings] == ["latency"]


def test_a_very_large_download_repeats_a_file_and_says_so():
    cell = one_cell(settings=["size=1TiB"])
    assert (cell.settings["file_size"], cell.file_sizes) == ("1GiB", (GiB,))
    assert told(cell, files=["f"])["REQUESTS"] == f"https://server4:443/f?size={1 << 40}"
    for whole in (one_cell(settings=["size=8GiB"]), one_cell("stock", settings=["size=9GiB"])):
        assert not whole.repeated_bytes and "file_size" not in whole.settings
