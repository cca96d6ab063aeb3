"""rebind-port, rebind-addr and connectionmigration."""

from dataclasses import replace

import pytest

from quicrig.evidence import LinkReport
from quicrig.trace import (
    Ack,
    Address,
    PathChallenge,
    PathResponse,
    Stream,
)
from support.traces import (
    CLIENT,
    CLIENT_ID,
    SERVER,
    SERVER_FLIGHT,
    SERVER_ID,
    Script,
    fails,
    is_inconclusive,
    is_unsupported,
    one_rtt,
    passes,
    undecrypted,
    warns,
)

REBOUND = LinkReport(rebindings_unix_s=(1001.0,))
NEW_PORT = Address(CLIENT.host, 7)
NEW_HOST, THIRD_HOST = Address("193.167.0.7", 7), Address("193.167.0.8", 8)
PREFERRED = Address(SERVER.host, 4433)
DATA = one_rtt(Stream(3, 0, 1000))
BOTH = pytest.mark.parametrize("name", ["rebind-port", "rebind-addr"])


def rebind(script, outside=NEW_HOST):
    script.outside = outside
    return script.client(one_rtt())


def validate(script, challenge=b"12345678", response=b"12345678"):
    return script.server(one_rtt(PathChallenge(challenge))).client(one_rtt(PathResponse(response)))


def rebound(script):
    return script.evidence(link=REBOUND)


@BOTH
def test_rebinding(name):
    passes(name, rebound(validate(rebind(Script().connect()))))
    fails(name, rebound(rebind(Script().connect())), "never sent to the client's new address")
    script = rebind(Script().connect()).server(DATA)
    fails(name, rebound(script), "server sent no PATH_CHALLENGE on the new path")
    script = validate(rebind(Script().connect()), response=b"87654321")
    fails(name, rebound(script), "client answered no PATH_CHALLENGE")


@BOTH
def test_the_challenge_may_come_late_and_be_repeated(name):
    script = rebind(Script().connect()).server(DATA)
    script.server(one_rtt(PathChallenge(b"was lost")), lost=True)
    fails(name, rebound(script), "server sent no PATH_CHALLENGE that arrived")
    passes(name, rebound(validate(script)))


@BOTH
def test_every_path_is_validated_unless_the_transfer_ends_first(name):
    script = rebind(validate(rebind(Script().connect())), THIRD_HOST).server(DATA)
    passes(name, rebound(script))
    fails(name, rebound(script.wait(2).server(DATA)), "to 193.167.0.8:8")


@BOTH
def test_a_later_path_does_not_make_up_for_an_earlier_one(name):
    script = validate(rebind(rebind(Script().connect()).server(DATA), THIRD_HOST))
    fails(name, rebound(script), "to 193.167.0.7:7")


@BOTH
def test_each_path_takes_a_challenge_of_its_own(name):
    script = validate(rebind(validate(rebind(Script().connect())), THIRD_HOST))
    fails(name, rebound(script), "server sent the same PATH_CHALLENGE on two paths")


@BOTH
def test_a_new_address_gets_three_times_what_it_sent_until_it_is_validated(name):
    def sending(size):
        script = rebind(Script().connect()).server(one_rtt(PathChallenge(b"12345678")), size=1200)
        script.server(DATA, size=size)
        return rebound(script.client(one_rtt(PathResponse(b"12345678"))).server(DATA, size=1400))

    passes(name, sending(300))
    fails(name, sending(301), "server sent 301 bytes besides its challenges to 193.167.0.7:7")


@BOTH
def test_the_link_must_rebind(name):
    is_inconclusive(name, rebound(Script().connect()), "nothing was tested")
    is_inconclusive(name, validate(rebind(Script().connect())), "nothing was tested")
    script = rebind(Script().hello().flight()).finish().fetch()
    is_inconclusive(name, rebound(script), "before the handshake had ended")


