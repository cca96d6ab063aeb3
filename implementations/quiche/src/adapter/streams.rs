//! The streams of one connection, bare or through quiche's HTTP/3.

use std::collections::VecDeque;

use anyhow::Result;
use bytes::Buf;
use quiche::h3::{self, NameValue};
use quicrig_endpoint::{Answer, Head, Message, Options, Protocol, Stream, StreamEvent, Workload};
use rustc_hash::FxHashMap;

use super::connection::Connection;
use crate::library::{self, Reader};

/// A request up to this size is never sent in part, which some servers cannot read.
const WHOLE_REQUEST_BYTES: usize = 1200;

pub struct Streams {
    http3: Option<Box<h3::Connection>>,
    exchanges: Exchanges,
    /// Requests for which the peer has no room yet.
    waiting: VecDeque<(Stream, Message)>,
    next_id: u64,
}

#[derive(Default)]
struct Exchanges {
    unread: FxHashMap<u64, Stream>,
    unsent: Vec<(u64, Message)>,
    refused: Vec<(u64, u64)>,
}

impl Streams {
    pub fn new(options: &Options) -> Self {
        let (exchanges, waiting) = Default::default();
        Self { http3: None, exchanges, waiting, next_id: library::first_stream(options) }
    }

    pub fn open(&mut self, stream: Stream, request: Message) {
        self.waiting.push_back((stream, request));
    }

    pub fn serve(
        &mut self,
        quic: &mut Connection,
        options: &Options,
        workload: &Workload,
        reader: &mut Reader,
    ) -> Result<()> {
        if options.protocol == Protocol::Http3 {
            self.serve_http3(quic, workload, reader)?;
        } else {
            self.serve_bare(quic, workload, reader)?;
        }
        for (id, code) in self.exchanges.refused.drain(..) {
            // This fails only if the peer has given up on the stream already.
            let _ = quic.stream_shutdown(id, quiche::Shutdown::Write, code);
        }
        Ok(())
    }

    fn serve_bare(
        &mut self,
        quic: &mut Connection,
        workload: &Workload,
        reader: &mut Reader,
    ) -> Result<()> {
        let (exchanges, is_server) = (&mut self.exchanges, quic.is_server());
        while let Some(id) = quic.stream_readable_next() {
            let mut tell = |event: StreamEvent| exchanges.tell(id, event, is_server, workload);
            match reader.read_stream(quic, id, |bytes, fin| tell(StreamEvent::Data { bytes, fin }))
            {
                Err(quiche::Error::StreamReset(_)) => tell(StreamEvent::Reset),
                other => other?,
            }
        }
        exchanges.unsent.retain_mut(|(id, message)| send_bare(quic, *id, message));
        while let Some((_, request)) = self.waiting.front() {
            let (id, least) = (self.next_id, request.body.remaining().min(WHOLE_REQUEST_BYTES));
            // An empty write opens the stream.
            let opened = quic.stream_send(id, &[], false);
            if opened == Err(quiche::Error::StreamLimit) || quic.stream_capacity(id)? < least {
                break;
            }
            let Some((stream, mut request)) = self.waiting.pop_front() else { break };
            self.next_id += 4;
            exchanges.unread.insert(id, stream);
            if send_bare(quic, id, &mut request) {
                exchanges.unsent.push((id, request));
            }
        }
        Ok(())
    }

