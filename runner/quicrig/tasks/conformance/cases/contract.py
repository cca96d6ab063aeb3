"""The small cells in which an image shows how it keeps the contract."""

import secrets
from dataclasses import replace

from quicrig.checks import require_files, require_transfer
from quicrig.evidence import Evidence
from quicrig.planning.catalog import load_tests
from quicrig.testcase import KiB, MiB, TestCase, Verdict

_BUILT_IN = load_tests()


def check_simulated(evidence: Evidence) -> Verdict:
    return Verdict(warnings=require_transfer(evidence))


def check_direct(evidence: Evidence) -> Verdict:
    if evidence.client.is_tuned:
        return _BUILT_IN["bulkgoodput"].check(evidence)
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


def _shortened(name: str, **settings: str) -> TestCase:
    test = _BUILT_IN[name]
    return replace(
        test,
        name=f"contract-{name}",
        abbreviation=f"contract-{name}",
        files=(4 * MiB,) if test.files else (),
        repetitions=1,
        perf=test.perf and replace(test.perf, settings={**test.perf.settings, **settings}),
    )


_NONSENSE = f"unknown-{secrets.token_hex(4)}"
_DIRECT = replace(_case("direct"), check=check_direct, files=(4 * MiB,), scenario=None)

TESTS = [
    _case("handshake", "handshake"),
    _case("transfer"),
    _case("http3", "http3"),
    replace(_case("ipv6"), host="server6"),
    replace(_case("unknown-server"), server_testcase=_NONSENSE),
    replace(_case("unknown-client", _NONSENSE), server_testcase="transfer"),
    # With no host, REQUESTS is empty. That is how upstream asks whether a client complies.
    replace(_case("unknown-without-urls", _NONSENSE), server_testcase="transfer", host=""),
    _DIRECT,
    replace(_DIRECT, name="contract-direct6", abbreviation="contract-direct6", host="server6"),
    _shortened("bulkgoodput"),
    _shortened("bulkupload"),
    _shortened("requestrate", duration="0.3"),
    _shortened("latency", duration="0.3", load="1000"),
    _shortened("handshakerate", duration="0.3", resume="on"),
    _shortened("idlememory", duration="0.6", connections="200"),
]
