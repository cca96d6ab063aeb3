//! The requests of a measurement: how each one ended, and how long the answered ones took.

use std::rc::Rc;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde_json::{Value, json};
use slotmap::SlotMap;

use super::{Orders, RequestKey, http_get};
use crate::options::Perf;
use crate::request::Url;
use crate::{Body, ConnectionKey, Message, Protocol};

/// How long a timed workload waits for the requests that its end found on their way.
pub(super) const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Ledger {
    pub server: Rc<Url>,
    request: Message,
    request_bytes: u64,
    response_bytes: u64,
    running: SlotMap<RequestKey, Running>,
    latencies: Durations,
    pub started: u64,
    failed: u64,
    pub first_failure: Option<String>,
    pub last_answer: Option<Instant>,
}

struct Running {
    connection: ConnectionKey,
    began: Instant,
    received_bytes: u64,
}

/// A request that has just ended.
pub(super) struct Ended {
    pub connection: ConnectionKey,
    pub is_answered: bool,
}

impl Ledger {
    pub fn new(url: &Url, protocol: Protocol, perf: &Perf) -> Self {
        let request = if protocol == Protocol::Perf {
            let header = perf.response_bytes.to_be_bytes().to_vec().into();
            Message { head: None, body: Body::filler(perf.request_bytes).prefixed(header).joined() }
        } else {
            http_get(url, protocol)
        };
        Self {
            server: Rc::new(url.clone()),
            request,
            request_bytes: perf.request_bytes,
            response_bytes: perf.response_bytes,
            running: SlotMap::default(),
            latencies: Durations::default(),
            started: 0,
            failed: 0,
            first_failure: None,
            last_answer: None,
        }
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn answered(&self) -> u64 {
        self.latencies.0.len()
    }

    /// Its time counts from `began`.
    pub fn start(&mut self, connection: ConnectionKey, began: Instant, orders: &mut Orders) {
        let request = self.running.insert(Running { connection, began, received_bytes: 0 });
        self.started += 1;
        orders.open(connection, request, self.request.clone());
    }

    pub fn on_body(&mut self, request: RequestKey, bytes: &[u8]) {
        if let Some(running) = self.running.get_mut(request) {
            running.received_bytes += bytes.len() as u64;
        }
    }

    pub fn on_end(
        &mut self,
        request: RequestKey,
        outcome: Result<(), String>,
        now: Instant,
    ) -> Option<Ended> {
        let Running { connection, began, received_bytes } = self.running.remove(request)?;
        let (answered, wanted) = (self.answered(), self.response_bytes);
        match outcome {
            Err(how) => self.fail(1, || format!("the server refused it: {how}")),
            Ok(()) if received_bytes != wanted => {
                self.fail(1, || format!("its response had {received_bytes} bytes, not {wanted}"));
            }
            Ok(()) => {
                self.latencies.record(now - began);
                self.last_answer = Some(now);
            }
        }
        Some(Ended { connection, is_answered: self.answered() > answered })
    }

    /// Fails the requests that a connection still had.
    pub fn on_lost(&mut self, connection: ConnectionKey, cause: &str) {
        let before = self.running.len();
        self.running.retain(|_, running| running.connection != connection);
        if let lost @ 1.. = before - self.running.len() {
            self.fail(lost as u64, || format!("its connection ended: {cause}"));
        }
    }

    pub fn fail(&mut self, count: u64, cause: impl FnOnce() -> String) {
        self.failed += count;
        self.first_failure.get_or_insert_with(cause);
    }

    /// Gives the running requests up. They stay unfinished, whatever comes for them.
    pub fn abandon(&mut self) {
        self.running.clear();
    }

    /// `wanted` is how many requests should have been answered. `further` has more keys.
    pub fn report(&self, wanted: u64, mut further: Value) -> (&'static str, Value) {
        let answered = self.answered();
        let totals = json!({
            "requests": answered,
            "failed": self.failed,
            "unfinished": wanted - answered - self.failed,
            "first_failure": self.first_failure,
            "request_bytes": answered * self.request_bytes,
            "response_bytes": answered * self.response_bytes,
            "latencies_ns": self.latencies.buckets(),
        });
        for (key, value) in totals.as_object().into_iter().flatten() {
            further[key] = value.clone();
        }
        ("perf", further)
    }
}

/// Nanoseconds, to three digits.
pub(super) struct Durations(Histogram<u64>);

impl Default for Durations {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three digits are allowed"))
    }
}

impl Durations {
    pub fn record(&mut self, duration: Duration) {
        self.0.record(nanoseconds(duration)).expect("the histogram grows");
    }

    /// Rising pairs of a duration and its count.
    pub fn buckets(&self) -> Vec<(u64, u64)> {
        let recorded = self.0.iter_recorded();
        recorded.map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value())).collect()
    }
}

pub(super) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}
