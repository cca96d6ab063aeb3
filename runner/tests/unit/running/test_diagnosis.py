"""From scripted captures and consoles to the side at fault. e2e/test_diagnosis.py has real ones."""

from dataclasses import replace

import pytest

from quicrig.running.crashes import telling_line
from quicrig.running.diagnosis import Scene, diagnose
from quicrig.running.judge import Ending
from quicrig.trace import Address, Close, Crypto, FrameType, Limit, OtherFrame, PathChallenge
from quicrig.trace import TlsMessage as Message
from quicrig.trace.passages import passages_between
from support.traces import (
    BODY,
    CLIENT_HELLO,
    CLIENT_ID,
    HANDSHAKE_DONE,
    REQUEST,
    SERVER_FLIGHT,
    SERVER_ID,
    Script,
    ack,
    announcing,
    handshake,
    initial,
    one_rtt,
    stream,
)

TIMEOUT = "client did not finish within 60 s"
PING = OtherFrame(FrameType.PING)
FLIGHT = replace(SERVER_FLIGHT, messages=(*SERVER_FLIGHT.messages, Message.FINISHED))
PANIC = "thread 'main' panicked at src/main.rs:7:5:\nno keys\nnote: run with `RUST_BACKTRACE=1`"
TRACEBACK = """ERROR asyncio Exception in callback
Traceback (most recent call last):
  File "/usr/lib/python3/tls.py", line 1900, in handle_hello
    assert key is not None
           ^^^^^^^^^^^^^^^
{}
later output"""


def found(script, symptom=TIMEOUT, *, after_s=30, testcase="transfer", evidence=None, **endings):
    evidence = evidence or script.evidence()
    passages = passages_between(evidence.left, evidence.right)
    endings = {"server": Ending(), "client": Ending()} | endings
    reason, cause = diagnose(
        symptom, Scene(testcase, endings, evidence, passages, script.now_s + after_s)
    )
    assert reason.startswith(cause.side or "cannot tell which side is at fault"), reason
    assert reason.startswith(cause.summary)
    return reason


def asked(client=CLIENT_HELLO):
    script = Script().hello(client).flight(FLIGHT).finish()
    return script.client(one_rtt(stream(0, REQUEST), dcid=SERVER_ID))


def half_served(client=CLIENT_HELLO):
    script = asked(client).server(one_rtt(ack(0), HANDSHAKE_DONE, stream(0, BODY[:512], fin=False)))
    return script.client(one_rtt(ack(0)))


def probing(script, role, *frames, kind=one_rtt, **options):
    for pause_s in (1, 2, 4, 8):
        getattr(script.wait(pause_s), role)(kind(*(frames or [PING])), **options)
    return script


def test_a_server_that_freezes_is_named_with_its_last_frame():
    assert found(half_served()) == (
        "server fell silent in mid-transfer: with 512 bytes delivered, for 30 s it owed the rest "
        "of stream 0, from byte 512. Its last datagram held 1-RTT 0: ACK 0, HANDSHAKE_DONE, STREAM "
        f"0 at 0+512 (right capture, frame 5); {TIMEOUT}"
    )


def test_a_client_that_freezes_is_not_taken_for_a_server_that_owes_data():
    reason = found(probing(half_served(), "server"))
    assert (
        reason.startswith("client fell silent in mid-transfer") and "none of 4 datagrams" in reason
    )


def test_the_last_datagram_is_an_end_of_the_cited_frames():
    crossed = half_served().client(one_rtt(PING)).server(one_rtt(ack(1)))
    reason = found(probing(crossed, "client"))
    assert reason.startswith("server fell silent")
    assert "held 1-RTT 1: ACK 1 (right capture, frames 8-12)" in reason

    deaf = probing(half_served(), "client").server(one_rtt(ack(1)))
    reason = found(deaf)
    assert reason.startswith("server ignored the client's packets")
    assert "held 1-RTT 1: ACK 1 (right capture, frames 7-11)" in reason


def test_a_client_may_ignore_datagrams_that_are_larger_than_it_allows():
    def reason(size):
        script = half_served(announcing(CLIENT_HELLO, max_udp_payload_size=1452))
        return found(probing(script, "server", size=size))

    assert reason(1453).startswith("server sent datagrams too large for the client in mid-transfer")
    assert reason(1452).startswith("client fell silent")


