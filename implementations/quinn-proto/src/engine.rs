//! A quinn endpoint: datagrams in and out, for the connections that have work.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use bytes::BytesMut;
use quicrig_endpoint::{
    Agenda, Congestion, ConnectionKey, Datagram, Dial, Ecn, Event, Knobs, Message, Options, Path,
    Protocol, Role, Stack, Stream, TestCase, Train, Transmit, Workload,
};
use quinn_proto::{
    ClientConfig, Connection, ConnectionHandle, DatagramEvent, EcnCodepoint, Endpoint,
    EndpointEvent, Incoming, ServerConfig,
};
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

use crate::session::Session;
use crate::{configuration, tls};

/// quinn writes into memory of its own. This much of it stays in the first-level cache.
const TRAIN_DATAGRAMS: usize = 22;
/// quinn keeps what it receives, so datagrams are copied into blocks of this size.
const BLOCK_BYTES: usize = 1 << 16;

pub struct Quinn {
    options: Options,
    workload: Workload,
    endpoint: Endpoint,
    /// These two have a configuration for IPv4 and one for IPv6.
    server: Option<[Arc<ServerConfig>; 2]>,
    client: Option<([ClientConfig; 2], Arc<tls::Watcher>)>,
    has_told_ticket: bool,
    sessions: SecondaryMap<ConnectionKey, Box<Session>>,
    keys: FxHashMap<ConnectionHandle, ConnectionKey>,
    agenda: Agenda,
    block: BytesMut,
    train: Train,
}

impl Stack for Quinn {
    fn supports(options: &Options) -> bool {
        let is_server = options.role == Role::Server;
        match options.testcase {
            _ if options.protocol == Protocol::Http3 => false,
            // quinn knows a path only by its peer, and cannot offer a version that it lacks.
            TestCase::ConnectionMigration | TestCase::V2 => false,
            TestCase::VersionNegotiation | TestCase::ChaCha20 => is_server,
            // rustls verifies no chain that is as long as this test's.
            _ => {
                is_server
                    || !std::env::var("QUICRIG_TEST").is_ok_and(|it| it == "amplificationlimit")
            }
        }
    }

    fn knobs(options: &Options) -> Option<Knobs> {
        Some(configuration::knobs(options))
    }

    fn new(options: &Options, workload: Workload, _preferred: &[SocketAddr]) -> Result<Self> {
        let transports =
            [configuration::transport(options, false)?, configuration::transport(options, true)?];
        let (mut server, mut client) = (None, None);
        if options.role == Role::Server {
            let config = ServerConfig::with_crypto(tls::server(options)?);
            server = Some(
                transports.map(|each| Arc::new(config.clone().transport_config(each).clone())),
            );
        } else {
            let (crypto, watcher) = tls::client(options)?;
            let config = ClientConfig::new(crypto);
            client = Some((
                transports.map(|each| config.clone().transport_config(each).clone()),
                watcher,
            ));
        }
        let accepting = server.as_ref().map(|[for_ipv4, _]| Arc::clone(for_ipv4));
        Ok(Self {
            options: options.clone(),
            workload,
            endpoint: Endpoint::new(configuration::endpoint(options)?, accepting, false, None),
            server,
            client,
            has_told_ticket: false,
            sessions: SecondaryMap::new(),
            keys: FxHashMap::default(),
            agenda: Agenda::default(),
            block: BytesMut::new(),
            train: Train::default(),
        })
    }

    fn connect(&mut self, key: ConnectionKey, dial: &Dial<'_>) -> Result<()> {
        let (configs, watcher) = self.client.as_ref().context("a server never connects")?;
        watcher.allow_resumption(dial.ticket.is_some());
        let (peer, now) = (dial.path.peer, Instant::now());
        let config = configs[usize::from(peer.is_ipv6())].clone();
        let (handle, quic) = self.endpoint.connect(now, config, peer, dial.host)?;
        if quic.has_0rtt() {
            self.workload.on_connection(key, Event::EarlyData);
        }
        self.add(key, handle, quic, dial.path.local);
        Ok(())
    }

    fn open(&mut self, key: ConnectionKey, stream: Stream, request: Message) -> Result<()> {
        self.stir(key).waiting.push_back((stream, request));
        Ok(())
    }

    fn update_keys(&mut self, key: ConnectionKey) -> bool {
        self.stir(key).quic.force_key_update();
        true
    }

    fn close(&mut self, key: ConnectionKey) -> bool {
        self.sessions[key].has_sent_finished && {
            self.stir(key).quic.close(Instant::now(), 0_u8.into(), Default::default());
            true
        }
    }

