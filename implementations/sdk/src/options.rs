//! `quicrig_options` and `quicrig_knobs`.

use std::ffi::{CStr, CString, c_char};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null;

use quicrig_endpoint::{Cipher, Ecn, Knobs, Options, Protocol, Role};

use crate::path::Address;

#[repr(C)]
pub struct RawOptions {
    testcase: *const c_char,
    alpn: *const c_char,
    congestion_control: *const c_char,
    certificate_file: *const c_char,
    key_file: *const c_char,
    authority_file: *const c_char,
    keylog_file: *const c_char,
    qlog_dir: *const c_char,
    window_bytes: u64,
    max_streams: u64,
    idle_timeout_ns: u64,
    max_payload: [usize; 2],
    preferred: [Address; 2],
    cipher_suite: u16,
    is_server: bool,
    is_http3: bool,
    marks_ecn: bool,
    has_aes_instructions: bool,
    offers_only_x25519: bool,
}

impl RawOptions {
    /// They are never freed, since the header promises that.
    pub fn leak(options: &Options, preferred: &[SocketAddr]) -> &'static Self {
        let text = |bytes: &[u8]| CString::new(bytes).map_or(null(), |text| text.into_raw());
        let word = |word: &str| text(word.as_bytes());
        let path = |path: &Option<PathBuf>| {
            path.as_ref().map_or(null(), |path| text(path.as_os_str().as_bytes()))
        };
        let of_family = |is_ipv6| preferred.iter().find(|address| address.is_ipv6() == is_ipv6);
        Box::leak(Box::new(Self {
            testcase: word(options.testcase.word()),
            alpn: word(options.alpn()),
            congestion_control: word(options.congestion_control.word()),
            certificate_file: word(Options::CERTIFICATE_FILE),
            key_file: word(Options::KEY_FILE),
            authority_file: word(Options::AUTHORITY_FILE),
            keylog_file: path(&options.keylog_file),
            qlog_dir: path(&options.qlog_dir),
            window_bytes: options.window_bytes,
            max_streams: Options::MAX_STREAMS,
            idle_timeout_ns: Options::IDLE_TIMEOUT_MS * 1_000_000,
            max_payload: [false, true].map(|is_ipv6| options.datapath.max_payload(is_ipv6)),
            preferred: [false, true]
                .map(|is_ipv6| of_family(is_ipv6).copied().map(Address::from).unwrap_or_default()),
            cipher_suite: options.cipher.map_or(0, Cipher::suite),
            is_server: options.role == Role::Server,
            is_http3: options.protocol == Protocol::Http3,
            marks_ecn: options.ecn() != Ecn::NotEct,
            has_aes_instructions: options.has_aes_instructions,
            offers_only_x25519: options.has_fixed_key_exchange(),
        }))
    }
}

#[derive(Default)]
#[repr(C)]
pub struct RawKnobs {
    bbr_version: *const c_char,
    pacing: *const c_char,
    largest_window_bytes: u64,
    initial_window_packets: u32,
    initial_rtt_ms: u32,
    has_ack_frequency: bool,
    probes_mtu: bool,
}

impl RawKnobs {
    pub fn read(&self) -> Knobs {
        // SAFETY: the adapter gives C strings, or leaves them null.
        let word = |text| unsafe { text_at(text) }.map_or("unknown", |text| text.leak());
        Knobs {
            bbr_version: word(self.bbr_version),
            initial_window_packets: self.initial_window_packets,
            initial_rtt_ms: self.initial_rtt_ms,
            pacing: word(self.pacing),
            has_ack_frequency: self.has_ack_frequency,
            largest_window_bytes: self.largest_window_bytes,
            probes_mtu: self.probes_mtu,
        }
    }
}

/// # Safety
/// It must be a C string, or null.
pub unsafe fn text_at(text: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
