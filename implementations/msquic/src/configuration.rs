//! What MsQuic is told before the first connection: settings, versions and credentials.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use quicrig_endpoint::{Cipher, CongestionControl, Ecn, Options, Role, TestCase};

use crate::api::{self, Handle, call, check};
use crate::sys;

const VERSION_1: u32 = 1;
const VERSION_2: u32 = 0x6b33_43cf;
const RESERVED_VERSION: u32 = 0x1a2a_3a4a;
/// MsQuic starts with the first of these, and probes its way up to the second at most.
const MTU_RANGE: (usize, usize) = (1280, 1500);

/// Both handles live as long as the process.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub registration: Handle,
    pub handle: Handle,
}

impl Configuration {
    pub fn open(options: &Options) -> Result<Self> {
        let (mut registration, mut handle) = (null_mut(), null_mut());
        let (alpn, settings) = (api::buffer(options.alpn().as_bytes()), settings(options)?);
        // SAFETY: each handle is checked before it is used, and MsQuic copies what it is given.
        unsafe {
            if options.testcase == TestCase::Retry {
                // The share of memory that handshakes may take before addresses are validated.
                let limit = sys::QUIC_PARAM_GLOBAL_RETRY_MEMORY_PERCENT;
                check(api::set(null_mut(), limit, &0_u16), "demand Retry")?;
            }
            check(call!(RegistrationOpen(null(), &mut registration)), "open a registration")?;
            let (len, context) = (size_of_val(&settings) as u32, null_mut());
            let status = call!(ConfigurationOpen(
                registration,
                &alpn,
                1,
                &settings,
                len,
                context,
                &mut handle
            ));
            check(status, "apply the settings")?;
        }
        let this = Self { registration, handle };
        this.set_versions(options)?;
        this.load_credentials(options)?;
        Ok(this)
    }

    fn load_credentials(self, options: &Options) -> Result<()> {
        let certificate = CString::new(Options::CERTIFICATE_FILE)?;
        let key = CString::new(Options::KEY_FILE)?;
        let authority = CString::new(Options::AUTHORITY_FILE)?;
        let mut files = sys::QUIC_CERTIFICATE_FILE {
            CertificateFile: certificate.as_ptr(),
            PrivateKeyFile: key.as_ptr(),
        };
        let mut credentials = sys::QUIC_CREDENTIAL_CONFIG {
            Flags: sys::QUIC_CREDENTIAL_FLAG_SET_ALLOWED_CIPHER_SUITES,
            // Given the choice, MsQuic takes AES-256, and would be the only stack measured with it.
            AllowedCipherSuites: match options.cipher.unwrap_or(Cipher::Aes128) {
                Cipher::Aes128 => sys::QUIC_ALLOWED_CIPHER_SUITE_AES_128_GCM_SHA256,
                Cipher::Aes256 => sys::QUIC_ALLOWED_CIPHER_SUITE_AES_256_GCM_SHA384,
                Cipher::ChaCha20 => sys::QUIC_ALLOWED_CIPHER_SUITE_CHACHA20_POLY1305_SHA256,
            },
            ..Default::default()
        };
        match options.role {
            Role::Client => {
                // MsQuic verifies the chain and its dates, and leaves the name to the event.
                credentials.Flags |= sys::QUIC_CREDENTIAL_FLAG_CLIENT
                    | sys::QUIC_CREDENTIAL_FLAG_USE_TLS_BUILTIN_CERTIFICATE_VALIDATION
                    | sys::QUIC_CREDENTIAL_FLAG_SET_CA_CERTIFICATE_FILE
                    | sys::QUIC_CREDENTIAL_FLAG_INDICATE_CERTIFICATE_RECEIVED;
                credentials.CaCertificateFile = authority.as_ptr();
            }
            Role::Server => {
                credentials.Type = sys::QUIC_CREDENTIAL_TYPE_CERTIFICATE_FILE;
                credentials.__bindgen_anon_1.CertificateFile = &mut files;
            }
        }
        // SAFETY: the handle is live, and the files are read before the call returns.
        let status = unsafe { call!(ConfigurationLoadCredential(self.handle, &credentials)) };
        check(status, "load the credentials in /certs")
    }

