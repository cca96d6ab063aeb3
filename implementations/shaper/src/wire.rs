//! One packet socket for all interfaces, so that frames come in the order of their arrival.

use std::ffi::{CString, c_int};
use std::io;
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use libc::{SOL_PACKET, SOL_SOCKET};
use socket2::{Domain, Protocol, Socket, Type};

/// Frames for each system call.
pub const BURST: usize = 32;
/// A batch of 64 KiB with its headers.
pub const SLOT_BYTES: usize = (1 << 16) + 192;
const ALL_PROTOCOLS: u16 = (libc::ETH_P_ALL as u16).to_be();

#[repr(C)]
struct Stamp {
    header: libc::cmsghdr,
    time: libc::timespec,
}

struct Envelope {
    piece: libc::iovec,
    address: libc::sockaddr_ll,
    stamp: Stamp,
}

pub struct Arrival<'a> {
    pub frame: &'a [u8],
    pub interface: i32,
    /// When the kernel took it from its sender, however much later it is read.
    pub time: SystemTime,
}

pub struct Wire {
    socket: Socket,
    /// These serve a burst that is received, and then one that is sent.
    slots: Vec<u8>,
    envelopes: Box<[Envelope; BURST]>,
    headers: Box<[libc::mmsghdr; BURST]>,
    queued: usize,
    queued_bytes: usize,
    refused: u64,
}

pub fn interface_named(name: &str) -> Result<i32> {
    // SAFETY: the string outlives the call.
    let index = unsafe { libc::if_nametoindex(CString::new(name)?.as_ptr()) };
    ensure!(index != 0, "there is no interface {name}");
    Ok(index as i32)
}

impl Wire {
    /// `backlog_bytes` may wait in the kernel to be read.
    pub fn open(backlog_bytes: usize) -> Result<Self> {
        let socket = Socket::new(Domain::PACKET, Type::RAW, Some(Protocol::from(0)))
            .context("cannot open a packet socket")?;
        let size = c_int::try_from(backlog_bytes / 2).unwrap_or(c_int::MAX / 2);
        // SAFETY: zeros are valid for these plain structures.
        let (envelopes, headers) = unsafe { (Box::new(zeroed()), Box::new(zeroed())) };
        let slots = vec![0; BURST * SLOT_BYTES];
        let wire =
            Self { socket, slots, envelopes, headers, queued: 0, queued_bytes: 0, refused: 0 };
        for (level, option, value, name) in [
            (SOL_PACKET, libc::PACKET_VNET_HDR, 1, "PACKET_VNET_HDR"),
            (SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, 1, "PACKET_IGNORE_OUTGOING"),
            (SOL_SOCKET, libc::SO_TIMESTAMPNS, 1, "SO_TIMESTAMPNS"),
            (SOL_SOCKET, libc::SO_RCVBUFFORCE, size, "SO_RCVBUFFORCE"),
            (SOL_SOCKET, libc::SO_SNDBUFFORCE, size, "SO_SNDBUFFORCE"),
        ] {
            let (fd, len) = (wire.socket.as_raw_fd(), size_of::<c_int>() as _);
            // SAFETY: the pointer and length describe `value`.
            check(unsafe { libc::setsockopt(fd, level, option, (&raw const value).cast(), len) })
                .with_context(|| format!("cannot set {name}"))?;
        }
        let (everywhere, len) = (address_of(0, ALL_PROTOCOLS), size_of::<libc::sockaddr_ll>() as _);
        // SAFETY: the pointer and length describe the address.
        check(unsafe { libc::bind(wire.socket.as_raw_fd(), (&raw const everywhere).cast(), len) })?;
        Ok(wire)
    }

