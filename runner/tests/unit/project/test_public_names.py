"""The names that test authors were shown in the release c3826a9 stay where they were."""

import ast
import importlib

import pytest

from quicrig.basics import resources

SHOWN = {
    "quicrig.checks": """cite close_warnings established missing path_of peer_of received
        require_captures require_connections require_files require_keys require_tls
        require_transfer require_validated_paths require_version_1 sent server_paths""",
    "quicrig.evidence": "Content Endpoint Evidence LinkCounters ROLES Role Transfer",
    "quicrig.results": "EndpointSample Sample",
    "quicrig.testcase": "Failed GiB Inconclusive KiB LINK_OPTIONS MiB TestCase Unsupported Verdict",
    "quicrig.trace": """Ack Crypto Datagram Ecn FrameType OtherFrame PacketType PathChallenge Stream
        TlsMessage Trace VERSION_1 VERSION_2 version_name""",
    "quicrig.trace.tls": "CHACHA20_POLY1305 CIPHER_SUITES cipher_suite_name",
}


@pytest.mark.parametrize("name", SHOWN)
def test_a_module_offers_them(name):
    module = importlib.import_module(name)
    assert set(SHOWN[name].split()) <= set(module.__all__) <= set(vars(module))


def test_the_built_in_tests_are_examples_that_use_only_what_is_offered():
    imports = [
        node
        for file in resources.TESTCASES.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("quicrig")
    ]
    assert {node.module for node in imports} == set(SHOWN)
    for node in imports:
        assert {name.name for name in node.names} <= set(
            importlib.import_module(node.module).__all__
        )