def test_a_silent_server_is_named_even_without_the_secrets():
    script = probing(half_served(), "client")
    assert found(script, evidence=script.without_keys()).startswith("server fell silent")
    script = half_served()
    assert "cannot be decrypted" in found(script, evidence=script.without_keys())


def test_a_hello_that_gets_no_answer():
    script = probing(Script().hello(), "client", kind=initial, size=1200)
    assert found(script).startswith("server fell silent in the handshake")
    script = probing(Script().hello(size=600), "client", kind=initial, size=600)
    assert found(script).startswith("client sent its Initials in datagrams of under 1,200")


def test_a_client_that_withholds_its_finished():
    script = Script().hello().flight(FLIGHT).client(handshake(ack(0), dcid=SERVER_ID))
    assert "client fell silent in the handshake: for 30 s it owed its Finished" in found(script)


def test_probes_that_the_server_cannot_read_yet_are_no_fault_of_the_servers():
    script = Script().hello().flight(FLIGHT)
    script.client(handshake(ack(0), Crypto(0, 36), dcid=SERVER_ID), lost=True)
    reason = found(probing(script, "client"))
    assert reason.startswith("client probed without end in the handshake")
    assert "owed its Finished again" in reason


def test_a_server_at_its_amplification_limit_waits_for_the_client():
    script = Script().hello().flight(SERVER_FLIGHT, size=3600)
    assert "it owed a datagram to lift the server's amplification limit" in found(script)
    assert found(
        Script().hello().flight(SERVER_FLIGHT).client(initial(ack(0)), size=1200)
    ).startswith("server fell silent in the handshake: for 30 s it owed the rest of its handshake")


def test_exhausted_flow_control_is_the_receivers_fault():
    script = half_served(announcing(CLIENT_HELLO, initial_max_stream_data_bidi_local=512))
    reason = found(script)
    assert reason.startswith("client let the server run out of flow control credit")
    assert "MAX_STREAM_DATA beyond 512 bytes on stream 0" in reason
    script.client(one_rtt(Limit(FrameType.MAX_STREAM_DATA, 4096, 0)))
    assert found(script).startswith("server fell silent")


def test_data_that_was_lost_and_never_sent_again():
    script = half_served().server(one_rtt(stream(0, BODY[512:], 512)), lost=True)
    for _ in range(4):
        script.wait(2).server(one_rtt(PING)).client(one_rtt(ack((0, 9))))
    assert found(script).startswith("server probed without end in mid-transfer")


def test_a_dead_path_is_nobodys_fault():
    script = probing(half_served(), "server", stream(0, BODY[512:], 512), lost=True)
    survived = Ending(output=TRACEBACK.format("CryptoError"))
    assert found(script, server=survived).startswith(
        "cannot tell which side is at fault: the path from the server was dead in mid-transfer"
    )


def test_a_sender_that_is_backing_off_is_not_blamed():
    script = half_served()
    for pause_s in (0, 8):
        script.wait(pause_s).server(one_rtt(stream(0, BODY[512:], 512)), lost=True)
    script.wait(2).client(one_rtt(ack(0)))
    assert "the link kept losing what the server owed" in found(script, after_s=10)


def test_a_challenge_that_was_lost_and_never_repeated():
    script = half_served()
    script.outside = Address("193.167.0.7", 7)
    script.client(one_rtt(PING)).server(one_rtt(ack((0, 9)), PathChallenge(b"1")), lost=True)
    assert found(probing(script, "client")).startswith("server did not validate the client's new")


@pytest.mark.parametrize(
    ("close", "start", "words"),
    [
        (
            Close(0x1, phrase=b"out of\x1bmemory"),
            "server closed",
            'INTERNAL_ERROR, "out of\\x1bmemory"',
        ),
        (Close(0), "server closed", "NO_ERROR in mid-transfer"),
        (Close(0x3), "server closed", "gave it no cause"),
        (
            Close(0xA),
            "cannot tell",
            "the server closed with transport error 0xa, PROTOCOL_VIOLATION",
        ),
        (Close(0x128), "cannot tell", "TLS alert handshake_failure"),
        (Close(0x150), "server closed", "TLS alert internal_error"),
    ],
)
def test_a_close_is_read_by_name(close, start, words):
    script = half_served()
    script.left[1] = replace(script.left[1], tls=ROOMY_FLIGHT)
    script.right[1] = replace(script.right[1], tls=ROOMY_FLIGHT)
    reason = found(
        script.server(one_rtt(close)), "client exited with 1", after_s=0, client=Ending(1)
    )
    assert reason.startswith(start) and words in reason


