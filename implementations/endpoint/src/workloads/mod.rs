//! What the endpoints do with their connections. Each workload is written here once, for every
//! stack, and knows of no library, no datapath and no clock.

mod downloads;
mod handshakes;
mod idle;
mod ledger;
mod pool;
mod requests;
#[cfg(test)]
mod script;
mod service;

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use slotmap::SlotMap;

pub(crate) use self::service::{Incoming, Service};
use crate::options::Kind;
use crate::request::Url;
use crate::{ConnectionKey, Event, Head, Message, Options, Protocol, RequestLine, Stream, trust};

slotmap::new_key_type! { pub(crate) struct RequestKey; }

/// A client's workload. An error ends the program.
pub(crate) trait Job {
    /// It may hear of an event twice, but of nothing after `Closed`.
    fn on_connection(
        &mut self,
        key: ConnectionKey,
        event: Event,
        orders: &mut Orders,
    ) -> Result<()>;

    /// Here and in `on_end`, the request may be one that has ended already.
    fn on_body(&mut self, request: RequestKey, bytes: &[u8]) -> Result<()>;

    /// The error says how the server refused the request.
    fn on_end(
        &mut self,
        request: RequestKey,
        outcome: Result<(), String>,
        now: Instant,
        orders: &mut Orders,
    ) -> Result<()>;

    /// Called in every turn of the loop. The first one is when the path has opened.
    fn advance(&mut self, now: Instant, orders: &mut Orders) -> Result<()>;

    /// When `advance` has something to do, even without a further event.
    fn deadline(&self) -> Option<Instant>;

    fn is_done(&self) -> bool;

    fn progress(&self) -> u64;

    fn report(&self) -> (&'static str, Value);
}

pub(crate) fn job_for(options: &Options, urls: Vec<Url>) -> Result<Box<dyn Job>> {
    let Some(perf) = options.perf else {
        return Ok(Box::new(downloads::Downloads::new(options, urls)));
    };
    let url = urls.first().context("REQUESTS names no server")?;
    let ledger = ledger::Ledger::new(url, options.protocol, &perf);
    Ok(match perf.kind {
        Kind::Requests | Kind::Upload => Box::new(requests::Requests::new(perf, ledger)),
        Kind::Handshakes => Box::new(handshakes::Handshakes::new(perf, ledger)),
        Kind::Idle => Box::new(idle::Idle::new(perf, ledger)),
    })
}

#[derive(Debug)]
pub(crate) struct Command {
    pub connection: ConnectionKey,
    pub action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    Connect { server: Rc<Url>, ticket: Option<Rc<[u8]>> },
    Open(Stream, Message),
    UpdateKeys,
    Close,
}

#[derive(Default)]
pub(crate) struct Orders {
    /// Those that have not been closed.
    pub connections: SlotMap<ConnectionKey, ()>,
    pub ticket: Option<Rc<[u8]>>,
    pub commands: Vec<Command>,
}

impl Orders {
    fn connect(&mut self, server: &Rc<Url>, resumes: bool) -> ConnectionKey {
        let (connection, ticket) = (self.connections.insert(()), self.ticket.clone());
        let (server, ticket) = (Rc::clone(server), ticket.filter(|_| resumes));
        self.give(connection, Action::Connect { server, ticket });
        connection
    }

    fn open(&mut self, connection: ConnectionKey, request: RequestKey, message: Message) {
        self.give(connection, Action::Open(Stream { request, ..Stream::default() }, message));
    }

    fn give(&mut self, connection: ConnectionKey, action: Action) {
        self.commands.push(Command { connection, action });
    }
}

fn http_get(url: &Url, protocol: Protocol) -> Message {
    if protocol != Protocol::Http3 {
        return Message { head: None, body: RequestLine::encode(&url.path).into() };
    }
    let authority = format!("{}:{}", url.host, url.port).into();
    Message {
        head: Some(Head::Get { authority, path: url.path.as_str().into() }),
        ..Message::default()
    }
}

fn early_end(own_error: u64, cause: &str) -> anyhow::Error {
    trust::certificate_refusal(own_error)
        .unwrap_or_else(|| anyhow!("the connection ended early: {cause}"))
}
