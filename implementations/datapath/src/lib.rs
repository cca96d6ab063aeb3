//! Bursts of UDP datagrams in and out, in buffers that the backend lends.
//!
//! A stack is written once against [`Datapath`]; [`open`] picks the backend at run time.

pub mod cache;
mod config;
#[cfg(feature = "dpdk")]
mod dpdk;
pub mod raw;
mod udp;
#[cfg(feature = "xdp")]
mod xdp;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

pub use config::{
    Backend, Config, DpdkConfig, Idle, Pause, Switch, UdpConfig, Variables, XdpConfig,
};
#[cfg(feature = "dpdk")]
pub use dpdk::{ReadyPort, ready_port};
pub use raw::Gaps;
pub use udp::kernel_source_for;

/// The two ends of a datagram, seen from this host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub local: SocketAddr,
    pub peer: SocketAddr,
}

/// The two ECN bits of an IP header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Ecn {
    #[default]
    NotEct = 0,
    Ect1 = 1,
    Ect0 = 2,
    Ce = 3,
}

impl Ecn {
    pub fn from_traffic_class(byte: u8) -> Self {
        [Self::NotEct, Self::Ect1, Self::Ect0, Self::Ce][usize::from(byte & 3)]
    }
}

/// One received datagram. The payload is writable so that a stack can decrypt in place.
#[derive(Debug)]
pub struct Datagram<'a> {
    pub path: Path,
    pub ecn: Ecn,
    pub payload: &'a mut [u8],
}

/// What a stack wrote into a lent buffer: `len` bytes, to be cut into datagrams of
/// `segment_len` bytes, of which the last may be shorter.
#[derive(Clone, Copy, Debug)]
pub struct Transmit {
    pub path: Path,
    pub ecn: Ecn,
    pub len: usize,
    pub segment_len: usize,
    /// When the stack's pacer wants it to leave. Only kernel sockets with `txtime` hold it back.
    pub due: Option<Instant>,
}

impl Transmit {
    pub fn single(path: Path, len: usize) -> Self {
        Self { path, ecn: Ecn::NotEct, len, segment_len: len, due: None }
    }
}

/// Totals since the datapath was opened. A call is a system call or a driver's burst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counters {
    pub rx_datagrams: u64,
    pub rx_bytes: u64,
    pub rx_calls: u64,
    pub rx_dropped: u64,
    pub tx_datagrams: u64,
    pub tx_bytes: u64,
    pub tx_calls: u64,
    pub tx_dropped: u64,
}

/// The settings that are really in force, under the names by which they are asked for.
pub type Effective = BTreeMap<&'static str, String>;

pub trait Datapath {
    /// Starts receiving on a UDP port, or on a free one for 0, and returns the port.
    fn listen(&mut self, port: u16) -> io::Result<u16>;

    /// The address of this host from which `peer` is reached.
    fn source_for(&self, peer: IpAddr) -> io::Result<IpAddr>;

    /// Delivers one burst without blocking, and returns the number of datagrams.
    fn receive(&mut self, deliver: &mut dyn FnMut(Datagram<'_>)) -> io::Result<usize>;

    /// Lends room for at least one datagram of full size, or nothing while the link is backed
    /// up. Until `commit`, every call lends the same room.
    fn lend(&mut self) -> Option<&mut [u8]>;

    /// Queues what was written into the room last lent.
    fn commit(&mut self, transmit: Transmit) -> io::Result<()>;

    /// Sends what is queued.
    fn flush(&mut self) -> io::Result<()>;

    /// Returns when `timeout` has passed or a datagram may have arrived; possibly sooner.
    fn wait(&mut self, timeout: Duration) -> io::Result<()>;

    fn effective(&self) -> Effective;

    fn counters(&self) -> Counters;

    /// One of the counters, which is asked for at every turn of a loop.
    fn sent_bytes(&self) -> u64;

    /// The spacing of what was sent, if `Config::times_departures` asks for it. Kernel sockets
    /// have none, since their packets can be captured.
    fn gaps(&self) -> Option<&Gaps> {
        None
    }

    /// How a setting that is in force fell short of what its name promises.
    fn caveat(&self) -> Option<String> {
        None
    }
}

pub fn open(config: &Config) -> io::Result<Box<dyn Datapath>> {
    match &config.backend {
        Backend::Udp(udp) => Ok(Box::new(udp::Udp::open(udp, config)?)),
        #[cfg(feature = "xdp")]
        Backend::Xdp(xdp) => {
            let port = xdp::Port::open(xdp, config)?;
            Ok(Box::new(raw::Raw::new(port, xdp.addresses.clone(), config)))
        }
        #[cfg(not(feature = "xdp"))]
        Backend::Xdp(_) => Err(io::Error::other("this program was built without AF_XDP")),
        #[cfg(feature = "dpdk")]
        Backend::Dpdk(dpdk) => {
            let port = dpdk::Port::open(dpdk, config)?;
            Ok(Box::new(raw::Raw::new(port, dpdk.addresses.clone(), config)))
        }
        #[cfg(not(feature = "dpdk"))]
        Backend::Dpdk(_) => Err(io::Error::other("this program was built without DPDK")),
    }
}

fn on_or_off(enabled: bool) -> String {
    if enabled { "on" } else { "off" }.to_owned()
}

/// Sleeps until a descriptor is ready, the time has passed, or a signal has come.
pub fn poll(watched: &mut [libc::pollfd], timeout: Duration) -> io::Result<()> {
    let timeout =
        libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    let count = watched.len() as libc::nfds_t;
    // SAFETY: the pointer and count describe `watched`; a null signal mask is allowed.
    if unsafe { libc::ppoll(watched.as_mut_ptr(), count, &timeout, std::ptr::null()) } >= 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    if error.kind() == io::ErrorKind::Interrupted { Ok(()) } else { Err(error) }
}
