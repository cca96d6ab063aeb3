//! Socket addresses in MsQuic's layout.

use std::net::{IpAddr, SocketAddr};

use crate::sys::QUIC_ADDR;

impl From<SocketAddr> for QUIC_ADDR {
    fn from(address: SocketAddr) -> Self {
        let mut this = Self::wildcard(address.port());
        match address.ip() {
            IpAddr::V4(ip) => {
                this.Ipv4.sin_family = libc::AF_INET as _;
                this.Ipv4.sin_addr.s_addr = u32::from_ne_bytes(ip.octets());
            }
            IpAddr::V6(ip) => {
                this.Ipv6.sin6_family = libc::AF_INET6 as _;
                this.Ipv6.sin6_addr.__in6_u.__u6_addr8 = ip.octets();
            }
        }
        this
    }
}

impl From<&QUIC_ADDR> for SocketAddr {
    fn from(address: &QUIC_ADDR) -> Self {
        // SAFETY: addresses start as zeros, and any bits are valid in each of the views.
        let (v4, v6) = unsafe { (address.Ipv4, address.Ipv6.sin6_addr.__in6_u.__u6_addr8) };
        let ip = match v4.sin_family.into() {
            libc::AF_INET => IpAddr::from(v4.sin_addr.s_addr.to_ne_bytes()),
            _ => IpAddr::from(v6),
        };
        Self::new(ip, u16::from_be(v4.sin_port))
    }
}

impl QUIC_ADDR {
    /// Every address of both families.
    pub fn wildcard(port: u16) -> Self {
        let mut this = Self::default();
        this.Ipv4.sin_port = port.to_be();
        this
    }
}
