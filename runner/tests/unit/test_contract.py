"""What an endpoint's container is given."""

import dataclasses

import pytest

from quicrig import contract
from quicrig.attach import Needs
from quicrig.stacks import Declaration, Stack
from support.cells import one_cell

UPSTREAMS_LOGS = ("/logs/keys.log", "/logs/qlog/")


@pytest.mark.parametrize(
    ("declared", "test", "logs"),
    [
        ({}, "bulkgoodput", UPSTREAMS_LOGS),
        ({"logs": "required"}, "bulkgoodput", UPSTREAMS_LOGS),
        ({"logs": "Optional"}, "bulkgoodput", ("", "")),
        ({"logs": "optional"}, "goodput", UPSTREAMS_LOGS),
        ({"datapaths": "udp"}, "bulkgoodput", ("", "")),
        ({"datapaths": "udp"}, "handshake", UPSTREAMS_LOGS),
    ],
)
def test_only_an_image_that_can_do_without_logs_is_given_none(declared, test, logs):
    stack = Stack(Declaration(format=1, **declared).entry("mine"))
    cell = dataclasses.replace(one_cell(test=test), server=stack)
    given = contract.variables(cell, "server", (), Needs(), {})
    assert (given["SSLKEYLOGFILE"], given["QLOGDIR"]) == logs
