//! Requests over connections that were made beforehand: `requestrate`, `latency` and `bulkupload`.
//!
//! In a closed loop each answer sets off the next request. A stalled server then slows its own
//! examiner, and the stall counts once. In an open loop the departures are fixed in advance, and a
//! request's time runs from its planned departure, whatever has held it up.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::ledger::{Durations, GRACE, Ledger, nanoseconds};
use super::pool::{Change, Closing, Pool};
use super::{Job, Orders, RequestKey};
use crate::options::{Kind, Perf};
use crate::{ConnectionKey, Event};

pub(super) struct Requests {
    perf: Perf,
    ledger: Ledger,
    pool: Pool,
    /// A connection for each further request that may be in flight, in the order of their turns.
    room: VecDeque<ConnectionKey>,
    replaced: u64,
    launch: Option<Instant>,
    /// When the last of the connections was there.
    began: Option<Instant>,
    /// By how much we ourselves missed the planned departures, and when room was last lacking.
    lateness: Durations,
    blocked_at: Option<Instant>,
    closing: Option<Closing>,
}

impl Requests {
    pub fn new(perf: Perf, ledger: Ledger) -> Self {
        Self {
            perf,
            ledger,
            pool: Pool::default(),
            room: VecDeque::new(),
            replaced: 0,
            launch: None,
            began: None,
            lateness: Durations::default(),
            blocked_at: None,
            closing: None,
        }
    }

    /// The number of requests, where it does not depend on the server.
    fn planned(&self) -> Option<u64> {
        match self.perf.load {
            _ if self.perf.kind == Kind::Upload => Some(1),
            Some(load) => Some((load as f64 * self.perf.duration.as_secs_f64()).ceil() as u64),
            None => None,
        }
    }

    /// When the next request is to leave. Nothing if there are no more.
    fn next_departure(&self, began: Instant, now: Instant) -> Option<Instant> {
        let started = self.ledger.started;
        match (self.planned(), self.perf.load) {
            (Some(planned), _) if started == planned => None,
            (None, _) if now >= began + self.perf.duration => None,
            (_, Some(load)) => Some(began + Duration::from_secs_f64(started as f64 / load as f64)),
            (_, None) => Some(now),
        }
    }

    fn depart(&mut self, began: Instant, now: Instant, orders: &mut Orders) {
        while let Some(due) = self.next_departure(began, now).filter(|&due| due <= now) {
            match self.room.pop_front() {
                Some(connection) if self.pool.has(connection) => {
                    if self.perf.load.is_some() && self.blocked_at < Some(due) {
                        self.lateness.record(now - due);
                    }
                    self.ledger.start(connection, due, orders);
                }
                Some(_) => {}
                None => return self.blocked_at = Some(now),
            }
        }
    }

    /// An upload has only the runner's timeout.
    fn last_moment(&self, began: Instant) -> Option<Instant> {
        (self.perf.kind != Kind::Upload).then(|| began + self.perf.duration + GRACE)
    }
}