    fn receive(&mut self, Datagram { path, ecn, payload }: Datagram<'_>, now: Instant) {
        if self.block.capacity() < payload.len() {
            self.block.reserve(BLOCK_BYTES);
        }
        self.block.extend_from_slice(payload);
        let (ecn, local, mut reply) =
            (EcnCodepoint::from_bits(ecn as u8), path.local.ip(), Vec::new());
        match self.endpoint.handle(now, path.peer, Some(local), ecn, self.block.split(), &mut reply)
        {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                let Some(&key) = self.keys.get(&handle) else { return };
                self.stir(key).quic.handle_event(event);
                if self.client.as_ref().is_some_and(|(_, watcher)| watcher.take_verified()) {
                    self.sessions[key].has_verified = true;
                }
            }
            Some(DatagramEvent::NewConnection(incoming)) => {
                self.admit(incoming, path, now, &mut reply)
            }
            Some(DatagramEvent::Response(_)) | None => {}
        }
        if !reply.is_empty() {
            self.agenda.reply(path, reply);
        }
    }

    fn advance(&mut self, now: Instant) {
        self.agenda.ring(now);
        while let Some(key) = self.agenda.next_stirred() {
            let session = &mut self.sessions[key];
            if session.quic.poll_timeout().is_some_and(|due| due <= now) {
                session.quic.handle_timeout(now);
            }
            while let Some(event) = session.quic.poll_endpoint_events() {
                session.is_forgotten |= event.is_drained();
                if let Some(answer) = self.endpoint.handle_event(session.handle, event) {
                    session.quic.handle_event(answer);
                }
            }
            session.serve(key, &self.options, &self.workload);
            if session.is_forgotten {
                self.remove(key);
            }
        }
        if !self.has_told_ticket && self.client.as_ref().is_some_and(|(_, seen)| seen.has_ticket())
        {
            self.has_told_ticket = true;
            self.workload.on_ticket(&[]);
        }
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if let Some(reply) = self.agenda.next_reply(buffer) {
            return Some(reply);
        }
        let mut train = std::mem::take(&mut self.train);
        let transmit = train.next(buffer, |bytes| self.prepare(bytes, now));
        self.train = train;
        transmit
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        if self.train.is_empty() { self.agenda.deadline(now) } else { Some(now) }
    }

    fn congestion(&self) -> Option<Congestion> {
        let quic = &self.sessions.values().next()?.quic;
        Some(Congestion {
            window_bytes: quic.congestion_state().window(),
            smoothed_rtt: quic.rtt(),
        })
    }
}

impl Quinn {
    fn admit(&mut self, incoming: Incoming, path: Path, now: Instant, reply: &mut Vec<u8>) {
        let config = self.server.as_ref().map(|all| all[usize::from(path.peer.is_ipv6())].clone());
        if self.sessions.len() >= Options::MAX_CONNECTIONS {
            self.endpoint.ignore(incoming);
        } else if self.options.testcase == TestCase::Retry && !incoming.remote_address_validated() {
            let _ = self.endpoint.retry(incoming, reply);
        } else if let Ok((handle, quic)) = self.endpoint.accept(incoming, now, reply, config) {
            self.add(self.workload.accept(), handle, quic, path.local);
        }
    }

    fn add(
        &mut self,
        key: ConnectionKey,
        handle: ConnectionHandle,
        quic: Connection,
        local: SocketAddr,
    ) {
        self.keys.insert(handle, key);
        self.sessions.insert(key, Box::new(Session::new(handle, quic, local)));
        self.agenda.stir(key);
    }

    fn stir(&mut self, key: ConnectionKey) -> &mut Session {
        self.agenda.stir(key);
        &mut self.sessions[key]
    }

    fn prepare(&mut self, bytes: &mut Vec<u8>, now: Instant) -> Option<Transmit> {
        loop {
            let key = self.agenda.sender()?;
            let session = &mut self.sessions[key];
            bytes.clear();
            if let Some(train) = session.quic.poll_transmit(now, TRAIN_DATAGRAMS, bytes) {
                let is_marked = train.ecn.is_some() && self.options.ecn() != Ecn::NotEct;
                return Some(Transmit {
                    path: Path { local: session.local, peer: train.destination },
                    ecn: if is_marked { Ecn::Ect0 } else { Ecn::NotEct },
                    len: train.size,
                    segment_len: train.segment_size.unwrap_or(train.size),
                    due: None,
                });
            }
            session.has_sent_finished |= !session.quic.is_handshaking();
            // A server waits out the draining, lest a late Initial start the connection again.
            if session.quic.is_closed() && self.options.role == Role::Client {
                self.remove(key);
            } else {
                self.agenda.settle(session.quic.poll_timeout());
            }
        }
    }

    fn remove(&mut self, key: ConnectionKey) {
        self.agenda.remove(key);
        let Some(session) = self.sessions.remove(key) else { return };
        self.keys.remove(&session.handle);
        if !session.is_forgotten {
            self.endpoint.handle_event(session.handle, EndpointEvent::drained());
        }
        session.announce_end(key, &self.workload);
    }
}
