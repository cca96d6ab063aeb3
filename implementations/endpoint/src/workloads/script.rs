//! Plays the adapter and the server for a workload's tests, on a clock that the test sets.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Buf;
use serde_json::Value;

use super::{Action, Job, Orders, RequestKey, job_for};
use crate::{ConnectionKey, Event, Options};

pub const ESTABLISHED: Event = Event::Established { is_resumed: false };
pub const CLOSED: Event = Event::Closed { own_error: 0, cause: "scripted" };
const RESPONSE: &[u8] = b"four";

pub struct Script {
    pub job: Box<dyn Job>,
    pub orders: Orders,
    /// A word for each command so far.
    pub transcript: Vec<&'static str>,
    /// Its first piece, and its whole length.
    pub last_request: (Vec<u8>, usize),
    connections: Vec<ConnectionKey>,
    requests: Vec<RequestKey>,
    /// The events that a server owes for the commands so far.
    owed: Vec<(ConnectionKey, Event<'static>)>,
    epoch: Instant,
    now_us: u64,
    outcome: Result<()>,
}

impl Script {
    pub fn new(variables: &[(&str, &str)]) -> Self {
        let variables = [("ROLE", "client")].iter().chain(variables).copied().collect();
        let options = Options::from_variables(&variables).unwrap().unwrap();
        Self {
            job: job_for(&options, options.urls().unwrap()).unwrap(),
            orders: Orders::default(),
            transcript: Vec::new(),
            last_request: Default::default(),
            connections: Vec::new(),
            requests: Vec::new(),
            owed: Vec::new(),
            epoch: Instant::now(),
            now_us: 0,
            outcome: Ok(()),
        }
    }

    pub fn perf(variables: &[(&str, &str)]) -> Self {
        let usual = [("TESTCASE", "perf"), ("REQUESTS", "https://s/"), ("QUICRIG_RESPONSE", "4")];
        Self::new(&[&usual, variables].concat())
    }

    fn now(&self) -> Instant {
        self.epoch + Duration::from_micros(self.now_us)
    }

    fn attempt(&mut self, step: impl FnOnce(&mut dyn Job, &mut Orders) -> Result<()>) -> &mut Self {
        self.outcome.as_ref().expect("the workload has failed already");
        self.outcome = step(self.job.as_mut(), &mut self.orders);
        self
    }

    /// One turn of the loop, at this time.
    pub fn step(&mut self, now_us: u64) -> &mut Self {
        self.now_us = now_us;
        let now = self.now();
        self.attempt(|job, orders| job.advance(now, orders));
        for command in std::mem::take(&mut self.orders.commands) {
            self.transcript.push(match command.action {
                Action::Connect { ticket, .. } => {
                    let is_resumed = ticket.is_some();
                    self.connections.push(command.connection);
                    self.owed.push((command.connection, Event::Established { is_resumed }));
                    if is_resumed { "resume" } else { "connect" }
                }
                Action::Open(stream, message) => {
                    self.requests.push(stream.request);
                    self.last_request = (message.body.chunk().to_vec(), message.body.remaining());
                    "open"
                }
                Action::UpdateKeys => "update",
                Action::Close => {
                    self.owed.push((command.connection, CLOSED));
                    "close"
                }
            });
        }
        self
    }

    /// Raises an event of the newest connection.
    pub fn tell(&mut self, event: Event) -> &mut Self {
        self.tell_of(*self.connections.last().unwrap(), event)
    }

    fn tell_of(&mut self, connection: ConnectionKey, event: Event) -> &mut Self {
        if matches!(event, Event::Closed { .. }) {
            self.orders.connections.remove(connection);
        }
        self.attempt(|job, orders| job.on_connection(connection, event, orders))
    }

    /// Requests go by their number, from 0.
    pub fn piece(&mut self, number: usize, bytes: &[u8]) -> &mut Self {
        let request = self.requests[number];
        self.attempt(|job, _| job.on_body(request, bytes))
    }

    pub fn answer(&mut self, number: usize, bytes: &[u8]) -> &mut Self {
        self.piece(number, bytes).end(number, Ok(()))
    }

    pub fn refuse(&mut self, number: usize) -> &mut Self {
        self.end(number, Err("reset".into()))
    }

    fn end(&mut self, number: usize, outcome: Result<(), String>) -> &mut Self {
        let (request, now) = (self.requests[number], self.now());
        self.attempt(|job, orders| job.on_end(request, outcome, now, orders))
    }

    /// Handshakes take no time, and an answer what `delay_us` gives for its request's time.
    ///
    /// The clock jumps to the next answer or deadline, so a workload that oversleeps is late.
    pub fn serve_until_done(&mut self, delay_us: impl Fn(u64) -> u64) -> &mut Self {
        let (mut answers, mut seen) = (BTreeSet::new(), 0);
        while !self.step(self.now_us).job.is_done() {
            let due_us = self.now_us + delay_us(self.now_us);
            answers.extend((seen..self.requests.len()).map(|number| (due_us, number)));
            seen = self.requests.len();
            if !self.owed.is_empty() {
                self.orders.ticket = Some([].into());
                for (connection, event) in std::mem::take(&mut self.owed) {
                    self.tell_of(connection, event);
                }
                continue;
            }
            let deadline = self.job.deadline().map(|due| (due - self.epoch).as_nanos());
            let deadline_us = deadline.map(|due_ns| due_ns.div_ceil(1000) as u64);
            let next = [deadline_us, answers.first().map(|answer| answer.0)];
            self.now_us = next.into_iter().flatten().min().expect("it would sleep for ever");
            while let Some(&(_, number)) = answers.first().filter(|due| due.0 <= self.now_us) {
                answers.pop_first();
                self.answer(number, RESPONSE);
            }
        }
        self
    }

    pub fn report(&self) -> Value {
        self.job.report().1
    }

    pub fn error(&self) -> String {
        format!("{:#}", self.outcome.as_ref().unwrap_err())
    }
}

pub fn percentile_us(report: &Value, percent: f64) -> u64 {
    let buckets: Vec<(u64, usize)> =
        serde_json::from_value(report["latencies_ns"].clone()).unwrap();
    let all: Vec<_> = buckets.iter().flat_map(|&(ns, count)| vec![ns / 1000; count]).collect();
    all[(all.len() as f64 * percent / 100.0).ceil() as usize - 1]
}
