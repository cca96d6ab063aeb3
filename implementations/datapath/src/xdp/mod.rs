//! The AF_XDP backend: one socket on the only queue of an interface, which the kernel keeps.

mod layout;
mod program;
mod shim;
mod socket;
mod tap;

use std::ffi::{CStr, CString};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, UdpSocket};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::Duration;

use self::layout::Layout;
use self::shim::{Device, Frame, Program};
use self::socket::Socket;
use self::tap::Tap;
use crate::raw::frame::Checksums;
use crate::raw::{self, FramePort, Mac, Offload, PAYLOAD_OFFSET};
use crate::{Config, Counters, Effective, Idle, XdpConfig};

const BURST: usize = 64;

pub(crate) struct Port {
    program: Program,
    socket: Socket,
    tap: Tap,
    device: Device,
    config: XdpConfig,
    buffer_len: usize,
    /// Why the program runs in the kernel's generic hook, and not in the driver.
    refusal: Option<io::Error>,
    is_zero_copy: bool,
    /// Keep the kernel from giving our ports to another program.
    reservations: Vec<UdpSocket>,
    /// Offsets of frames to send from. The last one is what `lend` hands out.
    spare: Vec<u64>,
    queued: Vec<Frame>,
    counters: Counters,
}

impl Port {
    pub(crate) fn open(config: &XdpConfig, common: &Config) -> io::Result<Self> {
        let name = CString::new(config.device.as_str())?;
        let failed = |step: &'static str| {
            move |cause: io::Error| {
                let message = format!("AF_XDP could not {step} ({}): {cause}", config.device);
                io::Error::new(io::ErrorKind::Unsupported, message)
            }
        };
        let device = describe(&name).map_err(failed("use the interface"))?;
        let copying = Layout::for_copying(common.mtu).map_err(failed("use the MTU"))?;
        let mut program = Program::load().map_err(failed("load its program"))?;
        let refusal = match device.may_redirect {
            true => program.attach(device.index, true).err(),
            false => Some(io::Error::other("it cannot redirect")),
        };
        if refusal.is_some() {
            program.attach(device.index, false).map_err(failed("attach its program"))?;
        }
        let mut without_copies = None;
        let is_zero_copy = config.zero_copy.resolve("zerocopy", || {
            if refusal.is_some() || !device.may_zero_copy {
                return Err(io::Error::other("the driver does not offer it"));
            }
            let layout = Layout::for_zero_copy(common.mtu, device.ring_len as usize)?;
            without_copies = Some(Socket::open(&name, &program, layout, true)?);
            Ok(())
        })?;
        let socket = without_copies
            .map_or_else(|| Socket::open(&name, &program, copying, false), Ok)
            .map_err(failed("open its socket"))?;
        Ok(Self {
            spare: socket.layout.offsets_to_send_from().collect(),
            program,
            socket,
            tap: Tap::open(device.index).map_err(failed("listen for neighbours"))?,
            device,
            config: config.clone(),
            buffer_len: PAYLOAD_OFFSET + common.mtu,
            refusal,
            is_zero_copy,
            reservations: Vec::new(),
            queued: Vec::with_capacity(BURST),
            counters: Counters::default(),
        })
    }
}

fn describe(name: &CStr) -> io::Result<Device> {
    let (any_socket, mut device) =
        (UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?, Device::default());
    // SAFETY: the socket is open, and the name ends in a NUL.
    shim::check(unsafe {
        shim::quicrig_xdp_describe(any_socket.as_raw_fd(), name.as_ptr(), &mut device)
    })?;
    if device.queues == 0 {
        let folder = format!("/sys/class/net/{}/queues", name.to_string_lossy());
        let listed = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let receiving =
            listed.filter(|queue| queue.file_name().to_string_lossy().starts_with("rx"));
        device.queues = receiving.count() as u32;
    }
    match device.queues {
        0 | 1 => Ok(device),
        queues => Err(io::Error::other(format!(
            "it has {queues} receive queues, and must have one (`ethtool -L`)"
        ))),
    }
}

impl FramePort for Port {
    fn mac(&self) -> Mac {
        self.device.mac
    }

    fn checksums(&self) -> Checksums {
        Checksums::Software
    }

