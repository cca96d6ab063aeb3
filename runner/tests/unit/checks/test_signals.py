"""keyupdate and ecn."""

from dataclasses import replace

import pytest

from quicrig.testcase import MiB
from quicrig.trace import (
    Ecn,
    EcnCounts,
    Trace,
)
from support.traces import (
    HANDSHAKE_DONE,
    Script,
    ack,
    fails,
    handshake,
    is_inconclusive,
    one_rtt,
    passes,
    undecrypted,
    warns,
)


def test_key_update():
    updated = one_rtt(key_phase=1)
    passes("keyupdate", Script().connect().client(updated).server(updated))
    fails("keyupdate", Script().connect().server(updated), "client never updated its keys")
    fails("keyupdate", Script().connect().client(updated), "client updated its keys too late")
    script = Script().connect().client(updated).server(one_rtt())
    fails("keyupdate", script, "server sent nothing with new keys")
    script = Script().connect().client(updated).server(undecrypted(updated))
    is_inconclusive("keyupdate", script, "cannot tell whether server sent nothing")
    passes("keyupdate", script.server(updated))
    script = Script().connect().server(one_rtt(size=2 * MiB)).client(updated).server(updated)
    warns("keyupdate", script, "not within the first megabyte")


def test_the_server_acknowledges_an_update_with_new_keys():
    script = Script().connect().client(one_rtt(key_phase=1)).server(one_rtt(ack((0, 1))))
    fails("keyupdate", script.server(one_rtt(key_phase=1)), "server kept its old keys")


def test_an_update_waits_for_confirmation():
    script = Script().hello().flight().finish().client(one_rtt(key_phase=1))
    fails("keyupdate", script.fetch(), "before the handshake was confirmed")


def test_a_second_update_waits_for_an_acknowledgement():
    def updated_twice(acknowledgement):
        script = Script().connect().client(one_rtt(key_phase=1))
        return script.server(one_rtt(acknowledgement, key_phase=1)).client(one_rtt(key_phase=0))

    passes("keyupdate", updated_twice(ack((0, 1))))
    fails("keyupdate", updated_twice(ack(0)), "client updated its keys again before")


def marking(counts=(0, 3, 0), client=Ecn.ECT0, server=Ecn.ECT1, acknowledged=(0, 2)):
    """After the handshake, the client receives three marked packets and the server one."""
    script = Script().hello().flight().finish()
    script.ecn = {"client": client, "server": server}
    script.fetch().server(one_rtt(ack(0, ecn=EcnCounts(1, 0, 0))))
    script.server(one_rtt(HANDSHAKE_DONE))
    return script.client(one_rtt(ack(acknowledged, ecn=counts and EcnCounts(*counts))))


def test_ecn():
    passes("ecn", marking())
    fails("ecn", marking(client=Ecn.NOT_ECT), "client marked none of its 4")
    fails("ecn", marking(server=Ecn.NOT_ECT), "server marked none of its 4")
    fails("ecn", marking(server=Ecn.CE), "server marked 3 of its datagrams CE")
    fails("ecn", marking(None), "client received 3 ECN-marked datagrams but sent no")


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ((0, 0, 0), "a count of 0 for 1-RTT packets marked ECT(1), but it acknowledged 3"),
        ((0, 2, 0), "a count of 2 for 1-RTT packets marked ECT(1), but it acknowledged 3"),
        ((3, 0, 0), "a count of 3 for 1-RTT packets marked ECT(0), but only 0 had arrived"),
        ((0, 4, 0), "a count of 4 for 1-RTT packets marked ECT(1), but only 3 had arrived"),
        ((0, 3, 1), "a count of 1 for 1-RTT packets marked CE"),
    ],
)
def test_the_counts_must_agree_with_the_marks(counts, reason):
    fails("ecn", marking(counts), reason)


def test_a_count_may_include_packets_that_are_not_acknowledged_yet():
    for count in (2, 3):
        passes("ecn", marking((0, count, 0), acknowledged=(0, 1)))


def test_counts_must_not_stop():
    fails("ecn", marking().client(one_rtt(ack((0, 2)))), "client reported no count for 1-RTT")


def test_each_packet_number_space_has_its_own_counts():
    script = marking().client(handshake(ack(0, ecn=EcnCounts(0, 3, 0))))
    fails("ecn", script, "for Handshake packets marked ECT(1), but only 0 had arrived")


def test_a_link_that_clears_marks_is_our_fault():
    script = marking()
    bleached = (replace(d, ecn=Ecn.NOT_ECT) if d.sender == "client" else d for d in script.right)
    evidence = script.evidence(right=Trace(tuple(bleached)))
    is_inconclusive("ecn", evidence, "none of the client's ECN marks")
