"""Key logs, and what a check says when they lack a secret."""

from dataclasses import replace

from quicrig.trace.keylog import clean_keylog, logged_secrets, with_lacking_secrets
from support.traces import SECRET_LABELS, Script, is_inconclusive, is_unsupported, undecrypted

RANDOM, SECRET = "ab" * 32, "cd" * 32


def test_each_secret_stands_once_under_its_present_label():
    old = f"\ufeffQUIC_CLIENT_TRAFFIC_SECRET_0 {RANDOM.upper()} {SECRET}\r\n# a comment\n"
    new = f"CLIENT_TRAFFIC_SECRET_0 {RANDOM} {SECRET}\n"
    assert clean_keylog(old.encode()) == clean_keylog(old.encode(), new.encode(), b"\xff") == new
    assert logged_secrets(new) == {bytes.fromhex(RANDOM): {"CLIENT_TRAFFIC_SECRET_0"}}


def without_one_rtt(labels):
    evidence = Script().connect().fetch().evidence()

    def closed(datagram):
        packets = (undecrypted(p) if p.version is None else p for p in datagram.packets)
        return replace(datagram, packets=tuple(packets))

    secrets = dict.fromkeys(evidence.secrets, frozenset(labels))
    left, right = (
        with_lacking_secrets(replace(trace, datagrams=tuple(map(closed, trace))), secrets)
        for trace in (evidence.left, evidence.right)
    )
    return replace(evidence, left=left, right=right, secrets=secrets)


def test_a_check_that_needs_an_unlogged_secret_is_unsupported_and_no_error():
    partial = [label for label in SECRET_LABELS if "HANDSHAKE" in label]
    is_unsupported(
        "keyupdate", without_one_rtt(partial), "CLIENT_TRAFFIC_SECRET_0 to SSLKEYLOGFILE"
    )
    is_inconclusive("keyupdate", without_one_rtt(SECRET_LABELS), "a key log may be wrong")
