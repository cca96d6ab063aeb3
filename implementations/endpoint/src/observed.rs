//! What the library and the wire say of a connection, whatever was asked for.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use quicrig_datapath::Effective;

use crate::{Cipher, CongestionControl, Protocol, Version, gcm};

const VERSION_2: u32 = 0x6b33_43cf;
const VREVERSO: u32 = 0x0079_1097;

static OBSERVED: Mutex<Effective> = Mutex::new(Effective::new());
static LARGEST_PACKET: AtomicUsize = AtomicUsize::new(0);

/// An adapter tells these once a handshake is complete. The report has the last connection's.
pub enum Fact<'a> {
    /// Its number in TLS's registry.
    CipherSuite(u16),
    /// The code that encrypts the packets.
    CipherCode(&'a str),
    Alpn(&'a [u8]),
    /// The peer's transport parameter `initial_max_data`.
    PeerWindow(u64),
    /// The library's own name for the connection's congestion controller, if it tells.
    Controller(&'a str),
    /// These two are seen on the wire, unless the library pushes its packets out by itself.
    Version(u32),
    LargestPacket(usize),
}

pub fn observe(fact: Fact<'_>) {
    let (name, value) = describe(fact);
    OBSERVED.lock().expect("a panic aborts").insert(name, value);
}

fn describe(fact: Fact<'_>) -> (&'static str, String) {
    match fact {
        Fact::CipherSuite(suite) => {
            let mut known = [Cipher::Aes128, Cipher::Aes256, Cipher::ChaCha20].into_iter();
            let found = known.find(|cipher| cipher.suite() == suite);
            ("cipher", found.map_or_else(|| format!("{suite:#06x}"), |cipher| cipher.word().into()))
        }
        Fact::CipherCode(name) => ("cipher_code", name.into()),
        Fact::Alpn(b"hq-interop") => ("http", Protocol::Http09.word().into()),
        Fact::Alpn(b"h3") => ("http", Protocol::Http3.word().into()),
        Fact::Alpn(other) => ("http", other.escape_ascii().to_string()),
        Fact::PeerWindow(bytes) => ("peer_window", bytes.to_string()),
        Fact::Controller(name) => {
            let name = name.to_ascii_lowercase();
            let known = [CongestionControl::Cubic, CongestionControl::Reno, CongestionControl::Bbr];
            let word = known.map(CongestionControl::word).into_iter().find(|w| name.contains(w));
            ("cc", word.map_or(name, str::to_owned))
        }
        Fact::Version(1) => ("version", Version::V1.word().into()),
        Fact::Version(VERSION_2) => ("version", "2".into()),
        Fact::Version(VREVERSO) => ("version", Version::VReverso.word().into()),
        Fact::Version(other) => ("version", format!("{other:#010x}")),
        Fact::LargestPacket(bytes) => ("largest_packet", bytes.to_string()),
    }
}

#[inline]
pub(crate) fn observe_outgoing(datagram: &[u8]) {
    if datagram.len() > LARGEST_PACKET.load(Ordering::Relaxed) {
        LARGEST_PACKET.store(datagram.len(), Ordering::Relaxed);
        observe(Fact::LargestPacket(datagram.len()));
    }
    if let &[0x80..=0xff, a, b, c, d, ..] = datagram
        && let version @ 1.. = u32::from_be_bytes([a, b, c, d])
    {
        observe(Fact::Version(version));
    }
}

/// Nothing, unless a handshake was complete.
pub(crate) fn of_connection() -> Option<Effective> {
    let mut observed = OBSERVED.lock().expect("a panic aborts").clone();
    // A library does not know that its AES-GCM has been replaced.
    if gcm::is_in_use() {
        observed.extend([describe(Fact::CipherCode(gcm::NAME))]);
    }
    observed.contains_key("cipher").then_some(observed)
}

/// Says that the linked libcrypto encrypts. OpenSSL, BoringSSL and AWS-LC all name themselves so.
// Inlined, so that only an adapter that calls it needs a libcrypto.
#[inline]
pub fn observe_libcrypto() {
    unsafe extern "C" {
        fn OpenSSL_version(which: c_int) -> *const c_char;
    }
    // SAFETY: for 0, every libcrypto returns a static string.
    let text = unsafe { CStr::from_ptr(OpenSSL_version(0)) }.to_string_lossy();
    let name_and_version: Vec<_> = text.split(' ').take(2).collect();
    observe(Fact::CipherCode(&name_and_version.join(" ")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_get_the_words_of_the_settings_or_stay_as_they_are() {
        let word = |fact| describe(fact).1;
        assert_eq!(word(Fact::CipherSuite(0x1303)), "chacha20");
        assert_eq!(word(Fact::CipherSuite(0x1304)), "0x1304");
        assert_eq!(word(Fact::Controller("newreno")), "reno");
        assert_eq!(word(Fact::Controller("BBR")), "bbr");
        assert_eq!(word(Fact::Controller("prague")), "prague");
        assert_eq!(word(Fact::Alpn(b"hq-29")), "hq-29");
    }

    #[test]
    fn the_wire_tells_the_version_but_no_connection_is_claimed_without_a_cipher() {
        observe_outgoing(&[0xc0, 0x6b, 0x33, 0x43, 0xcf, 0]);
        observe_outgoing(&[0x40, 0, 0, 0, 1, 0, 0]);
        observe_outgoing(&[0x80, 0, 0, 0, 0]);
        assert_eq!(of_connection(), None);
        observe(Fact::CipherSuite(0x1301));
        let observed = of_connection().unwrap();
        assert_eq!([&observed["version"], &observed["largest_packet"]], ["2", "7"]);
    }
}
