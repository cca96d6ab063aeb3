//! A server's workload: files over HTTP, or filler over `perf` (draft-banks-quic-performance).

use serde_json::{Value, json};

use crate::www::Www;
use crate::{Answer, Body, Event, Head, Message, Protocol, RequestLine, StreamEvent};

/// HTTP/0.9 and `perf` have no status, so a refusal is a stream reset with this code.
const NOT_FOUND: u64 = 0x194;
const H3_REQUEST_INCOMPLETE: u64 = 0x10d;
const PERF_HEADER_BYTES: u64 = 8;

pub(crate) struct Service {
    protocol: Protocol,
    www: Www,
    handshakes: u64,
    requests: u64,
    /// What followed the header of each `perf` request.
    request_bytes: u64,
    response_bytes: u64,
}

/// How far a request has come.
#[derive(Debug, Default)]
pub(crate) struct Incoming {
    line: RequestLine,
    received_bytes: u64,
    /// `perf`'s header.
    wanted_bytes: u64,
    is_answered: bool,
}

impl Service {
    pub fn new(protocol: Protocol, www: Www) -> Self {
        Self { protocol, www, handshakes: 0, requests: 0, request_bytes: 0, response_bytes: 0 }
    }

    pub fn on_connection(&mut self, event: Event) {
        self.handshakes += u64::from(matches!(event, Event::Established { .. }));
    }

    pub fn on_stream(&mut self, incoming: &mut Incoming, event: StreamEvent) -> Option<Answer> {
        let (head, body) = match (self.protocol, event) {
            _ if incoming.is_answered => return None,
            (Protocol::Perf, StreamEvent::Data { bytes, fin }) => {
                self.read_perf(incoming, bytes);
                let has_header = incoming.received_bytes >= PERF_HEADER_BYTES;
                // The draft leaves it open, but the other implementations also wait for the end.
                (None, fin.then(|| has_header.then(|| Body::filler(incoming.wanted_bytes)))?)
            }
            (Protocol::Http09, StreamEvent::Data { bytes, fin }) => {
                (None, self.www.open(incoming.line.push(bytes, fin)?))
            }
            (_, StreamEvent::Request { path }) => match self.www.open(path) {
                Some(file) => (Some(Head::Status(200)), Some(file)),
                None => (Some(Head::Status(404)), Some(Body::default())),
            },
            (_, StreamEvent::Reset | StreamEvent::Data { fin: true, .. }) => (None, None),
            _ => return None,
        };
        incoming.is_answered = true;
        let Some(body) = body else {
            let is_http3 = self.protocol == Protocol::Http3;
            return Some(Answer::Reset(if is_http3 { H3_REQUEST_INCOMPLETE } else { NOT_FOUND }));
        };
        self.requests += 1;
        let len = bytes::Buf::remaining(&body) as u64;
        self.response_bytes = self.response_bytes.saturating_add(len);
        Some(Answer::Send(Message { head, body }))
    }

    fn read_perf(&mut self, incoming: &mut Incoming, bytes: &[u8]) {
        let lacking = PERF_HEADER_BYTES.saturating_sub(incoming.received_bytes) as usize;
        let (header, upload) = bytes.split_at(lacking.min(bytes.len()));
        for &byte in header {
            incoming.wanted_bytes = incoming.wanted_bytes << 8 | u64::from(byte);
        }
        incoming.received_bytes += bytes.len() as u64;
        self.request_bytes += upload.len() as u64;
    }

    pub fn progress(&self) -> u64 {
        self.requests + self.request_bytes
    }

    pub fn report(&self) -> (&'static str, Value) {
        let totals = json!({
            "handshakes": self.handshakes,
            "requests": self.requests,
            "request_bytes": self.request_bytes,
            "response_bytes": self.response_bytes,
        });
        ("perf", totals)
    }
}

#[cfg(test)]
mod tests {
    use bytes::Buf;

    use super::*;

    /// The answers to one stream's events, each as its head and length, or as a reset's code.
    fn answers(protocol: Protocol, events: &[StreamEvent]) -> (Vec<String>, Value) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a"), "content").unwrap();
        let mut service = Service::new(protocol, Www::new(folder.path()).unwrap());
        let mut incoming = Incoming::default();
        let answers = events.iter().map(|&event| match service.on_stream(&mut incoming, event) {
            Some(Answer::Send(Message { head, body })) => format!("{head:?} {}", body.remaining()),
            Some(Answer::Reset(code)) => format!("{code:#x}"),
            None => String::new(),
        });
        (answers.collect(), service.report().1)
    }

    fn data(bytes: &[u8], fin: bool) -> StreamEvent<'_> {
        StreamEvent::Data { bytes, fin }
    }

    #[test]
    fn perf_is_answered_at_the_end_however_it_is_cut() {
        let request = b"\0\0\0\0\0\0\x0f\xa0upload";
        for cut in 0..=request.len() {
            let events = [data(&request[..cut], false), data(&request[cut..], true)];
            let (answers, totals) = answers(Protocol::Perf, &events);
            assert_eq!(answers, ["", "None 4000"]);
            let counted = ["requests", "request_bytes", "response_bytes"].map(|key| &totals[key]);
            assert_eq!(counted, [1, 6, 4000]);
        }
    }

    #[test]
    fn all_ones_ask_for_no_end_and_half_a_header_for_nothing() {
        let endless = answers(Protocol::Perf, &[data(&[0xff; 8], true)]).0;
        assert_eq!(endless, [format!("None {}", u64::MAX)]);
        let (short, totals) = answers(Protocol::Perf, &[data(&[0; 7], true)]);
        assert_eq!((short[0].as_str(), &totals["requests"]), ("0x194", &json!(0)));
    }

    #[test]
    fn http_answers_once_with_the_file_or_a_refusal() {
        let of = |protocol, event| answers(protocol, &[event, data(b"", true)]).0;
        assert_eq!(of(Protocol::Http09, data(b"GET /a\r\n", false)), ["None 7", ""]);
        assert_eq!(of(Protocol::Http09, data(b"GET /b\r\n", false)), ["0x194", ""]);
        let get = |path| of(Protocol::Http3, StreamEvent::Request { path });
        assert_eq!(get(b"/a"), ["Some(Status(200)) 7", ""]);
        assert_eq!(get(b"/b"), ["Some(Status(404)) 0", ""]);
        assert_eq!(of(Protocol::Http3, StreamEvent::Reset), ["0x10d", ""]);
    }
}
