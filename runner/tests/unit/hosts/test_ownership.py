import dataclasses

import pytest

from quicrig.hosts.ownership import Owner


@pytest.mark.parametrize(
    ("changes", "is_alive"),
    [
        ({}, True),
        ({"started": "1"}, False),
        ({"pid": "99999999"}, False),
        ({"boot": "an earlier one"}, False),
        ({"boot": "another", "machine": "another"}, None),
        ({"pid_namespace": "1"}, None),
    ],
)
def test_a_run_counts_as_dead_only_where_that_can_be_seen(changes, is_alive):
    me = Owner.this_process()
    assert me.sees_alive(dataclasses.replace(me, **changes).label()) is is_alive
