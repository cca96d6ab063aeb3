//! What MsQuic says of a connection.

use std::ffi::CStr;
use std::time::Duration;

use quicrig_endpoint::{Congestion, Fact, count_retransmissions, observe, observe_libcrypto};

use crate::api::{self, Handle};
use crate::sys;

/// # Safety
/// The event must be the connection's `CONNECTED`, and its callback must not have returned.
pub unsafe fn observe_handshake(connection: Handle, event: &sys::QUIC_CONNECTION_EVENT) {
    // SAFETY: the caller vouches for both, the parameter has this type, and the name is static.
    unsafe {
        let parameter = sys::QUIC_PARAM_TLS_HANDSHAKE_INFO;
        if let Some(tls) = api::get::<sys::QUIC_HANDSHAKE_INFO>(connection, parameter) {
            observe(Fact::CipherSuite(tls.CipherSuite as u16));
        }
        let connected = event.__bindgen_anon_1.CONNECTED;
        let (alpn, len) = (connected.NegotiatedAlpn, connected.NegotiatedAlpnLength);
        observe(Fact::Alpn(std::slice::from_raw_parts(alpn, len.into())));
        let facts = sys::quicrig_facts_of(connection);
        observe(Fact::Controller(&CStr::from_ptr(facts.controller).to_string_lossy()));
        observe(Fact::PeerWindow(facts.peer_window));
        observe(Fact::Version(facts.version));
    }
    observe_libcrypto();
}

/// # Safety
/// The connection must be live.
pub unsafe fn observe_end(connection: Handle) {
    let parameter = sys::QUIC_PARAM_CONN_STATISTICS_V2;
    // SAFETY: the caller vouches for the connection, and the parameter has this type.
    unsafe {
        observe(Fact::LargestPacket(sys::quicrig_facts_of(connection).largest_payload.into()));
        if let Some(counts) = api::get::<sys::QUIC_STATISTICS_V2>(connection, parameter) {
            count_retransmissions(counts.SendSuspectedLostPackets);
        }
    }
}

/// # Safety
/// The connection must be live.
pub unsafe fn congestion_of(connection: Handle) -> Congestion {
    // SAFETY: the caller vouches for it.
    let facts = unsafe { sys::quicrig_facts_of(connection) };
    let smoothed_rtt = Duration::from_micros(facts.smoothed_rtt_us);
    Congestion { window_bytes: facts.congestion_window.into(), smoothed_rtt }
}
