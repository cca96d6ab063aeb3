//! The options, in quinn's terms.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use quicrig_endpoint::{CongestionControl, Knobs, Options, Role};
use quinn_proto::congestion::{BbrConfig, CubicConfig, NewRenoConfig};
use quinn_proto::{AckFrequencyConfig, EndpointConfig, TransportConfig, VarInt};

pub fn endpoint(options: &Options) -> Result<Arc<EndpointConfig>> {
    let mut config = EndpointConfig::default();
    config.max_udp_payload_size(options.datapath.max_payload(false) as u16)?;
    config.supported_versions(vec![1]);
    Ok(Arc::new(config))
}

/// The link's MTU is known, so there is nothing to probe for.
pub fn transport(options: &Options, is_ipv6: bool) -> Result<Arc<TransportConfig>> {
    let window = VarInt::from_u64(options.window_bytes)?;
    let streams = if options.role == Role::Server { Options::MAX_STREAMS } else { 0 };
    let mut config = TransportConfig::default();
    config
        .max_idle_timeout(Some(Duration::from_millis(Options::IDLE_TIMEOUT_MS).try_into()?))
        .receive_window(window)
        .stream_receive_window(window)
        // It holds only references to the bytes, so the peer's window is the one limit.
        .send_window(u64::MAX >> 2)
        .max_concurrent_bidi_streams(VarInt::from_u64(streams)?)
        .max_concurrent_uni_streams(0_u8.into())
        .datagram_receive_buffer_size(None)
        .initial_mtu(options.datapath.max_payload(is_ipv6) as u16)
        .mtu_discovery_config(None)
        .ack_frequency_config(Some(AckFrequencyConfig::default()))
        .congestion_controller_factory(match options.congestion_control {
            CongestionControl::Cubic => Arc::new(CubicConfig::default()),
            CongestionControl::Reno => Arc::new(NewRenoConfig::default()),
            CongestionControl::Bbr => Arc::new(BbrConfig::default()),
        });
    Ok(Arc::new(config))
}

pub fn knobs(options: &Options) -> Knobs {
    Knobs {
        bbr_version: "bbr1",
        initial_window_packets: 10,
        initial_rtt_ms: 333,
        pacing: "token-bucket",
        has_ack_frequency: true,
        largest_window_bytes: options.window_bytes,
        probes_mtu: false,
    }
}
