//! The adapter for quiche and for its fork quiceh. `crate::library` holds what differs.
//!
//! quiche knows only single connections. This module routes datagrams to them, and visits only
//! those that have work.

mod connection;
mod handshake_gate;
mod reader;
mod session;
mod streams;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::Result;
use quiche::ConnectionId;
use quicrig_endpoint::{
    ConnectionKey, Datagram, Dial, Ecn, Event, Knobs, Message, Options, Path, Role, Stack, Stream,
    TestCase, Transmit, Workload,
};
use slotmap::SecondaryMap;

use self::connection::{Connection, ID_LEN, RESERVED_VERSION};
use self::handshake_gate::{Admission, HandshakeGate};
pub use self::reader::CopyingReader;
use self::session::Session;
use crate::library::{self, Reader};

/// A bound on what strangers can make a server hold.
const MAX_REPLIES: usize = 256;

pub struct Quiche {
    options: Options,
    config: quiche::Config,
    workload: Workload,
    gate: HandshakeGate,
    reader: Reader,
    sessions: SecondaryMap<ConnectionKey, Box<Session>>,
    /// A retired ID leads nowhere: quiche would close the connection over a late packet with it.
    keys_by_id: HashMap<Vec<u8>, Option<ConnectionKey>>,
    /// The sessions to which something has happened since they were last served.
    stirred: Vec<ConnectionKey>,
    /// The sessions that may have something to send, in turn.
    senders: VecDeque<ConnectionKey>,
    alarms: BTreeSet<(Instant, ConnectionKey)>,
    replies: VecDeque<(Path, Vec<u8>)>,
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

    fn knobs(options: &Options) -> Knobs {
        library::knobs(options)
    }

    fn new(options: &Options, workload: Workload, _preferred: &[SocketAddr]) -> Result<Self> {
        Ok(Self {
            options: options.clone(),
            config: connection::configure(options)?,
            workload,
            gate: HandshakeGate::new(options.testcase == TestCase::Retry),
            reader: Reader::new(options),
            sessions: SecondaryMap::new(),
            keys_by_id: HashMap::new(),
            stirred: Vec::new(),
            senders: VecDeque::new(),
            alarms: BTreeSet::new(),
            replies: VecDeque::new(),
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
        let key = match self.keys_by_id.get(header.dcid.as_ref()) {
            Some(&key) => key,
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
        while let Some(&(_, key)) = self.alarms.first().filter(|(due, _)| *due <= now) {
            self.alarms.pop_first();
            self.stir(key).alarm = None;
        }
        // Whoever used up the last burst goes last in this one, so that nobody starves.
        self.senders.rotate_left(self.senders.len().min(1));
        for key in self.stirred.drain(..) {
            let Some(session) = self.sessions.get_mut(key) else { continue };
            session.is_stirred = false;
            session.serve(now, &self.options, &self.workload, &mut self.reader);
            while let Some(id) = session.quic.retired_scid_next() {
                self.keys_by_id.insert(id.to_vec(), None);
            }
            while let Some(id) = connection::issue_id(&mut session.quic, self.options.testcase) {
                self.keys_by_id.insert(id.to_vec(), Some(key));
                session.ids.push(id.to_vec());
            }
            if !std::mem::replace(&mut session.is_sending, true) {
                self.senders.push_back(key);
            }
        }
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if let Some((path, packet)) = self.replies.pop_front() {
            buffer[..packet.len()].copy_from_slice(&packet);
            return Some(Transmit::single(path, packet.len()));
        }
        loop {
            let key = *self.senders.front()?;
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
            self.senders.pop_front();
        }
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        // A sender is left over only while the link is backed up.
        if self.senders.is_empty() { self.alarms.first().map(|&(due, _)| due) } else { Some(now) }
    }
}

impl Quiche {
    fn admit(&mut self, header: &quiche::Header, datagram: Datagram<'_>) {
        match self.gate.admit(header, datagram.payload.len(), datagram.path.peer.ip()) {
            Admission::Reply(packet) if self.replies.len() < MAX_REPLIES => {
                self.replies.push_back((datagram.path, packet));
            }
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
        let ids: Vec<_> = ids.iter().map(|id| id.to_vec()).collect();
        self.keys_by_id.extend(ids.iter().map(|id| (id.clone(), Some(key))));
        self.sessions.insert(key, Box::new(Session::new(key, quic, ids, &self.options)));
        self.stir(key);
    }

    fn stir(&mut self, key: ConnectionKey) -> &mut Session {
        let session = &mut self.sessions[key];
        if !std::mem::replace(&mut session.is_stirred, true) {
            self.stirred.push(key);
        }
        session
    }

    /// For a session that has nothing more to send.
    fn settle(&mut self, key: ConnectionKey) {
        let session = &mut self.sessions[key];
        session.is_sending = false;
        session.announce(&self.workload);
        if session.is_over() {
            return self.remove(key);
        }
        // A timer moves on with every packet. An alarm that rings too early costs less than that.
        if let Some(due) = session.deadline()
            && session.alarm.is_none_or(|alarm| due < alarm)
        {
            if let Some(later) = session.alarm.replace(due) {
                self.alarms.remove(&(later, key));
            }
            self.alarms.insert((due, key));
        }
    }

    fn remove(&mut self, key: ConnectionKey) {
        let Some(session) = self.sessions.remove(key) else { return };
        for id in &session.ids {
            self.keys_by_id.remove(id);
        }
        if let Some(alarm) = session.alarm {
            self.alarms.remove(&(alarm, key));
        }
        session.announce_end(&self.workload);
    }

    fn has_changed_version(&self, datagram: &[u8]) -> bool {
        connection::offers_reserved_version(&self.options)
            && !datagram[1..].starts_with(&RESERVED_VERSION.to_be_bytes())
    }
}