    /// Delivers one burst without blocking, and returns its length. Nothing may be queued.
    pub fn receive(&mut self, mut deliver: impl FnMut(Arrival<'_>)) -> Result<usize> {
        for index in 0..BURST {
            let header = self.address(index, index * SLOT_BYTES, SLOT_BYTES);
            header.msg_controllen = size_of::<Stamp>();
        }
        let (fd, headers) = (self.socket.as_raw_fd(), self.headers.as_mut_ptr());
        // SAFETY: each header points at its own live envelope and slot.
        let result =
            unsafe { libc::recvmmsg(fd, headers, BURST as _, libc::MSG_DONTWAIT, null_mut()) };
        let count = match check(result) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                bail!(
                    "only Linux 6.2 and later hand it a batch of UDP. Use gso=off, or a newer kernel"
                )
            }
            other => other.context("cannot receive")?,
        };
        let slots = self.slots.chunks(SLOT_BYTES).zip(self.envelopes.iter());
        for (header, (slot, Envelope { address, stamp, .. })) in
            self.headers[..count].iter().zip(slots)
        {
            ensure!(header.msg_hdr.msg_flags & libc::MSG_TRUNC == 0, "a frame exceeds 64 KiB");
            let since_epoch = Duration::new(stamp.time.tv_sec as _, stamp.time.tv_nsec as _);
            let (frame, interface) = (&slot[..header.msg_len as usize], address.sll_ifindex);
            deliver(Arrival { frame, interface, time: SystemTime::UNIX_EPOCH + since_epoch });
        }
        Ok(count)
    }

    /// Room for any frame, or nothing until `flush`.
    pub fn lend(&mut self) -> Option<&mut [u8]> {
        // Few enough bytes to stay in the cache until the kernel copies them.
        let has_room = self.queued < BURST && self.queued_bytes < 2 * SLOT_BYTES;
        has_room.then(|| &mut self.slots[self.queued_bytes..][..SLOT_BYTES])
    }

    /// Queues the start of the room last lent.
    pub fn commit(&mut self, len: usize, interface: i32) {
        let kind = self.slots[self.queued_bytes + crate::frame::VIRTIO_LEN + 12..].first_chunk();
        let protocol = u16::from_ne_bytes(*kind.expect("a slot is longer than that"));
        self.envelopes[self.queued].address = address_of(interface, protocol);
        self.address(self.queued, self.queued_bytes, len).msg_controllen = 0;
        (self.queued, self.queued_bytes) = (self.queued + 1, self.queued_bytes + len);
    }

    pub fn flush(&mut self) {
        let mut next = 0;
        while let rest @ [_, ..] = &mut self.headers[next..self.queued] {
            let (fd, count) = (self.socket.as_raw_fd(), rest.len() as _);
            // SAFETY: each header points at its own live envelope and frame.
            let sent =
                check(unsafe { libc::sendmmsg(fd, rest.as_mut_ptr(), count, libc::MSG_DONTWAIT) });
            self.refused += u64::from(sent.is_err());
            next += sent.unwrap_or(1);
        }
        (self.queued, self.queued_bytes) = (0, 0);
    }

    /// Ends early at a signal, and with `is_listening` at a frame.
    pub fn wait(&self, timeout: Duration, is_listening: bool) {
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        let mut watched =
            libc::pollfd { fd: self.socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the count is at most the one descriptor, and a null signal mask is allowed.
        unsafe { libc::ppoll(&mut watched, is_listening.into(), &timeout, null()) };
    }

    /// The frames that were not read in time, and those that an interface did not take.
    pub fn losses(self) -> Result<u64> {
        let mut counts = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
        let (fd, mut len) = (self.socket.as_raw_fd(), size_of_val(&counts) as _);
        let room = (&raw mut counts).cast();
        // SAFETY: the kernel writes at most `len` bytes.
        check(unsafe {
            libc::getsockopt(fd, SOL_PACKET, libc::PACKET_STATISTICS, room, &mut len)
        })?;
        Ok(self.refused + u64::from(counts.tp_drops))
    }

    /// Points a header at its envelope, and at these bytes of the slots.
    fn address(&mut self, index: usize, start: usize, len: usize) -> &mut libc::msghdr {
        let (Envelope { piece, address, stamp }, header) =
            (&mut self.envelopes[index], &mut self.headers[index].msg_hdr);
        *piece = libc::iovec {
            iov_base: self.slots.as_mut_ptr().wrapping_add(start).cast(),
            iov_len: len,
        };
        (header.msg_iov, header.msg_iovlen) = (piece, 1);
        (header.msg_namelen, header.msg_name) =
            (size_of_val(address) as _, (&raw mut *address).cast());
        header.msg_control = (&raw mut *stamp).cast();
        header
    }
}

fn address_of(interface: i32, protocol: u16) -> libc::sockaddr_ll {
    libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as _,
        sll_protocol: protocol,
        sll_ifindex: interface,
        // SAFETY: zeros are valid for the rest.
        ..unsafe { zeroed() }
    }
}

fn check(result: c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
