//! Opens one connection at a time, and closes it when its files have come.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::time::Instant;

use anyhow::{Result, ensure};
use quicrig_endpoint::{Client, Datagram, Fetch, Options, Path, TestCase, Transmit, Transport};
use socket2::SockAddr;

use crate::downloads::Downloads;
use crate::engine::Engine;
use crate::sys;

pub struct LsquicClient {
    engine: Engine<Downloads>,
    /// Live while the downloads say that it is open.
    connection: *mut sys::lsquic_conn_t,
    ticket: Option<Vec<u8>>,
    mtu: u16,
    /// It then has nothing to fetch, but must stay open for the answer.
    awaits_refusal: bool,
}

impl LsquicClient {
    pub fn new(options: &Options) -> Result<Self> {
        let engine = Engine::new(options, Downloads::new(options.http), &[])?;
        Ok(Self {
            engine,
            connection: null_mut(),
            ticket: None,
            mtu: options.datapath.mtu as u16,
            awaits_refusal: options.testcase == TestCase::VersionNegotiation,
        })
    }

    /// Beyond the server's limit one wish stays pending, which LSQUIC grants as soon as it can.
    fn open_streams(&mut self) {
        // SAFETY: the connection is open, and the downloads are not borrowed when it calls back.
        unsafe {
            while self.engine.application.borrow().wants_stream()
                && sys::lsquic_conn_n_pending_streams(self.connection) == 0
            {
                let had_room = sys::lsquic_conn_n_avail_streams(self.connection) > 0;
                sys::lsquic_conn_make_stream(self.connection);
                if !had_room {
                    break;
                }
            }
        }
    }

    fn close_if_done(&mut self) {
        self.ticket = self.engine.tls.take_ticket().or(self.ticket.take());
        if self.engine.application.borrow_mut().start_closing(self.ticket.is_some()) {
            // SAFETY: the connection was open until now.
            unsafe { sys::lsquic_conn_close(self.connection) };
        }
    }
}

impl Client for LsquicClient {
    fn connect(&mut self, fetch: Fetch, path: Path) -> Result<()> {
        let name = CString::new(fetch.host())?;
        self.engine.tls.expect_name(fetch.host())?;
        let ticket = self.ticket.take().filter(|_| fetch.resumes);
        // SAFETY: the engine is live, and keeps only the TLS context, which outlives it.
        self.connection = unsafe {
            sys::lsquic_engine_connect(
                self.engine.raw,
                sys::N_LSQVER,
                SockAddr::from(path.local).as_ptr().cast(),
                SockAddr::from(path.peer).as_ptr().cast(),
                self.engine.tls.context.cast(),
                null_mut(),
                name.as_ptr(),
                self.mtu,
                ticket.as_ref().map_or(null(), Vec::as_ptr),
                ticket.as_ref().map_or(0, Vec::len),
                null(),
                0,
            )
        };
        ensure!(!self.connection.is_null(), "cannot create a connection");
        self.engine.application.borrow_mut().start(fetch);
        Ok(())
    }

    fn take_finished(&mut self) -> Option<Fetch> {
        self.engine.has_sent_all().then(|| self.engine.application.borrow_mut().take_finished())?
    }

    fn was_refused_its_version(&self) -> bool {
        self.engine.application.borrow().was_refused_its_version
    }
}

impl Transport for LsquicClient {
    fn receive(&mut self, datagram: Datagram<'_>, now: Instant) {
        self.engine.receive(datagram, now);
    }

    fn advance(&mut self, now: Instant) -> Result<()> {
        self.open_streams();
        self.engine.advance(now)?;
        if !self.awaits_refusal {
            self.close_if_done();
        }
        self.engine.application.borrow_mut().check()
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        self.engine.transmit(buffer, now)
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        self.engine.deadline(now)
    }
}
