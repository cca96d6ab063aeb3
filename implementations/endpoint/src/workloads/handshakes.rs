//! `handshakerate`: connections that are made, asked one small thing, closed and replaced.
//!
//! A handshake counts when that answer has come. The libraries tell of a handshake's end at
//! different points, but an answer in 1-RTT shows for all of them that both sides are through.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use slotmap::SecondaryMap;

use super::ledger::{GRACE, Ledger, nanoseconds};
use super::pool::{Closing, Pool};
use super::{Action, Job, Orders, RequestKey, early_end};
use crate::options::Perf;
use crate::{ConnectionKey, Event};

/// A ticket follows its handshake by a round trip.
const TICKET_PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Handshakes {
    perf: Perf,
    ledger: Ledger,
    /// They fetch the first tickets, and count for nothing. A library may use each ticket once.
    primers: Pool,
    primed_at: Option<Instant>,
    under_way: SecondaryMap<ConnectionKey, Attempt>,
    attempts: u64,
    established: u64,
    resumed: u64,
    launch: Option<Instant>,
    began: Option<Instant>,
    closing: Option<Closing>,
}

struct Attempt {
    began: Instant,
    is_established: bool,
}

impl Handshakes {
    pub fn new(perf: Perf, ledger: Ledger) -> Self {
        Self {
            perf,
            ledger,
            primers: Pool::default(),
            primed_at: None,
            under_way: SecondaryMap::new(),
            attempts: 0,
            established: 0,
            resumed: 0,
            launch: None,
            began: None,
            closing: None,
        }
    }

    /// True when the tickets are there.
    fn prime(&mut self, now: Instant, orders: &mut Orders) -> Result<bool> {
        if self.primed_at.is_none() && self.primers.len() < self.perf.connections {
            self.primers.fill(self.perf.connections, &self.ledger.server, orders);
            return Ok(false);
        }
        if now < *self.primed_at.get_or_insert(now + TICKET_PATIENCE) {
            return Ok(false);
        }
        if orders.ticket.is_none() {
            ensure!(
                self.launch.is_some_and(|at| now < at + GRACE),
                "the server gave no session ticket"
            );
            self.primed_at = Some(now + TICKET_PATIENCE);
            return Ok(false);
        }
        for primer in self.primers.keys().collect::<Vec<_>>() {
            self.primers.retire(primer, orders);
        }
        Ok(true)
    }
}

impl Job for Handshakes {
    fn on_connection(
        &mut self,
        key: ConnectionKey,
        event: Event,
        orders: &mut Orders,
    ) -> Result<()> {
        match (event, self.under_way.get_mut(key)) {
            (Event::VersionRefused, _) => bail!("the server refused our version of QUIC"),
            (Event::Established { is_resumed }, Some(attempt)) if !attempt.is_established => {
                attempt.is_established = true;
                self.established += 1;
                self.resumed += u64::from(is_resumed);
                self.ledger.start(key, attempt.began, orders);
            }
            // What turns the first one away, such as a certificate, would turn all away.
            (Event::Closed { own_error, cause }, Some(_)) if self.established == 0 => {
                return Err(early_end(own_error, cause));
            }
            (Event::Closed { cause, .. }, Some(attempt)) => {
                if attempt.is_established {
                    self.ledger.on_lost(key, cause);
                } else {
                    self.ledger.fail(1, || format!("its handshake failed: {cause}"));
                }
                self.under_way.remove(key);
            }
            (_, None) => _ = self.primers.on_event(key, event)?,
            _ => {}
        }
        Ok(())
    }

    fn on_body(&mut self, request: RequestKey, bytes: &[u8]) -> Result<()> {
        self.ledger.on_body(request, bytes);
        Ok(())
    }

    fn on_end(
        &mut self,
        request: RequestKey,
        outcome: Result<(), String>,
        now: Instant,
        orders: &mut Orders,
    ) -> Result<()> {
        if let Some(ended) = self.ledger.on_end(request, outcome, now) {
            self.under_way.remove(ended.connection);
            orders.give(ended.connection, Action::Close);
        }
        Ok(())
    }

