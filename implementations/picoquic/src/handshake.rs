//! What a handshake has settled, as picoquic and picotls tell it.

use std::ffi::CStr;

use quicrig_endpoint::{Fact, observe, observe_libcrypto};

use crate::connection::Raw;
use crate::sys;

unsafe extern "C" {
    static ptls_fusion_aes128gcm: sys::st_ptls_aead_algorithm_t;
    static ptls_fusion_aes256gcm: sys::st_ptls_aead_algorithm_t;
}

/// # Safety
/// The connection must be live.
pub unsafe fn observe_outcome(connection: Raw) {
    // SAFETY: a live connection has its TLS session. The rest is checked, and static or its own.
    unsafe {
        let tls = (*(*connection).tls_ctx.cast::<sys::picoquic_tls_ctx_t>()).tls;
        if let Some(suite) = sys::ptls_get_cipher(tls).as_ref() {
            observe(Fact::CipherSuite(suite.id));
            let fusion = [&raw const ptls_fusion_aes128gcm, &raw const ptls_fusion_aes256gcm];
            if fusion.contains(&suite.aead) {
                observe(Fact::CipherCode("Fusion"));
            } else {
                observe_libcrypto();
            }
        }
        let alpn = sys::picoquic_tls_get_negotiated_alpn(connection);
        if !alpn.is_null() {
            observe(Fact::Alpn(CStr::from_ptr(alpn).to_bytes()));
        }
        if let Some(controller) = (*connection).congestion_alg.as_ref() {
            let name = CStr::from_ptr(controller.congestion_algorithm_id);
            observe(Fact::Controller(&name.to_string_lossy()));
        }
        observe(Fact::PeerWindow((*connection).remote_parameters.initial_max_data));
    }
}
