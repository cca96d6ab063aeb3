//! Fetches files over one connection at a time.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use quicrig_endpoint::{
    Client, Fetch, Http, Options, Path, RequestLine, TestCase, certificate_refusal,
};
use socket2::SockAddr;

use crate::engine::{Application, Connection, Engine, Event};
use crate::{http3, sys};

const RESERVED_VERSION: u32 = 0x1a2a_3a4a;
/// Upstream wants the keys changed within the first megabyte.
const KEY_UPDATE_AFTER_BYTES: u64 = 100_000;

pub struct Downloads {
    options: Options,
    current: Option<Session>,
}

struct Session {
    /// Live until `take_finished` deletes it, together with this session.
    connection: Connection,
    fetch: Fetch,
    http: Http,
    responses: BTreeMap<u64, http3::Message>,
    next_stream: u64,
    is_ready: bool,
    wants_key_update: bool,
    is_closing: bool,
    /// An event cannot fail, so its error waits here.
    failure: Result<()>,
}

impl Downloads {
    pub fn new(options: &Options) -> Self {
        Self { options: options.clone(), current: None }
    }
}

impl Client for Engine<Downloads> {
    fn connect(&mut self, fetch: Fetch, path: Path) -> Result<()> {
        let options = self.application.borrow().options.clone();
        let (name, alpn) = (CString::new(fetch.host())?, CString::new(options.alpn())?);
        let version = match options.testcase {
            TestCase::VersionNegotiation => RESERVED_VERSION,
            _ => sys::PICOQUIC_V1_VERSION,
        };
        let (no_id, now) =
            (sys::picoquic_connection_id_t::default(), self.clock.set(Instant::now()));
        // SAFETY: the context is live, the connection is checked before use, and picoquic copies
        // what it is given.
        let (connection, has_early_data) = unsafe {
            if !fetch.resumes {
                forget_tickets(self.quic);
            }
            let (local, peer) = (SockAddr::from(path.local), SockAddr::from(path.peer));
            let connection = sys::picoquic_create_cnx(
                self.quic,
                no_id,
                no_id,
                peer.as_ptr().cast(),
                now,
                version,
                name.as_ptr(),
                alpn.as_ptr(),
                1,
            );
            ensure!(!connection.is_null(), "cannot create a connection");
            sys::picoquic_set_local_addr(connection, local.as_ptr().cast_mut().cast());
            if options.testcase == TestCase::V2 {
                sys::picoquic_set_desired_version(connection, sys::PICOQUIC_V2_VERSION);
            }
            ensure!(
                sys::picoquic_start_client_cnx(connection) == 0,
                "cannot start a connection; is {} a valid certificate?",
                Options::AUTHORITY_FILE
            );
            (connection, sys::picoquic_is_0rtt_available(connection) != 0)
        };
        self.application.borrow_mut().current = Some(Session {
            connection,
            fetch,
            http: options.http,
            responses: BTreeMap::new(),
            next_stream: 0,
            is_ready: has_early_data && options.testcase == TestCase::ZeroRtt,
            wants_key_update: options.testcase == TestCase::KeyUpdate,
            is_closing: false,
            failure: Ok(()),
        });
        Ok(())
    }

    fn take_finished(&mut self) -> Option<Fetch> {
        let has_closed = |session: &mut Session| {
            session.is_closing && session.state() > sys::picoquic_state_disconnecting
        };
        let session = self.application.borrow_mut().current.take_if(has_closed)?;
        // SAFETY: the session held the only pointer to the connection.
        unsafe { sys::picoquic_delete_cnx(session.connection) };
        Some(session.fetch)
    }

    fn was_refused_its_version(&self) -> bool {
        self.application.borrow().current.as_ref().is_some_and(|session| {
            // SAFETY: the connection is live.
            let error = unsafe { sys::picoquic_get_remote_error(session.connection) };
            error == u64::from(sys::PICOQUIC_ERROR_VERSION_NEGOTIATION)
        })
    }
}

