//! An LSQUIC engine: packets in and out, and its timers.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::net::SocketAddr;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_endpoint::{Datagram, Options, Transmit, Transport, count_retransmissions};
use socket2::SockAddr;

use crate::callbacks::{self, Application};
use crate::outbox::{self, Outbox};
use crate::statistics::Statistics;
use crate::tls::Tls;
use crate::{settings, sys};

/// Decrypted packets wait for a tick to be read. So few of them stay in the CPU's cache, and
/// LSQUIC does not start copying them, as it does with a long queue.
const MAX_DATAGRAMS_PER_TICK: usize = 128;

static LOGGER: sys::lsquic_logger_if = sys::lsquic_logger_if { log_buf: Some(log) };

pub struct Engine<A> {
    pub raw: *mut sys::lsquic_engine_t,
    /// Shared with LSQUIC, so it must not be borrowed during a call that may call back.
    pub application: Rc<RefCell<A>>,
    pub tls: Tls,
    outbox: Rc<RefCell<Outbox>>,
    statistics: Statistics,
    datagrams_since_tick: usize,
}

impl<A: Application> Engine<A> {
    pub fn new(options: &Options, application: A, preferred: &[SocketAddr]) -> Result<Self> {
        start_library()?;
        let (tls, settings) = (Tls::new(options)?, settings::new(options, preferred)?);
        let (application, outbox) = (Rc::new(RefCell::new(application)), Rc::default());
        let (alpn, statistics) = (CString::new(options.alpn())?, Statistics::new()?);
        let api = sys::lsquic_engine_api {
            ea_settings: &settings,
            ea_stream_if: const { &callbacks::table::<A>() },
            ea_stream_if_ctx: untyped(&application),
            ea_packets_out: Some(outbox::accept),
            ea_packets_out_ctx: untyped(&outbox),
            ea_pmi: &outbox::MEMORY,
            ea_pmi_ctx: untyped(&outbox),
            ea_get_ssl_ctx: Some(tls_context),
            ea_alpn: alpn.as_ptr(),
            ea_stats_fh: statistics.stream(),
            ..Default::default()
        };
        // SAFETY: LSQUIC copies the settings and the name. All else is static or outlives it.
        let raw = unsafe { sys::lsquic_engine_new(settings::engine_flags(options), &api) };
        ensure!(!raw.is_null(), "LSQUIC could not start");
        Ok(Self { raw, application, tls, outbox, statistics, datagrams_since_tick: 0 })
    }

    pub fn has_sent_all(&self) -> bool {
        self.outbox.borrow().is_empty()
    }

    fn tick(&mut self) {
        self.datagrams_since_tick = 0;
        // SAFETY: the engine is live, and this is not one of its callbacks.
        unsafe { sys::lsquic_engine_process_conns(self.raw) };
    }
}

impl<A: Application> Transport for Engine<A> {
    fn receive(&mut self, Datagram { path, ecn, payload }: Datagram<'_>, _now: Instant) {
        if payload.is_empty() {
            return;
        }
        // SAFETY: the engine is live, and keeps only the TLS context, which outlives it.
        // An error concerns this datagram alone.
        unsafe {
            sys::lsquic_engine_packet_in(
                self.raw,
                payload.as_ptr(),
                payload.len(),
                SockAddr::from(path.local).as_ptr().cast(),
                SockAddr::from(path.peer).as_ptr().cast(),
                self.tls.context.cast(),
                ecn as c_int,
            );
        }
        self.datagrams_since_tick += 1;
        if self.datagrams_since_tick == MAX_DATAGRAMS_PER_TICK {
            self.tick();
        }
    }

    fn advance(&mut self, _now: Instant) -> Result<()> {
        // LSQUIC takes a packet for sent once it is in the outbox, so none should wait there long.
        if self.has_sent_all() {
            self.tick();
        }
        Ok(())
    }

    fn transmit(&mut self, buffer: &mut [u8], _now: Instant) -> Option<Transmit> {
        self.outbox.borrow_mut().pop(buffer)
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        let mut delay_us = 0;
        // SAFETY: the engine is live.
        let has_work = !self.has_sent_all()
            || unsafe { sys::lsquic_engine_earliest_adv_tick(self.raw, &mut delay_us) } != 0;
        has_work.then(|| now + Duration::from_micros(delay_us.try_into().unwrap_or(0)))
    }
}

impl<A> Drop for Engine<A> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the engine afterwards, and what its callbacks need is dropped later.
        unsafe { sys::lsquic_engine_destroy(self.raw) };
        if let Some(packets) = self.statistics.retransmissions() {
            count_retransmissions(packets);
        }
    }
}

fn start_library() -> Result<()> {
    // SAFETY: the logger is static, and a process makes one engine, so this runs once.
    let has_started = unsafe {
        sys::lsquic_logger_init(&LOGGER, null_mut(), sys::LLTS_HHMMSSUS);
        sys::lsquic_global_init((sys::LSQUIC_GLOBAL_CLIENT | sys::LSQUIC_GLOBAL_SERVER) as c_int)
            == 0
    };
    ensure!(has_started, "LSQUIC could not start");
    Ok(())
}

fn untyped<T>(shared: &Rc<T>) -> *mut c_void {
    Rc::as_ptr(shared).cast_mut().cast()
}

/// The context that goes with every peer is the TLS context itself.
extern "C" fn tls_context(peer: *mut c_void, _local: *const sys::sockaddr) -> *mut sys::SSL_CTX {
    peer.cast()
}

unsafe extern "C" fn log(_context: *mut c_void, line: *const c_char, len: usize) -> c_int {
    // SAFETY: LSQUIC lends `len` bytes until we return.
    let line = unsafe { std::slice::from_raw_parts(line.cast(), len) };
    std::io::stderr().write_all(line).map_or(-1, |()| len as c_int)
}
