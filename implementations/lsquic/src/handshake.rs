//! What a handshake has settled. LSQUIC does not tell all of it, but BoringSSL does.

use std::ffi::c_int;
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering};

use quicrig_endpoint::{Fact, observe, observe_libcrypto};

use crate::sys;

const INITIAL_MAX_DATA: u64 = 4;

static WAS_RESUMED: AtomicBool = AtomicBool::new(false);

/// Of the handshake that was completed last.
pub fn was_resumed() -> bool {
    WAS_RESUMED.load(Ordering::Relaxed)
}

pub unsafe extern "C" fn on_step(ssl: *const sys::SSL, step: c_int, _value: c_int) {
    if step != sys::SSL_CB_HANDSHAKE_DONE as c_int {
        return;
    }
    let (mut alpn, mut alpn_len, mut parameters, mut parameters_len) = (null(), 0, null(), 0);
    // SAFETY: the session is live, has a cipher by now, and owns the bytes that it points to.
    unsafe {
        WAS_RESUMED.store(sys::SSL_session_reused(ssl) == 1, Ordering::Relaxed);
        let cipher = sys::SSL_get_current_cipher(ssl);
        observe(Fact::CipherSuite(sys::SSL_CIPHER_get_protocol_id(cipher)));
        sys::SSL_get0_alpn_selected(ssl, &mut alpn, &mut alpn_len);
        if alpn_len > 0 {
            observe(Fact::Alpn(std::slice::from_raw_parts(alpn, alpn_len as usize)));
        }
        sys::SSL_get_peer_quic_transport_params(ssl, &mut parameters, &mut parameters_len);
        if parameters_len > 0
            && let Some(bytes) = window_in(std::slice::from_raw_parts(parameters, parameters_len))
        {
            observe(Fact::PeerWindow(bytes));
        }
    }
    observe_libcrypto();
}

fn window_in(mut parameters: &[u8]) -> Option<u64> {
    loop {
        let (id, len) = (take_number(&mut parameters)?, take_number(&mut parameters)?);
        let mut value = parameters.split_off(..usize::try_from(len).ok()?)?;
        if id == INITIAL_MAX_DATA {
            return take_number(&mut value);
        }
    }
}

/// RFC 9000, section 16.
fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    let rest = bytes.split_off(..(1 << (first >> 6)) - 1)?;
    Some(rest.iter().fold(u64::from(first & 0x3f), |number, &byte| number << 8 | u64::from(byte)))
}
