//! The requests and responses of the client's connection.

use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail};
use bytes::{Buf, Bytes};
use quicrig_endpoint::{CRYPTO_ERROR, Fetch, Http, RequestLine, certificate_refusal};

use crate::callbacks::Application;
use crate::stream::{H3_REQUEST_CANCELLED, Stream};
use crate::sys;

pub struct Downloads {
    http: Http,
    state: State,
    pub was_refused_its_version: bool,
    /// A callback cannot fail, so the first error waits here.
    failure: Result<()>,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Open(Fetch),
    Closing(Fetch),
    Closed(Fetch),
}

pub struct Exchange {
    request: Request,
    awaits_headers: bool,
}

enum Request {
    Http09 { unsent: Bytes },
    Http3 { authority: String, path: String },
}

impl Downloads {
    pub fn new(http: Http) -> Self {
        Self { http, state: State::Idle, was_refused_its_version: false, failure: Ok(()) }
    }

    pub fn start(&mut self, fetch: Fetch) {
        self.state = State::Open(fetch);
    }

    pub fn wants_stream(&self) -> bool {
        matches!(&self.state, State::Open(fetch) if fetch.next_path().is_some())
    }

    /// True once, when the open connection has done its work.
    pub fn start_closing(&mut self, has_ticket: bool) -> bool {
        let is_done = matches!(&self.state, State::Open(fetch)
            if fetch.is_complete() && (has_ticket || !fetch.awaits_ticket));
        if is_done && let State::Open(fetch) = std::mem::take(&mut self.state) {
            self.state = State::Closing(fetch);
        }
        is_done
    }

    pub fn take_finished(&mut self) -> Option<Fetch> {
        match std::mem::take(&mut self.state) {
            State::Closed(fetch) => return Some(fetch),
            other => self.state = other,
        }
        None
    }

    pub fn check(&mut self) -> Result<()> {
        std::mem::replace(&mut self.failure, Ok(()))
    }

    /// Runs a step of the open connection, and gives up the stream if it fails.
    fn attempt<T>(
        &mut self,
        stream: &Stream,
        step: impl FnOnce(&mut Fetch) -> Result<T>,
    ) -> Option<T> {
        let State::Open(fetch) = &mut self.state else { return None };
        step(fetch)
            .map_err(|error| {
                stream.reset(H3_REQUEST_CANCELLED);
                self.fail(error);
            })
            .ok()
    }

    fn fail(&mut self, error: anyhow::Error) {
        if self.failure.is_ok() {
            self.failure = Err(error);
        }
    }
}

impl Application for Downloads {
    type Exchange = Exchange;

    fn on_stream(&mut self, stream: &Stream) -> Option<Exchange> {
        // Streams that the server opens carry no download.
        if !stream.id().is_multiple_of(4) {
            return None;
        }
        let http = self.http;
        self.attempt(stream, |fetch| {
            let path = fetch.next_path().context("no request is waiting")?.to_owned();
            let request = match http {
                Http::V09 => Request::Http09 { unsent: RequestLine::encode(&path).into() },
                Http::V3 => {
                    Request::Http3 { authority: format!("{}:{}", fetch.host(), fetch.port()), path }
                }
            };
            fetch.requested(stream.id())?;
            stream.start_writing();
            Ok(Exchange { request, awaits_headers: http == Http::V3 })
        })
    }

    fn on_writable(&mut self, stream: &Stream, exchange: &mut Exchange) {
        self.attempt(stream, |_| exchange.write_request(stream).context("cannot send a request"));
    }

    fn on_readable(&mut self, stream: &Stream, exchange: &mut Exchange) {
        self.attempt(stream, |fetch| exchange.read_response(stream, fetch));
    }

    fn on_connection_closed(&mut self, status: sys::LSQUIC_CONN_STATUS, reason: &str) {
        self.was_refused_its_version = status == sys::LSCONN_ST_VERNEG_FAILURE;
        match std::mem::take(&mut self.state) {
            State::Closing(fetch) => self.state = State::Closed(fetch),
            State::Open(fetch) if fetch.is_complete() && !fetch.awaits_ticket => {
                self.state = State::Closed(fetch);
            }
            _ => self.fail(early_end(reason)),
        }
    }
}

/// LSQUIC tells of an alert that it sent only in these words.
fn early_end(reason: &str) -> anyhow::Error {
    let alert = reason.strip_prefix("TLS alert ").and_then(|number| number.parse::<u64>().ok());
    (alert.and_then(|alert| certificate_refusal(CRYPTO_ERROR + alert)))
        .unwrap_or_else(|| anyhow!("the connection ended early: {reason}"))
}

impl Exchange {
    fn write_request(&mut self, stream: &Stream) -> Result<()> {
        match &mut self.request {
            Request::Http09 { unsent } => {
                unsent.advance(stream.write(unsent)?);
                if !unsent.is_empty() {
                    return Ok(());
                }
            }
            Request::Http3 { authority, path } => stream.write_headers(&[
                (":method", "GET"),
                (":scheme", "https"),
                (":authority", authority),
                (":path", path),
            ])?,
        }
        stream.finish_writing();
        stream.start_reading();
        Ok(())
    }

    fn read_response(&mut self, stream: &Stream, fetch: &mut Fetch) -> Result<()> {
        let (id, mut outcome) = (stream.id(), Ok(()));
        let has_ended = stream.read(|bytes| {
            if outcome.is_ok() {
                outcome = self.take_piece(id, bytes, fetch);
            }
        });
        outcome?;
        match has_ended {
            Ok(has_ended) => fetch.receive(id, &[], has_ended),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => fetch.refused(id, "reset"),
            Err(error) => fetch.refused(id, &error.to_string()),
        }
    }

    fn take_piece(&mut self, id: u64, bytes: &[u8], fetch: &mut Fetch) -> Result<()> {
        if !self.awaits_headers {
            return fetch.receive(id, bytes, false);
        }
        match bytes.split(u8::is_ascii_whitespace).nth(1) {
            Some([b'1', _, _]) => {}
            Some([b'2', _, _]) => self.awaits_headers = false,
            Some(status) => fetch.refused(id, &format!("status {}", status.escape_ascii()))?,
            None => bail!("a response has no status"),
        }
        Ok(())
    }
}
