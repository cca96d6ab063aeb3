//! Where an adapter meets its workload.
//!
//! Events come in through [`Workload`], from wherever the library raises them. A workload never
//! calls a library: it answers on the event's own stream by what it returns, and all else waits as
//! a command until the loop is outside the library.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use crate::workloads::{Command, Incoming, Job, Orders, RequestKey, Service};
use crate::{Body, Path};

slotmap::new_key_type! {
    /// Names a connection until its [`Event::Closed`]. After that, events under it are ignored.
    pub struct ConnectionKey;
}

pub struct Dial<'a> {
    /// The name that the certificate must bear.
    pub host: &'a str,
    pub path: Path,
    /// The session to resume, as the adapter gave it to [`Workload::on_ticket`].
    pub ticket: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A client may send requests in 0-RTT. Only the test `zerortt` wants that.
    EarlyData,
    /// The handshake of TLS is complete on this side.
    Established { is_resumed: bool },
    /// The library has accepted a Version Negotiation packet, and given up its version.
    VersionRefused,
    /// The connection is over, and a close of our own has been written. Its streams need no event.
    Closed {
        /// The transport error with which our library closed it, or 0.
        own_error: u64,
        cause: &'a str,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum StreamEvent<'a> {
    /// HTTP/3's headers. Any method but GET gives an empty path.
    Request {
        path: &'a [u8],
    },
    Response {
        status: u16,
    },
    /// The next bytes, which in HTTP/3 are those of the body.
    Data {
        bytes: &'a [u8],
        fin: bool,
    },
    Reset,
}

/// All that one side sends on a stream, which ends with the body.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// Only in HTTP/3, whose framing is left to each library.
    pub head: Option<Head>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    Get { authority: Rc<str>, path: Rc<str> },
    Status(u16),
}

#[derive(Debug)]
pub enum Answer {
    Send(Message),
    /// Give the stream up, with this code.
    Reset(u64),
}

/// What a workload notes about a bidirectional stream that a client has opened. The adapter keeps
/// it beside its library's stream, and a server's adapter starts with the default.
#[derive(Debug, Default)]
pub struct Stream {
    pub(crate) request: RequestKey,
    pub(crate) incoming: Incoming,
}

/// Clones are one and the same workload.
#[derive(Clone)]
pub struct Workload(Rc<RefCell<Shared>>);

struct Shared {
    side: Side,
    orders: Orders,
    /// An event cannot fail, so the first error waits here.
    failure: Result<()>,
    events: u64,
}

enum Side {
    Client(Box<dyn Job>),
    Server(Service),
}

impl Workload {
    /// Names a connection that a server has accepted.
    pub fn accept(&self) -> ConnectionKey {
        self.0.borrow_mut().orders.connections.insert(())
    }

    pub fn on_connection(&self, connection: ConnectionKey, event: Event<'_>) {
        let shared = &mut *self.told();
        let is_known = match event {
            Event::Closed { .. } => shared.orders.connections.remove(connection).is_some(),
            _ => shared.orders.connections.contains_key(connection),
        };
        match &mut shared.side {
            _ if !is_known => {}
            Side::Server(service) => service.on_connection(event),
            Side::Client(_) => shared.attempt(|job, out| job.on_connection(connection, event, out)),
        }
    }

    /// Takes a client's newest session ticket, in any form that the adapter can resume from.
    pub fn on_ticket(&self, ticket: &[u8]) {
        self.told().orders.ticket = Some(ticket.into());
    }

    /// Only a server answers, and only once for each stream.
    pub fn on_stream(&self, stream: &mut Stream, event: StreamEvent<'_>) -> Option<Answer> {
        let shared = &mut *self.told();
        if let Side::Server(service) = &mut shared.side {
            return service.on_stream(&mut stream.incoming, event);
        }
        let request = stream.request;
        shared.attempt(|job, orders| {
            let outcome = match event {
                StreamEvent::Data { bytes, fin } => {
                    job.on_body(request, bytes)?;
                    if !fin {
                        return Ok(());
                    }
                    Ok(())
                }
                StreamEvent::Response { status: status @ 300.. } => Err(format!("status {status}")),
                StreamEvent::Reset => Err("reset".to_owned()),
                StreamEvent::Request { .. } | StreamEvent::Response { .. } => return Ok(()),
            };
            job.on_end(request, outcome, Instant::now(), orders)
        });
        None
    }

    fn told(&self) -> RefMut<'_, Shared> {
        let mut shared = self.0.borrow_mut();
        shared.events += 1;
        shared
    }
}

/// The loop's side.
impl Workload {
    pub(crate) fn client(job: Box<dyn Job>) -> Self {
        Self::new(Side::Client(job))
    }

    pub(crate) fn server(service: Service) -> Self {
        Self::new(Side::Server(service))
    }

    fn new(side: Side) -> Self {
        let shared = Shared { side, orders: Orders::default(), failure: Ok(()), events: 0 };
        Self(Rc::new(RefCell::new(shared)))
    }

    /// Adds the commands that are due to `commands`.
    pub(crate) fn advance(&self, commands: &mut Vec<Command>) -> Result<()> {
        let shared = &mut *self.0.borrow_mut();
        shared.attempt(|job, orders| job.advance(Instant::now(), orders));
        commands.append(&mut shared.orders.commands);
        std::mem::replace(&mut shared.failure, Ok(()))
    }

    pub(crate) fn is_open(&self, connection: ConnectionKey) -> bool {
        self.0.borrow().orders.connections.contains_key(connection)
    }

    /// How many it has been told of.
    pub(crate) fn events(&self) -> u64 {
        self.0.borrow().events
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        match &self.0.borrow().side {
            Side::Client(job) => job.deadline(),
            Side::Server(_) => None,
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(&self.0.borrow().side, Side::Client(job) if job.is_done())
    }

    /// A number that grows for as long as requests make headway.
    pub(crate) fn progress(&self) -> u64 {
        match &self.0.borrow().side {
            Side::Client(job) => job.progress(),
            Side::Server(service) => service.progress(),
        }
    }

    /// Its key in the report, and what stands there.
    pub(crate) fn report(&self) -> (&'static str, Value) {
        match &self.0.borrow().side {
            Side::Client(job) => job.report(),
            Side::Server(service) => service.report(),
        }
    }
}

impl Shared {
    fn attempt(&mut self, step: impl FnOnce(&mut dyn Job, &mut Orders) -> Result<()>) {
        if let Side::Client(job) = &mut self.side
            && self.failure.is_ok()
        {
            self.failure = step(job.as_mut(), &mut self.orders);
        }
    }
}
