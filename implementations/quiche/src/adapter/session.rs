//! One connection, and what its workload has been told of it.

use std::time::Instant;

use quicrig_endpoint::{ConnectionKey, Event, Options, Pacer, Transmit, Workload};

use super::connection::{self, Connection};
use super::streams::Streams;
use crate::library::{self, Reader};

pub struct Session {
    key: ConnectionKey,
    pub quic: Connection,
    pub streams: Streams,
    pacer: Pacer,
    /// With 0-RTT all files can come before that, and a close would take its place.
    pub has_sent_finished: bool,
    has_told_early_data: bool,
    has_told_established: bool,
    has_told_ticket: bool,
}

impl Session {
    pub fn new(key: ConnectionKey, quic: Connection, options: &Options) -> Self {
        Self {
            key,
            quic,
            streams: Streams::new(options),
            pacer: Pacer::new(options),
            has_sent_finished: false,
            has_told_early_data: false,
            has_told_established: false,
            has_told_ticket: false,
        }
    }

    pub fn serve(
        &mut self,
        now: Instant,
        options: &Options,
        workload: &Workload,
        reader: &mut Reader,
    ) {
        if self.quic.timeout_instant().is_some_and(|due| due <= now) {
            self.quic.on_timeout();
        }
        while self.quic.path_event_next().is_some() {}
        self.announce(workload);
        if (self.quic.is_established() || self.quic.is_in_early_data())
            && self.quic.local_error().is_none()
            && let Err(error) = self.streams.serve(&mut self.quic, options, workload, reader)
        {
            connection::abort(&mut self.quic, &error);
        }
    }

    pub fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        self.pacer.transmit(buffer, now, |buffer| {
            let transmit = connection::transmit(&mut self.quic, buffer);
            self.has_sent_finished |= transmit.is_none() && self.quic.is_established();
            transmit
        })
    }

    pub fn deadline(&self) -> Option<Instant> {
        [self.quic.timeout_instant(), self.pacer.deadline()].into_iter().flatten().min()
    }

    /// A server waits out the draining, lest a late Initial start the connection again.
    pub fn is_over(&self) -> bool {
        let has_ended = self.quic.is_closed() || self.quic.is_draining() && !self.quic.is_server();
        has_ended && self.pacer.deadline().is_none()
    }

    /// quiche raises no events, so this tells what has newly become true.
    pub fn announce(&mut self, workload: &Workload) {
        if !self.has_told_established {
            if self.quic.is_established() {
                self.has_told_established = true;
                let is_resumed = self.quic.is_resumed();
                workload.on_connection(self.key, Event::Established { is_resumed });
            } else if !self.has_told_early_data && self.quic.is_in_early_data() {
                self.has_told_early_data = true;
                workload.on_connection(self.key, Event::EarlyData);
            }
        }
        if !self.has_told_ticket
            && let Some(ticket) = self.quic.session()
        {
            self.has_told_ticket = true;
            workload.on_ticket(ticket);
        }
    }

    pub fn announce_end(&self, workload: &Workload) {
        let (own_error, cause) = match (self.quic.peer_error(), self.quic.local_error()) {
            (Some(error), _) => (0, format!("the peer closed it: {error:?}")),
            (_, Some(error)) => {
                (error.error_code, format!("{} closed it: {error:?}", library::NAME))
            }
            (None, None) => (0, "it timed out or was reset".to_owned()),
        };
        workload.on_connection(self.key, Event::Closed { own_error, cause: &cause });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        quicrig_endpoint::count_retransmissions(self.quic.stats().lost as u64);
    }
}