    fn claim(&mut self, port: u16) -> io::Result<()> {
        let addresses = &self.config.addresses;
        self.reservations.push(match addresses.ipv6 {
            Some(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, port))?,
            None => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, port))?,
        });
        let ipv4 = addresses.ipv4.map(|subnet| subnet.address.to_ipv6_mapped());
        let ipv6 = addresses.ipv6.map(|subnet| subnet.address);
        ipv4.into_iter().chain(ipv6).try_for_each(|address| self.program.claim(address, port))
    }

    fn receive(&mut self, mut deliver: impl FnMut(&mut [u8], bool)) {
        let mut room = [Frame::default(); BURST];
        let frames = self.socket.receive(&mut room);
        if frames.is_empty() {
            return;
        }
        self.counters.rx_calls += 1;
        for frame in frames {
            // SAFETY: the frame has left the receive ring, and enters the fill ring only below.
            deliver(unsafe { self.socket.bytes(frame.offset, frame.len as usize) }, false);
        }
        self.socket.fill(frames);
    }

    fn overhear(&mut self, deliver: impl FnMut(&[u8])) {
        self.tap.drain(deliver);
    }

    fn lend(&mut self) -> Option<&mut [u8]> {
        if self.spare.is_empty() {
            self.socket.reclaim(&mut self.spare);
        }
        // SAFETY: a spare frame is in no ring.
        Some(unsafe { self.socket.bytes(*self.spare.last()?, self.buffer_len) })
    }

    fn commit(&mut self, range: Range<usize>, _offload: Offload) -> bool {
        assert!(range.start <= range.end && range.end <= self.buffer_len);
        let lent = self.spare.pop().expect("a buffer is lent before it is committed");
        let (offset, len) = (lent + range.start as u64, range.len() as u32);
        self.queued.push(Frame { offset, len, options: 0 });
        self.queued.len() == BURST
    }

    fn flush(&mut self, mut departed: impl FnMut(usize)) {
        if !self.queued.is_empty() {
            self.socket.submit(&self.queued);
            departed(self.queued.len());
            self.queued.clear();
        }
        // Without zero-copy, a call sends only so many frames.
        let mut unsent = self.socket.unsent();
        while unsent > 0 {
            let outcome = self.socket.wake_sender();
            let is_dropped = outcome.is_err_and(|e| e.kind() == io::ErrorKind::ResourceBusy);
            self.counters.tx_dropped += u64::from(is_dropped);
            self.counters.tx_calls += 1;
            // The frames that were sent last are still in the cache, and are lent first.
            self.socket.reclaim(&mut self.spare);
            match self.socket.unsent() {
                left if left < unsent && !self.is_zero_copy => unsent = left,
                _ => break,
            }
        }
    }

    fn wait(&mut self, timeout: Duration) {
        if self.config.idle == Idle::Sleep && self.socket.unsent() == 0 {
            let events = libc::POLLIN;
            let watched = libc::pollfd { fd: self.socket.descriptor(), events, revents: 0 };
            // Returning early is allowed, so an error needs no handling.
            let _ = crate::poll(&mut [watched], timeout);
        } else if !timeout.is_zero() {
            raw::relax();
        }
    }

    fn effective(&self) -> Effective {
        let driver = CStr::from_bytes_until_nul(&self.device.driver).unwrap_or_default();
        Effective::from([
            ("datapath", "xdp".to_owned()),
            ("driver", driver.to_string_lossy().into_owned()),
            ("idle", self.config.idle.word().to_owned()),
            ("xdp_mode", if self.refusal.is_none() { "native" } else { "generic" }.to_owned()),
            ("zerocopy", crate::on_or_off(self.is_zero_copy)),
        ])
    }

    fn counters(&self) -> Counters {
        let mut counters = self.counters;
        self.socket.add_drops(&mut counters.rx_dropped, &mut counters.tx_dropped);
        counters
    }

    fn caveat(&self) -> Option<String> {
        self.refusal.as_ref().map(|cause| {
            format!(
                "AF_XDP ran in generic mode, behind the kernel's own receive path, since the \
                 driver has no XDP for this card and MTU ({cause})"
            )
        })
    }
}
