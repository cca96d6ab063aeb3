//! Answers the requests of every connection.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use quicrig_endpoint::{Http, RequestLine, Www, count_retransmissions};

use crate::engine::{Application, Connection, Event};
use crate::{http3, sys};

/// HTTP/0.9 has no status, so a refusal is a stream reset with this code.
const NOT_FOUND: u64 = 0x194;

pub struct Responses {
    http: Http,
    www: Www,
    sessions: BTreeMap<Connection, Session>,
}

#[derive(Default)]
struct Session {
    has_started_http3: bool,
    has_answered: bool,
    requests: BTreeMap<u64, Request>,
    unsent: BTreeMap<u64, Response>,
}

enum Request {
    Http09(RequestLine),
    Http3(http3::Message),
    Answered,
}

type Response = Chain<Bytes, Bytes>;

impl Responses {
    pub fn new(http: Http, www: Www) -> Self {
        Self { http, www, sessions: BTreeMap::new() }
    }
}

impl Application for Responses {
    fn on_event(&mut self, connection: Connection, event: Event<'_>) {
        let session = self.sessions.entry(connection).or_default();
        match event {
            Event::Ready if self.http == Http::V3 && !session.has_started_http3 => {
                session.has_started_http3 = http3::start(connection).is_ok();
            }
            // The client's unidirectional streams hold nothing that a file server needs.
            Event::Data { stream, bytes, fin } if stream % 4 == 0 => {
                let request =
                    session.requests.entry(stream).or_insert_with(|| Request::new(self.http));
                match request.push(bytes, fin, &self.www) {
                    Ok(None) => {}
                    Ok(Some(response)) => {
                        *request = Request::Answered;
                        session.unsent.insert(stream, response);
                        session.has_answered = true;
                        // SAFETY: a connection is live during its events.
                        unsafe {
                            sys::picoquic_mark_active_stream(
                                connection,
                                stream,
                                1,
                                std::ptr::null_mut(),
                            )
                        };
                    }
                    Err(_) => {
                        *request = Request::Answered;
                        session.refuse(connection, stream);
                    }
                }
                if fin {
                    session.requests.remove(&stream);
                }
            }
            Event::Writable { stream, mut room } => {
                let Some(response) = session.unsent.get_mut(&stream) else { return };
                let len = room.len.min(response.remaining());
                let fin = len == response.remaining();
                response.copy_to_slice(room.claim(len, fin));
                if fin {
                    session.unsent.remove(&stream);
                }
            }
            Event::Reset { stream } => session.refuse(connection, stream),
            // A connection may be told more than once that it is closed.
            Event::Closed => {
                if self.sessions.remove(&connection).is_some_and(|session| session.has_answered) {
                    // SAFETY: a connection is live during its events.
                    count_retransmissions(unsafe { (*connection).nb_retransmission_total });
                }
            }
            Event::Ready | Event::Data { .. } => {}
        }
    }
}

impl Session {
    fn refuse(&mut self, connection: Connection, stream: u64) {
        self.unsent.remove(&stream);
        // SAFETY: a connection is live during its events.
        unsafe { sys::picoquic_reset_stream(connection, stream, NOT_FOUND) };
    }
}

impl Request {
    fn new(http: Http) -> Self {
        match http {
            Http::V09 => Self::Http09(RequestLine::default()),
            Http::V3 => Self::Http3(http3::Message::default()),
        }
    }

    /// Gives the response once the request is complete, or fails if the stream is to be reset.
    fn push(&mut self, bytes: &mut [u8], fin: bool, www: &Www) -> Result<Option<Response>> {
        match self {
            Self::Http09(line) => {
                let Some(path) = line.push(bytes, fin) else { return Ok(None) };
                let body = www.open(path).ok_or_else(|| anyhow::anyhow!("no such file"))?;
                Ok(Some(Bytes::new().chain(body)))
            }
            Self::Http3(message) => {
                message.push(bytes, |_| Ok(()))?;
                let Some(body) = message.path().map(|path| www.open(path)) else { return Ok(None) };
                let head = Bytes::from(http3::response_head(body.as_ref().map(Bytes::len))?);
                Ok(Some(head.chain(body.unwrap_or_default())))
            }
            Self::Answered => Ok(None),
        }
    }
}
