//! What travels beside a message's payload: the peer's address and the control messages.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_SOCKET, SOL_UDP, c_int};

use super::socket::mapped;
use super::trains::Train;
use crate::Ecn;

const WORD: usize = size_of::<usize>();
/// A control message starts with its length (a word), level and type (an int each).
const HEADER_LEN: usize = size_of::<libc::cmsghdr>();
/// From linux/errqueue.h.
const ORIGIN_ZEROCOPY: u8 = 5;
const CODE_ZEROCOPY_COPIED: u8 = 1;

/// The kernel has finished with these messages of a socket, by their numbers.
pub(super) struct Completion {
    pub first: u32,
    pub last: u32,
    pub was_copied: bool,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Envelope {
    control: [u8; 128],
    peer: libc::sockaddr_in6,
    payload: libc::iovec,
}

/// What the kernel said about a received message.
pub(super) struct Arrival {
    pub peer: SocketAddr,
    pub local: IpAddr,
    pub ecn: Ecn,
    pub segment_len: Option<usize>,
}

impl Envelope {
    // SAFETY: all three fields are plain C data, for which zeros are valid.
    pub const EMPTY: Self = unsafe { std::mem::zeroed() };

    /// The header points into `self` and `payload`; neither may move until the call is made.
    pub fn for_receiving(&mut self, payload: &mut [u8]) -> libc::mmsghdr {
        self.header(payload, self.control.len())
    }

    /// The same holds for this header.
    pub fn for_sending(&mut self, train: &Train, arena: &mut [u8]) -> libc::mmsghdr {
        let peer = train.path.peer;
        self.peer.sin6_family = libc::AF_INET6 as libc::sa_family_t;
        self.peer.sin6_port = peer.port().to_be();
        self.peer.sin6_addr.s6_addr = mapped(peer.ip()).octets();

        let mut source = [0; size_of::<libc::in6_pktinfo>()];
        source[..16].copy_from_slice(&mapped(train.path.local.ip()).octets());
        let mut used = self.put(0, IPPROTO_IPV6, libc::IPV6_PKTINFO, &source);
        if train.ecn != Ecn::NotEct {
            let (level, kind) = match peer {
                SocketAddr::V4(_) => (IPPROTO_IP, libc::IP_TOS),
                SocketAddr::V6(_) => (IPPROTO_IPV6, libc::IPV6_TCLASS),
            };
            used = self.put(used, level, kind, &(train.ecn as c_int).to_ne_bytes());
        }
        if train.datagrams > 1 {
            let segment_len = (train.segment_len as u16).to_ne_bytes();
            used = self.put(used, SOL_UDP, libc::UDP_SEGMENT, &segment_len);
        }
        if let Some(due) = train.due {
            used = self.put(used, SOL_SOCKET, libc::SCM_TXTIME, &monotonic_ns(due).to_ne_bytes());
        }
        self.header(&mut arena[train.start..][..train.len], used)
    }

    pub fn arrival(&self, header: &libc::msghdr) -> Arrival {
        let peer = Ipv6Addr::from(self.peer.sin6_addr.s6_addr).to_canonical();
        let mut arrival = Arrival {
            peer: SocketAddr::new(peer, u16::from_be(self.peer.sin6_port)),
            local: Ipv6Addr::UNSPECIFIED.into(),
            ecn: Ecn::NotEct,
            segment_len: None,
        };
        for (level_and_kind, data) in self.messages(header) {
            match level_and_kind {
                (IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
                    arrival.local = Ipv6Addr::from(leading::<16>(data)).to_canonical();
                }
                (IPPROTO_IPV6, libc::IPV6_TCLASS) => {
                    arrival.ecn = Ecn::from_traffic_class(int(data) as u8);
                }
                (IPPROTO_IP, libc::IP_TOS) => arrival.ecn = Ecn::from_traffic_class(data[0]),
                (SOL_UDP, libc::UDP_GRO) => arrival.segment_len = Some(int(data) as usize),
                _ => {}
            }
        }
        arrival
    }

    /// Reads a message from the error queue, whose control message is a `sock_extended_err`.
    pub fn completion(&self, header: &libc::msghdr) -> Option<Completion> {
        let errors = [(IPPROTO_IP, libc::IP_RECVERR), (IPPROTO_IPV6, libc::IPV6_RECVERR)];
        let (_, data) = self.messages(header).find(|(kind, _)| errors.contains(kind))?;
        let error = leading::<16>(data);
        (error[4] == ORIGIN_ZEROCOPY).then(|| Completion {
            was_copied: error[6] & CODE_ZEROCOPY_COPIED != 0,
            first: int(&error[8..]) as u32,
            last: int(&error[12..]) as u32,
        })
    }

    /// Each control message's level and type, and its data.
    fn messages(&self, header: &libc::msghdr) -> impl Iterator<Item = ((c_int, c_int), &[u8])> {
        let mut rest = &self.control[..header.msg_controllen];
        std::iter::from_fn(move || {
            let len = usize::from_ne_bytes(leading(rest));
            let data = rest.get(HEADER_LEN..len)?;
            let level_and_kind = (int(&rest[WORD..]), int(&rest[WORD + 4..]));
            rest = rest.get(len.next_multiple_of(WORD)..).unwrap_or_default();
            Some((level_and_kind, data))
        })
    }

    fn put(&mut self, at: usize, level: c_int, kind: c_int, data: &[u8]) -> usize {
        let len = HEADER_LEN + data.len();
        let message = &mut self.control[at..at + len];
        message[..WORD].copy_from_slice(&len.to_ne_bytes());
        message[WORD..WORD + 4].copy_from_slice(&level.to_ne_bytes());
        message[WORD + 4..HEADER_LEN].copy_from_slice(&kind.to_ne_bytes());
        message[HEADER_LEN..].copy_from_slice(data);
        at + len.next_multiple_of(WORD)
    }

    fn header(&mut self, payload: &mut [u8], control_len: usize) -> libc::mmsghdr {
        self.payload =
            libc::iovec { iov_base: payload.as_mut_ptr().cast(), iov_len: payload.len() };
        let msg_hdr = libc::msghdr {
            msg_name: (&raw mut self.peer).cast(),
            msg_namelen: size_of::<libc::sockaddr_in6>() as libc::socklen_t,
            msg_iov: &raw mut self.payload,
            msg_iovlen: 1,
            msg_control: self.control.as_mut_ptr().cast(),
            msg_controllen: control_len,
            msg_flags: 0,
        };
        libc::mmsghdr { msg_hdr, msg_len: 0 }
    }
}

/// An `Instant` is a reading of `CLOCK_MONOTONIC` that does not tell its value.
fn monotonic_ns(instant: Instant) -> u64 {
    static ZERO: LazyLock<Instant> = LazyLock::new(|| {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only fills in the structure.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        Instant::now() - Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    });
    (instant - *ZERO).as_nanos() as u64
}

fn int(bytes: &[u8]) -> c_int {
    c_int::from_ne_bytes(leading(bytes))
}

fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}
