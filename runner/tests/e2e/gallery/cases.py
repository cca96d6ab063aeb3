"""Which test must catch which fault, and in what words."""

from dataclasses import dataclass

from e2e.gallery.harness import CORRECT
from quicrig.planning.catalog import load_tests

# CI has five minutes for the gallery, on any machine: the first cases of the quick tests.
_CASES_IN_CI = 5
_SLOW_TESTS = {
    *("handshakeloss", "handshakecorruption", "crosstraffic", "goodput", "blackhole"),
    *("rebind-port", "rebind-addr", "transfer", "transferloss", "transfercorruption"),
}
_UNDECRYPTED = "do not decrypt"
_NOT_CARRIED = "QUIC did not carry"
_FALSE_ACK = "which had not reached it intact"
_TWO_PACKETS = "packets under the number"
_OVER_LIMIT = "bytes after receiving"
_NO_FINISHED = "client never sent its Finished"

# By test and fault, a part of the reason why it fails.
_FAILURES = {
    "handshake": {
        "never-finishes": _NO_FINISHED,
        "closes-with-protocol-violation": "client closed with transport error 0xa",
        "wrong-key-label": _UNDECRYPTED,
        "program-missing": "because a command is missing",
        "no-handshake-done": "never sent HANDSHAKE_DONE",
        "unpadded-client-initials": "client sent an Initial in a datagram of",
        "unpadded-server-initials": "server sent an ack-eliciting Initial in a datagram of",
        "short-first-id": "first destination connection ID has 4 bytes",
        "no-initial-source-id": "client's initial_source_connection_id is missing",
        "wrong-original-id": "server's original_destination_connection_id is 0000000000000000",
        "no-alpn": "named no application protocol",
        "legacy-session-id": "has a legacy_session_id",
        "server-closes-with-an-error": "server closed with transport error 0x3",
        "unasked-retry": "server sent a Retry",
        "false-key-log": _UNDECRYPTED,
        "wrong-header-protection": _UNDECRYPTED,
        "wrong-initial-salt": "Initial packets do not decrypt",
        "wrong-handshake-keys": "Handshake packets do not decrypt",
        "constant-nonce": "1-RTT packets do not decrypt",
        "header-not-authenticated": "1-RTT packets do not decrypt",
        "files-over-plain-udp": _NOT_CARRIED,
        "falls-back-to-tcp": "completed no handshake",
        "only-tcp": "client sent no UDP datagram",
    },
    "transfer": {
        "stream-window-ignored": "bytes on stream",
        "connection-window-ignored": "bytes on all streams",
        "window-ignored-until-raised": "when the client had allowed 65,536",
        "connection-for-each-file": "client completed 3 handshakes",
        "last-tenth-over-tcp": _NOT_CARRIED,
        "nonce-wraps": _UNDECRYPTED,
    },
    "longrtt": {"unpadded-probes": "client sent an Initial in a datagram of"},
    "chacha20": {
        "aes-in-place-of-chacha20": _UNDECRYPTED,
        "aes-header-protection": _UNDECRYPTED,
        "chooses-aes": "instead of ChaCha20",
        "rare-wrong-nonce": _UNDECRYPTED,
    },
    "multiplexing": {
        "stream-limit-ignored": "when the server had allowed 200",
        "streams-opened-ahead-of-the-limit": "when the server had allowed 10 ",
        "stream-limit-never-binds": "initial_max_streams_bidi is 5,000",
        "all-files-on-one-stream": "each on a stream of its own",
    },
    "retry": {
        "wrong-retry-tag": "wrong integrity tag",
        "no-retry-source-id": "retry_source_connection_id is missing",
        "wrong-retry-source-id": "retry_source_connection_id is 0000000000000000",
        "retry-keeps-the-id": "has the client's destination connection ID as its source",
        "empty-retry-token": "Retry with no token",
        "packet-number-reset": "client sent packet number 0 after the Retry",
        "token-cut-short": "carries the token",
        "token-sent-once": "left the Retry's token out",
        "retry-source-ignored": "did not take the Retry's source connection ID",
        "retry-for-show": "carries the token",
    },
    "resumption": {
        "ticket-not-offered": "did not offer it",
        "ticket-declined": "declined the session ticket",
        "certificate-on-resumption": "sent its certificate on the resumed connection",
        "all-files-on-the-first-connection": "fetched none of the files",
        "later-connections-fetch-decoys": "fetched none of the files",
    },
    "zerortt": {
        "resumed-without-finished": _NO_FINISHED,
        "only-a-ping-in-0rtt": "fetched none of the files",
        "later-connections-fetch-decoys": "fetched none of the files",
        "one-request-in-0rtt": "39 files on the first connection",
        "requests-wait-for-1rtt": "bytes of requests outside 0-RTT",
        "early-data-rejected": "rejected the client's 0-RTT",
        "early-data-dropped": "acknowledged none of it",
        "wrong-early-data-size": "max_early_data_size of 0x4000",
        "limits-lowered-for-0rtt": "lowered its initial_max_data",
        "wrong-early-keys": "0-RTT packets do not decrypt",
    },
    "http3": {
        "files-over-tcp": _NOT_CARRIED,
        "decoy-of-the-right-size": _NOT_CARRIED,
        "greased-stream-for-control": "opened no HTTP/3 control stream",
        "no-settings": "does not begin with SETTINGS",
        "settings-come-second": "does not begin with SETTINGS",
        "http2-setting": "HTTP/2's setting 0x4",
        "two-control-streams": "a second control stream",
        "control-stream-closed": "closed its control stream",
        "http09-behind-h3": "does not begin with a HEADERS frame",
        "response-without-headers": "does not begin with a HEADERS frame",
        "h3-offered-but-not-chosen": "server chose ALPN hq-interop",
    },
    "blackhole": {
        "reconnects-after-silence": "handshakes, and this test takes exactly 1",
        "server-never-backs-off": "did not back off",
    },
    "keyupdate": {
        "key-phase-without-new-keys": _UNDECRYPTED,
        "wrong-update-label": _UNDECRYPTED,
        "header-key-updated-too": _UNDECRYPTED,
        "server-keeps-its-keys": "server kept its old keys",
        "server-returns-to-old-keys": "RFC 9001",
        "updates-before-confirmation": "before the handshake was confirmed",
        "updates-only-to-close": "too late for the server to answer",
        "updates-twice-at-once": "before the last update was acknowledged",
    },
    "ecn": {
        "ect0-reported-as-ect1": "client reported a count of 0",
        "ecn-counts-stay-zero": "server reported a count of 0",
        "ecn-counts-stick": "client reported a count of 10",
        "ecn-counts-inflated": "had arrived",
        "congestion-made-up": "client reported a count of",
        "ecn-counts-shared": "had arrived",
        "ecn-counts-only-in-the-handshake": "server reported no count",
        "marks-not-read": "had arrived",
        "marks-congestion": "which only routers may set",
    },
    "amplificationlimit": {
        "no-amplification-limit": _OVER_LIMIT,
        "amplifies-almost-four-times": _OVER_LIMIT,
        "amplifies-a-little-more": _OVER_LIMIT,
        "probes-beyond-the-limit": _OVER_LIMIT,
        "sends-only-its-own-certificate": "where the whole chain",
    },
    "handshakeloss": {"finishes-one-handshake": "fetched 50 files on one connection"},
    "transferloss": {
        "client-acknowledges-gaps": _FALSE_ACK,
        "packet-numbers-reused": _TWO_PACKETS,
    },
    "handshakecorruption": {
        "all-files-on-the-first-connection": "fetched 50 files on one connection"
    },
    "transfercorruption": {
        "client-acknowledges-gaps": _FALSE_ACK,
        "server-acknowledges-gaps": _FALSE_ACK,
    },
    "ipv6": {"uses-ipv4": "over IPv4", "only-shakes-hands-over-ipv6": "over IPv4"},
    "v2": {
        "version-2-never-offered": "did not list version 2",
        "client-omits-version-information": "did not list version 2",
        "server-omits-version-information": "server sent no version_information",
        "wrong-chosen-version": "as chosen",
        "begins-in-version-2": "not in version 1",
        "stays-in-version-1": "server stayed in version 1",
        "version-1-labels": _UNDECRYPTED,
        "version-1-salt": _UNDECRYPTED,
        "acknowledges-with-version-1-keys": "client's Initial packets of version 2 do not decrypt",
        "version-1-packet-types": "never sent its Finished",
    },
    "rebind-port": {
        "no-path-challenge": "server sent no PATH_CHALLENGE",
        "constant-challenge": "the same PATH_CHALLENGE on two paths",
    },
    "rebind-addr": {
        "challenges-only-the-first-move": "server sent no PATH_CHALLENGE",
        "wrong-path-response": "client answered no PATH_CHALLENGE",
        "floods-the-new-path": "before it was validated",
    },
    "connectionmigration": {
        "no-path-challenge": "server sent no PATH_CHALLENGE",
        "moves-without-validating": "without a PATH_CHALLENGE",
        "moves-before-the-response": "before its PATH_CHALLENGE was answered",
        "moves-before-confirmation": "before the handshake was confirmed",
        "client-responds-on-the-old-path": "client answered a PATH_CHALLENGE on the path",
        "server-responds-on-the-old-path": "server answered a PATH_CHALLENGE on the path",
        "client-keeps-its-id": "client used connection ID",
        "server-keeps-its-id": "server used connection ID",
        "server-stays-at-its-first-address": "never moved to the preferred address",
    },
    "versionnegotiation": {
        "crashes-on-negotiation": "after a crash (SIGSEGV)",
        "negotiation-to-the-wrong-id": "does not echo the client's source connection ID",
        "negotiation-ids-not-swapped": "instead of the client's destination ID",
        "lists-the-refused-version": "the version that it refuses",
        "lists-no-version": "lists nothing",
        "lists-only-a-reserved-version": "and not version 1",
        "negotiation-ignored": "went on with the version that the server had refused",
        "hangs-on-negotiation": "client did not finish",
    },
    "goodput": {"last-tenth-over-tcp": _NOT_CARRIED},
    "crosstraffic": {"last-tenth-over-tcp": _NOT_CARRIED},
    "bulkgoodput": {
        "files-over-tcp": "TCP segments from the link",
        "falls-back-to-tcp": "TCP segments from the link",
        "wrong-byte-count": "client received 8,388,609 bytes",
        "time-understated": "its interface was receiving for",
    },
}
# The endpoint may do this, but the test's subject then goes untested.
_UNTESTED = {
    "handshake": {"no-key-log": "only decryption can show"},
    "amplificationlimit": {"retry-lifts-the-limit": "with a Retry"},
    "connectionmigration": {
        "preferred-address-ignored": "client sent nothing to the server's preferred address",
        "only-probes-the-preferred-address": "stayed away",
    },
}
# A figure that would bear the wrong label is not recorded.
_MISLABELLED = {
    "bulkgoodput": {
        "sockets-reported-as-dpdk": "kernel",
        "sockets-reported-as-xdp": "kernel",
    }
}
# The gallery's endpoint has no workloads, so test_perf.py has their faults.
TESTS = [name for name, test in load_tests().items() if not test.perf]
_PASSES = {test: {CORRECT: ""} for test in TESTS}
_PASSES["retry"] |= {"new-hello-after-retry": ""}
_PASSES["bulkgoodput"] |= {"true-report": ""}


@dataclass(frozen=True)
class Case:
    test: str
    # `CORRECT`, or the name of a fault.
    endpoint: str
    outcome: str
    reason: str
    is_in_ci: bool


_BY_OUTCOME = {
    "passed": _PASSES,
    "failed": _FAILURES,
    "unsupported": _UNTESTED,
    "error": _MISLABELLED,
}
CASES = [
    Case(test, endpoint, outcome, reason, test not in _SLOW_TESTS and position < _CASES_IN_CI)
    for outcome, tests in _BY_OUTCOME.items()
    for test, endpoints in tests.items()
    for position, (endpoint, reason) in enumerate(endpoints.items())
]
