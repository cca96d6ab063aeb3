//! UDP on top of any port that sends and receives whole Ethernet frames.

mod addresses;
mod checksum;
mod departures;
pub mod frame;
mod neighbours;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::IpAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

pub use self::addresses::{Addresses, Mac, Subnet};
use self::departures::Departures;
pub use self::departures::Gaps;
use self::frame::{Checksums, Parsed, Rejection};
use self::neighbours::Neighbours;
use crate::{Config, Counters, Datagram, Datapath, Ecn, Effective, Path, Switch, Transmit};

/// Where a payload starts in a lent buffer: behind the longest headers, on a cache line.
pub const PAYLOAD_OFFSET: usize = 64;
const OVERHEARING_PERIOD: Duration = Duration::from_micros(250);

/// Which checksum the card is to complete. The values are shared with C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Offload {
    None = 0,
    Udp4 = 4,
    Udp6 = 6,
}

pub trait FramePort {
    fn mac(&self) -> Mac;
    fn checksums(&self) -> Checksums;
    /// Asks for a UDP port's datagrams, where the interface is shared with the kernel.
    fn claim(&mut self, _port: u16) -> io::Result<()> {
        Ok(())
    }
    /// Delivers copies of the frames that went to the kernel, where there is one.
    fn overhear(&mut self, _deliver: impl FnMut(&[u8])) {}
    /// Delivers one burst. The flag says that the card has verified the frame's checksums.
    fn receive(&mut self, deliver: impl FnMut(&mut [u8], bool));
    /// Lends `PAYLOAD_OFFSET` bytes plus the MTU; the same ones until `commit`.
    fn lend(&mut self) -> Option<&mut [u8]>;
    /// Returns whether a burst is full, and should be flushed.
    fn commit(&mut self, frame: Range<usize>, offload: Offload) -> bool;
    /// Tells `departed` how many frames the driver took, each time that it is handed some.
    fn flush(&mut self, departed: impl FnMut(usize));
    fn wait(&mut self, timeout: Duration);
    fn effective(&self) -> Effective;
    /// Only calls and drops; datagrams are counted above the port.
    fn counters(&self) -> Counters;
    fn caveat(&self) -> Option<String> {
        None
    }
}

/// Lets a few microseconds pass between two polls. Polling flat out takes the core's units from
/// its other hardware thread, and the rings' cache lines from whoever fills them.
// A CPU profile tells idle polling by this function's name.
#[inline(never)]
pub(crate) fn relax() {
    (0..256).for_each(|_| std::hint::spin_loop());
}

pub struct Raw<P> {
    port: P,
    addresses: Addresses,
    neighbours: Neighbours,
    listening: Vec<u16>,
    max_payload: [usize; 2],
    ecn: bool,
    counters: Counters,
    departures: Option<Departures>,
}

impl<P: FramePort> Raw<P> {
    pub fn new(port: P, addresses: Addresses, config: &Config) -> Self {
        Self {
            neighbours: Neighbours::new(port.mac(), addresses.clone()),
            port,
            addresses,
            listening: Vec::new(),
            max_payload: [false, true].map(|ipv6| config.max_payload(ipv6)),
            ecn: config.ecn != Switch::Off,
            counters: Counters::default(),
            departures: config.times_departures.then(Departures::default),
        }
    }

    /// Sends the one datagram that lies in the lent buffer.
    fn send_lent(&mut self, path: &Path, ecn: Ecn, len: usize) {
        let route = self.neighbours.route(path);
        let peer = route.path.peer.ip();
        let fits = len <= self.max_payload[usize::from(peer.is_ipv6())];
        // A frame that has to wait for its neighbour is sent as it is.
        let checksums =
            if route.mac.is_some() { self.port.checksums() } else { Checksums::Software };
        let offload = match peer {
            _ if checksums != Checksums::Hardware => Offload::None,
            IpAddr::V4(_) => Offload::Udp4,
            IpAddr::V6(_) => Offload::Udp6,
        };
        let mac = self.port.mac();
        let (Some(next_hop), true, Some(buffer)) = (route.next_hop, fits, self.port.lend()) else {
            self.counters.tx_dropped += 1;
            return;
        };
        let range = PAYLOAD_OFFSET - frame::udp_headers_len(peer)..PAYLOAD_OFFSET + len;
        let frame = &mut buffer[range.clone()];
        let ecn = if self.ecn { ecn } else { Ecn::NotEct };
        frame::write_udp(frame, mac, route.mac.unwrap_or_default(), route.path, ecn, checksums);
        if route.mac.is_some() {
            self.commit_frame(range, offload);
        } else if self.neighbours.hold(next_hop, frame.to_vec(), Instant::now()) {
            self.counters.tx_dropped += 1;
        }
        self.counters.tx_datagrams += 1;
        self.counters.tx_bytes += len as u64;
    }

    fn commit_frame(&mut self, frame: Range<usize>, offload: Offload) {
        if self.port.commit(frame, offload) {
            self.flush_frames();
        }
    }

