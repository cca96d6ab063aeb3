//! An LSQUIC engine: packets in and out, and its timers.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::net::SocketAddr;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_endpoint::{
    Congestion, ConnectionKey, Datagram, Dial, Event, Knobs, Message, Options, Protocol, Role,
    Stack, Stream, StreamEvent, TestCase, Transmit, Workload, count_retransmissions,
};
use socket2::SockAddr;

use crate::callbacks::{self, Connection, Site};
use crate::outbox::{self, Outbox};
use crate::statistics::Statistics;
use crate::tls::Tls;
use crate::{clock, settings, sys};

/// Decrypted packets wait for a tick to be read. So few of them stay in the CPU's cache, and
/// LSQUIC does not start copying them, as it does with a long queue.
const MAX_DATAGRAMS_PER_TICK: usize = 128;

static LOGGER: sys::lsquic_logger_if = sys::lsquic_logger_if { log_buf: Some(log) };

pub struct Lsquic {
    raw: *mut sys::lsquic_engine_t,
    site: Rc<Site>,
    tls: Tls,
    outbox: Rc<RefCell<Outbox>>,
    statistics: Statistics,
    mtu: u16,
    sends_early: bool,
    datagrams_since_tick: usize,
    has_commands: bool,
}

impl Lsquic {
    fn has_sent_all(&self) -> bool {
        self.outbox.borrow().is_empty()
    }

    fn tick(&mut self) {
        (self.datagrams_since_tick, self.has_commands) = (0, false);
        clock::move_on();
        self.site.ticks.update(|ticks| ticks + 1);
        // SAFETY: the engine is live, and this is not one of its callbacks.
        unsafe { sys::lsquic_engine_process_conns(self.raw) };
    }

    /// It is live until the next tick at least.
    fn commanded(&mut self, key: ConnectionKey) -> *mut sys::lsquic_conn_t {
        self.has_commands = true;
        self.site.connections.borrow()[key]
    }
}

impl Stack for Lsquic {
    /// Each tick has a bound of its own, and the outbox's memory is reused only once it is empty.
    const SEND_BURST_BYTES: usize = usize::MAX;

    fn supports(options: &Options) -> bool {
        match options.testcase {
            // BoringSSL offers every TLS 1.3 cipher suite, and LSQUIC only follows a key update.
            TestCase::ChaCha20 | TestCase::KeyUpdate if options.role == Role::Client => false,
            _ => settings::new(options, &[]).inspect_err(|lack| eprintln!("{lack}")).is_ok(),
        }
    }

    fn knobs(options: &Options) -> Option<Knobs> {
        Some(settings::knobs(options))
    }

    fn new(options: &Options, workload: Workload, preferred: &[SocketAddr]) -> Result<Self> {
        start_library()?;
        let tls = Tls::new(options, workload.clone())?;
        let site = Rc::new(Site {
            workload,
            is_server: options.role == Role::Server,
            is_http3: options.protocol == Protocol::Http3,
            ticks: 0.into(),
            connections: RefCell::default(),
        });
        let (settings, outbox) = (settings::new(options, preferred)?, Rc::default());
        let (alpn, statistics) = (CString::new(options.alpn())?, Statistics::new()?);
        let api = sys::lsquic_engine_api {
            ea_settings: &settings,
            ea_stream_if: &callbacks::TABLE,
            ea_stream_if_ctx: untyped(&site),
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
        Ok(Self {
            raw,
            site,
            tls,
            outbox,
            statistics,
            mtu: options.datapath.mtu as u16,
            sends_early: options.testcase == TestCase::ZeroRtt,
            datagrams_since_tick: 0,
            has_commands: false,
        })
    }

    fn connect(
        &mut self,
        key: ConnectionKey,
        &Dial { host, path, ticket }: &Dial<'_>,
    ) -> Result<()> {
        let name = CString::new(host)?;
        self.tls.expect_name(host)?;
        // SAFETY: the engine is live, and keeps only two contexts, which outlive the connection.
        let connection = unsafe {
            sys::lsquic_engine_connect(
                self.raw,
                sys::N_LSQVER,
                SockAddr::from(path.local).as_ptr().cast(),
                SockAddr::from(path.peer).as_ptr().cast(),
                self.tls.context.cast(),
                Connection::context(Rc::clone(&self.site), key),
                name.as_ptr(),
                self.mtu,
                ticket.map_or(null(), <[u8]>::as_ptr),
                ticket.map_or(0, <[u8]>::len),
                null(),
                0,
            )
        };
        ensure!(!connection.is_null(), "cannot create a connection");
        self.site.connections.borrow_mut().insert(key, connection);
        self.has_commands = true;
        if self.sends_early && ticket.is_some() {
            self.site.workload.on_connection(key, Event::EarlyData);
        }
        Ok(())
    }

    fn open(&mut self, key: ConnectionKey, stream: Stream, request: Message) -> Result<()> {
        let raw = self.commanded(key);
        // SAFETY: the connection is live, and nothing is borrowed when it calls back.
        let (waiting, pending) = unsafe {
            let waiting = &Connection::of(raw).waiting;
            waiting.borrow_mut().push_back((stream, request));
            // It calls back at once, or when the server's limit allows, or not if that is leaving.
            sys::lsquic_conn_make_stream(raw);
            (waiting, sys::lsquic_conn_n_pending_streams(raw) as usize)
        };
        let mut waiting = waiting.borrow_mut();
        let granted = pending.min(waiting.len());
        for (mut stream, _) in waiting.drain(granted..) {
            self.site.workload.on_stream(&mut stream, StreamEvent::Reset);
        }
        Ok(())
    }

    fn close(&mut self, key: ConnectionKey) -> bool {
        // SAFETY: the connection is live.
        unsafe { sys::lsquic_conn_close(self.commanded(key)) };
        true
    }

    fn receive(&mut self, Datagram { path, ecn, payload }: Datagram<'_>, now: Instant) {
        if payload.is_empty() {
            return;
        }
        // SAFETY: the engine is live, and keeps only the TLS context, which outlives it.
        // An error concerns this datagram alone.
        clock::held_at(now, || unsafe {
            sys::lsquic_engine_packet_in(
                self.raw,
                payload.as_ptr(),
                payload.len(),
                SockAddr::from(path.local).as_ptr().cast(),
                SockAddr::from(path.peer).as_ptr().cast(),
                self.tls.context.cast(),
                ecn as c_int,
            );
        });
        self.datagrams_since_tick += 1;
        if self.datagrams_since_tick == MAX_DATAGRAMS_PER_TICK {
            self.tick();
        }
    }

    fn advance(&mut self, _now: Instant) {
        // LSQUIC takes a packet for sent once it is in the outbox, so none should wait there long.
        if self.has_sent_all() || self.has_commands {
            self.tick();
        }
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

    fn congestion(&self) -> Option<Congestion> {
        let raw = *self.site.connections.borrow().values().next()?;
        let (mut info, off) = (sys::lsquic_conn_info::default(), c_int::from(false));
        // SAFETY: the connection is live, and the parameter has this type.
        let status = unsafe {
            let status = sys::lsquic_conn_get_info(raw, &mut info);
            // The question switches a bandwidth sampler on, which would cost time at every packet.
            let sampler = sys::LSQCP_ENABLE_BW_SAMPLER;
            sys::lsquic_conn_set_param(raw, sampler, (&raw const off).cast(), size_of_val(&off));
            status
        };
        let smoothed_rtt = Duration::from_micros(info.lci_rtt.into());
        (status == 0).then_some(Congestion { window_bytes: info.lci_cwnd.into(), smoothed_rtt })
    }
}

impl Drop for Lsquic {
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
