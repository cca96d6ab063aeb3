//! The calls in which quiceh differs from quiche.

use anyhow::Result;
use bytes::Bytes;
use quiche::h3;
use quicrig_endpoint::{CongestionControl, Knobs, Options, Version};

pub use crate::reader::Reader;
pub use crate::tls::cipher_suite;

pub const NAME: &str = "quiceh";

/// Lets a stream send slices of a mapped file without copying them first.
#[derive(Clone, Debug, Default)]
pub struct SharedBuffer(Bytes);

impl quiche::BufFactory for SharedBuffer {
    type Buf = Self;

    fn buf_from_slice(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }
}

impl quiche::BufSplit for SharedBuffer {
    fn split_at(&mut self, at: usize) -> Self {
        Self(self.0.split_off(at))
    }
}

impl AsRef<[u8]> for SharedBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub type Connection = quiche::Connection<SharedBuffer>;

pub fn version(options: &Options) -> Result<u32> {
    Ok(match options.version {
        Version::V1 => quiche::PROTOCOL_VERSION_V1,
        Version::VReverso => quiche::PROTOCOL_VERSION_VREVERSO,
    })
}

/// In a VReverso header, stream 0 stands for "none", so its data would be copied after all.
pub fn first_stream(options: &Options) -> u64 {
    if options.version == Version::VReverso { 4 } else { 0 }
}

pub fn new_config(options: &Options, version: u32) -> Result<quiche::Config> {
    let mut config = quiche::Config::new(version)?;
    if options.has_fixed_key_exchange() {
        crate::tls::offer_only_x25519(&mut config)?;
    }
    config.set_max_connection_window(largest_window_bytes(options));
    config.enable_pacing(options.has_pacer);
    config.set_cc_algorithm_name(match options.congestion_control {
        CongestionControl::Cubic => "cubic",
        CongestionControl::Reno => "reno",
        CongestionControl::Bbr => "bbr2",
    })?;
    Ok(config)
}

/// quiceh keeps a connection's window at 1.5 times a stream's. Given a lower maximum it goes to and
/// fro, takes back credit that it gave, and closes the connection when the peer uses it.
fn largest_window_bytes(options: &Options) -> u64 {
    options.window_bytes.saturating_mul(3) / 2
}

pub fn knobs(options: &Options) -> Knobs {
    Knobs {
        bbr_version: "bbr2",
        initial_window_packets: 10,
        initial_rtt_ms: 333,
        pacing: if options.has_pacer { "departure-times" } else { "none" },
        has_ack_frequency: false,
        largest_window_bytes: largest_window_bytes(options),
        probes_mtu: false,
    }
}

pub fn fill_with_random(bytes: &mut [u8]) {
    // SAFETY: the pointer and length describe `bytes`. AWS-LC aborts sooner than fail.
    unsafe { aws_lc_sys::RAND_bytes(bytes.as_mut_ptr(), bytes.len()) };
}

pub fn send(quic: &mut Connection, stream: u64, bytes: Bytes, fin: bool) -> quiche::Result<()> {
    quic.stream_send_zc(stream, SharedBuffer(bytes), None, fin).map(drop)
}

pub fn send_body(
    http3: &mut h3::Connection,
    quic: &mut Connection,
    stream: u64,
    bytes: Bytes,
    fin: bool,
) -> h3::Result<usize> {
    http3.send_body_zc(quic, stream, SharedBuffer(bytes), fin).map(|(sent, _)| sent)
}
