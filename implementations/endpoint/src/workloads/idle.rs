//! `idlememory`: two rests, during which the runner reads the server's memory.
//!
//! The first has a few connections, so that the server has paid whatever it pays only once. The
//! second has `connections` more. Each has had one request, and a last one shows that it was held.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::ledger::{Ledger, nanoseconds};
use super::pool::{Change, Closing, Pool};
use super::{Job, Orders, RequestKey};
use crate::options::Perf;
use crate::{ConnectionKey, Event};

const FIRST_CONNECTIONS: usize = 16;
const FIRST_REST: Duration = Duration::from_secs(1);
/// So few that the server's buffers for them weigh nothing.
const REQUESTS_AT_ONCE: usize = 16;

pub(super) struct Idle {
    perf: Perf,
    ledger: Ledger,
    pool: Pool,
    unasked: VecDeque<ConnectionKey>,
    stage: Stage,
    launch: Option<Instant>,
    rests: Vec<[Instant; 2]>,
}

#[derive(Clone, Copy)]
enum Stage {
    Filling,
    Resting { until: Instant },
    Proving,
    Closing(Closing),
}

impl Idle {
    pub fn new(perf: Perf, ledger: Ledger) -> Self {
        let (pool, unasked, rests) = Default::default();
        Self { perf, ledger, pool, unasked, stage: Stage::Filling, launch: None, rests }
    }

    /// True once each of this many connections has been answered.
    fn ask(&mut self, wanted: usize, now: Instant, orders: &mut Orders) -> bool {
        if self.unasked.is_empty() {
            self.pool.fill(wanted, &self.ledger.server, orders);
        }
        while self.ledger.running() < REQUESTS_AT_ONCE
            && let Some(connection) = self.unasked.pop_front()
        {
            self.ledger.start(connection, now, orders);
        }
        self.pool.len() == wanted && self.ledger.running() == 0
    }
}

impl Job for Idle {
    fn on_connection(&mut self, key: ConnectionKey, event: Event, _: &mut Orders) -> Result<()> {
        if matches!(self.stage, Stage::Closing(_)) {
            return Ok(());
        }
        match self.pool.on_event(key, event)? {
            Change::Gained => self.unasked.push_back(key),
            Change::Lost(cause) => {
                bail!("one of {} idle connections was not held: {cause}", self.pool.len() + 1)
            }
            Change::None => {}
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
        _: &mut Orders,
    ) -> Result<()> {
        self.ledger.on_end(request, outcome, now);
        self.ledger
            .first_failure
            .as_ref()
            .map_or(Ok(()), |cause| bail!("a request failed: {cause}"))
    }

    fn advance(&mut self, now: Instant, orders: &mut Orders) -> Result<()> {
        self.launch.get_or_insert(now);
        if let Stage::Resting { until } = self.stage
            && now >= until
        {
            self.stage = Stage::Filling;
            if self.rests.len() == 2 {
                self.unasked.extend(self.pool.keys());
                self.stage = Stage::Proving;
            }
        }
        let (wanted, rest) = if self.rests.is_empty() {
            (FIRST_CONNECTIONS, FIRST_REST)
        } else {
            (FIRST_CONNECTIONS + self.perf.connections, self.perf.duration)
        };
        if let Stage::Closing(closing) = &mut self.stage {
            closing.advance(now, orders);
        } else if matches!(self.stage, Stage::Filling) && self.ask(wanted, now, orders) {
            self.rests.push([now, now + rest]);
            self.stage = Stage::Resting { until: now + rest };
        } else if matches!(self.stage, Stage::Proving) && self.ask(wanted, now, orders) {
            self.stage = Stage::Closing(Closing::begin(now, orders));
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::Resting { until } | Stage::Closing(Closing { until, .. }) => Some(until),
            Stage::Filling | Stage::Proving => None,
        }
    }

    fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Closing(Closing { is_over: true, .. }))
    }

    fn progress(&self) -> u64 {
        self.ledger.answered()
    }

    fn report(&self) -> (&'static str, Value) {
        let Some(launch) = self.launch else { return ("perf", Value::Null) };
        let since_launch = |moment: Instant| nanoseconds(moment - launch);
        let further = json!({
            "elapsed_ns": self.ledger.last_answer.map_or(0, since_launch),
            "handshakes": self.pool.len(),
            "rests_ns": self.rests.iter().map(|rest| rest.map(since_launch)).collect::<Vec<_>>(),
        });
        self.ledger.report(self.ledger.started, further)
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::{CLOSED, ESTABLISHED, Script};

    fn script() -> Script {
        Script::perf(&[("QUICRIG_WORKLOAD", "idle"), ("QUICRIG_CONNECTIONS", "100")])
    }

    #[test]
    fn every_connection_is_asked_before_and_after_its_rest() {
        let report = script().serve_until_done(|_| 1000).report();
        assert_eq!([&report["handshakes"], &report["requests"]], [116, 232]);
        let rests: Vec<[u64; 2]> = serde_json::from_value(report["rests_ns"].clone()).unwrap();
        let lengths: Vec<_> = rests.iter().map(|[from, to]| (to - from) / 1_000_000).collect();
        assert_eq!(lengths, [1000, 3000]);
        assert!(rests[0][1] < rests[1][0]);
    }

    #[test]
    fn a_connection_that_is_not_held_is_an_error() {
        let error = script().step(0).tell(ESTABLISHED).tell(CLOSED).error();
        assert_eq!(error, "one of 1 idle connections was not held: scripted");
    }
}
