//! The calls in which quiche differs from quiceh.

use anyhow::{Result, ensure};
use bytes::Bytes;
use quiche::h3;
use quicrig_endpoint::{CongestionControl, Knobs, Options, Version};

pub use crate::adapter::CopyingReader as Reader;

pub const NAME: &str = "quiche";

/// Lets a stream send slices of a mapped file without copying them first.
#[derive(Clone, Debug, Default)]
pub struct SharedBuffers;

impl quiche::BufFactory for SharedBuffers {
    type Buf = Bytes;
    type DgramBuf = Vec<u8>;

    fn buf_from_slice(bytes: &[u8]) -> Bytes {
        Bytes::copy_from_slice(bytes)
    }

    fn dgram_buf_from_slice(bytes: &[u8]) -> Vec<u8> {
        bytes.to_vec()
    }
}

pub type Connection = quiche::Connection<SharedBuffers>;

pub fn version(options: &Options) -> Result<u32> {
    ensure!(options.version == Version::V1, "quiche speaks only version 1");
    Ok(quiche::PROTOCOL_VERSION)
}

pub fn first_stream(_options: &Options) -> u64 {
    0
}

pub fn new_config(options: &Options, version: u32) -> Result<quiche::Config> {
    // quiche's own constructor would first read every root certificate of the system.
    let mut tls = boring::ssl::SslContextBuilder::new(boring::ssl::SslMethod::tls())?;
    if options.has_fixed_key_exchange() {
        tls.set_curves_list("X25519")?;
    }
    let mut config = quiche::Config::with_boring_ssl_ctx_builder(version, tls)?;
    config.set_max_connection_window(options.window_bytes);
    config.set_cc_algorithm_name(match options.congestion_control {
        CongestionControl::Cubic => "cubic",
        CongestionControl::Reno => "reno",
        CongestionControl::Bbr => "bbr2_gcongestion",
    })?;
    Ok(config)
}

pub fn knobs(options: &Options) -> Knobs {
    let is_bbr = options.congestion_control == CongestionControl::Bbr;
    Knobs {
        bbr_version: "bbr2",
        initial_window_packets: 10,
        initial_rtt_ms: 333,
        pacing: if is_bbr { "departure-times" } else { "none" },
        has_ack_frequency: false,
        largest_window_bytes: options.window_bytes,
        probes_mtu: false,
    }
}

pub fn cipher_suite(quic: &mut Connection) -> Option<u16> {
    let tls: &mut boring::ssl::SslRef = quic.as_mut();
    tls.current_cipher().map(boring::ssl::SslCipherRef::protocol_id)
}

pub fn fill_with_random(bytes: &mut [u8]) {
    boring::rand::rand_bytes(bytes).expect("BoringSSL aborts sooner than fail");
}

pub fn send(quic: &mut Connection, stream: u64, bytes: Bytes, fin: bool) -> quiche::Result<()> {
    quic.stream_send_zc(stream, bytes, fin).map(drop)
}

pub fn send_body(
    http3: &mut h3::Connection,
    quic: &mut Connection,
    stream: u64,
    mut bytes: Bytes,
    fin: bool,
) -> h3::Result<usize> {
    http3.send_body_zc(quic, stream, &mut bytes, fin)
}
