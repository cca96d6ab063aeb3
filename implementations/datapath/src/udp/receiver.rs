//! Takes a burst of messages from a socket and cuts coalesced ones back into datagrams.

use std::io;
use std::net::SocketAddr;

use super::control::Envelope;
use super::socket::{Socket, check};
use crate::{Counters, Datagram, Path};

const COALESCED_BURST: usize = 8;
const PLAIN_BURST: usize = 64;

pub(super) struct Receiver {
    arena: Vec<u8>,
    slot_bytes: usize,
    envelopes: Vec<Envelope>,
    /// One per slot. They point into the heap blocks above, which are never reallocated.
    headers: Vec<libc::mmsghdr>,
    batch: bool,
}

impl Receiver {
    pub fn new(gro: bool, batch: bool, mtu: usize) -> Self {
        let (slots, slot_bytes) = if gro { (COALESCED_BURST, 1 << 16) } else { (PLAIN_BURST, mtu) };
        let mut arena = vec![0; slots * slot_bytes];
        let mut envelopes = vec![Envelope::EMPTY; slots];
        let headers = (envelopes.iter_mut().zip(arena.chunks_mut(slot_bytes)))
            .map(|(envelope, slot)| envelope.for_receiving(slot))
            .collect();
        Self { arena, slot_bytes, envelopes, headers, batch }
    }

    pub fn receive(
        &mut self,
        socket: &Socket,
        counters: &mut Counters,
        deliver: &mut dyn FnMut(Datagram<'_>),
    ) -> io::Result<()> {
        let filled = self.fill(socket, counters)?;
        let slots = self.envelopes.iter_mut().zip(self.arena.chunks_mut(self.slot_bytes));
        for (header, (envelope, slot)) in self.headers[..filled].iter_mut().zip(slots) {
            let len = header.msg_len as usize;
            if header.msg_hdr.msg_flags & libc::MSG_TRUNC != 0 {
                counters.rx_dropped += 1;
            } else {
                let arrival = envelope.arrival(&header.msg_hdr);
                let local = SocketAddr::new(arrival.local, socket.port);
                let path = Path { local, peer: arrival.peer };
                counters.rx_bytes += len as u64;
                for payload in slot[..len].chunks_mut(arrival.segment_len.unwrap_or(len).max(1)) {
                    counters.rx_datagrams += 1;
                    deliver(Datagram { path, ecn: arrival.ecn, payload });
                }
            }
            *header = envelope.for_receiving(slot);
        }
        Ok(())
    }

    /// Without batching the burst is just as long; it only takes a system call per message.
    fn fill(&mut self, socket: &Socket, counters: &mut Counters) -> io::Result<usize> {
        let (fd, flags) = (socket.fd(), libc::MSG_DONTWAIT);
        if self.batch {
            let (headers, count) = (self.headers.as_mut_ptr(), self.headers.len() as libc::c_uint);
            // SAFETY: each of the `count` headers points at its own live envelope and slot.
            let result = unsafe { libc::recvmmsg(fd, headers, count, flags, std::ptr::null_mut()) };
            let filled = unless_empty(check(result))?;
            counters.rx_calls += u64::from(filled.is_some());
            return Ok(filled.unwrap_or(0));
        }
        for (filled, header) in self.headers.iter_mut().enumerate() {
            // SAFETY: the header points at its own live envelope and slot.
            let result = unsafe { libc::recvmsg(fd, &mut header.msg_hdr, flags) };
            let Some(len) = unless_empty(check(result as libc::c_int))? else { return Ok(filled) };
            header.msg_len = len as libc::c_uint;
            counters.rx_calls += 1;
        }
        Ok(self.headers.len())
    }
}

fn unless_empty(result: io::Result<usize>) -> io::Result<Option<usize>> {
    use io::ErrorKind::{Interrupted, WouldBlock};
    match result {
        Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => Ok(None),
        other => other.map(Some),
    }
}
