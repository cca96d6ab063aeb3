//! Socket addresses as C libraries give them.

use std::net::SocketAddr;

/// It is read field by field. A copy of what was just written in pieces would stall the CPU.
///
/// # Safety
/// `from` must point to a whole `sockaddr` of its family, which is aligned as C has it.
#[inline]
pub unsafe fn read_sockaddr<T>(from: *const T) -> Option<SocketAddr> {
    let (v4, v6) = (from.cast::<libc::sockaddr_in>(), from.cast::<libc::sockaddr_in6>());
    // SAFETY: no more is read than the family has. Both have it and the port in the same place.
    unsafe {
        let ip = match (*v4).sin_family.into() {
            libc::AF_INET => (*v4).sin_addr.s_addr.to_ne_bytes().into(),
            libc::AF_INET6 => (*v6).sin6_addr.s6_addr.into(),
            _ => return None,
        };
        let mut address = SocketAddr::new(ip, u16::from_be((*v4).sin_port));
        if let SocketAddr::V6(address) = &mut address {
            address.set_scope_id((*v6).sin6_scope_id);
        }
        Some(address)
    }
}
