//! AES-GCM by Intel's multi-buffer library, on a CPU that has VAES.
//!
//! The TLS libraries are as fast for each byte, but they take several calls for a packet, each of
//! which waits for the one before. At the size of a packet that doubles the cost.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub const NONCE_BYTES: usize = 12;
pub const TAG_BYTES: usize = 16;
pub(crate) const NAME: &str = "intel-ipsec-mb";
/// A key is expanded sooner than its expansion comes from memory, so only a cache's worth is kept.
const KEPT_EXPANSIONS: usize = 64;

static IS_ALLOWED: AtomicBool = AtomicBool::new(true);
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static KEYS_MADE: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static EXPANSIONS: RefCell<Vec<Expansion>> =
        RefCell::new(vec![Expansion { room: [0; _], serial: 0 }; KEPT_EXPANSIONS]);
}

/// The library's `gcm_key_data`, which has 1,264 bytes in version 2, and whose key it holds.
#[derive(Clone)]
#[repr(C, align(64))]
struct Expansion {
    room: [u8; 2048],
    serial: u64,
}

/// Room for its `gcm_context_data`.
type Scratch = std::mem::MaybeUninit<[u128; 16]>;
type Expand = unsafe extern "C" fn(key: *const u8, to: *mut Expansion);
type Apply = unsafe extern "C" fn(
    key: *const Expansion,
    scratch: *mut Scratch,
    to: *mut u8,
    from: *const u8,
    len: usize,
    nonce: *const u8,
    header: *const u8,
    header_len: usize,
    tag: *mut u8,
    tag_len: usize,
);

struct Routines {
    expand: Expand,
    encrypt: Apply,
    decrypt: Apply,
}

/// The library's own manager takes the AVX2 routines only with GFNI, which GCM does not use and
/// Zen 3 lacks. So they are named here.
macro_rules! routines {
    ($expand:ident, $encrypt:ident, $decrypt:ident) => {{
        #[link(name = "IPSec_MB")]
        unsafe extern "C" {
            fn $expand();
            fn $encrypt();
            fn $decrypt();
        }
        type Any = unsafe extern "C" fn();
        &const {
            // SAFETY: these are the types that the library's header gives its other such routines.
            unsafe {
                Routines {
                    expand: std::mem::transmute::<Any, Expand>($expand),
                    encrypt: std::mem::transmute::<Any, Apply>($encrypt),
                    decrypt: std::mem::transmute::<Any, Apply>($decrypt),
                }
            }
        }
    }};
}

#[derive(Clone, Copy, Debug)]
enum Width {
    Avx2,
    Avx512,
}

impl Width {
    fn is_offered(self) -> bool {
        use is_x86_feature_detected as has;
        let has_vaes = has!("avx2") && has!("bmi2") && has!("vaes") && has!("vpclmulqdq");
        let has_avx512 = has!("avx512vl") && has!("avx512bw") && has!("avx512dq");
        has_vaes && (has_avx512 || matches!(self, Self::Avx2))
    }

    fn routines(self, key_bytes: usize) -> Option<&'static Routines> {
        Some(match (self, key_bytes) {
            (Self::Avx2, 16) => routines!(
                aes_gcm_pre_128_vaes_avx2,
                aes_gcm_enc_128_vaes_avx2,
                aes_gcm_dec_128_vaes_avx2
            ),
            (Self::Avx2, 32) => routines!(
                aes_gcm_pre_256_vaes_avx2,
                aes_gcm_enc_256_vaes_avx2,
                aes_gcm_dec_256_vaes_avx2
            ),
            (Self::Avx512, 16) => routines!(
                aes_gcm_pre_128_vaes_avx512,
                aes_gcm_enc_128_vaes_avx512,
                aes_gcm_dec_128_vaes_avx512
            ),
            (Self::Avx512, 32) => routines!(
                aes_gcm_pre_256_vaes_avx512,
                aes_gcm_enc_256_vaes_avx512,
                aes_gcm_dec_256_vaes_avx512
            ),
            _ => return None,
        })
    }
}

pub(crate) fn allow(is_allowed: bool) {
    IS_ALLOWED.store(is_allowed, Ordering::Relaxed);
}

/// Whether it has protected a 1-RTT packet. The handshake's packets may have another cipher.
pub(crate) fn is_in_use() -> bool {
    IS_IN_USE.load(Ordering::Relaxed)
}

fn widest() -> Option<Width> {
    let is_allowed = IS_ALLOWED.load(Ordering::Relaxed);
    [Width::Avx512, Width::Avx2].into_iter().find(|width| is_allowed && width.is_offered())
}

/// False on an older CPU and with `aes=off`. The stack's own library then encrypts.
pub fn is_available() -> bool {
    widest().is_some()
}

/// It owns nothing, so a C library may copy it or forget it.
#[derive(Clone, Copy)]
pub struct Key {
    routines: &'static Routines,
    serial: u64,
    secret: [u8; 32],
}

impl Key {
    /// Nothing unless the cipher [`is_available`], and the key has 16 or 32 bytes.
    pub fn new(secret: &[u8]) -> Option<Self> {
        Self::for_width(widest()?, secret)
    }

    fn for_width(width: Width, secret: &[u8]) -> Option<Self> {
        let routines = width.routines(secret.len())?;
        let serial = KEYS_MADE.fetch_add(1, Ordering::Relaxed) + 1;
        let mut key = Self { routines, serial, secret: [0; _] };
        key.secret[..secret.len()].copy_from_slice(secret);
        Some(key)
    }

