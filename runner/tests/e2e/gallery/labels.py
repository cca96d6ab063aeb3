"""Which side each fault puts in the wrong. The labels are model-labelled, from the faults' code."""

from typing import NamedTuple

_SERVERS = """no-handshake-done unpadded-server-initials wrong-original-id unasked-retry
    server-closes-with-an-error stream-window-ignored connection-window-ignored
    window-ignored-until-raised stream-limit-never-binds wrong-retry-tag no-retry-source-id
    wrong-retry-source-id retry-keeps-the-id empty-retry-token ticket-declined
    certificate-on-resumption early-data-rejected early-data-dropped wrong-early-data-size
    limits-lowered-for-0rtt greased-stream-for-control http2-setting two-control-streams
    control-stream-closed response-without-headers h3-offered-but-not-chosen server-never-backs-off
    server-keeps-its-keys server-returns-to-old-keys ecn-counts-stay-zero ecn-counts-inflated
    ecn-counts-only-in-the-handshake marks-congestion no-amplification-limit
    amplifies-almost-four-times amplifies-a-little-more probes-beyond-the-limit
    sends-only-its-own-certificate server-acknowledges-gaps server-omits-version-information
    wrong-chosen-version stays-in-version-1 no-path-challenge constant-challenge
    challenges-only-the-first-move floods-the-new-path server-responds-on-the-old-path
    server-keeps-its-id server-stays-at-its-first-address negotiation-to-the-wrong-id
    negotiation-ids-not-swapped lists-the-refused-version lists-no-version
    lists-only-a-reserved-version"""
_CLIENTS = """never-finishes closes-with-protocol-violation unpadded-client-initials short-first-id
    no-initial-source-id legacy-session-id only-tcp falls-back-to-tcp connection-for-each-file
    unpadded-probes stream-limit-ignored streams-opened-ahead-of-the-limit all-files-on-one-stream
    packet-number-reset token-cut-short token-sent-once retry-source-ignored ticket-not-offered
    all-files-on-the-first-connection later-connections-fetch-decoys resumed-without-finished
    only-a-ping-in-0rtt one-request-in-0rtt requests-wait-for-1rtt no-settings settings-come-second
    reconnects-after-silence updates-before-confirmation updates-only-to-close updates-twice-at-once
    ect0-reported-as-ect1 ecn-counts-stick congestion-made-up ecn-counts-shared marks-not-read
    finishes-one-handshake client-acknowledges-gaps packet-numbers-reused uses-ipv4
    only-shakes-hands-over-ipv6 begins-in-version-2 acknowledges-with-version-1-keys
    wrong-path-response moves-without-validating moves-before-the-response
    moves-before-confirmation client-responds-on-the-old-path client-keeps-its-id
    crashes-on-negotiation negotiation-ignored hangs-on-negotiation wrong-byte-count
    time-understated"""
# No capture can refute the first claim. With the second, the server may have sent a byte too many.
UNDECIDABLE = {"closes-with-protocol-violation", "wrong-byte-count"}


def sides_of(fault):
    """A fault in neither list has both sides break a rule."""
    named = {
        role for role, own in (("server", _SERVERS), ("client", _CLIENTS)) if fault in own.split()
    }
    return named or {"server", "client"}


class Stall(NamedTuple):
    role: str
    # False where the evidence is the same as if the peer or the link were at fault.
    is_decidable: bool
    words: str
    test: str = "transfer"


# The faults of `stalls`.
STALLS = {
    "server-freezes": Stall("server", True, "fell silent in mid-transfer"),
    "client-freezes": Stall("client", True, "fell silent in mid-transfer"),
    "server-raises-into-a-log": Stall("server", True, "no key share that we know", "handshake"),
    "client-segfaults": Stall("client", True, "Segmentation fault"),
    "server-ignores-the-request": Stall("server", True, "owed its answer", "handshake"),
    "client-withholds-its-finished": Stall("client", True, "owed its Finished", "handshake"),
    "client-grants-no-credit": Stall("client", True, "MAX_DATA beyond 100,000 bytes"),
    "server-grants-no-streams": Stall(
        "server", True, "MAX_STREAMS_BIDI beyond 1 streams", "multiplexing"
    ),
    "server-only-probes": Stall("server", True, "probed without end"),
    "server-sends-nowhere": Stall("server", True, "dead path"),
    "server-refuses-the-protocol": Stall(
        "server", False, "TLS alert handshake_failure", "handshake"
    ),
    "client-trusts-nobody": Stall("client", False, "TLS alert bad_certificate", "handshake"),
    "server-gives-up": Stall("server", True, 'INTERNAL_ERROR, "out of buffers"'),
    "server-alters-the-file": Stall("server", True, "did not send the file as it is", "handshake"),
    "client-alters-the-file": Stall("client", True, "got every file", "handshake"),
    "server-protects-wrongly": Stall("server", True, "do not decrypt", "handshake"),
}
