//! Runs MsQuic from the endpoint's loop, in place of the threads that it would start.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quicrig_datapath::{Backend, Config, Datapath};
use quicrig_endpoint::{
    Congestion, CongestionControl, ConnectionKey, Datagram, Dial, Event, Knobs, Message, Options,
    Protocol, Role, Stack, Stream, TestCase, Transmit, Workload,
};

use crate::api::{self, Handle, call, check};
use crate::configuration::Configuration;
use crate::connection::{self, Site};
use crate::keylog::KeyLog;
use crate::sockets::{self, OwnSockets};
use crate::{bypass, facts, stream, sys};

/// A poll serves one connection. Each that is ready gets its turn before the next burst is read.
const MAX_POLLS_PER_BURST: usize = 64;

type Execution = (*mut sys::QUIC_EXECUTION, RawFd);

/// MsQuic is not shut down before the process ends.
pub struct MsQuic {
    site: &'static Site,
    sends_early: bool,
    /// MsQuic sends in 0-RTT only what it has been given before its first Initial leaves.
    awaits_early_requests: bool,
    execution: *mut sys::QUIC_EXECUTION,
    event_queue: RawFd,
    /// What the last poll asked for.
    pause: Duration,
    /// Those whose close has been asked for, and may not have been sent.
    closing: Vec<ConnectionKey>,
}

impl MsQuic {
    /// It is live until the next poll at least.
    fn handle(&self, key: ConnectionKey) -> Handle {
        self.site.connections.borrow()[key].handle
    }

    fn poll(&mut self) {
        let connections = self.site.connections.borrow().len();
        for _ in 0..connections.clamp(1, MAX_POLLS_PER_BURST) {
            // SAFETY: the execution is live, and nothing that its callbacks borrow is borrowed now.
            let pause_ms = unsafe { call!(ExecutionPoll(self.execution)) };
            self.pause = Duration::from_millis(pause_ms.into());
            if pause_ms > 0 {
                // With nothing left to do, it has sent the closes. No answer is waited for.
                return self.closing.drain(..).for_each(|key| self.site.end(key, 0, ""));
            }
        }
        // A client that never rests hears of its closes from MsQuic's own events.
        self.closing.retain(|&key| self.site.connections.borrow().contains_key(key));
    }
}

/// A process can have only one, with its event queue. In memory, both roles share it.
fn the_execution() -> Result<Execution> {
    thread_local!(static MADE: Cell<Option<Execution>> = const { Cell::new(None) });
    if let Some(made) = MADE.get() {
        return Ok(made);
    }
    // SAFETY: the call takes a plain number.
    let mut event_queue = unsafe { libc::epoll_create1(libc::EPOLL_CLOEXEC) };
    if event_queue < 0 {
        return Err(io::Error::last_os_error()).context("cannot create an event queue");
    }
    let mut config = sys::QUIC_EXECUTION_CONFIG { IdealProcessor: 0, EventQ: &mut event_queue };
    let (flags, mut execution) = (sys::QUIC_GLOBAL_EXECUTION_CONFIG_FLAG_NONE, null_mut());
    // SAFETY: there is one config and room for one result. The queue is never closed.
    let status = unsafe { call!(ExecutionCreate(flags, 0, 1, &mut config, &mut execution)) };
    check(status, "take over MsQuic's execution")?;
    MADE.set(Some((execution, event_queue)));
    Ok((execution, event_queue))
}

impl Stack for MsQuic {
    fn supports(options: &Options) -> bool {
        options.protocol != Protocol::Http3
            && options.congestion_control != CongestionControl::Reno
            // MsQuic neither announces a preferred address nor moves to one.
            && options.testcase != TestCase::ConnectionMigration
    }

    fn knobs(options: &Options) -> Option<Knobs> {
        Some(Knobs {
            bbr_version: "bbr1",
            initial_window_packets: 10,
            initial_rtt_ms: 333,
            pacing: if options.has_pacer { "above-1ms-rtt" } else { "none" },
            has_ack_frequency: true,
            largest_window_bytes: options.window_bytes,
            probes_mtu: true,
        })
    }

