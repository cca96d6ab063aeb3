//! The connections that a measurement holds, and their orderly end.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use slotmap::SecondaryMap;

use super::{Action, Orders, early_end};
use crate::request::Url;
use crate::{ConnectionKey, Event};

/// With many more, a server may take them for an attack, and answer with Retry.
const HANDSHAKES_AT_ONCE: usize = 16;
/// The figures are known by then, so a close that does not get out is not worth more.
const CLOSING_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pool {
    connecting: SecondaryMap<ConnectionKey, ()>,
    established: SecondaryMap<ConnectionKey, ()>,
}

pub(super) enum Change<'a> {
    None,
    Gained,
    Lost(&'a str),
}

impl Pool {
    pub fn len(&self) -> usize {
        self.established.len()
    }

    pub fn has(&self, connection: ConnectionKey) -> bool {
        self.established.contains_key(connection)
    }

    pub fn keys(&self) -> impl Iterator<Item = ConnectionKey> {
        self.established.keys()
    }

    /// Makes the next step towards this many connections.
    pub fn fill(&mut self, wanted: usize, server: &Rc<Url>, orders: &mut Orders) {
        while self.connecting.len() < HANDSHAKES_AT_ONCE
            && self.connecting.len() + self.len() < wanted
        {
            self.connecting.insert(orders.connect(server, false), ());
        }
    }

    /// A handshake that fails is an error.
    pub fn on_event<'a>(&mut self, key: ConnectionKey, event: Event<'a>) -> Result<Change<'a>> {
        Ok(match event {
            Event::Established { .. } if self.connecting.remove(key).is_some() => {
                self.established.insert(key, ());
                Change::Gained
            }
            Event::VersionRefused => bail!("the server refused our version of QUIC"),
            Event::Closed { own_error, cause } if self.connecting.contains_key(key) => {
                let held = format!("with {} connections open, a handshake failed", self.len());
                return Err(early_end(own_error, cause).context(held));
            }
            Event::Closed { cause, .. } if self.established.remove(key).is_some() => {
                Change::Lost(cause)
            }
            _ => Change::None,
        })
    }

    pub fn retire(&mut self, connection: ConnectionKey, orders: &mut Orders) {
        self.established.remove(connection);
        orders.give(connection, Action::Close);
    }
}

/// The last stage of every measurement.
#[derive(Clone, Copy)]
pub(super) struct Closing {
    pub until: Instant,
    pub is_over: bool,
}

impl Closing {
    pub fn begin(now: Instant, orders: &mut Orders) -> Self {
        for connection in orders.connections.keys().collect::<Vec<_>>() {
            orders.give(connection, Action::Close);
        }
        Self { until: now + CLOSING_PATIENCE, is_over: orders.connections.is_empty() }
    }

    pub fn advance(&mut self, now: Instant, orders: &Orders) {
        self.is_over = orders.connections.is_empty() || now >= self.until;
    }
}
