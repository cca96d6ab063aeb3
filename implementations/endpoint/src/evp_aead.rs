//! Puts `gcm` beneath the `EVP_AEAD` interface of BoringSSL and AWS-LC.
//!
//! It is no module of this crate, which links no libcrypto. An adapter includes it, and its build
//! script gives the linker `evp_aead.link`, which sends the library's calls to the functions here.

#![expect(improper_ctypes, reason = "the library never looks at our key")]

use std::ffi::{c_int, c_void};
use std::ptr::slice_from_raw_parts as bytes;
use std::slice::from_raw_parts;

use quicrig_endpoint::gcm::{Key, NONCE_BYTES, TAG_BYTES};

/// How an `EVP_AEAD_CTX` begins. The library takes one without an algorithm for empty, and frees
/// nothing in it, so our key can lie in the 560 bytes of its state.
#[repr(C)]
struct Context {
    algorithm: *const c_void,
    key: Option<Key>,
}

unsafe extern "C" {
    safe fn EVP_aead_aes_128_gcm() -> *const c_void;
    safe fn EVP_aead_aes_256_gcm() -> *const c_void;
    safe fn EVP_aead_aes_128_gcm_tls13() -> *const c_void;
    safe fn EVP_aead_aes_256_gcm_tls13() -> *const c_void;
    fn EVP_AEAD_CTX_cleanup(context: *mut Context);
}

/// Defines `$ours`, which may return nothing to leave the call to `$theirs`.
macro_rules! wrap {
    ($ours:ident, $theirs:ident, ($($name:ident: $type:ty),*) -> $result:ty $body:block) => {
        unsafe extern "C" {
            fn $theirs($($name: $type),*) -> $result;
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $ours($($name: $type),*) -> $result {
            // SAFETY: the arguments are those of the library's own function, and a context that
            // has no algorithm is one of `adopt`'s.
            unsafe {
                let ours = || $body;
                ours().unwrap_or_else(|| $theirs($($name),*))
            }
        }
    };
}

/// The context must have been set up with the other arguments.
unsafe fn adopt(context: *mut Context, secret: *const u8, len: usize, tag_len: usize) {
    let algorithms = [
        EVP_aead_aes_128_gcm(),
        EVP_aead_aes_256_gcm(),
        EVP_aead_aes_128_gcm_tls13(),
        EVP_aead_aes_256_gcm_tls13(),
    ];
    // SAFETY: the caller vouches for all of them.
    unsafe {
        // A length of 0 asks for the usual tag.
        if algorithms.contains(&(*context).algorithm)
            && matches!(tag_len, 0 | TAG_BYTES)
            && let key @ Some(_) = Key::new(from_raw_parts(secret, len))
        {
            EVP_AEAD_CTX_cleanup(context);
            context.write(Context { algorithm: std::ptr::null(), key });
        }
    }
}

unsafe fn key_in<'a>(context: *const Context) -> Option<&'a Key> {
    // SAFETY: the key is read only in a context that has no algorithm.
    unsafe { (*context).algorithm.is_null().then(|| (*context).key.as_ref())? }
}

wrap!(__wrap_EVP_AEAD_CTX_new, __real_EVP_AEAD_CTX_new,
    (algorithm: *const c_void, secret: *const u8, len: usize, tag_len: usize) -> *mut Context {
    let context = __real_EVP_AEAD_CTX_new(algorithm, secret, len, tag_len);
    if !context.is_null() {
        adopt(context, secret, len, tag_len);
    }
    Some(context)
});

wrap!(__wrap_EVP_AEAD_CTX_init, __real_EVP_AEAD_CTX_init,
    (context: *mut Context, algorithm: *const c_void, secret: *const u8, len: usize,
     tag_len: usize, engine: *mut c_void) -> c_int {
    let status = __real_EVP_AEAD_CTX_init(context, algorithm, secret, len, tag_len, engine);
    if status == 1 {
        adopt(context, secret, len, tag_len);
    }
    Some(status)
});

wrap!(__wrap_EVP_AEAD_CTX_init_with_direction, __real_EVP_AEAD_CTX_init_with_direction,
    (context: *mut Context, algorithm: *const c_void, secret: *const u8, len: usize,
     tag_len: usize, way: c_int) -> c_int {
    let status =
        __real_EVP_AEAD_CTX_init_with_direction(context, algorithm, secret, len, tag_len, way);
    if status == 1 {
        adopt(context, secret, len, tag_len);
    }
    Some(status)
});

wrap!(__wrap_EVP_AEAD_CTX_seal, __real_EVP_AEAD_CTX_seal,
    (context: *const Context, to: *mut u8, written: *mut usize, room: usize,
     nonce: *const u8, nonce_len: usize, text: *const u8, len: usize,
     header: *const u8, header_len: usize) -> c_int {
    let key = key_in(context)?;
    if nonce_len != NONCE_BYTES || room < len + TAG_BYTES {
        return Some(0);
    }
    let tag = key.seal(&*nonce.cast(), bytes(header, header_len), bytes(text, len), to);
    to.add(len).cast::<[u8; TAG_BYTES]>().write(tag);
    *written = len + TAG_BYTES;
    Some(1)
});

wrap!(__wrap_EVP_AEAD_CTX_seal_scatter, __real_EVP_AEAD_CTX_seal_scatter,
    (context: *const Context, to: *mut u8, tag: *mut u8, written: *mut usize, room: usize,
     nonce: *const u8, nonce_len: usize, text: *const u8, len: usize,
     more: *const u8, more_len: usize, header: *const u8, header_len: usize) -> c_int {
    let key = key_in(context)?;
    // Only quiceh's hidden copy, which is off, has a text in two pieces.
    if nonce_len != NONCE_BYTES || room < TAG_BYTES || more_len > 0 {
        return Some(0);
    }
    let (header, text) = (bytes(header, header_len), bytes(text, len));
    tag.cast::<[u8; TAG_BYTES]>().write(key.seal(&*nonce.cast(), header, text, to));
    *written = TAG_BYTES;
    Some(1)
});

wrap!(__wrap_EVP_AEAD_CTX_open, __real_EVP_AEAD_CTX_open,
    (context: *const Context, to: *mut u8, written: *mut usize, room: usize,
     nonce: *const u8, nonce_len: usize, sealed: *const u8, len: usize,
     header: *const u8, header_len: usize) -> c_int {
    let key = key_in(context)?;
    if nonce_len != NONCE_BYTES || room < len.saturating_sub(TAG_BYTES) {
        return Some(0);
    }
    let (header, sealed) = (bytes(header, header_len), bytes(sealed, len));
    let opened = key.open(&*nonce.cast(), header, sealed, to);
    *written = opened.unwrap_or(0);
    Some(opened.is_some().into())
});