impl Job for Requests {
    fn on_connection(&mut self, key: ConnectionKey, event: Event, _: &mut Orders) -> Result<()> {
        if self.closing.is_some() {
            return Ok(());
        }
        match self.pool.on_event(key, event)? {
            Change::Gained if self.began.is_some() => {
                self.replaced += 1;
                self.room.extend(std::iter::repeat_n(key, self.perf.streams));
            }
            Change::Lost(cause) => self.ledger.on_lost(key, cause),
            Change::Gained | Change::None => {}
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
        if self.room.is_empty() {
            self.blocked_at = Some(now);
        }
        match self.ledger.on_end(request, outcome, now) {
            Some(ended) if ended.is_answered => self.room.push_back(ended.connection),
            // A server that is going away would refuse every further request as fast as it came.
            Some(ended) => {
                self.ledger.on_lost(ended.connection, "a request on it had failed");
                self.pool.retire(ended.connection, orders);
            }
            None => {}
        }
        Ok(())
    }

    fn advance(&mut self, now: Instant, orders: &mut Orders) -> Result<()> {
        if let Some(closing) = &mut self.closing {
            closing.advance(now, orders);
            return Ok(());
        }
        self.launch.get_or_insert(now);
        if self.began.is_none() && self.pool.len() == self.perf.connections {
            self.room.extend((0..self.perf.streams).flat_map(|_| self.pool.keys()));
            self.began = Some(now);
        }
        if let Some(began) = self.began {
            let is_through =
                self.ledger.running() == 0 && self.next_departure(began, now).is_none();
            if is_through || self.last_moment(began).is_some_and(|last| now >= last) {
                self.ledger.abandon();
                self.closing = Some(Closing::begin(now, orders));
                return Ok(());
            }
            self.depart(began, now, orders);
        }
        self.pool.fill(self.perf.connections, &self.ledger.server, orders);
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        if let Some(closing) = self.closing {
            return Some(closing.until);
        }
        let began = self.began?;
        let is_timed = self.perf.load.is_some() && !self.room.is_empty();
        self.next_departure(began, began).filter(|_| is_timed).or(self.last_moment(began))
    }

    fn is_done(&self) -> bool {
        self.closing.is_some_and(|closing| closing.is_over)
    }

    fn progress(&self) -> u64 {
        self.ledger.started + self.ledger.answered()
    }

    fn report(&self) -> (&'static str, Value) {
        let Some((launch, began)) = self.launch.zip(self.began) else {
            return ("perf", Value::Null);
        };
        let least =
            if self.perf.kind == Kind::Upload { Duration::ZERO } else { self.perf.duration };
        let elapsed = self.ledger.last_answer.map_or(least, |last| least.max(last - began));
        let further = json!({
            "began_ns": nanoseconds(began - launch),
            "elapsed_ns": nanoseconds(elapsed),
            "handshakes": self.perf.connections as u64 + self.replaced,
            "lateness_ns": self.lateness.buckets(),
        });
        self.ledger.report(self.planned().unwrap_or(self.ledger.started), further)
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::{CLOSED, ESTABLISHED, Script, percentile_us};

    fn script(variables: &[(&str, &str)]) -> Script {
        let usual = [("QUICRIG_WORKLOAD", "requests"), ("QUICRIG_DURATION", "1")];
        Script::perf(&[&usual, variables].concat())
    }

    /// A server that takes 100 µs, and stops for the last 50 ms of every 500.
    fn stalling(now_us: u64) -> u64 {
        if now_us % 500_000 >= 450_000 { 500_100 - now_us % 500_000 } else { 100 }
    }

    #[test]
    fn a_closed_loop_keeps_every_stream_of_every_connection_busy() {
        let mut script = script(&[("QUICRIG_CONNECTIONS", "40"), ("QUICRIG_STREAMS", "3")]);
        assert_eq!(script.step(0).transcript, ["connect"; 16]);
        let report = script.serve_until_done(|_| 10_000).report();
        let counts = ["requests", "failed", "unfinished", "handshakes"].map(|key| &report[key]);
        assert_eq!(counts, [40 * 3 * 100, 0, 0, 40]);
        assert_eq!(report["elapsed_ns"], 1_000_000_000);
        assert_eq!(report["response_bytes"], 40 * 3 * 100 * 4);
    }

    #[test]
    fn only_an_open_loop_shows_a_stall_for_what_it_is() {
        let closed = script(&[]).serve_until_done(stalling).report();
        assert_eq!(percentile_us(&closed, 99.9), 100);
        let open = script(&[("QUICRIG_LOAD", "1000")]).serve_until_done(stalling).report();
        assert_eq!([&open["requests"], &open["unfinished"]], [1000, 0]);
        assert_eq!(percentile_us(&open, 50.0), 100);
        // A tenth wait for the stall's end, and then for those ahead of them on the one stream.
        assert!((24_000..30_000).contains(&percentile_us(&open, 95.0)));
        assert!((50_000..50_200).contains(&percentile_us(&open, 100.0)));
        assert!(open["lateness_ns"].as_array().unwrap().iter().all(|pair| pair[0] == 0));
    }

    #[test]
    fn requests_that_an_overloaded_server_never_got_are_unfinished() {
        let report = script(&[("QUICRIG_LOAD", "100")]).serve_until_done(|_| 70_000).report();
        assert_eq!([&report["requests"], &report["unfinished"]], [42, 58]);
    }

    #[test]
    fn failures_are_counted_and_their_connections_replaced() {
        let mut script = script(&[("QUICRIG_STREAMS", "2")]);
        script.step(0).tell(ESTABLISHED).step(1).answer(0, b"short").answer(1, b"late").step(2);
        script.tell(ESTABLISHED).step(3).tell(CLOSED).step(4);
        assert_eq!(
            script.transcript.join(" "),
            "connect open open close connect open open connect"
        );
        let report = script.report();
        assert_eq!([&report["requests"], &report["failed"], &report["handshakes"]], [0, 4, 2]);
        assert_eq!(report["first_failure"], "its response had 5 bytes, not 4");
        assert!(script.tell(CLOSED).error().contains("a handshake failed"));
    }

    #[test]
    fn an_upload_is_one_request_however_long_it_takes() {
        let variables = [("QUICRIG_WORKLOAD", "upload"), ("QUICRIG_REQUEST", "1000000")];
        let mut script = script(&variables);
        let report = script.serve_until_done(|_| 60_000_000).report();
        assert_eq!(script.transcript, ["connect", "open", "close"]);
        assert_eq!(
            [&report["request_bytes"], &report["elapsed_ns"]],
            [1_000_000, 60_000_000_000_u64]
        );
        assert_eq!(script.last_request, (b"\0\0\0\0\0\0\0\x04".to_vec(), 1_000_008));
    }
}
