//! The run-to-completion loop: receive a burst, advance, send a burst.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use quicrig_datapath::Datapath;

use crate::timeline::Timeline;
use crate::{Transport, observed};

/// Sending stops after this much, so that acknowledgements are not left waiting.
const SEND_BURST_BYTES: usize = 128_000;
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

/// What the loop has done so far.
pub(crate) struct Activity {
    /// The time of the turns that moved a datagram.
    pub busy: Duration,
    pub sent: Timeline,
}

impl Activity {
    pub fn new() -> Self {
        Self { busy: Duration::ZERO, sent: Timeline::new(Instant::now()) }
    }
}

/// Turns until `outcome` gives something, or until a signal asks to stop.
pub(crate) fn run_until<T: Transport, O>(
    datapath: &mut dyn Datapath,
    transport: &mut T,
    activity: &mut Activity,
    mut outcome: impl FnMut(&mut T) -> Option<O>,
) -> Result<Option<O>> {
    let mut began = Instant::now();
    while !is_stop_requested() {
        let Turn { has_worked, now } = turn(datapath, transport)?;
        if let Some(outcome) = outcome(transport) {
            return Ok(Some(outcome));
        }
        if !has_worked {
            let until_due = transport.deadline(now).map(|due| due.saturating_duration_since(now));
            datapath.wait(until_due.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT))?;
        }
        let ended = Instant::now();
        if has_worked {
            activity.busy += ended - began;
        }
        activity.sent.note(ended, datapath.sent_bytes());
        began = ended;
    }
    Ok(None)
}

pub(crate) struct Turn {
    pub has_worked: bool,
    now: Instant,
}

pub(crate) fn turn(datapath: &mut dyn Datapath, transport: &mut impl Transport) -> Result<Turn> {
    // The clock is read per burst, and not before the burst has arrived.
    let mut arrival = None;
    let received = datapath.receive(&mut |datagram| {
        transport.receive(datagram, *arrival.get_or_insert_with(Instant::now));
    })?;
    let now = Instant::now();
    let advanced = transport.advance(now);
    // Even after an error, so that the peer hears of it.
    let sent_bytes = transport.send_burst(datapath, now)?;
    advanced.map(|()| Turn { has_worked: received > 0 || sent_bytes > 0, now })
}

pub(crate) fn pull_burst(
    datapath: &mut dyn Datapath,
    transport: &mut (impl Transport + ?Sized),
    mut now: Instant,
) -> Result<usize> {
    let (mut sent_bytes, mut sent_at_last_reading) = (0, 0);
    while sent_bytes < SEND_BURST_BYTES
        && let Some(buffer) = datapath.lend()
    {
        match transport.transmit(buffer, now) {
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
