//! The adapter for quiche and for its fork quiceh. `crate::library` holds what differs.

mod connection;
mod handshake_gate;
mod reader;
mod session;
mod streams;

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::Result;
use quiche::ConnectionId;
use quicrig_endpoint::{
    Agenda, Congestion, ConnectionKey, Datagram, Dial, Ecn, Event, Knobs, Message, Options, Path,
    Role, Routes, Stack, Stream, TestCase, Transmit, Workload,
};
use slotmap::SecondaryMap;

use self::connection::{Connection, ID_LEN, RESERVED_VERSION};
use self::handshake_gate::{Admission, HandshakeGate};
pub use self::reader::CopyingReader;
use self::session::Session;
use crate::library::{self, Reader};

pub struct Quiche {
    options: Options,
    config: quiche::Config,
    workload: Workload,
    gate: HandshakeGate,
    reader: Reader,
    sessions: SecondaryMap<ConnectionKey, Box<Session>>,
    routes: Routes,
    agenda: Agenda,
}

impl Stack for Quiche {
    fn supports(options: &Options) -> bool {
        match options.testcase {
            _ if options.ecn() != Ecn::NotEct => false,
            // The TLS library offers every TLS 1.3 cipher suite, but accepts any of them.
            TestCase::ChaCha20 => options.role == Role::Server,
            TestCase::ConnectionMigration | TestCase::Ecn | TestCase::KeyUpdate | TestCase::V2 => {
                false
            }
            _ => true,
        }
    }

    fn knobs(options: &Options) -> Option<Knobs> {
        Some(library::knobs(options))
    }

    fn new(options: &Options, workload: Workload, _preferred: &[SocketAddr]) -> Result<Self> {
        Ok(Self {
            options: options.clone(),
            config: connection::configure(options)?,
            workload,
            gate: HandshakeGate::new(options.testcase == TestCase::Retry),
            reader: Reader::new(options),
            sessions: SecondaryMap::new(),
            routes: Routes::default(),
            agenda: Agenda::default(),
        })
    }

    fn connect(&mut self, key: ConnectionKey, dial: &Dial<'_>) -> Result<()> {
        let (Path { local, peer }, id) = (dial.path, connection::random_id());
        let (name, config) = (Some(dial.host), &mut self.config);
        connection::fit_to_path(config, &self.options, dial.path);
        let mut quic = quiche::connect_with_buffer_factory(name, &id, local, peer, config)?;
        connection::start_logs(&mut quic, &self.options)?;
        if let Some(ticket) = dial.ticket {
            quic.set_session(ticket)?;
        }
        self.add(key, quic, &[&id]);
        Ok(())
    }

    fn open(&mut self, key: ConnectionKey, stream: Stream, request: Message) -> Result<()> {
        self.stir(key).streams.open(stream, request);
        Ok(())
    }

    fn close(&mut self, key: ConnectionKey) -> bool {
        self.sessions[key].has_sent_finished && {
            // Not an application's close: before the handshake is confirmed, quiche holds that
            // back and sends Handshake probes without end. If the server closed first, so be it.
            let _ = self.stir(key).quic.close(false, 0, b"");
            true
        }
    }

    fn receive(&mut self, datagram: Datagram<'_>, _now: Instant) {
        let Ok(header) = quiche::Header::from_slice(datagram.payload, ID_LEN) else { return };
        let key = match self.routes.find(&header.dcid) {
            // Nothing for a retired ID: quiche would close the connection over a late packet.
            Some(key) => key,
            None if self.options.role == Role::Server => return self.admit(&header, datagram),
            // A stateless reset bears no ID.
            None if self.sessions.len() == 1 => self.sessions.keys().next(),
            None => None,
        };
        if let Some(key) = key {
            connection::receive(&mut self.stir(key).quic, datagram);
        }
    }

    fn advance(&mut self, now: Instant) {
        self.agenda.ring(now);
        while let Some(key) = self.agenda.next_stirred() {
            let session = &mut self.sessions[key];
            session.serve(now, &self.options, &self.workload, &mut self.reader);
            while let Some(id) = session.quic.retired_scid_next() {
                self.routes.retire(&id);
            }
            while let Some(id) = connection::issue_id(&mut session.quic, self.options.testcase) {
                self.routes.add(key, &id);
            }
        }
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if let Some(reply) = self.agenda.next_reply(buffer) {
            return Some(reply);
        }
        loop {
            let key = self.agenda.sender()?;
            match self.sessions[key].transmit(buffer, now) {
                // The library shows that it took a Version Negotiation packet only by starting
                // again in another version. The test ends there, so that attempt is not made.
                Some(_) if self.has_changed_version(buffer) => {
                    self.workload.on_connection(key, Event::VersionRefused);
                    self.remove(key);
                }
                Some(transmit) => return Some(transmit),
                None => self.settle(key),
            }
        }
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        self.agenda.deadline(now)
    }

    fn congestion(&self) -> Option<Congestion> {
        let path = self.sessions.values().next()?.quic.path_stats().find(|path| path.active)?;
        Some(Congestion { window_bytes: path.cwnd as u64, smoothed_rtt: path.rtt })
    }
}

impl Quiche {
    fn admit(&mut self, header: &quiche::Header, datagram: Datagram<'_>) {
        match self.gate.admit(header, datagram.payload.len(), datagram.path.peer.ip()) {
            Admission::Reply(packet) => self.agenda.reply(datagram.path, packet),
            Admission::Accept { id, original_id }
                if self.sessions.len() < Options::MAX_CONNECTIONS =>
            {
                if let Err(error) = self.accept(datagram, [&id, &header.dcid], original_id.as_ref())
                {
                    eprintln!("cannot accept a connection: {error:#}");
                }
            }
            _ => {}
        }
    }

    fn accept(
        &mut self,
        datagram: Datagram<'_>,
        ids: [&ConnectionId; 2],
        original_id: Option<&ConnectionId>,
    ) -> Result<()> {
        let Path { local, peer } = datagram.path;
        connection::fit_to_path(&mut self.config, &self.options, datagram.path);
        let mut quic =
            quiche::accept_with_buf_factory(ids[0], original_id, local, peer, &mut self.config)?;
        connection::start_logs(&mut quic, &self.options)?;
        connection::receive(&mut quic, datagram);
        // A damaged Initial must not claim the ID that its intact repetition will bear.
        if !quic.is_closed() {
            self.add(self.workload.accept(), quic, &ids);
        }
        Ok(())
    }

    fn add(&mut self, key: ConnectionKey, quic: Connection, ids: &[&ConnectionId]) {
        ids.iter().for_each(|id| self.routes.add(key, id));
        self.sessions.insert(key, Box::new(Session::new(key, quic, &self.options)));
        self.agenda.stir(key);
    }

    fn stir(&mut self, key: ConnectionKey) -> &mut Session {
        self.agenda.stir(key);
        &mut self.sessions[key]
    }

    fn settle(&mut self, key: ConnectionKey) {
        let session = &mut self.sessions[key];
        session.announce(&self.workload);
        if session.is_over() { self.remove(key) } else { self.agenda.settle(session.deadline()) }
    }

    fn remove(&mut self, key: ConnectionKey) {
        self.routes.remove(key);
        self.agenda.remove(key);
        if let Some(session) = self.sessions.remove(key) {
            session.announce_end(&self.workload);
        }
    }

    fn has_changed_version(&self, datagram: &[u8]) -> bool {
        connection::offers_reserved_version(&self.options)
            && !datagram[1..].starts_with(&RESERVED_VERSION.to_be_bytes())
    }
}
