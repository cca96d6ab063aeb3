//! The environment, read once. docs/images.md describes each variable.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use quicrig_datapath::{Config, Ecn, Effective, Switch, Variables, keywords};

use crate::event_loop::is_stop_requested;
use crate::request::Url;

keywords! { Role { Client = "client", Server = "server" } }
keywords! { Protocol { Http09 = "0.9", Http3 = "3", Perf = "perf" } }
keywords! { Version { V1 = "1", VReverso = "vreverso" } }
keywords! { Sink { File = "file", Hash = "hash", None = "none" } }
keywords! { Cipher { Aes128 = "aes128", Aes256 = "aes256", ChaCha20 = "chacha20" } }
keywords! { CongestionControl { Cubic = "cubic", Reno = "reno", Bbr = "bbr" } }
keywords! {
    Kind { Handshakes = "handshakes", Idle = "idle", Requests = "requests", Upload = "upload" }
}
keywords! {
    TestCase {
        ChaCha20 = "chacha20",
        ConnectionMigration = "connectionmigration",
        Ecn = "ecn",
        Handshake = "handshake",
        Http3 = "http3",
        KeyUpdate = "keyupdate",
        MultiConnect = "multiconnect",
        Perf = "perf",
        Resumption = "resumption",
        Retry = "retry",
        Transfer = "transfer",
        V2 = "v2",
        VersionNegotiation = "versionnegotiation",
        ZeroRtt = "zerortt",
    }
}

impl Cipher {
    /// Its number in TLS's registry.
    pub fn suite(self) -> u16 {
        match self {
            Self::Aes128 => 0x1301,
            Self::Aes256 => 0x1302,
            Self::ChaCha20 => 0x1303,
        }
    }
}

/// Upstream's `transfer` wants windows that have to be raised during the download.
const INTEROP_WINDOW_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub role: Role,
    pub testcase: TestCase,
    pub protocol: Protocol,
    /// The version of QUIC in which a connection starts.
    pub version: Version,
    pub congestion_control: CongestionControl,
    /// Whether the library is to space its packets out, if it has a switch for that.
    pub has_pacer: bool,
    /// The only cipher suite to offer or accept.
    pub cipher: Option<Cipher>,
    /// False if the CPU lacks them, or if the entry point has hidden them from the TLS library.
    pub has_aes_instructions: bool,
    /// The flow control window of a connection, and of each stream.
    pub window_bytes: u64,
    pub keylog_file: Option<PathBuf>,
    pub qlog_dir: Option<PathBuf>,
    pub datapath: Config,
    /// Both roles take turns in this process, and no datapath is opened.
    pub is_in_memory: bool,
    pub(crate) logs_congestion: bool,
    pub(crate) sink: Sink,
    pub(crate) www: PathBuf,
    /// What a client does in place of downloads.
    pub(crate) perf: Option<Perf>,
    pub(crate) requests: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Perf {
    pub kind: Kind,
    pub connections: usize,
    /// How many requests each connection may have in flight.
    pub streams: usize,
    /// What follows the header of a `perf` request.
    pub request_bytes: u64,
    pub response_bytes: u64,
    pub duration: Duration,
    /// Requests a second, for an open loop.
    pub load: Option<u64>,
    pub resumes: bool,
}

impl Perf {
    fn from_variables(variables: &Variables) -> Result<Option<Self>> {
        let Some(kind) = variables.optional("QUICRIG_WORKLOAD")? else { return Ok(None) };
        let count = |name| variables.or(name, NonZero::<usize>::MIN).map(NonZero::get);
        let duration = Duration::try_from_secs_f64(variables.or("QUICRIG_DURATION", 3.0)?);
        Ok(Some(Self {
            kind,
            connections: count("QUICRIG_CONNECTIONS")?,
            streams: count("QUICRIG_STREAMS")?,
            request_bytes: variables.or("QUICRIG_REQUEST", 0)?,
            response_bytes: variables.or("QUICRIG_RESPONSE", 1)?,
            duration: duration.context("QUICRIG_DURATION")?,
            load: variables.optional("QUICRIG_LOAD")?.map(NonZero::get),
            resumes: variables.or("QUICRIG_RESUME", Switch::Off)? == Switch::On,
        }))
    }

