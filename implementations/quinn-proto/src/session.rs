//! One connection's events and streams.

use std::collections::VecDeque;
use std::net::SocketAddr;

use bytes::Buf;
use quicrig_endpoint::{
    Answer, Body, ConnectionKey, Event, Fact, Message, Options, Stream, StreamEvent, Workload,
    count_retransmissions, observe,
};
use quinn_proto::{
    Connection, ConnectionError, ConnectionHandle, Dir, ReadError, StreamEvent as Happening,
    StreamId, VarInt, WriteError,
};
use rustc_hash::FxHashMap;

use crate::tls;

pub struct Session {
    pub handle: ConnectionHandle,
    pub quic: Connection,
    pub local: SocketAddr,
    /// Requests for which the peer has no room yet.
    pub waiting: VecDeque<(Stream, Message)>,
    pub has_verified: bool,
    /// With 0-RTT all files can come before that, and a close would take its place.
    pub has_sent_finished: bool,
    /// The endpoint has given its handle up.
    pub is_forgotten: bool,
    unread: FxHashMap<StreamId, Stream>,
    unsent: FxHashMap<StreamId, Body>,
    /// The requests of 0-RTT, until it is known whether the server took them.
    early: Vec<(StreamId, Message)>,
    loss: Option<ConnectionError>,
}

impl Session {
    pub fn new(handle: ConnectionHandle, quic: Connection, local: SocketAddr) -> Self {
        let (waiting, unread, unsent, early) = Default::default();
        let (has_verified, has_sent_finished, is_forgotten, loss) = Default::default();
        Self {
            handle,
            quic,
            local,
            waiting,
            has_verified,
            has_sent_finished,
            is_forgotten,
            unread,
            unsent,
            early,
            loss,
        }
    }

    pub fn serve(&mut self, key: ConnectionKey, options: &Options, workload: &Workload) {
        while let Some(event) = self.quic.poll() {
            match event {
                quinn_proto::Event::Connected => self.on_connected(key, options, workload),
                quinn_proto::Event::ConnectionLost { reason } => self.loss = Some(reason),
                quinn_proto::Event::Stream(Happening::Opened { dir: Dir::Bi }) => {
                    while let Some(id) = self.quic.streams().accept(Dir::Bi) {
                        self.unread.insert(id, Stream::default());
                        self.read(id, workload);
                    }
                }
                quinn_proto::Event::Stream(Happening::Readable { id }) => self.read(id, workload),
                quinn_proto::Event::Stream(Happening::Writable { id }) => {
                    if let Some(body) = self.unsent.remove(&id) {
                        self.write(id, body);
                    }
                }
                quinn_proto::Event::Stream(Happening::Stopped { id, error_code }) => {
                    self.unsent.remove(&id);
                    let _ = self.quic.send_stream(id).reset(error_code);
                }
                _ => {}
            }
        }
        while !self.waiting.is_empty()
            && let Some(id) = self.quic.streams().open(Dir::Bi)
            && let Some((stream, request)) = self.waiting.pop_front()
        {
            if self.quic.is_handshaking() {
                self.early.push((id, request.clone()));
            }
            self.unread.insert(id, stream);
            self.write(id, request.body);
        }
    }

    fn on_connected(&mut self, key: ConnectionKey, options: &Options, workload: &Workload) {
        // rustls completes no handshake with anything else.
        if options.cipher.is_none() {
            observe(Fact::CipherSuite(tls::CIPHER.suite()));
        }
        observe(Fact::Alpn(options.alpn().as_bytes()));
        observe(Fact::CipherCode("ring"));
        let early = std::mem::take(&mut self.early);
        for (id, request) in early.into_iter().rev().filter(|_| !self.quic.accepted_0rtt()) {
            self.unsent.remove(&id);
            if let Some(stream) = self.unread.remove(&id) {
                self.waiting.push_front((stream, request));
            }
        }
        let is_resumed = self.quic.side().is_client() && !self.has_verified;
        workload.on_connection(key, Event::Established { is_resumed });
    }

    fn read(&mut self, id: StreamId, workload: &Workload) {
        let (Some(stream), mut receiver) = (self.unread.get_mut(&id), self.quic.recv_stream(id))
        else {
            return;
        };
        let Ok(mut chunks) = receiver.read(true) else { return };
        let mut answer = None;
        let mut tell =
            |event: StreamEvent| answer = workload.on_stream(stream, event).or(answer.take());
        let ending = loop {
            match chunks.next(usize::MAX) {
                Ok(Some(chunk)) => tell(StreamEvent::Data { bytes: &chunk.bytes, fin: false }),
                Ok(None) => break Some(StreamEvent::Data { bytes: &[], fin: true }),
                Err(ReadError::Reset(_)) => break Some(StreamEvent::Reset),
                Err(ReadError::Blocked) => break None,
            }
        };
        // Its turn to send follows in any case.
        let _ = chunks.finalize();
        if let Some(ending) = ending {
            tell(ending);
            self.unread.remove(&id);
        }
        match answer {
            Some(Answer::Send(message)) => self.write(id, message.body),
            Some(Answer::Reset(code)) => {
                let _ = self.quic.send_stream(id).reset(VarInt::from_u64(code).unwrap_or_default());
            }
            None => {}
        }
    }

    fn write(&mut self, id: StreamId, mut body: Body) {
        let mut sender = self.quic.send_stream(id);
        while !body.is_empty() {
            match sender.write_chunks(&mut [body.peek(usize::MAX)]) {
                Ok(written) => body.advance(written.bytes),
                Err(WriteError::Blocked) => return drop(self.unsent.insert(id, body)),
                Err(WriteError::Stopped(code)) => return drop(sender.reset(code)),
                Err(WriteError::ClosedStream) => return,
            }
        }
        // This fails only if the peer has given up on the stream already.
        let _ = sender.finish();
    }

    pub fn announce_end(&self, key: ConnectionKey, workload: &Workload) {
        let own_error = match &self.loss {
            Some(ConnectionError::TransportError(error)) => error.code.into(),
            _ => 0,
        };
        let cause = &self.loss.as_ref().map(ToString::to_string).unwrap_or_default();
        workload.on_connection(key, Event::Closed { own_error, cause });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        count_retransmissions(self.quic.stats().path.lost_packets);
    }
}
