//! One dual-stack UDP socket and its options.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_SOCKET, SOL_UDP, c_int};
use socket2::{Domain, Type};

use super::control::{Completion, Envelope};
use crate::{Switch, UdpConfig};

/// 32 times Linux's default, which loses packets at a few Gbit/s.
const DEFAULT_BUFFER_BYTES: usize = 32 * 212_992;

pub(super) struct Socket {
    inner: socket2::Socket,
    pub port: u16,
}

/// What the kernel granted.
pub(super) struct Features {
    pub gso: bool,
    pub gro: bool,
    pub ecn: bool,
    pub msg_zerocopy: bool,
    pub txtime: bool,
    pub receive_buffer_bytes: usize,
    pub send_buffer_bytes: usize,
}

impl Socket {
    pub fn bind(port: u16, config: &UdpConfig, ecn: Switch) -> io::Result<(Self, Features)> {
        let inner = socket2::Socket::new(Domain::IPV6, Type::DGRAM, None)?;
        inner.set_only_v6(false)?;
        inner
            .bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())
            .map_err(|e| io::Error::new(e.kind(), format!("cannot bind UDP port {port}: {e}")))?;
        let port = inner.local_addr()?.as_socket().map_or(port, |address| address.port());
        let socket = Self { inner, port };

        socket.set(IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1)?;
        // QUIC forbids fragments and finds the path's MTU by itself.
        socket.set(IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::IP_PMTUDISC_PROBE)?;
        socket.set(IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER, libc::IPV6_PMTUDISC_PROBE)?;
        socket.set(IPPROTO_IPV6, libc::IPV6_DONTFRAG, 1)?;
        let features = Features {
            gso: config.gso.resolve("gso", || socket.set(SOL_UDP, libc::UDP_SEGMENT, 0))?,
            gro: config.gro.resolve("gro", || socket.set(SOL_UDP, libc::UDP_GRO, 1))?,
            ecn: ecn.resolve("ecn", || {
                socket.set(IPPROTO_IP, libc::IP_RECVTOS, 1)?;
                socket.set(IPPROTO_IPV6, libc::IPV6_RECVTCLASS, 1)
            })?,
            msg_zerocopy: (config.msg_zerocopy)
                .resolve("msg_zerocopy", || socket.set(SOL_SOCKET, libc::SO_ZEROCOPY, 1))?,
            txtime: config.txtime.resolve("txtime", || {
                let clock_and_flags = [libc::CLOCK_MONOTONIC, 0];
                socket.set(SOL_SOCKET, libc::SO_TXTIME, clock_and_flags)
            })?,
            receive_buffer_bytes: socket.resize(&RECEIVE_BUFFER, config.receive_buffer_bytes)?,
            send_buffer_bytes: socket.resize(&SEND_BUFFER, config.send_buffer_bytes)?,
        };
        Ok((socket, features))
    }

    pub fn fd(&self) -> RawFd {
        self.inner.as_raw_fd()
    }

    /// How often the kernel dropped input, mostly for lack of room.
    pub fn dropped(&self) -> u64 {
        let memory = self.get::<9>(libc::SO_MEMINFO).unwrap_or_default();
        memory[libc::SK_MEMINFO_DROPS as usize].into()
    }

    /// The next notice of `MSG_ZEROCOPY`, if one has come.
    pub fn completion(&self) -> Option<Completion> {
        let mut envelope = Envelope::EMPTY;
        let mut header = envelope.for_receiving(&mut []).msg_hdr;
        // SAFETY: the header points into the envelope, which has not moved, and at no payload.
        let result = unsafe { libc::recvmsg(self.fd(), &mut header, libc::MSG_ERRQUEUE) };
        check(result as c_int).ok().and_then(|_| envelope.completion(&header))
    }

    fn resize(&self, buffer: &Buffer, asked_bytes: Option<usize>) -> io::Result<usize> {
        let wanted = asked_bytes.unwrap_or(DEFAULT_BUFFER_BYTES);
        // The kernel doubles the value. Halving it gives the size the meaning of `rmem_default`.
        let half = c_int::try_from(wanted.div_ceil(2)).unwrap_or(c_int::MAX);
        self.set(SOL_SOCKET, buffer.forced_option, half)
            .or_else(|_| self.set(SOL_SOCKET, buffer.option, half))?;
        let granted = self.get::<1>(buffer.option)?[0] as usize;
        if asked_bytes.is_some() && granted < wanted {
            let message = format!("{}={wanted} was asked for, but got {granted}", buffer.name);
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        Ok(granted)
    }

    fn set<T>(&self, level: c_int, option: c_int, value: T) -> io::Result<()> {
        let len = size_of::<T>() as libc::socklen_t;
        // SAFETY: the pointer and length describe `value`, which outlives the call.
        check(unsafe { libc::setsockopt(self.fd(), level, option, (&raw const value).cast(), len) })
            .map(drop)
    }

    fn get<const N: usize>(&self, option: c_int) -> io::Result<[u32; N]> {
        let mut values = [0; N];
        let mut len = size_of_val(&values) as libc::socklen_t;
        let pointer = values.as_mut_ptr().cast();
        // SAFETY: the kernel writes at most `len` bytes, and any bits are a valid u32.
        check(unsafe { libc::getsockopt(self.fd(), SOL_SOCKET, option, pointer, &mut len) })?;
        Ok(values)
    }
}

struct Buffer {
    name: &'static str,
    option: c_int,
    /// Needs `NET_ADMIN`, and passes the host's limit.
    forced_option: c_int,
}

const RECEIVE_BUFFER: Buffer =
    Buffer { name: "rcvbuf", option: libc::SO_RCVBUF, forced_option: libc::SO_RCVBUFFORCE };
const SEND_BUFFER: Buffer =
    Buffer { name: "sndbuf", option: libc::SO_SNDBUF, forced_option: libc::SO_SNDBUFFORCE };

pub(super) fn wait_until_readable(sockets: &[Socket], timeout: Duration) -> io::Result<()> {
    let mut watched: Vec<_> = sockets
        .iter()
        .map(|socket| libc::pollfd { fd: socket.fd(), events: libc::POLLIN, revents: 0 })
        .collect();
    crate::poll(&mut watched, timeout)
}

/// An address as a dual-stack socket spells it.
pub(super) fn mapped(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped(),
        IpAddr::V6(v6) => v6,
    }
}

pub(super) fn check(result: c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
