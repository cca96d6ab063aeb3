//! quiceh keeps its TLS session to itself, so the linker lets us look on as it shakes hands.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU16, Ordering};

use crate::library::Connection;

static LAST_SUITE: AtomicU16 = AtomicU16::new(0);

unsafe extern "C" {
    fn __real_SSL_do_handshake(session: *mut c_void) -> c_int;
    fn SSL_get_current_cipher(session: *const c_void) -> *const c_void;
    fn SSL_CIPHER_get_protocol_id(cipher: *const c_void) -> u16;
}

/// It holds for the connection that has just been given a datagram.
pub fn cipher_suite(_quic: &mut Connection) -> Option<u16> {
    Some(LAST_SUITE.load(Ordering::Relaxed)).filter(|&suite| suite != 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_SSL_do_handshake(session: *mut c_void) -> c_int {
    // SAFETY: quiceh passes a live session, and a cipher is static.
    unsafe {
        let result = __real_SSL_do_handshake(session);
        let cipher = SSL_get_current_cipher(session);
        if !cipher.is_null() {
            LAST_SUITE.store(SSL_CIPHER_get_protocol_id(cipher), Ordering::Relaxed);
        }
        result
    }
}
