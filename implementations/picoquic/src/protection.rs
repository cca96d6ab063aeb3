//! Gives picotls's AES-GCM suites `gcm` for their packets. Fusion still protects the headers.

use std::ffi::{c_int, c_void};
use std::ptr::slice_from_raw_parts as bytes;

use quicrig_endpoint::gcm::{self, Key, NONCE_BYTES, TAG_BYTES};
use quicrig_endpoint::{Cipher, Options};

use crate::sys;

type Raw = *mut sys::st_ptls_aead_context_t;
type Nonce = [u8; NONCE_BYTES];

/// picotls allocates it, and fills in the algorithm.
#[repr(C)]
struct Context {
    common: sys::st_ptls_aead_context_t,
    iv: Nonce,
    key: Key,
}

/// # Safety
/// No picoquic context may exist yet.
pub unsafe fn choose(options: &Options) {
    // SAFETY: nothing else uses the table of suites, and what it points to lives for ever.
    unsafe {
        // Fusion asks the CPU itself.
        let no_fusion = sys::TLS_API_INIT_FLAGS_NO_FUSION.into();
        sys::picoquic_tls_api_reset(if options.has_aes_instructions { 0 } else { no_fusion });
        let replaced = [Cipher::Aes128, Cipher::Aes256].map(Cipher::suite);
        let suites = sys::picoquic_cipher_suites.map(|both| both.high_memory_suite.as_ref());
        for suite in suites.into_iter().flatten() {
            if gcm::is_available() && replaced.contains(&suite.id) {
                let aead = Box::leak(Box::new(sys::st_ptls_aead_algorithm_t {
                    context_size: size_of::<Context>(),
                    setup_crypto: Some(set_up),
                    ..*suite.aead
                }));
                let ours = Box::leak(Box::new(sys::st_ptls_cipher_suite_t { aead, ..*suite }));
                sys::picoquic_register_ciphersuite(ours, false.into());
            }
        }
    }
}

/// The other functions of a context are for TLS's records, which QUIC does not have.
unsafe extern "C" fn set_up(
    raw: Raw,
    _encrypts: c_int,
    secret: *const c_void,
    iv: *const c_void,
) -> c_int {
    // SAFETY: the room, the secret and the IV have the sizes that the algorithm names.
    unsafe {
        let algo = (*raw).algo;
        let Some(key) = Key::new(&*bytes(secret.cast(), (*algo).key_size)) else { return -1 };
        let common = sys::st_ptls_aead_context_t {
            algo,
            dispose_crypto: Some(dispose),
            do_get_iv: Some(get_iv),
            do_set_iv: Some(set_iv),
            do_encrypt: Some(encrypt),
            do_decrypt: Some(decrypt),
            ..Default::default()
        };
        raw.cast::<Context>().write(Context { common, iv: *iv.cast(), key });
    }
    0
}

extern "C" fn dispose(_raw: Raw) {}

unsafe extern "C" fn get_iv(raw: Raw, iv: *mut c_void) {
    // SAFETY: the context is `set_up`'s, and the room is that of an IV.
    unsafe { *iv.cast() = (*raw.cast::<Context>()).iv }
}

unsafe extern "C" fn set_iv(raw: Raw, iv: *const c_void) {
    // SAFETY: likewise.
    unsafe { (*raw.cast::<Context>()).iv = *iv.cast() }
}

unsafe extern "C" fn encrypt(
    raw: Raw,
    to: *mut c_void,
    text: *const c_void,
    len: usize,
    number: u64,
    header: *const c_void,
    header_len: usize,
    mask: *mut sys::st_ptls_aead_supplementary_encryption_t,
) {
    assert!(mask.is_null(), "picoquic protects a header in a call of its own");
    let (header, text) = (bytes(header.cast(), header_len), bytes(text.cast(), len));
    // SAFETY: the context is `set_up`'s, and picotls lends the rest, with room for the tag.
    unsafe {
        let Context { iv, key, .. } = &*raw.cast();
        let tag = key.seal(&nonce(iv, number), header, text, to.cast());
        to.add(len).cast::<[u8; TAG_BYTES]>().write(tag);
    }
}

unsafe extern "C" fn decrypt(
    raw: Raw,
    to: *mut c_void,
    sealed: *const c_void,
    len: usize,
    number: u64,
    header: *const c_void,
    header_len: usize,
) -> usize {
    let (header, sealed) = (bytes(header.cast(), header_len), bytes(sealed.cast(), len));
    // SAFETY: the context is `set_up`'s, and picotls lends the rest.
    unsafe {
        let Context { iv, key, .. } = &*raw.cast();
        key.open(&nonce(iv, number), header, sealed, to.cast()).unwrap_or(usize::MAX)
    }
}

/// RFC 9001, section 5.3.
fn nonce(iv: &Nonce, packet_number: u64) -> Nonce {
    let number = u128::from(packet_number).to_be_bytes();
    std::array::from_fn(|index| iv[index] ^ number[number.len() - NONCE_BYTES + index])
}
