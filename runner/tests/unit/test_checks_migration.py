"""rebind-port, rebind-addr and connectionmigration."""

from dataclasses import replace

import pytest

from quicrig.evidence import LinkReport
from quicrig.trace import Address, PathChallenge, PathResponse, Stream
from support.traces import (
    CLIENT,
    SERVER,
    SERVER_FLIGHT,
    SERVER_ID,
    Script,
    fails,
    is_inconclusive,
    one_rtt,
    passes,
    undecrypted,
    warns,
)

REBOUND = LinkReport(rebindings_unix_s=(1001.0,))
NEW_PORT = Address(CLIENT.host, 7)
NEW_HOST, THIRD_HOST = Address("193.167.0.7", 7), Address("193.167.0.8", 8)
PREFERRED = Address(SERVER.host, 4433)
DATA = one_rtt(Stream(0, 1024, 1000))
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


def test_migration():
    answered_first = probing().server(one_rtt(PathResponse(b"clients!")))
    passes(NAME, validate(answered_first).server(DATA))
    fails(NAME, offering(), "server offered no preferred_address")
    fails(NAME, offering(SERVER), "server offered no preferred_address")
    fails(NAME, offering(PREFERRED), "client sent nothing to the server's preferred address")
    elsewhere = validate(probing(towards=Address(SERVER.host, 5000))).server(DATA)
    fails(NAME, elsewhere, "client sent nothing to the server's preferred address")
    fails(NAME, validate(probing(dcid=SERVER_ID)).server(DATA), "RFC 9000 9.5")
    fails(NAME, validate(probing()), "never moved to the preferred address")
    fails(NAME, probing().server(DATA), "server sent no PATH_CHALLENGE")
    warns(NAME, validate(probing(frame=Stream(0, 0, 0))).server(DATA), "without a PATH_CHALLENGE")


def test_a_late_acknowledgement_on_the_old_path_passes():
    script = validate(probing()).server(DATA)
    script.server_address = SERVER
    passes(NAME, script.server(one_rtt()))
    fails(NAME, script.server(DATA), "sent its last data from 193.167.100.100:443")


def test_a_response_proves_a_challenge_that_cannot_be_decrypted():
    script = probing().server(undecrypted(DATA))
    is_inconclusive(NAME, script, "could not be decrypted")
    warns(NAME, script.client(one_rtt(PathResponse(b"servers!"))), "PATH_RESPONSE shows")