    fn new(options: &Options, workload: Workload, _preferred: &[SocketAddr]) -> Result<Self> {
        match &options.datapath.backend {
            Backend::Udp(udp) if !options.is_in_memory => {
                sockets::allow_features(udp, options.datapath.ecn)
            }
            _ => bypass::enable(),
        }
        let (execution, event_queue) = the_execution()?;
        let site = Box::leak(Box::new(Site {
            workload,
            configuration: Configuration::open(options)?,
            keylog: KeyLog::create(options)?,
            connections: RefCell::default(),
        }));
        if options.role == Role::Server {
            connection::listen(site, options)?;
        }
        // Workers join the execution through an event: ours, and one that a listener brings.
        // SAFETY: every event on this queue was registered by MsQuic, which is not running now.
        unsafe { sys::quicrig_handle_events(event_queue, 0) };
        let sends_early = options.testcase == TestCase::ZeroRtt;
        let (pause, closing) = Default::default();
        let awaits_early_requests = false;
        Ok(Self {
            site,
            sends_early,
            awaits_early_requests,
            execution,
            event_queue,
            pause,
            closing,
        })
    }

    fn connect(&mut self, key: ConnectionKey, dial: &Dial<'_>) -> Result<()> {
        connection::connect(self.site, key, dial)?;
        if self.sends_early && dial.ticket.is_some() {
            self.site.workload.on_connection(key, Event::EarlyData);
            self.awaits_early_requests = true;
        }
        Ok(())
    }

    fn open(&mut self, key: ConnectionKey, notes: Stream, request: Message) -> Result<()> {
        // SAFETY: the connection is live.
        unsafe { stream::open(self.site, self.handle(key), notes, request.body, self.sends_early) }
    }

    fn update_keys(&mut self, key: ConnectionKey) -> bool {
        let parameter = sys::QUIC_PARAM_CONN_FORCE_KEY_UPDATE;
        // SAFETY: the connection is live, and the parameter has no value.
        unsafe { api::set(self.handle(key), parameter, &()) == api::SUCCESS }
    }

    fn close(&mut self, key: ConnectionKey) -> bool {
        let handle = self.handle(key);
        // SAFETY: the connection is live.
        unsafe {
            if !sys::quicrig_is_handshake_confirmed(handle) {
                return false;
            }
            facts::observe_end(handle);
            call!(ConnectionShutdown(handle, sys::QUIC_CONNECTION_SHUTDOWN_FLAG_NONE, 0));
        }
        self.closing.push(key);
        true
    }

    fn open_datapath(&mut self, config: &Config) -> io::Result<Box<dyn Datapath>> {
        match &config.backend {
            Backend::Udp(udp) => Ok(Box::new(OwnSockets::new(udp, self.event_queue)?)),
            _ => quicrig_datapath::open(config),
        }
    }

    fn receive(&mut self, datagram: Datagram<'_>, _now: Instant) {
        bypass::collect(datagram);
    }

    fn advance(&mut self, _now: Instant) {
        bypass::deliver();
    }

    fn transmit(&mut self, _buffer: &mut [u8], _now: Instant) -> Option<Transmit> {
        None
    }

    /// MsQuic does all its work here: it decrypts, raises events, runs timers and sends.
    fn send_burst(&mut self, datapath: &mut dyn Datapath, _now: Instant) -> Result<usize> {
        if std::mem::take(&mut self.awaits_early_requests) {
            return Ok(0);
        }
        Ok(bypass::sending_on(datapath, || self.poll())?)
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        Some(now + self.pause)
    }

    fn congestion(&self) -> Option<Congestion> {
        let handle = self.site.connections.borrow().values().next()?.handle;
        // SAFETY: the connection is live.
        Some(unsafe { facts::congestion_of(handle) })
    }
}

impl Drop for MsQuic {
    fn drop(&mut self) {
        // Those of a handshake that never ended.
        self.site.connections.borrow().values().for_each(|connection| connection.write_secrets());
    }
}
