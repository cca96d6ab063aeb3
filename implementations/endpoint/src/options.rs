//! The environment, read once. docs/images.md describes each variable.

use std::path::PathBuf;

use anyhow::Result;
use quicrig_datapath::{Config, Ecn, Switch, Variables, keywords};

keywords! { Role { Client = "client", Server = "server" } }
keywords! { Http { V09 = "0.9", V3 = "3" } }
keywords! { Version { V1 = "1", VReverso = "vreverso" } }
keywords! { Sink { File = "file", Hash = "hash", None = "none" } }
keywords! { Cipher { Aes128 = "aes128", Aes256 = "aes256", ChaCha20 = "chacha20" } }
keywords! { CongestionControl { Cubic = "cubic", Reno = "reno", Bbr = "bbr" } }
keywords! {
    TestCase {
        ChaCha20 = "chacha20",
        ConnectionMigration = "connectionmigration",
        Ecn = "ecn",
        Handshake = "handshake",
        Http3 = "http3",
        KeyUpdate = "keyupdate",
        MultiConnect = "multiconnect",
        Resumption = "resumption",
        Retry = "retry",
        Transfer = "transfer",
        V2 = "v2",
        VersionNegotiation = "versionnegotiation",
        ZeroRtt = "zerortt",
    }
}

/// Upstream's `transfer` wants windows that have to be raised during the download.
const INTEROP_WINDOW_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub role: Role,
    pub testcase: TestCase,
    pub http: Http,
    /// The version of QUIC in which a connection starts.
    pub version: Version,
    pub congestion_control: CongestionControl,
    /// The only cipher suite to offer or accept.
    pub cipher: Option<Cipher>,
    /// False if the CPU lacks them, or if the entry point has hidden them from the TLS library.
    pub has_aes_instructions: bool,
    /// The flow control window of a connection, and of each stream.
    pub window_bytes: u64,
    pub keylog_file: Option<PathBuf>,
    pub qlog_dir: Option<PathBuf>,
    pub datapath: Config,
    pub(crate) sink: Sink,
    pub(crate) requests: String,
    pub(crate) www: PathBuf,
}

impl Options {
    pub const CERTIFICATE_FILE: &str = "/certs/cert.pem";
    pub const KEY_FILE: &str = "/certs/priv.key";
    pub const AUTHORITY_FILE: &str = "/certs/ca.pem";
    /// All the help against loss that a stack gets: this long before it gives up a handshake or
    /// a silent connection. The initial RTT and the probe timers stay the library's own, since
    /// only some libraries let them be set.
    pub const IDLE_TIMEOUT_MS: u64 = 120_000;
    /// Upstream's `multiplexing` allows no more.
    pub const MAX_STREAMS: u64 = 1000;

    /// Nothing, if the test case is unknown.
    pub fn from_variables(variables: &Variables) -> Result<Option<Self>> {
        let Ok(mut testcase) = variables.required("TESTCASE") else { return Ok(None) };
        // Upstream tells this test's client `transfer`, which leaves it no way to decline.
        if variables.text("QUICRIG_TEST") == Some(TestCase::ConnectionMigration.word()) {
            testcase = TestCase::ConnectionMigration;
        }
        let http = variables.or("QUICRIG_HTTP", Http::V09)?;
        Ok(Some(Self {
            role: variables.required("ROLE")?,
            testcase,
            http: if testcase == TestCase::Http3 { Http::V3 } else { http },
            version: variables.or("QUICRIG_VERSION", Version::V1)?,
            congestion_control: variables.or("QUICRIG_CC", CongestionControl::Cubic)?,
            cipher: match testcase {
                TestCase::ChaCha20 => Some(Cipher::ChaCha20),
                _ => variables.optional("QUICRIG_CIPHER")?,
            },
            has_aes_instructions: is_x86_feature_detected!("aes")
                && variables.text("OPENSSL_ia32cap").is_none(),
            window_bytes: variables.or("QUICRIG_WINDOW", INTEROP_WINDOW_BYTES)?,
            keylog_file: variables.optional("SSLKEYLOGFILE")?,
            qlog_dir: variables.optional("QLOGDIR")?,
            datapath: Config::from_variables(variables)?,
            sink: variables.or("QUICRIG_SINK", Sink::File)?,
            requests: variables.or("REQUESTS", String::new())?,
            www: variables.or("QUICRIG_WWW", "/www".into())?,
        }))
    }

    pub fn alpn(&self) -> &'static str {
        match self.http {
            Http::V09 => "hq-interop",
            Http::V3 => "h3",
        }
    }

    /// The mark for outgoing datagrams.
    pub fn ecn(&self) -> Ecn {
        match (self.datapath.ecn, self.testcase) {
            (Switch::On, _) | (Switch::Auto, TestCase::Ecn) => Ecn::Ect0,
            _ => Ecn::NotEct,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(pairs: &[(&str, &str)]) -> Result<Option<Options>> {
        Options::from_variables(&pairs.iter().copied().collect())
    }

    #[test]
    fn an_unknown_test_case_is_no_error() {
        assert!(options(&[("TESTCASE", "purple-otter"), ("ROLE", "client")]).unwrap().is_none());
    }

    #[test]
    fn upstreams_variables_are_enough() {
        let pairs = [("TESTCASE", "http3"), ("ROLE", "server"), ("QLOGDIR", "")];
        let options = options(&pairs).unwrap().unwrap();
        assert_eq!((options.alpn(), options.sink, options.qlog_dir), ("h3", Sink::File, None));
    }
}
