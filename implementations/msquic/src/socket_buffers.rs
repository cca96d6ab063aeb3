//! Gives MsQuic's sockets the buffers that the `udp` backend's have, so that stacks compare.
//!
//! Left alone, MsQuic gets twice the host's `rmem_max` to receive, and the default to send.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::{SOL_SOCKET, c_int};
use quicrig_datapath::UdpConfig;

const DEFAULT_BYTES: usize = 32 * 212_992;

#[derive(Default)]
pub struct Sizes {
    pub receive_bytes: usize,
    pub send_bytes: usize,
}

pub fn resize(socket: &OwnedFd, config: &UdpConfig) -> io::Result<Sizes> {
    let resize_one = |name, asked_bytes: Option<usize>, option, forced_option| {
        let wanted = asked_bytes.unwrap_or(DEFAULT_BYTES);
        // The kernel doubles the value, and passes the host's limit only with `NET_ADMIN`.
        let half = c_int::try_from(wanted.div_ceil(2)).unwrap_or(c_int::MAX);
        set(socket, forced_option, half).or_else(|_| set(socket, option, half))?;
        let granted = get::<1>(socket, option)?[0] as usize;
        if asked_bytes.is_some() && granted < wanted {
            let message = format!("{name}={wanted} was asked for, but got {granted}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        Ok(granted)
    };
    let (receive, send) = (config.receive_buffer_bytes, config.send_buffer_bytes);
    Ok(Sizes {
        receive_bytes: resize_one("rcvbuf", receive, libc::SO_RCVBUF, libc::SO_RCVBUFFORCE)?,
        send_bytes: resize_one("sndbuf", send, libc::SO_SNDBUF, libc::SO_SNDBUFFORCE)?,
    })
}

/// How often the kernel dropped input, mostly for lack of room.
pub fn drops(socket: &OwnedFd) -> u64 {
    get::<9>(socket, libc::SO_MEMINFO).unwrap_or_default()[libc::SK_MEMINFO_DROPS as usize].into()
}

fn set(socket: &OwnedFd, option: c_int, value: c_int) -> io::Result<()> {
    let (pointer, len) = ((&raw const value).cast(), size_of_val(&value) as libc::socklen_t);
    // SAFETY: the pointer and length describe `value`, which outlives the call.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), SOL_SOCKET, option, pointer, len) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn get<const N: usize>(socket: &OwnedFd, option: c_int) -> io::Result<[u32; N]> {
    let mut values = [0; N];
    let (mut len, pointer) = (size_of_val(&values) as libc::socklen_t, values.as_mut_ptr().cast());
    // SAFETY: the kernel writes at most `len` bytes, and any bits are a valid u32.
    match unsafe { libc::getsockopt(socket.as_raw_fd(), SOL_SOCKET, option, pointer, &mut len) } {
        0 => Ok(values),
        _ => Err(io::Error::last_os_error()),
    }
}
