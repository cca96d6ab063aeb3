"""Opening a connection: plainly, over a long path, and with one cipher."""

from quicrig.checks import (
    cite,
    connections_of,
    established,
    require_padded_initials,
    require_sound_hellos,
    require_tls,
    require_transfer,
    require_true_acknowledgements,
    sent,
)
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import Failed, Inconclusive, KiB, MiB, TestCase, Verdict
from quicrig.trace import PacketType, TlsMessage
from quicrig.trace.tls import CHACHA20_POLY1305, CIPHER_SUITES, cipher_suite_name

LONG_DELAY_MS = 750
# Initial packets that follow the first within this time are more of the same flight.
FIRST_FLIGHT_S = 0.1


def require_handshake(evidence: Evidence, *padding: Role) -> tuple[str, ...]:
    warnings = require_transfer(evidence)
    (connection,) = connections_of(evidence)
    for role in padding:
        require_padded_initials(connection, role)
    require_sound_hellos(connection)
    return warnings


def check_handshake(evidence: Evidence) -> Verdict:
    warnings = require_handshake(evidence, *ROLES)
    if retries := sent(evidence, "server").holding(PacketType.RETRY).datagrams:
        raise Failed(
            "server sent a Retry, which TESTCASE=handshake rules out "
            f"({cite('server', retries[0])})"
        )
    return Verdict(warnings=warnings)


def check_long_rtt(evidence: Evidence) -> Verdict:
    # The client's probes are this test's subject.
    warnings = require_handshake(evidence, "client")
    initials = sent(evidence, "client").holding(PacketType.INITIAL).datagrams
    answers = evidence.left.sent_by("server").datagrams
    start_s = initials[0].unix_s
    rtt_s = answers[0].unix_s - start_s
    if rtt_s < 0.95 * 2 * LONG_DELAY_MS / 1000:
        raise Inconclusive(
            f"the link's round trip took {rtt_s * 1000:,.0f} ms instead of "
            f"{2 * LONG_DELAY_MS:,} ({cite('client', initials[0], answers[0])})"
        )
    if not any(FIRST_FLIGHT_S < datagram.unix_s - start_s < rtt_s for datagram in initials):
        warnings += (
            f"client waited {rtt_s:.1f} s for an answer without sending a probe, which is due "
            f"after about 1 s ({cite('client', initials[0], answers[0])}; RFC 9002 6.2.2)",
        )
    return Verdict(warnings=warnings)


def check_chacha20(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    (connection,) = established(evidence.left)
    offer = require_tls(connection, "client", TlsMessage.CLIENT_HELLO).cipher_suites
    choice = require_tls(connection, "server", TlsMessage.SERVER_HELLO).cipher_suites
    # GREASE values and signalling suites can never be chosen.
    others = [suite for suite in offer if suite in CIPHER_SUITES and suite != CHACHA20_POLY1305]
    other_names = ", ".join(map(cipher_suite_name, others))
    where = cite("client", connection.datagrams[0], connection.sent_by("server").datagrams[0])
    if CHACHA20_POLY1305 not in offer:
        raise Failed(f"client offered {other_names} but not ChaCha20 ({where}; RFC 9001 5.3)")
    if choice != (CHACHA20_POLY1305,):
        cause = ", which the client should not have offered" if set(choice) <= set(offer) else ""
        raise Failed(
            f"server chose {', '.join(map(cipher_suite_name, choice))}{cause}, "
            f"instead of ChaCha20 ({where})"
        )
    require_true_acknowledgements(evidence, *connections_of(evidence))
    if others:
        warnings += (f"client offered {other_names} besides ChaCha20 ({where})",)
    return Verdict(warnings=warnings)


TESTS = [
    TestCase(
        name="handshake",
        abbreviation="H",
        description="The handshake completes without a Retry, and a small file arrives.",
        check=check_handshake,
        files=(KiB,),
        testcase="handshake",
        expected_s=0.2,
    ),
    TestCase(
        name="longrtt",
        abbreviation="LR",
        description="The handshake completes when a round trip takes 1.5 s.",
        check=check_long_rtt,
        files=(KiB,),
        scenario=f"simple-p2p --delay={LONG_DELAY_MS}ms --bandwidth=10Mbps --queue=25",
        testcase="handshake",
        expected_s=4,
    ),
    TestCase(
        name="chacha20",
        abbreviation="C20",
        description="A transfer completes with ChaCha20-Poly1305 as its cipher.",
        check=check_chacha20,
        files=(3 * MiB,),
        testcase="chacha20",
        expected_s=3,
    ),
]
