//! The options, in LSQUIC's terms.

use std::ffi::c_uint;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use quicrig_endpoint::{CongestionControl, Ecn, Knobs, Options, Protocol, Role, TestCase};

use crate::sys;

/// LSQUIC allows a server no more than 2^24 µs.
const SERVER_HANDSHAKE_TIMEOUT_US: u64 = 16_000_000;
/// The only MTU up to which LSQUIC can probe with the right size for each IP version.
const ETHERNET_MTU: usize = 1500;

pub fn engine_flags(options: &Options) -> c_uint {
    let role = if options.role == Role::Server { sys::LSENG_SERVER } else { 0 };
    role | if options.protocol == Protocol::Http3 { sys::LSENG_HTTP } else { 0 }
}

/// Fails for a value that LSQUIC cannot honour.
pub fn new(options: &Options, preferred: &[SocketAddr]) -> Result<sys::lsquic_engine_settings> {
    let window =
        options.window_bytes.try_into().context("LSQUIC takes no window of 4 GiB or more")?;
    let mut settings = sys::lsquic_engine_settings::default();
    // SAFETY: the call only fills in the structure.
    unsafe { sys::lsquic_engine_init_settings(&mut settings, engine_flags(options)) };

    settings.es_versions = match options.testcase {
        TestCase::V2 => 1 << sys::LSQVER_I001 | 1 << sys::LSQVER_I002,
        TestCase::VersionNegotiation if options.role == Role::Client => 1 << sys::LSQVER_RESVED,
        _ => 1 << sys::LSQVER_I001,
    };
    settings.es_cc_algo = match options.congestion_control {
        CongestionControl::Cubic => 1,
        CongestionControl::Bbr => 2,
        CongestionControl::Reno => bail!("LSQUIC has no Reno"),
    };
    settings.es_pace_packets = options.has_pacer.into();
    settings.es_init_max_data = window;
    match options.role {
        Role::Client => {
            settings.es_init_max_stream_data_bidi_local = window;
            settings.es_handshake_to = Options::IDLE_TIMEOUT_MS * 1000;
        }
        Role::Server => {
            settings.es_init_max_stream_data_bidi_remote = window;
            settings.es_init_max_streams_bidi = Options::MAX_STREAMS as c_uint;
            settings.es_handshake_to = SERVER_HANDSHAKE_TIMEOUT_US;
            // Left on, it also answers with a Retry any ClientHello that comes in two bursts.
            settings.es_support_srej = (options.testcase == TestCase::Retry).into();
            settings.es_preferred_address = preferred_address(preferred);
        }
    }
    settings.es_idle_timeout = (Options::IDLE_TIMEOUT_MS / 1000) as c_uint;
    settings.es_noprogress_timeout = 0;
    settings.es_ecn = (options.ecn() != Ecn::NotEct).into();
    // One size must suit both IP versions. A probe then finds the 20 bytes more that IPv4 has.
    settings.es_base_plpmtu = options.datapath.max_payload(true) as u16;
    settings.es_dplpmtud = (options.datapath.mtu == ETHERNET_MTU).into();
    // One call per stream and tick lets a sender bound its bursts.
    settings.es_rw_once = 1;
    Ok(settings)
}

pub fn knobs(options: &Options) -> Knobs {
    Knobs {
        bbr_version: "bbr1",
        initial_window_packets: 32,
        initial_rtt_ms: 333,
        pacing: if options.has_pacer { "1ms-steps" } else { "none" },
        has_ack_frequency: true,
        largest_window_bytes: options.window_bytes,
        probes_mtu: options.datapath.mtu == ETHERNET_MTU,
    }
}

/// The layout is that of the transport parameter, but LSQUIC wants the ports in host order.
fn preferred_address(addresses: &[SocketAddr]) -> [u8; 24] {
    let mut bytes = [0; 24];
    for address in addresses {
        let port = address.port().to_ne_bytes();
        match address {
            SocketAddr::V4(v4) => {
                bytes[..6].copy_from_slice(&[&v4.ip().octets()[..], &port].concat())
            }
            SocketAddr::V6(v6) => {
                bytes[6..].copy_from_slice(&[&v6.ip().octets()[..], &port].concat())
            }
        }
    }
    bytes
}
