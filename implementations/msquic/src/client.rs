//! Fetches files over one connection at a time.

use std::cell::RefCell;
use std::ffi::CString;
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Result, bail};
use quicrig_endpoint::{Client, Fetch, Options, Path, RequestLine, TestCase, certificate_refusal};

use crate::api::{self, Handle, Status, call, check};
use crate::configuration::Configuration;
use crate::engine::{Application, Engine};
use crate::facts;
use crate::keylog::{KeyLog, Secrets};
use crate::progress::{self, Ending, Progress, Request};
use crate::sys::{self, QUIC_ADDR};

/// Upstream wants the keys changed within the first megabyte.
const KEY_UPDATE_AFTER_BYTES: u64 = 100_000;
const NO_COMMON_VERSION: Status = libc::EPROTONOSUPPORT as Status;

pub struct Downloads {
    configuration: Configuration,
    testcase: TestCase,
    keylog: Option<KeyLog>,
    ticket: Option<Vec<u8>>,
    current: Option<Session>,
}

struct Session {
    /// The first field, so that it is closed before what it points to is dropped.
    connection: Connection,
    /// Shared with MsQuic's callbacks.
    progress: Rc<RefCell<Progress>>,
    secrets: Option<Secrets>,
    next_stream_id: u64,
    sends_early: bool,
    wants_key_update: bool,
    is_closing: bool,
}

/// A handle that is live until it is dropped.
struct Connection(Handle);

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle afterwards. Its streams close in their last events.
        unsafe { call!(ConnectionClose(self.0)) }
    }
}

impl Downloads {
    pub fn new(options: &Options, configuration: Configuration) -> Result<Self> {
        let (testcase, keylog) = (options.testcase, KeyLog::create(options)?);
        Ok(Self { configuration, testcase, keylog, ticket: None, current: None })
    }

    fn open(&mut self, fetch: Fetch, path: Path) -> Result<Session> {
        let name = CString::new(fetch.host())?;
        let ticket = self.ticket.take().filter(|_| fetch.resumes);
        let progress = Rc::new(RefCell::new(Progress::new(fetch)));
        let (context, mut handle) = (Rc::as_ptr(&progress).cast_mut().cast(), null_mut());
        let Configuration { registration, handle: configuration } = self.configuration;
        let handler = Some(progress::on_connection as _);
        // SAFETY: the registration is live, and the session keeps the context for long enough.
        let status = unsafe { call!(ConnectionOpen(registration, handler, context, &mut handle)) };
        check(status, "open a connection")?;
        let mut session = Session {
            connection: Connection(handle),
            progress,
            secrets: None,
            next_stream_id: 0,
            sends_early: ticket.is_some() && self.testcase == TestCase::ZeroRtt,
            wants_key_update: self.testcase == TestCase::KeyUpdate,
            is_closing: false,
        };
        let (local, peer) = (QUIC_ADDR::from(path.local), QUIC_ADDR::from(path.peer));
        // SAFETY: the connection is live, each value has its parameter's type and is copied, and
        // the session keeps the secrets for long enough.
        unsafe {
            session.secrets = self.keylog.as_ref().map(|log| log.watch(handle)).transpose()?;
            // Otherwise its connection ID is empty, and no trace can follow it to a new address.
            check(api::set(handle, sys::QUIC_PARAM_CONN_SHARE_UDP_BINDING, &true), "have an ID")?;
            check(api::set(handle, sys::QUIC_PARAM_CONN_REMOTE_ADDRESS, &peer), "set the peer")?;
            if path.local.port() != 0 {
                check(api::set(handle, sys::QUIC_PARAM_CONN_LOCAL_ADDRESS, &local), "bind")?;
            }
            if let Some(ticket) = ticket.as_deref() {
                check(api::set(handle, sys::QUIC_PARAM_CONN_RESUMPTION_TICKET, ticket), "resume")?;
            }
            let (family, port) = (peer.Ip.sa_family, path.peer.port());
            let status = call!(ConnectionStart(handle, configuration, family, name.as_ptr(), port));
            check(status, "start a connection")?;
        }
        Ok(session)
    }
}

impl Application for Downloads {
    fn advance(&mut self) -> Result<()> {
        self.current.as_mut().filter(|session| !session.is_closing).map_or(Ok(()), Session::advance)
    }
}