    fn advance(&mut self, now: Instant, orders: &mut Orders) -> Result<()> {
        self.launch.get_or_insert(now);
        if let Some(closing) = &mut self.closing {
            closing.advance(now, orders);
            return Ok(());
        }
        if self.perf.resumes && self.began.is_none() && !self.prime(now, orders)? {
            return Ok(());
        }
        let end = *self.began.get_or_insert(now) + self.perf.duration;
        while now < end && self.under_way.len() < self.perf.connections {
            let connection = orders.connect(&self.ledger.server, self.perf.resumes);
            self.under_way.insert(connection, Attempt { began: now, is_established: false });
            self.attempts += 1;
        }
        if self.under_way.is_empty() || now >= end + GRACE {
            self.under_way.clear();
            self.ledger.abandon();
            self.closing = Some(Closing::begin(now, orders));
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        let last_moment = self.began.map(|began| began + self.perf.duration + GRACE);
        self.closing.map(|closing| closing.until).or(last_moment).or(self.primed_at)
    }

    fn is_done(&self) -> bool {
        self.closing.is_some_and(|closing| closing.is_over)
    }

    fn progress(&self) -> u64 {
        self.attempts + self.ledger.answered()
    }

    fn report(&self) -> (&'static str, Value) {
        let Some((launch, began)) = self.launch.zip(self.began) else {
            return ("perf", Value::Null);
        };
        let until_last = self.ledger.last_answer.map(|last| last - began).unwrap_or_default();
        let further = json!({
            "began_ns": nanoseconds(began - launch),
            "elapsed_ns": nanoseconds(until_last.max(self.perf.duration)),
            "handshakes": self.established,
            "resumed": self.resumed,
        });
        self.ledger.report(self.attempts, further)
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::{CLOSED, ESTABLISHED, Script};

    fn script(variables: &[(&str, &str)]) -> Script {
        let usual = [("QUICRIG_WORKLOAD", "handshakes"), ("QUICRIG_DURATION", "1")];
        Script::perf(&[&usual, variables].concat())
    }

    #[test]
    fn a_handshake_counts_at_its_answer_and_is_timed_from_its_start() {
        let mut script = script(&[]);
        script.step(0).tell(ESTABLISHED).tell(ESTABLISHED).step(1);
        assert_eq!(script.report()["requests"], 0);
        script.step(2).answer(0, b"four").step(2);
        assert_eq!(script.transcript, ["connect", "open", "close", "connect"]);
        assert_eq!(script.report()["latencies_ns"], serde_json::json!([[2000, 1]]));
    }

    #[test]
    fn only_the_connections_that_fetch_the_tickets_are_not_resumed() {
        let mut resuming = script(&[("QUICRIG_RESUME", "on"), ("QUICRIG_CONNECTIONS", "4")]);
        let report = resuming.serve_until_done(|_| 100_000).report();
        assert_eq!([&report["requests"], &report["resumed"], &report["unfinished"]], [40, 40, 0]);
        assert_eq!(
            resuming.transcript[..12],
            [["connect"; 4], ["close"; 4], ["resume"; 4]].concat()
        );
        assert_eq!(script(&[]).serve_until_done(|_| 100_000).report()["resumed"], 0);
        let mut ticketless = script(&[("QUICRIG_RESUME", "on")]);
        ticketless.step(0).tell(ESTABLISHED).step(1).step(2_000_000);
        assert!(ticketless.error().contains("no session ticket"));
    }

    #[test]
    fn a_failure_is_counted_unless_none_has_ever_succeeded() {
        assert!(script(&[]).step(0).tell(CLOSED).error().contains("scripted"));
        let mut script = script(&[]);
        script.step(0).tell(ESTABLISHED).step(1).answer(0, b"four").step(2).tell(CLOSED).step(3);
        let report = script.step(3_000_000).report();
        assert_eq!([&report["requests"], &report["failed"], &report["unfinished"]], [1, 1, 1]);
    }
}
