//! Collects outgoing datagrams in an arena and hands them to the kernel.

use std::io;

use super::control::Envelope;
use super::loans::Loans;
use super::socket::{Features, Socket, check};
use super::trains::{self, MAX_TRAIN_BYTES, Train};
use crate::config::unavailable;
use crate::{Counters, Ecn, Transmit};

/// Small enough to stay in the CPU's cache between encryption and the kernel's copy.
const ARENA_BYTES: usize = 3 * MAX_TRAIN_BYTES;
const MAX_MESSAGES: usize = 64;
/// Together they hold more than a socket's send buffer, which then is what limits the sender.
const ZEROCOPY_ARENAS: usize = 64;

pub(super) struct Sender {
    arenas: Vec<Vec<u8>>,
    /// The arena being filled. There is none while the kernel is reading all of them.
    current: Option<usize>,
    loans: Option<Loans>,
    used: usize,
    trains: Vec<Train>,
    envelopes: Vec<Envelope>,
    headers: Vec<libc::mmsghdr>,
    gso: bool,
    gso_is_required: bool,
    ecn: bool,
    txtime: bool,
}

impl Sender {
    pub fn new(features: &Features, gso_is_required: bool, batch: bool) -> Self {
        let arenas = if features.msg_zerocopy { ZEROCOPY_ARENAS } else { 1 };
        Self {
            arenas: vec![vec![0; ARENA_BYTES]; arenas],
            current: Some(0),
            loans: features.msg_zerocopy.then(|| Loans::new(arenas)),
            used: 0,
            trains: Vec::new(),
            envelopes: vec![Envelope::EMPTY; if batch { MAX_MESSAGES } else { 1 }],
            headers: Vec::new(),
            gso: features.gso,
            gso_is_required,
            ecn: features.ecn,
            txtime: features.txtime,
        }
    }

    pub fn segments(&self) -> bool {
        self.gso
    }

    pub fn loans(&self) -> Option<&Loans> {
        self.loans.as_ref()
    }

    pub fn lend(&mut self) -> Option<&mut [u8]> {
        Some(&mut self.arenas[self.current?][self.used..][..MAX_TRAIN_BYTES])
    }

    pub fn commit(&mut self, mut transmit: Transmit) {
        if !self.ecn {
            transmit.ecn = Ecn::NotEct;
        }
        if !self.txtime {
            transmit.due = None;
        }
        trains::append(&mut self.trains, self.used, &transmit, self.gso);
        self.used += transmit.len;
    }

    pub fn is_full(&self) -> bool {
        self.used + MAX_TRAIN_BYTES > ARENA_BYTES || self.trains.len() >= MAX_MESSAGES
    }

    pub fn flush(&mut self, sockets: &[Socket], counters: &mut Counters) -> io::Result<()> {
        let mut next = 0;
        while let Some((&train, arena)) = self.trains.get(next).zip(self.current) {
            let port = train.path.local.port();
            let socket = sockets.iter().find(|socket| socket.port == port).ok_or_else(|| {
                io::Error::other(format!("cannot send from port {port} without listening on it"))
            })?;
            counters.tx_calls += 1;
            match self.send(socket, arena, next) {
                Ok(sent) => {
                    if let Some(loans) = &mut self.loans {
                        loans.lend(arena, port, sent);
                    }
                    for train in &self.trains[next..next + sent] {
                        counters.tx_datagrams += train.datagrams as u64;
                        counters.tx_bytes += train.len as u64;
                    }
                    next += sent;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if train.datagrams > 1 => self.uncouple(next, error)?,
                // No route, too large, port 0: the peer's address is not ours to trust.
                Err(_) => {
                    counters.tx_dropped += 1;
                    next += 1;
                }
            }
        }
        self.trains.clear();
        self.used = 0;
        self.take_back_arenas(sockets);
        Ok(())
    }

    fn take_back_arenas(&mut self, sockets: &[Socket]) {
        let Some(loans) = self.loans.as_mut().filter(|loans| loans.are_open()) else { return };
        for socket in sockets {
            while let Some(completion) = socket.completion() {
                loans.complete(socket.port, completion);
            }
        }
        self.current = loans.free_arena();
    }

    /// One oversized path MTU probe must not take its train down with it.
    fn uncouple(&mut self, index: usize, error: io::Error) -> io::Result<()> {
        // Older kernels refuse to segment for a device that does not compute checksums.
        if error.raw_os_error() == Some(libc::EIO) {
            if self.gso_is_required {
                return Err(unavailable("gso", "the interface has transmit checksums off"));
            }
            self.gso = false;
        }
        let datagrams = self.trains[index].uncoupled();
        self.trains.splice(index..=index, datagrams);
        Ok(())
    }

    /// Makes one system call, and returns the number of trains that it sent.
    fn send(&mut self, socket: &Socket, arena: usize, first: usize) -> io::Result<usize> {
        let trains = self.trains[first..].iter().take_while(|t| t.path.local.port() == socket.port);
        self.headers.clear();
        for (train, envelope) in trains.zip(&mut self.envelopes) {
            self.headers.push(envelope.for_sending(train, &mut self.arenas[arena]));
        }
        let flags = if self.loans.is_some() { libc::MSG_ZEROCOPY } else { 0 };
        if let [only] = &self.headers[..] {
            // SAFETY: the header points into the envelopes and the arena, which have not moved.
            let result = unsafe { libc::sendmsg(socket.fd(), &only.msg_hdr, flags) };
            return check(result as libc::c_int).map(|_| 1);
        }
        let count = self.headers.len() as libc::c_uint;
        // SAFETY: as above, for `count` headers.
        check(unsafe { libc::sendmmsg(socket.fd(), self.headers.as_mut_ptr(), count, flags) })
    }
}