def test_a_new_port_is_no_new_address():
    evidence = rebound(validate(rebind(Script().connect(), NEW_PORT)))
    passes("rebind-port", evidence)
    is_inconclusive("rebind-addr", evidence, "did not change the client's address")


@BOTH
def test_unreadable_paths_are_our_fault(name):
    script = rebind(Script().connect()).server(undecrypted(DATA))
    is_inconclusive(name, rebound(script), "cannot tell whether server sent no PATH_CHALLENGE")
    script = rebind(Script().connect()).server(one_rtt(PathChallenge(b"12345678")))
    is_inconclusive(name, rebound(script.client(undecrypted(DATA))), "whether client answered no")


NAME = "connectionmigration"


def offering(*addresses):
    return Script().connect(server=replace(SERVER_FLIGHT, preferred_addresses=addresses))


def probing(dcid=b"server-2", frame=None, towards=PREFERRED):
    script = offering(Address("fd00::2", 4433), PREFERRED)
    script.server_address = towards
    return script.client(one_rtt(frame or PathChallenge(b"clients!"), dcid=dcid))


def moving(script=None):
    script = (script or probing()).server(one_rtt(PathResponse(b"clients!")))
    return validate(script).client(one_rtt())


def test_migration():
    passes(NAME, moving().server(DATA))
    fails(NAME, offering(), "server offered no preferred_address")
    fails(NAME, offering(SERVER), "server offered no preferred_address")
    fails(NAME, probing().server(DATA), "server sent no PATH_CHALLENGE")


def test_a_client_may_decline_to_move():
    is_unsupported(NAME, offering(PREFERRED), "client sent nothing to the server's preferred")
    script = validate(probing().server(one_rtt(PathResponse(b"clients!"))))
    is_unsupported(NAME, script, "validated the preferred address but stayed away")
    is_unsupported(NAME, moving(), "only when the server had sent all its data")


def test_a_new_path_takes_new_connection_ids():
    fails(NAME, moving(probing(dcid=SERVER_ID)).server(DATA), "client used connection ID")
    fails(NAME, moving().server(replace(DATA, dcid=CLIENT_ID)), "server used connection ID")


def test_the_client_must_validate_before_it_moves():
    fails(NAME, validate(probing(frame=Ack())).server(DATA), "without a PATH_CHALLENGE")
    hasty = moving(probing().client(one_rtt())).server(DATA)
    fails(NAME, hasty, "before its PATH_CHALLENGE was answered")
    fails(NAME, validate(probing()), "server answered no PATH_CHALLENGE")


def test_the_client_must_wait_for_confirmation():
    script = Script().hello().flight(replace(SERVER_FLIGHT, preferred_addresses=(PREFERRED,)))
    script.finish().server_address = PREFERRED
    script.client(one_rtt(PathChallenge(b"clients!"))).fetch()
    fails(NAME, script, "before the handshake was confirmed")


def test_an_answer_belongs_on_the_path_of_its_challenge():
    script = probing().server(one_rtt(PathResponse(b"clients!"), PathChallenge(b"servers!")))
    script.server_address = SERVER
    fails(NAME, script.client(one_rtt(PathResponse(b"servers!"))), "client answered a PATH_CHALL")
    script = probing()
    script.server_address = SERVER
    fails(NAME, script.server(one_rtt(PathResponse(b"clients!"))), "server answered a PATH_CHALL")


def test_a_late_acknowledgement_on_the_old_path_passes():
    script = moving().server(DATA)
    script.server_address = SERVER
    passes(NAME, script.server(one_rtt()))
    fails(NAME, script.server(DATA), "sent its last data from 193.167.100.100:443")


def test_a_response_proves_a_challenge_that_cannot_be_decrypted():
    script = probing().server(undecrypted(DATA))
    is_inconclusive(NAME, script, "could not be decrypted")
    script.client(one_rtt(PathResponse(b"servers!"))).client(one_rtt())
    warns(NAME, script, "PATH_RESPONSE shows")
