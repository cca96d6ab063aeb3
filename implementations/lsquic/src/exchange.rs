//! A request and its response, on either side.

use std::io;

use bytes::Buf;
use quicrig_endpoint::{Answer, Head, Message, StreamEvent};

use crate::callbacks::{Connection, Site};
use crate::stream::Stream;

const H3_REQUEST_CANCELLED: u64 = 0x10c;

pub struct Exchange {
    notes: quicrig_endpoint::Stream,
    unsent: Message,
    awaits_headers: bool,
}

impl Exchange {
    /// Nothing, unless it is a bidirectional stream of the client's.
    pub fn begin(stream: &Stream, connection: &Connection) -> Option<Self> {
        if !stream.id().is_multiple_of(4) {
            return None;
        }
        let (notes, unsent) = if connection.site.is_server {
            Default::default()
        } else {
            stream.start_writing();
            connection.waiting.borrow_mut().pop_front()?
        };
        stream.start_reading();
        Some(Self { notes, unsent, awaits_headers: connection.site.is_http3 })
    }

    pub fn read(&mut self, stream: &Stream, site: &Site) {
        let mut answer = None;
        let mut tell = |event: StreamEvent| {
            answer = site.workload.on_stream(&mut self.notes, event).or(answer.take());
        };
        let has_ended = stream.read(|bytes| {
            if !self.awaits_headers {
                return tell(StreamEvent::Data { bytes, fin: false });
            }
            let event = event_of(bytes, site.is_server);
            self.awaits_headers = matches!(event, StreamEvent::Response { status: ..200 });
            tell(event);
        });
        match has_ended {
            Ok(true) => tell(StreamEvent::Data { bytes: &[], fin: true }),
            Ok(false) => {}
            Err(_) => {
                tell(StreamEvent::Reset);
                answer = Some(Answer::Reset(H3_REQUEST_CANCELLED));
            }
        }
        match answer {
            Some(Answer::Send(message)) => {
                self.unsent = message;
                stream.start_writing();
            }
            Some(Answer::Reset(code)) => stream.reset(code),
            None => {}
        }
    }

    pub fn write(&mut self, stream: &Stream, connection: &Connection) {
        if self.write_some(stream, connection).is_err() {
            connection.site.workload.on_stream(&mut self.notes, StreamEvent::Reset);
            stream.reset(H3_REQUEST_CANCELLED);
        }
    }

    fn write_some(&mut self, stream: &Stream, connection: &Connection) -> io::Result<()> {
        let Message { head, body } = &mut self.unsent;
        match head.take() {
            Some(Head::Get { authority, path }) => stream.write_headers(&[
                (":method", "GET"),
                (":scheme", "https"),
                (":authority", &authority),
                (":path", &path),
            ])?,
            Some(Head::Status(status)) => stream.write_headers(&[
                (":status", &status.to_string()),
                ("content-length", &body.remaining().to_string()),
            ])?,
            None => {}
        }
        if !body.is_empty() {
            connection.with_allowance(|limit| stream.write(body, limit))?;
        }
        if body.is_empty() {
            stream.finish_writing();
        }
        Ok(())
    }
}

/// LSQUIC gives HTTP/3's headers in one piece, and in the form of HTTP/1.1.
fn event_of(headers: &[u8], is_server: bool) -> StreamEvent<'_> {
    let mut words = headers.split(u8::is_ascii_whitespace);
    let (first, second) = (words.next(), words.next().unwrap_or_default());
    if is_server {
        return StreamEvent::Request { path: if first == Some(b"GET") { second } else { b"" } };
    }
    let status = str::from_utf8(second).ok().and_then(|status| status.parse().ok());
    status.map_or(StreamEvent::Reset, |status| StreamEvent::Response { status })
}