impl Client for Engine<Downloads> {
    fn connect(&mut self, fetch: Fetch, path: Path) -> Result<()> {
        self.application.current = Some(self.application.open(fetch, path)?);
        Ok(())
    }

    fn take_finished(&mut self) -> Option<Fetch> {
        // With nothing left to do, MsQuic has sent the close. Its answer is not waited for.
        let is_idle = self.is_idle();
        let Session { connection, progress, .. } =
            self.application.current.take_if(|session| session.is_closing && is_idle)?;
        drop(connection);
        let progress = Rc::into_inner(progress).expect("the streams have closed").into_inner();
        self.application.ticket = progress.ticket;
        Some(progress.fetch)
    }

    fn was_refused_its_version(&self) -> bool {
        let ending = self.application.current.as_ref().and_then(|s| s.progress.borrow().ending);
        matches!(ending, Some(Ending::Transport { status: NO_COMMON_VERSION, .. }))
    }
}

impl Session {
    /// None of the calls made from here raises an event before the next poll.
    fn advance(&mut self) -> Result<()> {
        let (connection, shared) = (self.connection.0, Rc::clone(&self.progress));
        let progress = &mut *shared.borrow_mut();
        std::mem::replace(&mut progress.failure, Ok(()))?;
        if progress.is_connected {
            self.secrets.iter().for_each(Secrets::write);
        }
        let has_ticket = !progress.fetch.awaits_ticket || progress.ticket.is_some();
        // SAFETY: the connection is live.
        let is_confirmed = unsafe { sys::quicrig_is_handshake_confirmed(connection) };
        if is_confirmed && progress.fetch.is_complete() && has_ticket {
            self.is_closing = true;
            let flags = sys::QUIC_CONNECTION_SHUTDOWN_FLAG_NONE;
            // SAFETY: the connection is live.
            unsafe {
                facts::observe_path(connection);
                call!(ConnectionShutdown(connection, flags, 0));
            }
            return Ok(());
        }
        match progress.ending {
            Some(Ending::Transport { status, code }) => {
                if let Some(refusal) = certificate_refusal(code) {
                    return Err(refusal);
                }
                bail!("the connection ended early: error {code:#x}, MsQuic's status {status}")
            }
            Some(Ending::Application { code }) => {
                bail!("the server closed the connection early: error {code:#x}")
            }
            None => {}
        }
        // MsQuic holds back streams beyond the peer's limit by itself.
        while (progress.is_connected || self.sends_early)
            && let Some(path) = progress.fetch.next_path()
        {
            let stream_id = self.request(path)?;
            progress.fetch.requested(stream_id)?;
        }
        if self.wants_key_update && progress.fetch.received_bytes() > KEY_UPDATE_AFTER_BYTES {
            // SAFETY: the connection is live, and the parameter has no value.
            let status =
                unsafe { api::set(connection, sys::QUIC_PARAM_CONN_FORCE_KEY_UPDATE, &()) };
            // It is refused until the handshake is confirmed.
            self.wants_key_update = status != api::SUCCESS;
        }
        Ok(())
    }

    /// Gives the ID that the stream will have.
    fn request(&mut self, path: &str) -> Result<u64> {
        let (stream_id, line) = (self.next_stream_id, RequestLine::encode(path));
        self.next_stream_id += 4;
        let (progress, buffer) = (Rc::clone(&self.progress), api::buffer(&line));
        let request = Box::into_raw(Box::new(Request { progress, stream_id, _line: line, buffer }));
        let early = if self.sends_early { sys::QUIC_SEND_FLAG_ALLOW_0_RTT } else { 0 };
        let flags = sys::QUIC_SEND_FLAG_START | sys::QUIC_SEND_FLAG_FIN | early;
        let (handler, mut stream) = (Some(progress::on_stream as _), null_mut());
        // SAFETY: the connection is live, the stream is checked before use, and it owns the request.
        unsafe {
            let (connection, plain) = (self.connection.0, sys::QUIC_STREAM_OPEN_FLAG_NONE);
            let status = call!(StreamOpen(connection, plain, handler, request.cast(), &mut stream));
            check(status, "open a stream")?;
            let status = call!(StreamSend(stream, &(*request).buffer, 1, flags, null_mut()));
            check(status, "send a request")?;
        }
        Ok(stream_id)
    }
}
