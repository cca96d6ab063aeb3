//! Runs MsQuic from the endpoint's loop, in place of the threads that it would start.

use std::io;
use std::os::fd::RawFd;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quicrig_datapath::{Backend, Config, Datapath};
use quicrig_endpoint::{Datagram, Options, Transmit, Transport};

use crate::api::{call, check};
use crate::configuration::Configuration;
use crate::sockets::{self, OwnSockets};
use crate::{bypass, sys};

pub trait Application {
    /// Called between polls, so never from within one of MsQuic's callbacks.
    fn advance(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A process has one, and MsQuic is not shut down before the process ends.
pub struct Engine<A> {
    pub application: A,
    execution: *mut sys::QUIC_EXECUTION,
    event_queue: RawFd,
    /// What the last poll asked for.
    pause: Duration,
}

impl<A> Engine<A> {
    pub fn new(options: &Options, start: impl FnOnce(Configuration) -> Result<A>) -> Result<Self> {
        match &options.datapath.backend {
            Backend::Udp(udp) => sockets::allow_features(udp, options.datapath.ecn),
            _ => bypass::enable(),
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

        let application = start(Configuration::open(options)?)?;
        // Workers join the execution through an event: ours, and one that a listener brings.
        // SAFETY: every event on this queue was registered by MsQuic, which is not running now.
        unsafe { sys::quicrig_handle_events(event_queue, 0) };
        Ok(Self { application, execution, event_queue, pause: Duration::ZERO })
    }

    /// Whether the last poll found nothing to do.
    pub fn is_idle(&self) -> bool {
        !self.pause.is_zero()
    }

    fn poll(&mut self) {
        // SAFETY: the execution is live, and nothing that its callbacks borrow is borrowed now.
        let pause_ms = unsafe { call!(ExecutionPoll(self.execution)) };
        self.pause = Duration::from_millis(pause_ms.into());
    }
}

impl<A: Application> Transport for Engine<A> {
    fn open_datapath(&mut self, config: &Config) -> io::Result<Box<dyn Datapath>> {
        match &config.backend {
            Backend::Udp(udp) => Ok(Box::new(OwnSockets::new(udp, self.event_queue)?)),
            _ => quicrig_datapath::open(config),
        }
    }

    fn receive(&mut self, datagram: Datagram<'_>, _now: Instant) {
        bypass::collect(datagram);
    }

    fn advance(&mut self, _now: Instant) -> Result<()> {
        bypass::deliver();
        self.application.advance()
    }

    fn transmit(&mut self, _buffer: &mut [u8], _now: Instant) -> Option<Transmit> {
        None
    }

    /// MsQuic does all its work here: it decrypts, raises events, runs timers and sends.
    fn send_burst(&mut self, datapath: &mut dyn Datapath, _now: Instant) -> Result<usize> {
        Ok(bypass::sending_on(datapath, || self.poll())?)
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        Some(now + self.pause)
    }
}