    fn set_versions(self, options: &Options) -> Result<()> {
        // The first list is in order of preference. A client opens with the head of the second.
        let (acceptable, deployed): (&[u32], &[u32]) = match (options.testcase, options.role) {
            (TestCase::V2, _) => (&[VERSION_2, VERSION_1], &[VERSION_1, VERSION_2]),
            (TestCase::VersionNegotiation, Role::Client) => {
                (&[RESERVED_VERSION], &[RESERVED_VERSION])
            }
            _ => return Ok(()),
        };
        let versions = sys::QUIC_VERSION_SETTINGS {
            AcceptableVersions: acceptable.as_ptr(),
            AcceptableVersionsLength: acceptable.len() as u32,
            OfferedVersions: acceptable.as_ptr(),
            OfferedVersionsLength: acceptable.len() as u32,
            FullyDeployedVersions: deployed.as_ptr(),
            FullyDeployedVersionsLength: deployed.len() as u32,
        };
        // A server chooses the version before a connection has its configuration.
        let (handle, parameter) = match options.role {
            Role::Client => (self.handle, sys::QUIC_PARAM_CONFIGURATION_VERSION_SETTINGS),
            Role::Server => (null_mut(), sys::QUIC_PARAM_GLOBAL_VERSION_SETTINGS),
        };
        // SAFETY: the handle suits the parameter, this is its type, and MsQuic copies the lists.
        check(unsafe { api::set(handle, parameter, &versions) }, "set the versions")
    }
}

/// Assigns fields of `QUIC_SETTINGS`, each with the flag that makes MsQuic read it.
macro_rules! assign {
    ($settings:ident, $($flag:ident: $assignment:expr;)+) => {$(
        $assignment;
        // SAFETY: both members of the union are plain bits.
        unsafe { $settings.__bindgen_anon_1.IsSet.$flag(1) };
    )+};
}

fn settings(options: &Options) -> Result<sys::QUIC_SETTINGS> {
    // A stream's window must be a power of two. The connection's is exact, and bounds it.
    let window = u32::try_from(options.window_bytes).ok();
    let (window, stream_window) = window
        .zip(window.and_then(u32::checked_next_power_of_two))
        .context("MsQuic's window is 2 GiB at most")?;
    let algorithm = match options.congestion_control {
        CongestionControl::Bbr => sys::QUIC_CONGESTION_CONTROL_ALGORITHM_BBR,
        _ => sys::QUIC_CONGESTION_CONTROL_ALGORITHM_CUBIC,
    };
    let marks = options.ecn() != Ecn::NotEct;
    let peer_streams = if options.role == Role::Server { Options::MAX_STREAMS } else { 0 };
    let resumption = sys::QUIC_SERVER_RESUME_AND_ZERORTT;
    let timeout_ms = Options::IDLE_TIMEOUT_MS;

    let mut s = sys::QUIC_SETTINGS::default();
    assign! { s,
        set_IdleTimeoutMs: s.IdleTimeoutMs = timeout_ms;
        set_HandshakeIdleTimeoutMs: s.HandshakeIdleTimeoutMs = timeout_ms;
        set_DisconnectTimeoutMs: s.DisconnectTimeoutMs = timeout_ms as u32;
        set_ConnFlowControlWindow: s.ConnFlowControlWindow = window;
        set_StreamRecvWindowBidiLocalDefault: s.StreamRecvWindowBidiLocalDefault = stream_window;
        set_StreamRecvWindowBidiRemoteDefault: s.StreamRecvWindowBidiRemoteDefault = stream_window;
        set_PeerBidiStreamCount: s.PeerBidiStreamCount = peer_streams as u16;
        set_CongestionControlAlgorithm: s.CongestionControlAlgorithm = algorithm as u16;
        set_MinimumMtu: s.MinimumMtu = MTU_RANGE.0 as u16;
        set_MaximumMtu: s.MaximumMtu = MTU_RANGE.1.min(options.datapath.mtu) as u16;
        set_PacingEnabled: s.set_PacingEnabled(options.has_pacer.into());
        set_EcnEnabled: s.set_EcnEnabled(marks.into());
        set_ServerResumptionLevel: s.set_ServerResumptionLevel(resumption as u8);
        // Packets are then filled straight from the mapped file.
        set_SendBufferingEnabled: s.set_SendBufferingEnabled(0);
    }
    Ok(s)
}