ROOMY_FLIGHT = announcing(FLIGHT, initial_max_data=9999, initial_max_stream_data_bidi_remote=9999)


def test_a_claim_that_the_captures_bear_out_names_the_accused():
    script = half_served(announcing(CLIENT_HELLO, initial_max_data=100)).client(one_rtt(Close(0x3)))
    reason = found(script, "client exited with 1", after_s=0, client=Ending(1))
    assert reason.startswith("server sent 512 bytes on all streams") and "FLOW_CONTROL" in reason


@pytest.mark.parametrize(("offer", "side"), [("hq-interop", "server"), ("hq-29", "client")])
def test_a_refused_alpn_is_the_fault_of_the_side_that_strays_from_the_test(offer, side):
    script = Script().hello(replace(CLIENT_HELLO, alpn=(offer,)))
    script.server(initial(Close(0x178), dcid=CLIENT_ID))
    assert found(script, "client exited with 1", after_s=0, client=Ending(1)).startswith(side)


def test_an_error_that_crosses_the_clients_own_close_is_not_put_down_to_the_client():
    script = asked().server(one_rtt(ack(0), HANDSHAKE_DONE, stream(0, BODY)))
    script.client(one_rtt(Close(0))).server(one_rtt(Close(0xA)))
    symptom = "server closed with transport error 0xa (right capture, frame 7)"
    assert found(script, symptom, after_s=0, client=Ending(0)).endswith(f"fault: the {symptom}")


def test_wrong_bytes_are_traced_to_the_side_that_made_them():
    differs = "download 'quiet-river' has the right size (1,024 bytes) but differs"
    for body, start in ((BODY, "client got every file"), (b"x" * 1024, "server did not send the")):
        script = asked().server(one_rtt(ack(0), HANDSHAKE_DONE, stream(0, body)))
        assert found(script, differs, after_s=0, client=Ending(0)).startswith(start)


def test_a_crash_is_quoted_from_the_console_or_from_a_log():
    script = probing(Script().hello(), "client", kind=initial, size=1200)
    quoted = """said "thread 'main' panicked at src/main.rs:7:5: no keys" on its console; """
    assert quoted in found(script, server=Ending(output=PANIC))
    reason = found(script, server=Ending(logs={"stderr.log": TRACEBACK.format("AssertionError")}))
    assert (
        'server crashed, and said "AssertionError (at tls.py:1900)" in /logs/stderr.log' in reason
    )


def test_a_client_that_panics_over_a_silent_server_is_not_blamed():
    ending = Ending(101, PANIC)
    assert found(half_served(), "client exited with 101", client=ending).startswith("server fell")
    reason = found(half_served(), "client exited with 101", after_s=0, client=ending)
    assert reason.startswith("client crashed")


def test_without_captures_only_a_crash_names_a_side():
    def direct(**endings):
        endings = {"server": Ending(), "client": Ending(1)} | endings
        scene = Scene(
            "transfer", endings, Script().evidence(), (), 0, "a direct link has no capture"
        )
        return diagnose("client exited with 1", scene)[1].side

    assert direct() is None
    assert direct(client=Ending(1, TRACEBACK.format("ConnectionError"))) is None
    assert direct(client=Ending(1, TRACEBACK.format("KeyError: 3"))) == "client"
    assert direct(server=Ending(output=PANIC)) == "server"


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("x\npanic: nil map\n\ngoroutine 1 [running]:", "panic: nil map"),
        (
            "s: a.c:3: f: Assertion `n > 0' failed.\nAborted",
            "s: a.c:3: f: Assertion `n > 0' failed.",
        ),
        (
            "terminate called after throwing 'E'\n  what():  bad",
            "terminate called after throwing 'E' what(): bad",
        ),
        ("run.sh: line 9: 17 Segmentation fault", "run.sh: line 9: 17 Segmentation fault"),
        (TRACEBACK.format("KeyboardInterrupt"), ""),
        ("handshake failed\nassertions are enabled", ""),
    ],
)
def test_the_line_that_matters(output, line):
    assert telling_line(output) == line
