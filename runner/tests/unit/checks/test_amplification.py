"""amplificationlimit."""

from dataclasses import replace

from quicrig.evidence import Direction, LinkReport
from quicrig.trace import (
    Crypto,
    TlsMessage,
    Trace,
)
from support.traces import (
    OPENING_ID,
    SERVER_FLIGHT,
    SERVER_ID,
    Script,
    fails,
    handshake,
    initial,
    is_inconclusive,
    is_unsupported,
    passes,
    retry,
    undecrypted,
    warns,
)

NAME = "amplificationlimit"
DROPPED = LinkReport(to_server=Direction(dropped=6))


def burst(script, *sizes, scid=SERVER_ID):
    for size in sizes:
        script.server(initial(scid=scid), handshake(), size=size)
    return script


def completed(script, flight_bytes=10_000, link=DROPPED, tls=None):
    """The client's Handshake packet is coalesced, and the rest of the flight follows it."""
    script.finish().server(handshake(Crypto(0, flight_bytes), size=flight_bytes), tls=tls)
    return script.fetch().evidence(link=link)


def test_the_limit():
    passes(NAME, completed(burst(Script().hello(), 1200, 1200, 1200)))
    fails(NAME, completed(burst(Script().hello(), 1200, 1200, 1201)), "3,601 bytes after")
    fails(
        NAME,
        completed(burst(Script().hello(), 1200, 1200, 1200, 1200)),
        "server sent 4,800 bytes after receiving 1,200 (right capture, frames 2-5; RFC 9000 8.1)",
    )


def test_only_datagrams_that_arrived_earn_credit():
    passes(NAME, completed(burst(Script().hello().hello(), 7200)))
    script = Script().hello().client(initial(size=1200), lost=True)
    fails(NAME, completed(burst(script, 7200)), "after receiving 1,200")


def test_later_credit_does_not_excuse_an_excess():
    script = burst(Script().hello(), 5000).hello().hello()
    fails(NAME, completed(burst(script, 100)), "5,000 bytes after receiving 1,200")


def test_a_retry_leaves_the_limit_untested():
    script = Script().hello().server(retry(b"token")).hello(token=b"token")
    is_unsupported(NAME, completed(burst(script, 20_000)), "with a Retry")
    fails(NAME, completed(burst(Script().hello(token=b"made up"), 20_000)), "20,000 bytes")


def after_echo_of(server_id):
    script = burst(Script().hello(), 100, scid=server_id)
    return completed(burst(script.client(initial(dcid=server_id, size=1200)), 20_000))


def test_a_long_connection_id_of_the_servers_choice_validates_the_address():
    warns(NAME, after_echo_of(SERVER_ID), "allowed only because")
    fails(NAME, after_echo_of(b"short"), "20,100 bytes after receiving 2,400")
    fails(NAME, after_echo_of(OPENING_ID), "20,100 bytes after receiving 2,400")


def test_an_id_that_comes_back_before_the_flight_leaves_the_limit_untested():
    script = Script().hello().server(initial(scid=SERVER_ID)).hello(dcid=SERVER_ID)
    is_inconclusive(NAME, completed(burst(script, 100_000)), "before the server began its flight")


def test_the_flight_must_be_large():
    fails(NAME, completed(burst(Script().hello(), 1200), 7499), "only 7,499 bytes")
    compressed = replace(SERVER_FLIGHT, messages=(TlsMessage.COMPRESSED_CERTIFICATE,))
    passes(NAME, completed(burst(Script().hello(), 1200), 6000, tls=compressed))
    fitting = completed(burst(Script().hello().hello(), 1200), 6000, tls=compressed)
    is_unsupported(NAME, fitting, "flight of 6,000 bytes fits the limit for the 2,400")
    script = burst(Script().hello(), 1200).server(undecrypted(handshake()))
    is_inconclusive(NAME, completed(script, 7499), "could not be decrypted")


def test_our_own_faults():
    is_inconclusive(NAME, completed(burst(Script().hello(), 1200), link=LinkReport()), "dropped")
    whole = completed(burst(Script().hello(), 1200))
    cut = replace(whole, right=Trace(whole.right.datagrams[:2]))
    is_inconclusive(NAME, cut, "the right capture ends before")