    fn serve_http3(
        &mut self,
        quic: &mut Connection,
        workload: &Workload,
        reader: &mut Reader,
    ) -> Result<()> {
        let http3 = match &mut self.http3 {
            Some(http3) => http3,
            none => none.insert(h3::Connection::with_transport(quic, &h3::Config::new()?)?.into()),
        };
        let (exchanges, is_server) = (&mut self.exchanges, quic.is_server());
        loop {
            let (id, event) = match http3.poll(quic) {
                Err(h3::Error::Done) => break,
                other => other?,
            };
            let mut tell = |event: StreamEvent| exchanges.tell(id, event, is_server, workload);
            match event {
                h3::Event::Headers { list, .. } => event_of(&list).into_iter().for_each(tell),
                h3::Event::Data => reader.read_body(http3, quic, id, |bytes| {
                    tell(StreamEvent::Data { bytes, fin: false });
                })?,
                h3::Event::Finished => tell(StreamEvent::Data { bytes: &[], fin: true }),
                h3::Event::Reset(_) => tell(StreamEvent::Reset),
                _ => {}
            }
        }
        exchanges.unsent.retain_mut(|(id, response)| {
            let is_blocked = |error| matches!(error, h3::Error::Done | h3::Error::StreamBlocked);
            send_response(http3, quic, *id, response).map_or_else(is_blocked, |is_whole| !is_whole)
        });
        while let Some((_, Message { head: Some(Head::Get { authority, path }), .. })) =
            self.waiting.front()
        {
            let headers = [
                (":method", "GET"),
                (":scheme", "https"),
                (":authority", authority),
                (":path", path),
            ]
            .map(|(name, value)| h3::HeaderRef::new(name.as_bytes(), value.as_bytes()));
            let opened = match http3.send_request(quic, &headers, true) {
                Err(h3::Error::StreamBlocked) => break,
                Err(h3::Error::TransportError(quiche::Error::StreamLimit)) => break,
                // The server has sent GOAWAY.
                Err(h3::Error::FrameUnexpected) => None,
                other => Some(other?),
            };
            let Some((mut stream, _)) = self.waiting.pop_front() else { break };
            match opened {
                Some(id) => drop(exchanges.unread.insert(id, stream)),
                None => drop(workload.on_stream(&mut stream, StreamEvent::Reset)),
            }
        }
        Ok(())
    }
}

impl Exchanges {
    fn tell(&mut self, id: u64, event: StreamEvent, is_server: bool, workload: &Workload) {
        let stream = if is_server && id.is_multiple_of(4) {
            Some(self.unread.entry(id).or_default())
        } else {
            self.unread.get_mut(&id)
        };
        match stream.and_then(|stream| workload.on_stream(stream, event)) {
            Some(Answer::Send(message)) => self.unsent.push((id, message)),
            Some(Answer::Reset(code)) => self.refused.push((id, code)),
            None => {}
        }
        if matches!(event, StreamEvent::Data { fin: true, .. } | StreamEvent::Reset) {
            self.unread.remove(&id);
        }
    }
}

/// Nothing for trailers.
fn event_of(headers: &[h3::Header]) -> Option<StreamEvent<'_>> {
    let value = |name: &[u8]| headers.iter().find(|h| h.name() == name).map(h3::Header::value);
    if let Some(status) = value(b":status") {
        return Some(StreamEvent::Response { status: str::from_utf8(status).ok()?.parse().ok()? });
    }
    let path = value(b":path").filter(|_| value(b":method") == Some(b"GET"));
    value(b":method").map(|_| StreamEvent::Request { path: path.unwrap_or_default() })
}

/// Sends what the windows allow, and returns whether anything is left to send.
fn send_bare(quic: &mut Connection, id: u64, Message { body, .. }: &mut Message) -> bool {
    while let Ok(capacity) = quic.stream_capacity(id) {
        let piece = body.peek(capacity);
        let (len, fin) = (piece.len(), piece.len() == body.remaining());
        if len == 0 && !fin {
            return true;
        }
        if library::send(quic, id, piece, fin).is_err() || fin {
            break;
        }
        body.advance(len);
    }
    false
}

/// Sends what the windows allow, and returns whether that was all.
fn send_response(
    http3: &mut h3::Connection,
    quic: &mut Connection,
    id: u64,
    Message { head, body }: &mut Message,
) -> h3::Result<bool> {
    if let Some(Head::Status(status)) = head {
        let status = h3::Header::new(b":status", status.to_string().as_bytes());
        http3.send_response(quic, id, &[status], false)?;
        *head = None;
    }
    loop {
        // Offering more than fits would make quiche tell the peer that it is blocked.
        let piece = body.peek(quic.stream_capacity(id)?);
        let (len, fin) = (piece.len(), piece.len() == body.remaining());
        if len == 0 && !fin {
            return Ok(false);
        }
        let sent = library::send_body(http3, quic, id, piece, fin)?;
        body.advance(sent);
        if sent < len || fin {
            return Ok(body.is_empty());
        }
    }
}