    pub fn described(&self) -> Effective {
        let resume = if self.resumes { Switch::On } else { Switch::Off };
        let mut effective = Effective::from([
            ("workload", self.kind.word().to_owned()),
            ("connections", self.connections.to_string()),
            ("streams", self.streams.to_string()),
            ("request", self.request_bytes.to_string()),
            ("response", self.response_bytes.to_string()),
            ("duration", self.duration.as_secs_f64().to_string()),
            ("resume", resume.word().to_owned()),
        ]);
        effective.extend(self.load.map(|load| ("load", load.to_string())));
        effective
    }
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
    /// A bound on what strangers can make a server hold. Closed connections linger, and count.
    pub const MAX_CONNECTIONS: usize = 65_536;

    /// Nothing, if the test case is unknown.
    pub fn from_variables(variables: &Variables) -> Result<Option<Self>> {
        let Ok(mut testcase) = variables.required("TESTCASE") else { return Ok(None) };
        // Upstream tells this test's client `transfer`, which leaves it no way to decline.
        if variables.text("QUICRIG_TEST") == Some(TestCase::ConnectionMigration.word()) {
            testcase = TestCase::ConnectionMigration;
        }
        Ok(Some(Self {
            role: variables.required("ROLE")?,
            testcase,
            protocol: match testcase {
                TestCase::Http3 => Protocol::Http3,
                TestCase::Perf => Protocol::Perf,
                _ => variables.or("QUICRIG_HTTP", Protocol::Http09)?,
            },
            version: variables.or("QUICRIG_VERSION", Version::V1)?,
            congestion_control: variables.or("QUICRIG_CC", CongestionControl::Cubic)?,
            has_pacer: variables.or("QUICRIG_PACER", Switch::On)? != Switch::Off,
            cipher: match testcase {
                TestCase::ChaCha20 => Some(Cipher::ChaCha20),
                _ => variables.optional("QUICRIG_CIPHER")?,
            },
            has_aes_instructions: is_x86_feature_detected!("aes")
                && variables.text("OPENSSL_ia32cap").is_none(),
            window_bytes: variables.or("QUICRIG_WINDOW", INTEROP_WINDOW_BYTES)?,
            keylog_file: variables.optional("SSLKEYLOGFILE")?,
            qlog_dir: variables.optional("QLOGDIR")?,
            datapath: Config { is_stop_requested, ..Config::from_variables(variables)? },
            is_in_memory: variables.or("QUICRIG_IN_MEMORY", Switch::Off)? == Switch::On,
            logs_congestion: variables.or("QUICRIG_CONGESTION", Switch::Off)? == Switch::On,
            sink: variables.or("QUICRIG_SINK", Sink::File)?,
            perf: Perf::from_variables(variables)?,
            requests: variables.or("REQUESTS", String::new())?,
            www: variables.or("QUICRIG_WWW", "/www".into())?,
        }))
    }

    pub fn alpn(&self) -> &'static str {
        match self.protocol {
            Protocol::Http09 => "hq-interop",
            Protocol::Http3 => "h3",
            Protocol::Perf => "perf",
        }
    }

    /// Whether a client must offer a key share for X25519 alone. The libraries' own choices differ
    /// in cost, and the client's would then decide the server's figure.
    pub fn has_fixed_key_exchange(&self) -> bool {
        self.role == Role::Client && self.perf.is_some()
    }

    pub(crate) fn urls(&self) -> Result<Vec<Url>> {
        self.requests.split_whitespace().map(Url::parse).collect()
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
