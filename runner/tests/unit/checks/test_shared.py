"""The rules that the test cases have in common."""

import dataclasses

import pytest

from quicrig.checks import require_files
from quicrig.evidence import Content, Evidence
from quicrig.planning.catalog import load_tests, select_tests
from quicrig.testcase import Failed
from quicrig.trace import (
    VERSION_2,
    Close,
    Trace,
)
from support.traces import (
    FILES,
    SERVER_FLIGHT,
    Script,
    built_in_tests,
    fails,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    passes,
    warns,
)

UPSTREAM = {
    "handshake": "H",
    "transfer": "DC",
    "longrtt": "LR",
    "chacha20": "C20",
    "multiplexing": "M",
    "retry": "S",
    "resumption": "R",
    "zerortt": "Z",
    "http3": "3",
    "blackhole": "B",
    "keyupdate": "U",
    "ecn": "E",
    "amplificationlimit": "A",
    "handshakeloss": "L1",
    "transferloss": "L2",
    "handshakecorruption": "C1",
    "transfercorruption": "C2",
    "ipv6": "6",
    "v2": "V2",
    "rebind-port": "BP",
    "rebind-addr": "BA",
    "connectionmigration": "CM",
    "goodput": "G",
    "crosstraffic": "C",
    "versionnegotiation": "V",
}
DOWNLOADING = sorted(UPSTREAM.keys() - {"versionnegotiation"})
MANY_CONNECTIONS = {"resumption", "zerortt", "handshakeloss", "handshakecorruption", "v2"}
A, B = Content(10, "aa"), Content(20, "bb")


def test_upstreams_names_and_abbreviations():
    assert {name: built_in_tests()[name].abbreviation for name in UPSTREAM} == UPSTREAM


def test_matching_downloads_pass():
    require_files(Evidence({"a": A, "b": B}, {"b": B, "a": A}))


@pytest.mark.parametrize(
    ("downloads", "reason"),
    [
        ({}, "client did not download 2 of 2 requested files: 'a', 'b'"),
        ({"a": A, "c": B}, "1 of 2 requested files: 'b'; it stored 'c' instead"),
        ({"a": A, "b": Content(7, "bb")}, "download 'b' has 7 bytes instead of 20"),
        ({"a": A, "b": Content(20, "cc")}, "'b' has the right size (20 bytes) but differs"),
        ({"a": None, "b": B}, "'a' is a link, pipe or device"),
        ({"a": B, "b": A}, "2 of 2 downloads are wrong"),
        ({"a": A, "b": B, "\x1b[2J": None}, r"stored '\x1b[2J' in /downloads"),
    ],
)
def test_wrong_downloads_fail(downloads, reason):
    with pytest.raises(Failed) as failure:
        require_files(Evidence({"a": A, "b": B}, downloads))
    assert reason in str(failure.value)


def test_a_reason_stays_short_with_many_long_names():
    with pytest.raises(Failed, match="and 1,996 more") as failure:
        require_files(Evidence({f"{n:0250}": A for n in range(1999)}, {}))
    assert len(str(failure.value)) < 250


@pytest.mark.parametrize("name", DOWNLOADING)
def test_a_client_that_did_nothing_fails(name):
    fails(name, Evidence(FILES, {}), "did not download 1 of 1 requested file:")


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("name", DOWNLOADING)
def test_an_empty_capture_is_our_fault(name, side):
    is_inconclusive(name, Script().connect().evidence(**{side: Trace()}), f"the {side} capture")


def test_files_that_came_beside_a_failed_handshake_fail():
    fails("transfer", Script().hello().flight(), "client completed no handshake")


@pytest.mark.parametrize("name", sorted(set(DOWNLOADING) - MANY_CONNECTIONS))
def test_a_second_connection_fails(name):
    script = Script().connect().next_connection().connect()
    fails(name, script, "2 handshakes, and this test takes exactly 1 (left capture, frames 1-6)")


def test_an_abandoned_attempt_does_not_count():
    passes("transfer", Script().hello().flight().next_connection().connect())


@pytest.mark.parametrize("name", ["transfer", "handshakeloss"])
def test_another_version_fails(name):
    script = Script().hello(version=VERSION_2).flight(version=VERSION_2).finish(VERSION_2)
    fails(name, script, "client connected with version 0x6b3343cf")
    script = Script().hello().flight(version=0xFF00001D).finish()
    fails(name, script, "server answered with version 0xff00001d")


def test_a_compatible_switch_to_version_2_warns():
    script = Script().hello().flight(version=VERSION_2).finish(VERSION_2).fetch()
    warns("transfer", script, "server switched to version 2")


@pytest.mark.parametrize("close", [Close(0), Close(0x0C), Close(0, True), Close(0x100, True)])
def test_a_clean_close_passes(close):
    passes("transfer", Script().connect().client(one_rtt(close)))


@pytest.mark.parametrize("name", sorted(set(DOWNLOADING) - {"resumption", "zerortt", "v2"}))
def test_a_close_with_a_transport_error_fails(name):
    script = Script().connect().client(one_rtt(Close(0x0A)))
    fails(name, script, "transport error 0xa, PROTOCOL_VIOLATION (left capture, frame 6; RFC 9000")


def test_an_applications_code_is_an_error_only_where_its_protocol_says_so():
    def closing(alpn, code):
        script = Script().connect(server=dataclasses.replace(SERVER_FLIGHT, alpn=(alpn,)))
        return script.server(one_rtt(Close(code, True)), lost=True)

    fails(
        "transfer",
        closing("h3", 0x102),
        "application error 0x102, H3_INTERNAL_ERROR (right capture, frame 6",
    )
    warns("transfer", closing("h3", 0x21), "server closed with application error 0x21")
    warns("transfer", closing("hq-interop", 0x102), "server closed with application error 0x102")


def test_a_close_beyond_a_skimmed_capture_counts():
    whole = Script().connect().server(one_rtt(Close(0x03))).evidence()
    skimmed = dataclasses.replace(whole, right=Trace(whole.right.datagrams[:-1]))
    fails("transfer", skimmed, "FLOW_CONTROL_ERROR (left capture, frame 6")


@pytest.mark.parametrize(
    "name",
    [
        "multiplexing",
        "keyupdate",
        "ecn",
        "amplificationlimit",
        "rebind-port",
        "rebind-addr",
        "connectionmigration",
        "resumption",
        "zerortt",
    ],
)
def test_decrypting_needs_a_key_log(name):
    script = Script().connect()
    if name in MANY_CONNECTIONS:
        script.next_connection().connect()
    is_unsupported(name, script.without_keys(), "SSLKEYLOGFILE")


def test_upstreams_suite_leaves_out_the_test_that_upstream_has_disabled():
    tests = load_tests()
    assert len(select_tests(["interop"], tests)) == 23
    names = {test.name for test in select_tests(["onlyTests"], tests)}
    assert len(names) == 22 and "versionnegotiation" not in names
