//! rustls, on ring.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use quicrig_endpoint::{Cipher, Options, TestCase};
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    ClientSessionStore, Resumption, Tls12ClientSessionValue, Tls13ClientSessionValue,
    WebPkiServerVerifier,
};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    DigitallySignedStruct, Error, KeyLogFile, NamedGroup, RootCertStore, SignatureScheme,
};

use crate::protection;

type Signed = Result<HandshakeSignatureValid, Error>;

/// quinn does not tell which suite a connection has, so there is one only. rustls insists on this
/// one, so a test that wants another gets both.
pub const CIPHER: Cipher = Cipher::Aes128;

fn provider(options: &Options) -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchanges, which no test uses")]
    let mut provider = ring::default_provider();
    let suites = [CIPHER, options.cipher.unwrap_or(CIPHER)].map(Cipher::suite);
    provider.cipher_suites.retain(|suite| suites.contains(&suite.suite().into()));
    provider.cipher_suites.iter_mut().for_each(|suite| *suite = protection::hastened(*suite));
    // A client sends a share for the first, and rustls would begin with the slow P-384.
    provider.kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1];
    Arc::new(provider)
}

fn initial_suite() -> Result<rustls::quic::Suite> {
    let suite = ring::cipher_suite::TLS13_AES_128_GCM_SHA256.tls13();
    suite.and_then(|suite| suite.quic_suite()).context("ring lacks AES-128-GCM")
}

fn certificates(file: &'static str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).context(file)
}

pub fn server(options: &Options) -> Result<Arc<QuicServerConfig>> {
    let key = PrivateKeyDer::from_pem_file(Options::KEY_FILE).context(Options::KEY_FILE)?;
    let mut config = rustls::ServerConfig::builder_with_provider(provider(options))
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(certificates(Options::CERTIFICATE_FILE)?, key)?;
    config.alpn_protocols = vec![options.alpn().into()];
    config.send_tls13_tickets = 1;
    // rustls takes early data only for the sessions that it has kept itself.
    if options.testcase == TestCase::ZeroRtt {
        config.max_early_data_size = u32::MAX;
    } else {
        config.ticketer = ring::Ticketer::new()?;
    }
    if options.keylog_file.is_some() {
        config.key_log = Arc::new(KeyLogFile::new());
    }
    Ok(Arc::new(QuicServerConfig::with_initial(Arc::new(config), initial_suite()?)?))
}

pub fn client(options: &Options) -> Result<(Arc<QuicClientConfig>, Arc<Watcher>)> {
    let (mut roots, provider) = (RootCertStore::empty(), provider(options));
    for certificate in certificates(Options::AUTHORITY_FILE)? {
        roots.add(certificate).context(Options::AUTHORITY_FILE)?;
    }
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
    let (has_verified, resumes, tickets) = Default::default();
    let watcher = Arc::new(Watcher { verifier: verifier.build()?, has_verified, resumes, tickets });
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(watcher.clone())
        .with_no_client_auth();
    config.alpn_protocols = vec![options.alpn().into()];
    config.resumption = Resumption::store(watcher.clone());
    config.enable_early_data = options.testcase == TestCase::ZeroRtt;
    if options.keylog_file.is_some() {
        config.key_log = Arc::new(KeyLogFile::new());
    }
    Ok((Arc::new(QuicClientConfig::with_initial(Arc::new(config), initial_suite()?)?), watcher))
}

/// Keeps a client's tickets, and looks on as rustls verifies a certificate. quinn tells of neither.
#[derive(Debug)]
pub struct Watcher {
    verifier: Arc<WebPkiServerVerifier>,
    has_verified: AtomicBool,
    resumes: AtomicBool,
    tickets: Mutex<VecDeque<Tls13ClientSessionValue>>,
}

impl Watcher {
    /// Whether a certificate was verified since the last call. A resumed handshake has none.
    pub fn take_verified(&self) -> bool {
        self.has_verified.swap(false, Ordering::Relaxed)
    }

    pub fn has_ticket(&self) -> bool {
        !self.tickets.lock().expect("a panic aborts").is_empty()
    }

    /// For the next connection.
    pub fn allow_resumption(&self, resumes: bool) {
        self.resumes.store(resumes, Ordering::Relaxed);
    }
}

impl ClientSessionStore for Watcher {
    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        const MOST_TICKETS: usize = 1024;
        let mut tickets = self.tickets.lock().expect("a panic aborts");
        tickets.push_front(ticket);
        tickets.truncate(MOST_TICKETS);
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        let resumes = self.resumes.load(Ordering::Relaxed);
        self.tickets.lock().expect("a panic aborts").pop_front().filter(|_| resumes)
    }

    fn set_kx_hint(&self, _: ServerName<'static>, _: NamedGroup) {}

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        None
    }

    fn set_tls12_session(&self, _: ServerName<'static>, _: Tls12ClientSessionValue) {}

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        None
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {}
}

impl ServerCertVerifier for Watcher {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.has_verified.store(true, Ordering::Relaxed);
        self.verifier.verify_server_cert(leaf, others, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        text: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.verifier.verify_tls12_signature(text, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        text: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.verifier.verify_tls13_signature(text, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.supported_verify_schemes()
    }
}
