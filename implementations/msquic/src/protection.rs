//! Puts `gcm` beneath MsQuic's packet keys. The build script has the linker send its calls here.

use std::ffi::{c_int, c_void};
use std::ptr::{null_mut, slice_from_raw_parts};
use std::slice::from_raw_parts;

use quicrig_endpoint::gcm::{self, NONCE_BYTES, TAG_BYTES};

type Status = u32;
type Nonce = [u8; NONCE_BYTES];

const SUCCESS: Status = 0;
const TLS_ERROR: Status = libc::ENOKEY as Status;
/// By `CXPLAT_AEAD_TYPE`, which has ChaCha20 behind these.
const AES_KEY_BYTES: [usize; 2] = [16, 32];

enum Key {
    Ours(gcm::Key),
    Theirs(*mut c_void),
}

unsafe extern "C" {
    fn __real_CxPlatKeyCreate(kind: c_int, secret: *const u8, key: &mut *mut c_void) -> Status;
    fn __real_CxPlatKeyFree(key: *mut c_void);
    fn __real_CxPlatEncrypt(
        key: *mut c_void,
        nonce: &Nonce,
        header_len: u16,
        header: *const u8,
        len: u16,
        text: *mut u8,
    ) -> Status;
    fn __real_CxPlatDecrypt(
        key: *mut c_void,
        nonce: &Nonce,
        header_len: u16,
        header: *const u8,
        len: u16,
        text: *mut u8,
    ) -> Status;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_CxPlatKeyCreate(
    kind: c_int,
    secret: *const u8,
    made: *mut *mut Key,
) -> Status {
    // SAFETY: the secret is as long as its kind demands, and `made` is there to be written.
    unsafe {
        let len = AES_KEY_BYTES.get(kind as usize);
        let ours = len.and_then(|&len| gcm::Key::new(from_raw_parts(secret, len)));
        let mut theirs = null_mut();
        if ours.is_none()
            && let status @ 1.. = __real_CxPlatKeyCreate(kind, secret, &mut theirs)
        {
            return status;
        }
        made.write(Box::into_raw(Box::new(ours.map_or(Key::Theirs(theirs), Key::Ours))));
    }
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_CxPlatKeyFree(key: Option<Box<Key>>) {
    if let Some(&Key::Theirs(key)) = key.as_deref() {
        // SAFETY: MsQuic made it, and frees it once.
        unsafe { __real_CxPlatKeyFree(key) }
    }
}

/// The text's last bytes are room for the tag.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_CxPlatEncrypt(
    key: &Key,
    nonce: &Nonce,
    header_len: u16,
    header: *const u8,
    len: u16,
    text: *mut u8,
) -> Status {
    // SAFETY: MsQuic lends the header and the text.
    unsafe {
        match (key, usize::from(len).checked_sub(TAG_BYTES)) {
            (&Key::Theirs(key), _) => {
                __real_CxPlatEncrypt(key, nonce, header_len, header, len, text)
            }
            (Key::Ours(key), Some(len)) => {
                let header = slice_from_raw_parts(header, header_len.into());
                let tag = key.seal(nonce, header, slice_from_raw_parts(text, len), text);
                text.add(len).cast::<[u8; TAG_BYTES]>().write(tag);
                SUCCESS
            }
            (Key::Ours(_), None) => TLS_ERROR,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_CxPlatDecrypt(
    key: &Key,
    nonce: &Nonce,
    header_len: u16,
    header: *const u8,
    len: u16,
    text: *mut u8,
) -> Status {
    // SAFETY: MsQuic lends the header and the text.
    unsafe {
        match key {
            &Key::Theirs(key) => __real_CxPlatDecrypt(key, nonce, header_len, header, len, text),
            Key::Ours(key) => {
                let header = slice_from_raw_parts(header, header_len.into());
                let opened = key.open(nonce, header, slice_from_raw_parts(text, len.into()), text);
                opened.map_or(TLS_ERROR, |_| SUCCESS)
            }
        }
    }
}