    fn flush_frames(&mut self) {
        self.port.flush(|frames| {
            if let Some(departures) = &mut self.departures {
                departures.record(frames, Instant::now());
            }
        });
    }

    fn empty_outbox(&mut self) {
        while let Some(frame) = self.neighbours.outbox.front() {
            let Some(buffer) = self.port.lend() else { return };
            buffer[..frame.len()].copy_from_slice(frame);
            self.commit_frame(0..frame.len(), Offload::None);
            self.neighbours.outbox.pop_front();
        }
    }
}

impl<P: FramePort> Datapath for Raw<P> {
    fn listen(&mut self, port: u16) -> io::Result<u16> {
        let ephemeral = (0..1000).map(|n| 0xc000 | RandomState::new().hash_one(n) as u16);
        let candidates: Vec<u16> = if port == 0 { ephemeral.collect() } else { vec![port] };
        for port in candidates.into_iter().filter(|port| !self.listening.contains(port)) {
            match self.port.claim(port) {
                Ok(()) => {
                    self.listening.push(port);
                    return Ok(port);
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => return Err(error),
            }
        }
        Err(io::ErrorKind::AddrInUse.into())
    }

    fn source_for(&self, peer: IpAddr) -> io::Result<IpAddr> {
        let own = self.addresses.next_hop(peer).and(self.addresses.own(peer));
        own.ok_or_else(|| io::ErrorKind::NetworkUnreachable.into())
    }

    fn receive(&mut self, deliver: &mut dyn FnMut(Datagram<'_>)) -> io::Result<usize> {
        let (mac, before) = (self.port.mac(), self.counters.rx_datagrams);
        self.port.receive(|frame, verified| match frame::parse(frame, mac, verified) {
            Ok(Parsed::Udp { path, ecn, payload }) => {
                let is_ours = self.addresses.is_own(path.local.ip())
                    && self.listening.contains(&path.local.port());
                if is_ours && !payload.is_empty() {
                    self.counters.rx_datagrams += 1;
                    self.counters.rx_bytes += payload.len() as u64;
                    let ecn = if self.ecn { ecn } else { Ecn::NotEct };
                    deliver(Datagram { path, ecn, payload: &mut frame[payload] });
                }
            }
            Ok(Parsed::Question { asker, target }) => self.neighbours.on_question(asker, target),
            Ok(Parsed::Answer(neighbour)) => self.neighbours.learn(neighbour),
            Err(Rejection::Damaged) => self.counters.rx_dropped += 1,
            Err(Rejection::Foreign) => {}
        });
        // Frames that waited for a neighbour go ahead of whatever the stack sends next.
        self.empty_outbox();
        Ok((self.counters.rx_datagrams - before) as usize)
    }

    fn lend(&mut self) -> Option<&mut [u8]> {
        Some(&mut self.port.lend()?[PAYLOAD_OFFSET..][..self.max_payload[0]])
    }

    fn commit(&mut self, transmit: Transmit) -> io::Result<()> {
        if transmit.len <= transmit.segment_len {
            self.send_lent(&transmit.path, transmit.ecn, transmit.len);
            return Ok(());
        }
        // Several small datagrams in one buffer: each needs a frame of its own.
        let train = self.lend().map(|lent| lent[..transmit.len].to_vec()).unwrap_or_default();
        for payload in train.chunks(transmit.segment_len.max(1)) {
            if let Some(lent) = self.lend() {
                lent[..payload.len()].copy_from_slice(payload);
            }
            self.send_lent(&transmit.path, transmit.ecn, payload.len());
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.neighbours.is_waiting() {
            let mac = self.port.mac();
            self.port.overhear(|frame| {
                if let Ok(Parsed::Answer(neighbour)) = frame::parse(frame, mac, false) {
                    self.neighbours.learn(neighbour);
                }
            });
            self.counters.tx_dropped += self.neighbours.ask(Instant::now()) as u64;
        }
        self.empty_outbox();
        self.flush_frames();
        Ok(())
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.flush()?;
        // An overheard answer wakes nobody.
        let longest = if self.neighbours.is_waiting() { OVERHEARING_PERIOD } else { timeout };
        self.port.wait(timeout.min(longest));
        Ok(())
    }

    fn effective(&self) -> Effective {
        let mut effective = self.port.effective();
        effective.insert("checksums", self.port.checksums().word().to_owned());
        effective.insert("ecn", crate::on_or_off(self.ecn));
        effective
    }

    fn counters(&self) -> Counters {
        let port = self.port.counters();
        Counters {
            rx_calls: port.rx_calls,
            tx_calls: port.tx_calls,
            rx_dropped: self.counters.rx_dropped + port.rx_dropped,
            tx_dropped: self.counters.tx_dropped + port.tx_dropped,
            ..self.counters
        }
    }

    fn sent_bytes(&self) -> u64 {
        self.counters.tx_bytes
    }

    fn gaps(&self) -> Option<&Gaps> {
        self.departures.as_ref().map(Departures::gaps)
    }

    fn caveat(&self) -> Option<String> {
        self.port.caveat()
    }
}
