"""The small cells in which an image shows how it keeps the contract."""

import secrets
from dataclasses import replace

from quicrig.checks import require_files, require_transfer
from quicrig.evidence import Evidence
from quicrig.planning.catalog import load_tests
from quicrig.testcase import KiB, MiB, TestCase, Verdict


def check_simulated(evidence: Evidence) -> Verdict:
    return Verdict(warnings=require_transfer(evidence))


def check_direct(evidence: Evidence) -> Verdict:
    if evidence.client.is_tuned:
        return load_tests()["bulkgoodput"].check(evidence)
    # A stock client could be timed only with a far larger file.
    require_files(evidence)
    return Verdict()


def _case(name: str, testcase: str = "transfer") -> TestCase:
    return TestCase(
        name=f"contract-{name}",
        abbreviation=f"contract-{name}",
        description="A part of `quicrig stack check`.",
        check=check_simulated,
        files=(KiB,) if testcase == "handshake" else (KiB, 10 * KiB, 100 * KiB),
        testcase=testcase,
        expected_s=0.3,
    )


_NONSENSE = f"unknown-{secrets.token_hex(4)}"

TESTS = [
    _case("handshake", "handshake"),
    _case("transfer"),
    _case("http3", "http3"),
    replace(_case("ipv6"), host="server6"),
    replace(_case("unknown-server"), server_testcase=_NONSENSE),
    replace(_case("unknown-client", _NONSENSE), server_testcase="transfer"),
    # With no host, REQUESTS is empty. That is how upstream asks whether a client complies.
    replace(_case("unknown-without-urls", _NONSENSE), server_testcase="transfer", host=""),
    replace(_case("direct"), check=check_direct, files=(4 * MiB,), scenario=None),
]
