//! The loop: deliver what is due, admit what has arrived, and sleep.
//!
//! The kernel stamps each frame as it leaves its sender, so a frame need only be read before it is
//! due. A sender therefore seldom has to wake the loop, and reading late distorts no queue.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde_json::{Value, json};

use crate::Order;
use crate::bottleneck::Time;
use crate::fidelity::Fidelity;
use crate::line::{Departure, Line, Outlet};
use crate::wire::{BURST, SLOT_BYTES, Wire, interface_named};

const DIRECTIONS: [&str; 2] = ["to_client", "to_server"];
/// Deliveries are a hundredth of the delay apart at least, as a card's interrupts are held back.
const SPACING_NS: (u64, u64) = (25_000, 200_000);
/// A delivery makes up for this much lateness at most. After a pause of the host, all that is due
/// at once would overrun a receiver's buffer as no link does.
const CATCH_UP_NS: u64 = 200_000;
/// Frames are read twice in each delay. With a shorter delay than this they wake the loop.
const LEAST_UNWATCHED_DELAY_NS: u64 = 400_000;
const LONGEST_UNWATCHED_NS: u64 = 500_000;
/// Bounds the delay for a signal that comes just before the loop goes to sleep.
const LONGEST_WAIT_NS: u64 = 100_000_000;
/// A line has room to be this far behind.
const LONGEST_PAUSE_NS: u64 = 50_000_000;
/// For a sender's burst, beside twice what the link holds.
const LEAST_BACKLOG_BYTES: usize = 64 << 20;

struct Route {
    inlet: i32,
    line: usize,
    outlet: Outlet,
}

pub struct Forwarder {
    wire: Wire,
    routes: Vec<Route>,
    lines: [Line; 2],
    fidelity: Fidelity,
    departures: Vec<Departure>,
    delay_ns: u64,
    began: (Instant, SystemTime),
}

impl Forwarder {
    pub fn new(order: &Order) -> Result<Self> {
        let mut routes = Vec::new();
        for pair in &order.pairs {
            let ends = [interface_named(&pair.server)?, interface_named(&pair.client)?];
            routes.extend([0, 1].map(|line| {
                let outlet =
                    Outlet { interface: ends[1 - line], is_competitor: pair.is_competitor };
                Route { inlet: ends[line], line, outlet }
            }));
        }
        let shape = order.shape;
        let spare_bytes = BURST * SLOT_BYTES + shape.bytes_in(LONGEST_PAUSE_NS);
        Ok(Self {
            lines: [0, 1].map(|line| Line::new(shape, 2 * order.seed + line, spare_bytes)),
            wire: Wire::open(LEAST_BACKLOG_BYTES + 2 * shape.held_bytes())?,
            routes,
            fidelity: Fidelity::new(shape.delay_ns),
            departures: Vec::new(),
            delay_ns: shape.delay_ns,
            began: (Instant::now(), SystemTime::now()),
        })
    }

    pub fn run(&mut self, is_stopped: &AtomicBool) -> Result<()> {
        let spacing_ns = (self.delay_ns / 100).clamp(SPACING_NS.0, SPACING_NS.1);
        let mut not_before = 0;
        while !is_stopped.load(Ordering::Relaxed) {
            let now = self.now();
            if let Some(due) = self.next_due().filter(|due| not_before.max(*due) <= now) {
                self.deliver(now.min(due + spacing_ns + CATCH_UP_NS));
                not_before = now + spacing_ns;
            }
            if self.admit()? < BURST {
                self.sleep_until(self.next_due().map(|due| due.max(not_before)));
            }
        }
        Ok(())
    }

    pub fn report(self) -> Result<Value> {
        // What should have left by now is late too. A link that stood still has nothing else.
        let (now, Self { wire, lines, mut fidelity, began, .. }) = (self.now(), self);
        for due in lines.iter().flat_map(|line| line.overdue(now)) {
            fidelity.note(now - due, 1);
        }
        let own_drops = wire.losses()? + lines.iter().map(|line| line.overruns).sum::<u64>();
        let mut report = json!(fidelity.finding(own_drops));
        report["began_unix_s"] =
            began.1.duration_since(SystemTime::UNIX_EPOCH)?.as_secs_f64().into();
        for (name, Line { tally, bottleneck, .. }) in DIRECTIONS.into_iter().zip(&lines) {
            report[name] = json!(tally.totals());
            report[name]["peak_queue_bytes"] = bottleneck.peak_queue_bytes.into();
            report[name]["history"] = json!(tally);
        }
        Ok(report)
    }

    fn now(&self) -> Time {
        self.began.0.elapsed().as_nanos() as Time
    }

    fn next_due(&self) -> Option<Time> {
        self.lines.iter().filter_map(Line::next_due).min()
    }

    fn deliver(&mut self, due_by: Time) {
        loop {
            while let Some(room) = self.wire.lend()
                && let Some(line) =
                    self.lines.iter_mut().min_by_key(|l| l.next_due().unwrap_or(Time::MAX))
                && let Some((len, departure)) = line.depart(due_by, room)
            {
                self.wire.commit(len, departure.outlet.interface);
                self.departures.push(departure);
            }
            if self.departures.is_empty() {
                return;
            }
            self.wire.flush();
            let delivered = self.now();
            for Departure { due, packets, .. } in self.departures.drain(..) {
                self.fidelity.note(delivered - due, packets);
            }
        }
    }

    fn admit(&mut self) -> Result<usize> {
        // The stamps are the wall clock's, which may be set. Only a frame's age is taken from it.
        let mut clocks = None;
        self.wire.receive(|arrival| {
            let (now, wall) =
                *clocks.get_or_insert_with(|| (self.began.0.elapsed(), SystemTime::now()));
            let time = now.saturating_sub(wall.duration_since(arrival.time).unwrap_or_default());
            if let Some(route) = self.routes.iter().find(|route| route.inlet == arrival.interface) {
                self.lines[route.line].admit(arrival.frame, time.as_nanos() as Time, route.outlet);
            }
        })
    }

    fn sleep_until(&self, wake: Option<Time>) {
        let is_listening = wake.is_none() || self.delay_ns < LEAST_UNWATCHED_DELAY_NS;
        let longest_ns = if is_listening {
            LONGEST_WAIT_NS
        } else {
            LONGEST_UNWATCHED_NS.min(self.delay_ns / 2)
        };
        let timeout_ns = wake.unwrap_or(Time::MAX).saturating_sub(self.now()).min(longest_ns);
        if timeout_ns > 0 {
            self.wire.wait(Duration::from_nanos(timeout_ns), is_listening);
        }
    }
}
