//! quiceh keeps its TLS objects to itself, so the linker lets us look on as it makes and uses them.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU16, Ordering};

use anyhow::{Result, ensure};

use crate::library::Connection;

static LAST_SUITE: AtomicU16 = AtomicU16::new(0);
static LAST_CONTEXT: AtomicPtr<aws_lc_sys::SSL_CTX> = AtomicPtr::new(null_mut());

unsafe extern "C" {
    fn __real_SSL_CTX_new(method: *const c_void) -> *mut aws_lc_sys::SSL_CTX;
    fn __real_SSL_do_handshake(session: *mut c_void) -> c_int;
    fn SSL_get_current_cipher(session: *const c_void) -> *const c_void;
    fn SSL_CIPHER_get_protocol_id(cipher: *const c_void) -> u16;
}

/// It holds for the connection that has just been given a datagram.
pub fn cipher_suite(_quic: &mut Connection) -> Option<u16> {
    Some(LAST_SUITE.load(Ordering::Relaxed)).filter(|&suite| suite != 0)
}

/// The configuration must be the one that was made last.
pub fn offer_only_x25519(_config: &mut quiche::Config) -> Result<()> {
    let context = LAST_CONTEXT.load(Ordering::Relaxed);
    // SAFETY: the configuration keeps its context live, and the string is only read.
    let is_set = unsafe { aws_lc_sys::SSL_CTX_set1_curves_list(context, c"X25519".as_ptr()) } == 1;
    ensure!(is_set, "AWS-LC lacks X25519");
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_SSL_CTX_new(method: *const c_void) -> *mut aws_lc_sys::SSL_CTX {
    // SAFETY: the argument is passed on as it came.
    let context = unsafe { __real_SSL_CTX_new(method) };
    LAST_CONTEXT.store(context, Ordering::Relaxed);
    context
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
