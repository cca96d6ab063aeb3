//! Holds the datagrams that LSQUIC pushes out until the event loop asks for them.
//!
//! LSQUIC encrypts straight into the outbox's memory, which is used again from its start whenever
//! the queue has run empty. It therefore stays in the CPU's cache, and nothing is allocated.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{c_char, c_int, c_uint, c_ushort, c_void};

use quicrig_endpoint::{Ecn, Path, Transmit, read_sockaddr};

use crate::sys;

/// Holds any datagram.
const BLOCK_BYTES: usize = 1 << 17;

pub static MEMORY: sys::lsquic_packout_mem_if = sys::lsquic_packout_mem_if {
    pmi_allocate: Some(allocate),
    pmi_release: Some(release),
    pmi_return: Some(release),
};

#[derive(Default)]
pub struct Outbox {
    blocks: Vec<Vec<u8>>,
    /// Where the next packet goes: a block, and an offset in it.
    next: (usize, usize),
    queue: VecDeque<(*const u8, Transmit)>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Moves the oldest datagram into `buffer`.
    pub fn pop(&mut self, buffer: &mut [u8]) -> Option<Transmit> {
        loop {
            let (start, transmit) = self.queue.pop_front()?;
            if self.queue.is_empty() {
                // LSQUIC keeps no encrypted packet, since `accept` never turns one down.
                self.next = (0, 0);
            }
            if let Some(room) = buffer.get_mut(..transmit.len) {
                // SAFETY: these bytes lie in a block, and nothing has been reserved over them.
                room.copy_from_slice(unsafe { std::slice::from_raw_parts(start, transmit.len) });
                return Some(transmit);
            }
        }
    }

    fn reserve(&mut self, len: usize) -> *mut u8 {
        if self.next.1 + len > BLOCK_BYTES {
            self.next = (self.next.0 + 1, 0);
        }
        let (block, offset) = self.next;
        if block == self.blocks.len() {
            self.blocks.push(vec![0; BLOCK_BYTES]);
        }
        self.next.1 += len;
        self.blocks[block].as_mut_ptr().wrapping_add(offset)
    }

    /// # Safety
    /// `datagram` must be one that LSQUIC is passing to `accept`.
    unsafe fn push(&mut self, datagram: &sys::lsquic_out_spec) {
        // SAFETY: LSQUIC passes two addresses and at least one packet.
        let (local, peer, packets) = unsafe {
            let packets = std::slice::from_raw_parts(datagram.iov, datagram.iovlen);
            (read_sockaddr(datagram.local_sa), read_sockaddr(datagram.dest_sa), packets)
        };
        let (Some(local), Some(peer)) = (local, peer) else { return };
        let len = packets.iter().map(|packet| packet.iov_len).sum();
        let start = match packets {
            [only] => only.iov_base.cast(),
            // Coalesced packets may lie in different blocks.
            _ => {
                let (start, mut offset) = (self.reserve(len), 0);
                for packet in packets {
                    // SAFETY: the new room is apart from every packet, and as long as all of them.
                    unsafe { start.add(offset).copy_from(packet.iov_base.cast(), packet.iov_len) };
                    offset += packet.iov_len;
                }
                start
            }
        };
        let ecn = Ecn::from_traffic_class(datagram.ecn as u8);
        self.queue
            .push_back((start, Transmit { ecn, ..Transmit::single(Path { local, peer }, len) }));
    }
}

pub unsafe extern "C" fn accept(
    outbox: *mut c_void,
    datagrams: *const sys::lsquic_out_spec,
    count: c_uint,
) -> c_int {
    // SAFETY: the engine registered its outbox, and LSQUIC passes `count` datagrams.
    unsafe {
        let mut outbox = (*outbox.cast::<RefCell<Outbox>>()).borrow_mut();
        for datagram in std::slice::from_raw_parts(datagrams, count as usize) {
            outbox.push(datagram);
        }
    }
    count as c_int
}

unsafe extern "C" fn allocate(
    outbox: *mut c_void,
    _peer: *mut c_void,
    _connection: *mut sys::lsquic_conn_ctx_t,
    len: c_ushort,
    _is_ipv6: c_char,
) -> *mut c_void {
    // SAFETY: the engine registered its outbox.
    unsafe { &*outbox.cast::<RefCell<Outbox>>() }.borrow_mut().reserve(len.into()).cast()
}

extern "C" fn release(_outbox: *mut c_void, _peer: *mut c_void, _start: *mut c_void, _: c_char) {}
