//! Socket addresses in C's layout.

use std::net::{IpAddr, SocketAddr};

use libc::{sockaddr_in, sockaddr_in6, sockaddr_storage};

#[repr(C)]
pub union Address {
    storage: sockaddr_storage,
    v4: sockaddr_in,
    v6: sockaddr_in6,
}

impl Address {
    // SAFETY: zeros are a valid address of no family.
    pub const UNSPECIFIED: Self = unsafe { std::mem::zeroed() };

    pub fn new(address: SocketAddr) -> Self {
        let (mut this, port) = (Self::UNSPECIFIED, address.port().to_be());
        match address.ip() {
            IpAddr::V4(ip) => {
                this.v4.sin_family = libc::AF_INET as _;
                this.v4.sin_port = port;
                this.v4.sin_addr.s_addr = u32::from_ne_bytes(ip.octets());
            }
            IpAddr::V6(ip) => {
                this.v6.sin6_family = libc::AF_INET6 as _;
                this.v6.sin6_port = port;
                this.v6.sin6_addr.s6_addr = ip.octets();
            }
        }
        this
    }

    pub fn get(&self) -> Option<SocketAddr> {
        // SAFETY: every byte was set at creation, and any bits are valid in each of the views.
        let (v4, v6) = unsafe { (&self.v4, &self.v6) };
        let ip = match v4.sin_family.into() {
            libc::AF_INET => IpAddr::from(v4.sin_addr.s_addr.to_ne_bytes()),
            libc::AF_INET6 => IpAddr::from(v6.sin6_addr.s6_addr),
            _ => return None,
        };
        Some(SocketAddr::new(ip, u16::from_be(v4.sin_port)))
    }

    pub fn pointer<T>(&mut self) -> *mut T {
        std::ptr::from_mut(self).cast()
    }
}
