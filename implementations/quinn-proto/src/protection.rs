//! Gives rustls's AES-GCM suite `gcm` for its packets. ring still protects the headers.

use quicrig_endpoint::gcm::{self, TAG_BYTES};
use rustls::crypto::CipherSuiteCommon;
use rustls::crypto::cipher::{AeadKey, Iv, Nonce};
use rustls::quic::{Algorithm, HeaderProtectionKey, PacketKey, Tag};
use rustls::{CipherSuite, Error, SupportedCipherSuite, Tls13CipherSuite};

/// RFC 9001, section 6.6.
const CONFIDENTIALITY_LIMIT: u64 = 1 << 23;
const INTEGRITY_LIMIT: u64 = 1 << 52;

/// Any other suite stays as it is.
pub fn hastened(suite: SupportedCipherSuite) -> SupportedCipherSuite {
    let is_ours = suite.suite() == CipherSuite::TLS13_AES_128_GCM_SHA256 && gcm::is_available();
    let Some(own @ &Tls13CipherSuite { quic: Some(ring), .. }) = suite.tls13().filter(|_| is_ours)
    else {
        return suite;
    };
    SupportedCipherSuite::Tls13(Box::leak(Box::new(Tls13CipherSuite {
        common: CipherSuiteCommon { ..own.common },
        quic: Some(Box::leak(Box::new(Hastened(ring)))),
        ..*own
    })))
}

struct Hastened(&'static dyn Algorithm);

impl Algorithm for Hastened {
    fn packet_key(&self, secret: AeadKey, iv: Iv) -> Box<dyn PacketKey> {
        Box::new(Key { key: gcm::Key::new(secret.as_ref()).expect("it was available"), iv })
    }

    fn header_protection_key(&self, secret: AeadKey) -> Box<dyn HeaderProtectionKey> {
        self.0.header_protection_key(secret)
    }

    fn aead_key_len(&self) -> usize {
        self.0.aead_key_len()
    }
}

struct Key {
    key: gcm::Key,
    iv: Iv,
}

impl PacketKey for Key {
    fn encrypt_in_place(&self, number: u64, header: &[u8], text: &mut [u8]) -> Result<Tag, Error> {
        let (nonce, text) = (Nonce::new(&self.iv, number), &raw mut *text);
        // SAFETY: the text is sealed in place.
        Ok(Tag::from(&unsafe { self.key.seal(&nonce.0, header, text, text.cast()) }[..]))
    }

    fn decrypt_in_place<'a>(
        &self,
        number: u64,
        header: &[u8],
        sealed: &'a mut [u8],
    ) -> Result<&'a [u8], Error> {
        let (nonce, whole) = (Nonce::new(&self.iv, number), &raw mut *sealed);
        // SAFETY: the text is opened in place.
        let len = unsafe { self.key.open(&nonce.0, header, whole, whole.cast()) };
        Ok(&sealed[..len.ok_or(Error::DecryptError)?])
    }

    fn tag_len(&self) -> usize {
        TAG_BYTES
    }

    fn confidentiality_limit(&self) -> u64 {
        CONFIDENTIALITY_LIMIT
    }

    fn integrity_limit(&self) -> u64 {
        INTEGRITY_LIMIT
    }
}
