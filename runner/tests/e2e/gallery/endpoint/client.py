import dataclasses
import sys
import time

from aioquic.h3.connection import ErrorCode
from aioquic.quic.events import ConnectionTerminated

from . import contract, udp
from .contract import TESTCASE
from .http import Messages
from .paths import MobileConnection

STREAMS_AT_ONCE = 100
CONNECTIONS_AT_ONCE = 8 if TESTCASE == "multiconnect" else 1
# Under heavy loss, a new connection is quicker than one whose timer has backed off for this long.
PATIENCE_S = {"multiconnect": 8, "versionnegotiation": 2}.get(TESTCASE, float("inf"))
# After a rebinding the server cannot reach us until we send something.
KEEP_ALIVE_S = 1
KEY_UPDATE_AFTER_BYTES = 100_000
RESUMES = TESTCASE in ("resumption", "zerortt")


class Session:
    """One connection, and the files to fetch over it."""

    def __init__(self, client, names):
        self.client, self.unasked, self.asked = client, list(names), {}
        self.socket = udp.Socket()
        self.began = self.last_heard = time.monotonic()
        self.received_bytes = 0
        self.has_updated_keys = False
        self.ending = None
        configuration = contract.configuration()
        configuration.session_ticket = client.ticket_to_offer()
        self.quic = MobileConnection(
            configuration=configuration, session_ticket_handler=client.tickets.append
        )
        self.quic.connect(udp.Path(self.socket, client.server_host(), contract.PORT), self.began)
        self.messages = Messages(self.quic)

    def receive(self, data, path, ecn, now):
        self.received_bytes += len(data)
        self.last_heard = now
        self.quic.receive(data, path, ecn, now)
        # Each of the handshake's packets is acknowledged at once (RFC 9000 13.2.1).
        if not self.quic._handshake_complete:
            self.quic.transmit(now)

    def advance(self, now):
        for event in iter(self.quic.next_event, None):
            if isinstance(event, ConnectionTerminated):
                self.ending = event
            for stream, body in self.messages.completed_by(event):
                self.client.store(self.asked.pop(stream), body)
        while self.unasked and len(self.asked) < STREAMS_AT_ONCE and self.may_ask():
            stream = self.quic.get_next_available_stream_id()
            self.asked[stream] = self.unasked.pop(0)
            self.messages.http.request(stream, self.asked[stream])
        if TESTCASE == "keyupdate" and not self.has_updated_keys and self.should_update_keys():
            self.quic.request_key_update()
            self.has_updated_keys = True
        if self.quic.is_confirmed and now > self.last_heard + KEEP_ALIVE_S:
            self.quic.send_ping(0)
            self.last_heard = now
        self.quic.transmit(now)

    def may_ask(self):
        """A ticket brings the stream limit with it, so requests go out in 0-RTT if they can."""
        return self.quic.get_next_available_stream_id() // 4 < self.quic._remote_max_streams_bidi

    def should_update_keys(self):
        return self.quic.is_confirmed and self.received_bytes > KEY_UPDATE_AFTER_BYTES

    def missing(self):
        return [*self.asked.values(), *self.unasked]

    def is_done(self):
        return not self.missing() and self.is_settled()

    def is_settled(self):
        return self.quic.is_confirmed and (self.client.tickets or not RESUMES)

    def is_lost(self, now):
        return self.ending or now > self.began + PATIENCE_S

    def close(self, now):
        self.quic.close(ErrorCode.H3_NO_ERROR if TESTCASE == "http3" else 0)
        self.quic.transmit(now)
        self.socket.close()


class Client:
    def __init__(self):
        self.tickets = []

    def batches(self):
        """The files for each connection."""
        if TESTCASE == "multiconnect":
            return [[name] for name in contract.NAMES]
        return [contract.NAMES[:1], contract.NAMES[1:]] if RESUMES else [contract.NAMES]

    def server_host(self):
        return udp.resolve(contract.URLS[0].hostname)

    def ticket_to_offer(self):
        if not (RESUMES and self.tickets):
            return None
        ticket = self.tickets[-1]
        is_early = TESTCASE == "zerortt"
        return ticket if is_early else dataclasses.replace(ticket, max_early_data_size=None)

    def store(self, name, body):
        (contract.DOWNLOADS / name).write_bytes(body)

    def run(self):
        contract.wait_for_simulator()
        self.fetch(self.batches())

    def fetch(self, batches):
        sessions = {}
        while batches or sessions:
            while batches and len(sessions) < CONNECTIONS_AT_ONCE:
                session = Session(self, batches.pop(0))
                session.advance(time.monotonic())
                sessions[session.socket] = session
            timers = [session.quic.get_timer() for session in sessions.values()]
            for data, path, ecn in udp.receive(list(sessions), timers):
                sessions[path.socket].receive(data, path, ecn, time.monotonic())
            for session in list(sessions.values()):
                session.advance(now := time.monotonic())
                if session.is_done() or session.is_lost(now):
                    batches += [] if session.is_done() else self.after_losing(session)
                    sessions.pop(session.socket).close(now)

    def after_losing(self, session):
        """Returns the batches to try again."""
        if TESTCASE == "versionnegotiation":
            return []
        if TESTCASE != "multiconnect":
            sys.exit(f"the connection ended early: {session.ending}")
        return [session.missing() or contract.NAMES[:1]]
