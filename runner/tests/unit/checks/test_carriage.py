"""Handshakes complete, QUIC carries the files, and what shows it decrypts."""

from dataclasses import replace

import pytest

from quicrig.evidence import Direction, LinkReport
from quicrig.trace import (
    Crypto,
)
from support.traces import (
    BODY,
    FILES,
    HANDSHAKE_DONE,
    REQUEST,
    SECRET_LABELS,
    Script,
    built_in_tests,
    content,
    damaged,
    fails,
    handshake,
    initial,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    passes,
    stream,
    undecrypted,
    warns,
)

ONE_CONNECTION = pytest.mark.parametrize(
    "name",
    sorted(
        name
        for name, test in built_in_tests().items()
        if test.files and test.scenario and name not in ("resumption", "zerortt", "v2")
    ),
)


def asked():
    return Script().hello().flight().finish().client(one_rtt(stream(0, REQUEST)))


def answered(*frames):
    return asked().server(one_rtt(HANDSHAKE_DONE, *frames))


@ONE_CONNECTION
def test_the_client_must_send_its_finished(name):
    script = Script().hello().flight().client(handshake()).fetch()
    fails(name, script, "client never sent its Finished")


def test_the_server_must_wait_for_the_finished_and_confirm_it():
    script = Script().hello().flight().client(handshake(Crypto(0, 36)), lost=True).fetch()
    fails("transfer", script, "before the client's Finished had reached it")
    fails("transfer", asked().server(one_rtt(stream(0, BODY))), "never sent HANDSHAKE_DONE")


@ONE_CONNECTION
def test_files_that_came_another_way_fail(name):
    fails(name, Script().connect(body=BODY[:16]), "server sent only 16 bytes for 1,024")
    fails(name, Script().connect(body=b"x" * len(BODY)), "server sent 1,024 other bytes")


def test_repeating_a_part_does_not_make_the_whole():
    half = stream(0, BODY[:512], fin=False)
    fails("transfer", answered(half, half), "only 512 bytes")
    fails(
        "transfer", answered(stream(0, BODY[:500], fin=False), stream(0, BODY[501:], 501)), "1,023"
    )


def test_a_file_may_come_in_any_order_and_overlap():
    pieces = stream(0, BODY[600:], 600), stream(0, BODY[:700], fin=False), stream(0, BODY[5:9], 5)
    passes("transfer", answered(*pieces))


def test_a_file_may_come_in_several_http3_frames():
    data = b"\x00\x42\x00" + BODY[:512]
    passes("transfer", answered(stream(0, b"\x01\x01\x00" + data + b"\x21\x00" + data)))


def test_a_file_must_answer_a_request():
    fails("transfer", answered(stream(3, BODY)), "QUIC did not carry 1 of the 1 downloads")
    fails("transfer", answered(stream(4, BODY)), "stream 4, where the client had sent no request")


def test_equal_files_each_need_a_stream():
    twins = FILES | {"twin": content(BODY)}
    fails("transfer", Script().connect().evidence(twins), "1 of the 2 downloads")
    passes("transfer", Script().connect().fetch(stream_id=4).evidence(twins))


def test_without_keys_two_images_vouch_for_each_other_and_sizes_still_count():
    warns("transfer", Script().connect().without_keys(), "only the size of the server's packets")
    fails("transfer", Script().connect(body=b"decoy").without_keys(), "only 41 bytes")
    is_unsupported("transfer", Script().connect().without_keys(is_one_image=True), "one image")


def test_a_key_log_may_lack_a_connection():
    evidence = Script().connect().without_keys()
    partial = replace(evidence, has_keys=True, secrets={b"another": frozenset(SECRET_LABELS)})
    warns("transfer", partial, "neither endpoint wrote the connection's")


def test_what_the_logged_secrets_do_not_open_never_passes():
    script = asked().server(undecrypted(one_rtt(size=1100)))
    reason = "server's 1-RTT packets do not decrypt with the logged secrets (right capture, frame 5"
    fails("transfer", script.evidence(is_one_image=True), reason)
    is_inconclusive("transfer", script, reason)


def test_initials_need_no_key_log():
    script = Script().client(undecrypted(initial())).server(undecrypted(initial()))
    script.server(undecrypted(handshake())).client(undecrypted(handshake()))
    evidence = script.without_keys(is_one_image=True)
    fails("transfer", evidence, "client's Initial packets do not decrypt")


def test_files_that_came_with_no_datagram_on_the_link_fail():
    fails("transfer", Script().evidence(link=LinkReport(scenario="any")), "client sent no UDP")
    busy = Direction(forwarded=9)
    link = LinkReport(scenario="any", to_client=busy, to_server=busy)
    is_inconclusive("transfer", Script().evidence(link=link), "holds no QUIC handshake")


def test_damage_is_no_excuse_for_a_missing_file():
    script = answered(stream(0, BODY[:16]))
    script.left.append(replace(script.left[-1], packets=(damaged(one_rtt(size=1100)),)))
    damaging = LinkReport(to_client=Direction(corrupted=1))
    fails("transfercorruption", script.evidence(link=damaging), "only 16 bytes")
