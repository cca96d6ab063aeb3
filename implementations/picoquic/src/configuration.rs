//! The options, in picoquic's terms.

use std::ffi::{CString, c_int};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use quicrig_endpoint::{Cipher, CongestionControl, Options, Role, TestCase};

use crate::sys;

const X25519: c_int = 29;

/// # Safety
/// The context must be live.
pub unsafe fn apply(
    quic: *mut sys::picoquic_quic_t,
    options: &Options,
    preferred: &[SocketAddr],
) -> Result<()> {
    let algorithm = match options.congestion_control {
        CongestionControl::Cubic => c"cubic",
        CongestionControl::Reno => c"newreno",
        CongestionControl::Bbr => c"bbr",
    };
    let cipher = match options.cipher {
        Some(Cipher::Aes128) => sys::PICOQUIC_AES_128_GCM_SHA256,
        Some(Cipher::Aes256) => sys::PICOQUIC_AES_256_GCM_SHA384,
        Some(Cipher::ChaCha20) => sys::PICOQUIC_CHACHA20_POLY1305_SHA256,
        None => 0,
    };
    // SAFETY: the context is live, and each call copies what it is given.
    unsafe {
        sys::picoquic_register_all_congestion_control_algorithms();
        sys::picoquic_set_default_congestion_algorithm_by_name(quic, algorithm.as_ptr());
        // Otherwise a client whose authority did not load accepts any certificate.
        sys::picoquic_set_client_cert_verification_policy(quic, 1);
        // Pacing then releases whole trains, which is what makes segmentation pay.
        sys::picoquic_set_packet_train_mode(quic, 1);
        sys::picoquic_set_cookie_mode(quic, (options.testcase == TestCase::Retry).into());
        // picoquic takes a larger value too, and then writes past the end of its packets.
        let mtu = sys::PICOQUIC_MAX_PACKET_SIZE.min(options.datapath.mtu as u32);
        sys::picoquic_set_mtu_max(quic, mtu);
        sys::picoquic_set_max_data_control(quic, options.window_bytes);
        sys::picoquic_set_default_handshake_timeout(quic, Options::IDLE_TIMEOUT_MS * 1000);
        ensure!(
            cipher == 0 || sys::picoquic_set_cipher_suite(quic, cipher as c_int) == 0,
            "picotls lacks the cipher suite"
        );
        // picotls sends one key share, by default a post-quantum one, which many servers can
        // answer only with a HelloRetryRequest. All must have this group (RFC 8446 9.1).
        let usual = sys::PICOQUIC_GROUP_SECP256R1 as c_int;
        let group = if options.has_fixed_key_exchange() { X25519 } else { usual };
        ensure!(
            options.role == Role::Server || sys::picoquic_set_key_exchange(quic, group) == 0,
            "picotls lacks the group {group}"
        );
        let mut parameters =
            transport_parameters(*sys::picoquic_get_default_tp(quic), options, preferred);
        ensure!(
            sys::picoquic_set_default_tp(quic, &mut parameters) == 0,
            "bad transport parameters"
        );
    }
    Ok(())
}

/// # Safety
/// The context must be live.
pub unsafe fn start_logs(quic: *mut sys::picoquic_quic_t, options: &Options) -> Result<()> {
    let text = |path: &std::path::Path| CString::new(path.as_os_str().as_bytes());
    // SAFETY: the context is live, and each call copies its string.
    unsafe {
        if let Some(file) = &options.keylog_file {
            sys::picoquic_enable_sslkeylog(quic, 1);
            sys::picoquic_set_key_log_file(quic, text(file)?.as_ptr());
        }
        if let Some(folder) = &options.qlog_dir {
            ensure!(sys::picoquic_set_qlog(quic, text(folder)?.as_ptr()) == 0, "cannot start qlog");
            sys::picoquic_set_log_level(quic, 1);
            sys::picoquic_set_max_simultaneous_logs(quic, 256);
        }
    }
    Ok(())
}

fn transport_parameters(
    defaults: sys::picoquic_tp_t,
    options: &Options,
    preferred: &[SocketAddr],
) -> sys::picoquic_tp_t {
    let mut parameters = sys::picoquic_tp_t {
        initial_max_data: options.window_bytes,
        initial_max_stream_data_bidi_local: options.window_bytes,
        initial_max_stream_data_bidi_remote: options.window_bytes,
        initial_max_stream_id_bidir: Options::MAX_STREAMS,
        max_idle_timeout: Options::IDLE_TIMEOUT_MS,
        ..defaults
    };
    let announced = &mut parameters.preferred_address;
    for address in preferred {
        announced.is_defined = 1;
        match address {
            SocketAddr::V4(v4) => {
                (announced.ipv4Address, announced.ipv4Port) = (v4.ip().octets(), v4.port())
            }
            SocketAddr::V6(v6) => {
                (announced.ipv6Address, announced.ipv6Port) = (v6.ip().octets(), v6.port())
            }
        }
    }
    parameters
}
