//! Copies of the frames that go to the kernel, among which are our neighbours' answers.

use std::io::{self, Read};
use std::os::fd::AsRawFd;

use socket2::{Domain, Socket, Type};

pub struct Tap(Socket);

impl Tap {
    pub fn open(interface: u32) -> io::Result<Self> {
        let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None)?;
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: (libc::ETH_P_ALL as u16).to_be(),
            sll_ifindex: interface as i32,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let len = size_of_val(&address) as libc::socklen_t;
        // SAFETY: the pointer and length describe `address`.
        match unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), len) } {
            0 => Ok(Self(socket)),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Delivers the start of each frame: enough for ARP and neighbour discovery.
    pub fn drain(&mut self, mut deliver: impl FnMut(&[u8])) {
        const MOST_AT_ONCE: usize = 1024;
        let mut frame = [0; 256];
        for _ in 0..MOST_AT_ONCE {
            let Ok(len) = self.0.read(&mut frame) else { return };
            deliver(&frame[..len]);
        }
    }
}
