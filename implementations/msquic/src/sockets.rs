//! MsQuic's own datapath, standing in for the `udp` backend: the Rust side of seam/sockets.c.
//!
//! MsQuic binds, sends and receives by itself, so no datagram passes through here.

use std::io;
use std::net::{IpAddr, Ipv6Addr, UdpSocket};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use quicrig_datapath::{Counters, Datapath, Effective, Switch, UdpConfig};
use quicrig_endpoint::{Datagram, Transmit};

use crate::{socket_buffers, sys};

pub fn allow_features(config: &UdpConfig, ecn: Switch) {
    let [gso, gro, ecn] = [config.gso, config.gro, ecn].map(|switch| switch != Switch::Off);
    // SAFETY: the call only stores its argument.
    unsafe { sys::quicrig_sockets_allow(sys::quicrig_socket_features { gso, gro, ecn }) }
}

pub struct OwnSockets {
    config: UdpConfig,
    event_queue: RawFd,
    /// Duplicates, which keep their counts of drops after MsQuic has closed the originals.
    sockets: Vec<OwnedFd>,
    buffers: socket_buffers::Sizes,
}

impl OwnSockets {
    /// MsQuic must have started on `event_queue`, and without the bypass.
    pub fn new(config: &UdpConfig, event_queue: RawFd) -> io::Result<Self> {
        let (sockets, buffers) = Default::default();
        let this = Self { config: config.clone(), event_queue, sockets, buffers };
        let found = this.features();
        for (name, asked, works) in [("gso", config.gso, found.gso), ("gro", config.gro, found.gro)]
        {
            if asked == Switch::On && !works {
                let message = format!("{name}=on was asked for, but MsQuic's trial of it failed");
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            }
        }
        Ok(this)
    }

    fn features(&self) -> sys::quicrig_socket_features {
        // SAFETY: MsQuic's datapath exists, as `new` demands.
        unsafe { sys::quicrig_sockets_features() }
    }

    fn traffic(&self) -> sys::quicrig_socket_counters {
        // SAFETY: the call only reads counters.
        unsafe { sys::quicrig_sockets_counters() }
    }

    fn adopt_new_socket(&mut self) -> io::Result<()> {
        // SAFETY: the call has no preconditions.
        if let fd @ 0.. = unsafe { sys::quicrig_sockets_take_new() } {
            // SAFETY: the seam gives each descriptor away once.
            let socket = unsafe { OwnedFd::from_raw_fd(fd) };
            self.buffers = socket_buffers::resize(&socket, &self.config)?;
            self.sockets.push(socket);
        }
        Ok(())
    }

    fn handle_events(&mut self, timeout_ms: i32) -> io::Result<()> {
        self.adopt_new_socket()?;
        // SAFETY: every event on this queue was registered by MsQuic, which is not running now.
        unsafe { sys::quicrig_handle_events(self.event_queue, timeout_ms) };
        Ok(())
    }
}

impl Datapath for OwnSockets {
    /// MsQuic's connections share a port only if they are told which, so this finds a free one.
    fn listen(&mut self, port: u16) -> io::Result<u16> {
        if port != 0 {
            return Ok(port);
        }
        Ok(UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?.local_addr()?.port())
    }

    fn source_for(&self, peer: IpAddr) -> io::Result<IpAddr> {
        quicrig_datapath::kernel_source_for(peer)
    }

    fn receive(&mut self, _deliver: &mut dyn FnMut(Datagram<'_>)) -> io::Result<usize> {
        let before = self.traffic().rx_datagrams;
        self.handle_events(0)?;
        Ok((self.traffic().rx_datagrams - before) as usize)
    }

    fn lend(&mut self) -> Option<&mut [u8]> {
        None
    }

    fn commit(&mut self, _transmit: Transmit) -> io::Result<()> {
        unreachable!("nothing was lent")
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        if timeout.is_zero() || self.config.busy_polls {
            return Ok(());
        }
        // MsQuic's own timers count milliseconds, as epoll does. An open loop needs finer ones.
        if timeout.subsec_micros().is_multiple_of(1000) {
            return self.handle_events(timeout.as_millis().try_into().unwrap_or(i32::MAX));
        }
        let queue = libc::pollfd { fd: self.event_queue, events: libc::POLLIN, revents: 0 };
        quicrig_datapath::poll(&mut [queue], timeout)
    }

    fn effective(&self) -> Effective {
        let features = self.features();
        let word = |is_on| if is_on { Switch::On } else { Switch::Off }.word().to_owned();
        Effective::from([
            ("datapath", "udp".to_owned()),
            ("sockets", "msquic".to_owned()),
            ("gso", word(features.gso)),
            ("gro", word(features.gro)),
            ("ecn", word(features.ecn)),
            ("busy_poll", word(self.config.busy_polls)),
            ("rcvbuf", self.buffers.receive_bytes.to_string()),
            ("sndbuf", self.buffers.send_bytes.to_string()),
        ])
    }

    fn sent_bytes(&self) -> u64 {
        self.traffic().tx_bytes
    }

    fn counters(&self) -> Counters {
        let traffic = self.traffic();
        Counters {
            rx_datagrams: traffic.rx_datagrams,
            rx_bytes: traffic.rx_bytes,
            rx_calls: traffic.rx_calls,
            rx_dropped: self.sockets.iter().map(socket_buffers::drops).sum(),
            tx_datagrams: traffic.tx_datagrams,
            tx_bytes: traffic.tx_bytes,
            tx_calls: traffic.tx_calls,
            tx_dropped: traffic.tx_dropped,
        }
    }
}