    /// Encrypts, and returns the tag.
    ///
    /// # Safety
    /// Header and text must be readable. `to` must have room for the text, in its place or apart.
    pub unsafe fn seal(
        &self,
        nonce: &[u8; NONCE_BYTES],
        header: *const [u8],
        text: *const [u8],
        to: *mut u8,
    ) -> [u8; TAG_BYTES] {
        // SAFETY: the caller vouches for the text.
        unsafe { self.apply(self.routines.encrypt, nonce, header, text, to) }
    }

    /// Decrypts a text that ends in its tag. Returns the length without that, unless it is forged.
    ///
    /// # Safety
    /// As for `seal`.
    pub unsafe fn open(
        &self,
        nonce: &[u8; NONCE_BYTES],
        header: *const [u8],
        sealed: *const [u8],
        to: *mut u8,
    ) -> Option<usize> {
        let (start, len) = (sealed.cast::<u8>(), sealed.len().checked_sub(TAG_BYTES)?);
        let text = std::ptr::slice_from_raw_parts(start, len);
        // SAFETY: the caller vouches for the text, and the tag is its end.
        let (claimed, tag) = unsafe {
            let claimed = start.add(len).cast::<u128>().read_unaligned();
            (claimed, self.apply(self.routines.decrypt, nonce, header, text, to))
        };
        // As one number, so that the time does not tell where they differ.
        (std::hint::black_box(claimed ^ u128::from_ne_bytes(tag)) == 0).then_some(len)
    }

    unsafe fn apply(
        &self,
        routine: Apply,
        nonce: &[u8; NONCE_BYTES],
        header: *const [u8],
        text: *const [u8],
        to: *mut u8,
    ) -> [u8; TAG_BYTES] {
        let (mut tag, mut scratch) = ([0; TAG_BYTES], Scratch::uninit());
        EXPANSIONS.with_borrow_mut(|kept| {
            let expansion = &mut kept[self.serial as usize % KEPT_EXPANSIONS];
            // SAFETY: the routines suit this CPU and this key, and every length is its buffer's.
            unsafe {
                if std::mem::replace(&mut expansion.serial, self.serial) != self.serial {
                    (self.routines.expand)(self.secret.as_ptr(), expansion);
                }
                if let Some([0..0x80, ..]) = header.as_ref() {
                    IS_IN_USE.store(true, Ordering::Relaxed);
                }
                routine(
                    expansion,
                    &mut scratch,
                    to,
                    text.cast(),
                    text.len(),
                    nonce.as_ptr(),
                    header.cast(),
                    header.len(),
                    tag.as_mut_ptr(),
                    TAG_BYTES,
                );
            }
        });
        tag
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offered() -> impl Iterator<Item = Width> {
        [Width::Avx2, Width::Avx512].into_iter().filter(|width| width.is_offered())
    }

    fn sealed(key: &Key, header: &[u8], text: &[u8]) -> Vec<u8> {
        let mut sealed = vec![0; text.len()];
        // SAFETY: both have the same length.
        let tag = unsafe { key.seal(&[0; _], header, text, sealed.as_mut_ptr()) };
        [&sealed[..], &tag].concat()
    }

    fn opened(key: &Key, header: &[u8], mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let whole = &raw mut sealed[..];
        // SAFETY: it is opened in place.
        let len = unsafe { key.open(&[0; _], header, whole, whole.cast()) }?;
        Some(sealed[..len].to_vec())
    }

    /// Test cases 1, 2, 13 and 14 of McGrew and Viega's specification.
    #[test]
    fn every_routine_of_this_cpu_gives_the_published_results() {
        let cases = [
            (16, 0, "58e2fccefa7e3061367f1d57a4e7455a"),
            (16, 16, "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"),
            (32, 0, "530f8afbc74536b9a963b4f1c4cb738b"),
            (32, 16, "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919"),
        ];
        assert_eq!(Key::new(&[0; 16]).is_some(), offered().next().is_some());
        for width in offered() {
            for (key_bytes, len, published) in cases {
                let key = Key::for_width(width, &vec![0; key_bytes]).unwrap();
                let sealed = sealed(&key, b"", &vec![0; len]);
                let digits: String = sealed.iter().map(|byte| format!("{byte:02x}")).collect();
                assert_eq!(digits, published, "{width:?}");
                assert_eq!(opened(&key, b"", sealed), Some(vec![0; len]));
            }
        }
    }

    #[test]
    fn keys_that_take_turns_stay_apart_and_open_nothing_that_was_changed() {
        assert!(Key::new(&[0; 24]).is_none());
        for width in offered() {
            let text = |n: usize| vec![n as u8; n * 7];
            let numbers = 0..3 * KEPT_EXPANSIONS;
            let keys: Vec<_> = numbers.map(|n| Key::for_width(width, &[n as u8; 16])).collect();
            let keys = keys.iter().flatten().enumerate();
            let all: Vec<_> = keys.map(|(n, key)| (n, key, sealed(key, b"h", &text(n)))).collect();
            for (n, key, sealed) in all.iter().cloned() {
                let mut changed = sealed.clone();
                changed[fastrand::usize(..sealed.len())] ^= 1 << fastrand::u8(..8);
                let (_, rival, _) = all[(n + KEPT_EXPANSIONS) % all.len()];
                assert_eq!(opened(rival, b"h", sealed.clone()), None);
                assert_eq!(opened(key, b"h", changed), None);
                assert_eq!(opened(key, b"other", sealed.clone()), None);
                assert_eq!(opened(key, b"h", sealed[..TAG_BYTES - 1].to_vec()), None);
                assert_eq!(opened(key, b"h", sealed), Some(text(n)));
            }
        }
    }
}
