//! The run-to-completion loop: receive a burst, advance, carry out commands, send a burst.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use quicrig_datapath::Datapath;

use crate::activity::Activity;
use crate::backlog::Backlog;
use crate::request::Url;
use crate::workloads::{Action, Command};
use crate::{Dial, Options, Path, Stack, Workload, observed};

/// Bounds the delay for a signal that comes just before the loop goes to sleep.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

static STOP_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub(crate) fn is_stop_requested() -> bool {
    STOP_REQUESTED.load(Ordering::Relaxed)
}

pub(crate) fn prepare_process() -> Result<()> {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&STOP_REQUESTED))?;
    }
    // The default slack of 50 µs is many packets long at these rates.
    // SAFETY: the call takes plain numbers.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong) };
    Ok(())
}

/// Gives the path for a client's next connection.
pub(crate) type Paths = Box<dyn FnMut(&mut dyn Datapath, &Url) -> Result<Path>>;

/// A stack and its workload.
pub(crate) struct Endpoint<S> {
    pub stack: S,
    pub workload: Workload,
    pub activity: Activity,
    paths: Paths,
    backlog: Backlog,
    commands: Vec<Command>,
    /// The commands that the library has put off.
    postponed: Vec<Command>,
}

pub(crate) struct Turn {
    pub has_worked: bool,
    now: Instant,
}

impl<S: Stack> Endpoint<S> {
    pub fn new(options: &Options, stack: S, workload: Workload, paths: Paths) -> Self {
        let activity = Activity::new(Instant::now(), options.logs_congestion);
        let (commands, postponed) = Default::default();
        Self { stack, workload, activity, paths, backlog: Backlog::default(), commands, postponed }
    }

    /// Turns until the workload is done, or until a signal asks to stop. Says whether it is done.
    pub fn run(&mut self, datapath: &mut dyn Datapath) -> Result<bool> {
        let mut began = Instant::now();
        while !is_stop_requested() {
            let Turn { has_worked, now } = self.turn(datapath)?;
            if !has_worked && self.workload.is_done() {
                return Ok(true);
            }
            if !has_worked {
                let deadlines = [self.stack.deadline(now), self.workload.deadline()];
                let due = deadlines.into_iter().flatten().fold(now + LONGEST_WAIT, Instant::min);
                datapath.wait(due.saturating_duration_since(now))?;
            }
            let ended = Instant::now();
            if has_worked {
                self.activity.busy += ended - began;
            }
            self.activity.note_progress(now, self.workload.progress());
            self.activity.sent.note(ended, datapath.sent_bytes());
            if let Some(log) = &mut self.activity.congestion {
                log.note(ended, || self.stack.congestion());
            }
            began = ended;
        }
        Ok(false)
    }

    pub fn turn(&mut self, datapath: &mut dyn Datapath) -> Result<Turn> {
        let received = self.receive(datapath)?;
        let now = Instant::now();
        self.stack.advance(now);
        let events = self.workload.events();
        let obeyed = self.obey(datapath);
        if matches!(obeyed, Ok(true)) {
            self.stack.advance(now);
        }
        // Even after an error, so that the peer hears of it.
        let sent_bytes = self.stack.send_burst(datapath, now)?;
        // Some libraries raise events as they send, and the workload has yet to act on those.
        let has_news = self.workload.events() != events;
        Ok(Turn { has_worked: obeyed? || has_news || received > 0 || sent_bytes > 0, now })
    }

    fn receive(&mut self, datapath: &mut dyn Datapath) -> io::Result<usize> {
        if !self.backlog.is_empty() {
            return Ok(self.backlog.work_off(|datagram, now| self.stack.receive(datagram, now)));
        }
        // The clock is read per burst, and not before the burst has arrived.
        let mut arrival = None;
        datapath.receive(&mut |datagram| {
            let arrival = *arrival.get_or_insert_with(Instant::now);
            if let Some(datagram) = self.backlog.admit(datagram, arrival) {
                self.stack.receive(datagram, arrival);
            }
        })
    }

    /// Says whether the library took any command.
    fn obey(&mut self, datapath: &mut dyn Datapath) -> Result<bool> {
        self.commands.append(&mut self.postponed);
        self.workload.advance(&mut self.commands)?;
        let count = self.commands.len();
        for Command { connection, action } in self.commands.drain(..) {
            match action {
                _ if !self.workload.is_open(connection) => {}
                Action::Connect { server, ticket } => {
                    let (path, ticket) = ((self.paths)(datapath, &server)?, ticket.as_deref());
                    self.stack.connect(connection, &Dial { host: &server.host, path, ticket })?;
                }
                Action::Open(stream, request) => self.stack.open(connection, stream, request)?,
                Action::UpdateKeys if self.stack.update_keys(connection) => {}
                Action::Close if self.stack.close(connection) => {}
                action => self.postponed.push(Command { connection, action }),
            }
        }
        Ok(count > self.postponed.len())
    }
}

pub(crate) fn pull_burst<S: Stack>(
    datapath: &mut dyn Datapath,
    stack: &mut S,
    mut now: Instant,
) -> Result<usize> {
    let (mut sent_bytes, mut sent_at_last_reading) = (0, 0);
    while sent_bytes < S::SEND_BURST_BYTES
        && let Some(buffer) = datapath.lend()
    {
        match stack.transmit(buffer, now) {
            Some(transmit) => {
                observed::observe_outgoing(&buffer[..transmit.len.min(transmit.segment_len)]);
                sent_bytes += transmit.len;
                datapath.commit(transmit)?;
            }
            // A pacer may have earned more while these packets were encrypted.
            None if sent_bytes > sent_at_last_reading => {
                (now, sent_at_last_reading) = (Instant::now(), sent_bytes);
            }
            None => break,
        }
    }
    datapath.flush()?;
    Ok(sent_bytes)
}
