//! What travels beside a message's payload: the peer's address and the control messages.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_UDP, c_int};

use super::socket::mapped;
use super::trains::Train;
use crate::Ecn;

const WORD: usize = size_of::<usize>();
/// A control message starts with its length (a word), level and type (an int each).
const HEADER_LEN: usize = size_of::<libc::cmsghdr>();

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
        let mut rest = &self.control[..header.msg_controllen];
        while rest.len() >= HEADER_LEN {
            let len = usize::from_ne_bytes(leading(rest));
            let Some(data) = rest.get(HEADER_LEN..len) else { break };
            let int = |bytes| c_int::from_ne_bytes(leading(bytes));
            match (int(&rest[WORD..]), int(&rest[WORD + 4..])) {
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
            rest = rest.get(len.next_multiple_of(WORD)..).unwrap_or_default();
        }
        arrival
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

fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}
