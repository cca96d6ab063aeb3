//! Routes datagrams to connections, and takes turns among them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Instant;

use anyhow::{Context, Result};
use quiche::ConnectionId;
use quicrig_endpoint::{Datagram, Options, Pacer, Path, TestCase, Transmit, Transport, Www};

use super::connection::{self, Connection, ID_LEN};
use super::handshake_gate::{Admission, HandshakeGate};
use super::responses::Responses;
use crate::library::{self, Reader};

/// Bounds on what strangers can make the server hold.
const MAX_CONNECTIONS: usize = 4096;
const MAX_REPLIES: usize = 256;

pub struct QuicheServer {
    options: Options,
    config: quiche::Config,
    www: Www,
    gate: HandshakeGate,
    reader: Reader,
    sessions: BTreeMap<u64, Session>,
    next_key: u64,
    keys_by_id: HashMap<Vec<u8>, u64>,
    /// The sessions that may have something to send, in turn.
    senders: VecDeque<u64>,
    replies: VecDeque<(Path, Vec<u8>)>,
}

struct Session {
    quic: Box<Connection>,
    responses: Responses,
    pacer: Pacer,
}

impl Drop for Session {
    fn drop(&mut self) {
        quicrig_endpoint::count_retransmissions(self.quic.stats().lost as u64);
    }
}

impl QuicheServer {
    pub fn new(options: &Options, www: Www) -> Result<Self> {
        let mut config = connection::configure(options, library::version(options)?)?;
        config
            .load_cert_chain_from_pem_file(Options::CERTIFICATE_FILE)
            .context(Options::CERTIFICATE_FILE)?;
        config.load_priv_key_from_pem_file(Options::KEY_FILE).context(Options::KEY_FILE)?;
        Ok(Self {
            options: options.clone(),
            config,
            www,
            gate: HandshakeGate::new(options.testcase == TestCase::Retry),
            reader: Reader::new(options),
            sessions: BTreeMap::new(),
            next_key: 0,
            keys_by_id: HashMap::new(),
            senders: VecDeque::new(),
            replies: VecDeque::new(),
        })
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
            self.next_key += 1;
            self.keys_by_id.extend(ids.map(|id| (id.to_vec(), self.next_key)));
            let (responses, pacer) = (Responses::default(), Pacer::new(&self.options));
            self.sessions.insert(self.next_key, Session { quic: Box::new(quic), responses, pacer });
        }
        Ok(())
    }
}

impl Transport for QuicheServer {
    fn receive(&mut self, datagram: Datagram<'_>, _now: Instant) {
        let Ok(header) = quiche::Header::from_slice(datagram.payload, ID_LEN) else { return };
        let key = self.keys_by_id.get(header.dcid.as_ref());
        if let Some(session) = key.and_then(|key| self.sessions.get_mut(key)) {
            return connection::receive(&mut session.quic, datagram);
        }
        match self.gate.admit(&header, datagram.payload.len(), datagram.path.peer.ip()) {
            Admission::Reply(packet) if self.replies.len() < MAX_REPLIES => {
                self.replies.push_back((datagram.path, packet));
            }
            Admission::Accept { id, original_id } if self.sessions.len() < MAX_CONNECTIONS => {
                if let Err(error) = self.accept(datagram, [&id, &header.dcid], original_id.as_ref())
                {
                    eprintln!("cannot accept a connection: {error:#}");
                }
            }
            _ => {}
        }
    }

    fn advance(&mut self, now: Instant) -> Result<()> {
        let count = self.sessions.len();
        self.sessions.retain(|&key, Session { quic, responses, .. }| {
            connection::run_timers(quic, now);
            while let Some(id) = quic.retired_scid_next() {
                self.keys_by_id.remove(id.as_ref());
            }
            while let Some(id) = connection::issue_id(quic, self.options.testcase) {
                self.keys_by_id.insert(id.to_vec(), key);
            }
            while quic.path_event_next().is_some() {}
            if (quic.is_established() || quic.is_in_early_data())
                && let Err(error) =
                    responses.advance(quic, &mut self.reader, self.options.http, &self.www)
            {
                connection::abort(quic, &error);
            }
            !quic.is_closed()
        });
        if self.sessions.len() < count {
            self.keys_by_id.retain(|_, key| self.sessions.contains_key(key));
        }
        // Whoever used up the last burst goes last in this one, so that nobody starves.
        let last = self.senders.front().copied().unwrap_or(0);
        self.senders.clear();
        self.senders.extend(
            self.sessions.range(last + 1..).chain(self.sessions.range(..=last)).map(|(key, _)| key),
        );
        Ok(())
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if let Some((path, packet)) = self.replies.pop_front() {
            buffer[..packet.len()].copy_from_slice(&packet);
            return Some(Transmit::single(path, packet.len()));
        }
        loop {
            if let Some(Session { quic, pacer, .. }) = self.sessions.get_mut(self.senders.front()?)
                && let Some(transmit) =
                    pacer.transmit(buffer, now, |buffer| connection::transmit(quic, buffer))
            {
                return Some(transmit);
            }
            self.senders.pop_front();
        }
    }

    fn deadline(&self, _now: Instant) -> Option<Instant> {
        let timers = |session: &Session| [session.quic.timeout_instant(), session.pacer.deadline()];
        self.sessions.values().flat_map(timers).flatten().min()
    }
}