/// Only the tests that are about resumption may resume.
unsafe fn forget_tickets(quic: *mut sys::picoquic_quic_t) {
    // SAFETY: the caller passes a live context, which owns both lists.
    unsafe {
        sys::picoquic_free_tickets(&raw mut (*quic).p_first_ticket);
        sys::picoquic_free_tokens(&raw mut (*quic).p_first_token);
    }
}

impl Application for Downloads {
    fn on_event(&mut self, _connection: Connection, event: Event<'_>) {
        if let Some(session) = &mut self.current
            && session.failure.is_ok()
        {
            session.failure = session.on_event(event);
        }
    }

    fn advance(&mut self) -> Result<()> {
        self.current.as_mut().filter(|session| !session.is_closing).map_or(Ok(()), Session::advance)
    }
}

impl Session {
    fn on_event(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Ready => self.is_ready = true,
            Event::Data { stream, bytes, fin } => match self.responses.get_mut(&stream) {
                None => self.fetch.receive(stream, bytes, fin)?,
                Some(response) => {
                    response.push(bytes, |body| self.fetch.receive(stream, body, false))?;
                    if let Some(status @ 300..) = response.status() {
                        self.fetch.refused(stream, &format!("status {status}"))?;
                    }
                    self.fetch.receive(stream, &[], fin)?;
                }
            },
            Event::Reset { stream } => self.fetch.refused(stream, "reset")?,
            Event::Writable { .. } | Event::Closed => {}
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        std::mem::replace(&mut self.failure, Ok(()))?;
        let connection = self.connection;
        if self.is_ready {
            self.send_requests()?;
        }
        // SAFETY: the connection is live, and none of these calls raises an event.
        unsafe {
            if self.wants_key_update && self.fetch.received_bytes() > KEY_UPDATE_AFTER_BYTES {
                self.wants_key_update = sys::picoquic_start_key_rotation(connection) != 0;
            }
            let has_ticket =
                !self.fetch.awaits_ticket || !(*(*connection).quic).p_first_ticket.is_null();
            // Requests in 0-RTT may all be answered before our Finished has left.
            let has_finished = self.state() >= sys::picoquic_state_client_ready_start;
            if self.fetch.is_complete() && self.is_ready && has_finished && has_ticket {
                self.is_closing = true;
                sys::picoquic_close(
                    connection,
                    if self.http == Http::V3 { http3::NO_ERROR } else { 0 },
                );
            } else if self.state() > sys::picoquic_state_ready {
                let (local, remote) = (
                    sys::picoquic_get_local_error(connection),
                    sys::picoquic_get_remote_error(connection),
                );
                if let Some(refusal) = certificate_refusal(local) {
                    return Err(refusal);
                }
                bail!("the connection ended early: our error {local:#x}, the server's {remote:#x}");
            }
        }
        Ok(())
    }

    fn send_requests(&mut self) -> Result<()> {
        // picoquic holds back streams beyond the peer's limit by itself.
        while let Some(path) = self.fetch.next_path() {
            let stream = self.next_stream;
            let request = match self.http {
                Http::V09 => RequestLine::encode(path),
                Http::V3 => {
                    if stream == 0 {
                        http3::start(self.connection)?;
                    }
                    self.responses.insert(stream, http3::Message::default());
                    http3::request(&format!("{}:{}", self.fetch.host(), self.fetch.port()), path)?
                }
            };
            // SAFETY: the connection is live, and picoquic copies the bytes.
            let result = unsafe {
                sys::picoquic_add_to_stream(
                    self.connection,
                    stream,
                    request.as_ptr(),
                    request.len(),
                    1,
                )
            };
            ensure!(result == 0, "cannot request {path}: error {result:#x}");
            self.fetch.requested(stream)?;
            self.next_stream += 4;
        }
        Ok(())
    }

    fn state(&self) -> sys::picoquic_state_enum {
        // SAFETY: the connection is live.
        unsafe { sys::picoquic_get_cnx_state(self.connection) }
    }
}
