//! A connection's configuration and logs, and its packets in and out.

use std::fs::File;
use std::io::BufWriter;

use anyhow::{Context, Result};
use quiche::ConnectionId;
use quicrig_endpoint::{
    Datagram, Fact, Options, Path, Role, TestCase, Transmit, observe, observe_libcrypto,
};

use crate::library;
pub use crate::library::Connection;

pub const ID_LEN: usize = 8;
pub const RESERVED_VERSION: u32 = 0x1a2a_3a4a;

pub fn offers_reserved_version(options: &Options) -> bool {
    options.testcase == TestCase::VersionNegotiation && options.role == Role::Client
}

pub fn configure(options: &Options) -> Result<quiche::Config> {
    let version = if offers_reserved_version(options) {
        RESERVED_VERSION
    } else {
        library::version(options)?
    };
    let mut config = library::new_config(options, version)?;
    if options.role == Role::Client {
        let authority = Options::AUTHORITY_FILE;
        config.load_verify_locations_from_file(authority).context(authority)?;
        config.verify_peer(true);
    } else {
        let (chain, key) = (Options::CERTIFICATE_FILE, Options::KEY_FILE);
        config.load_cert_chain_from_pem_file(chain).context(chain)?;
        config.load_priv_key_from_pem_file(key).context(key)?;
    }
    config.set_application_protos(&[options.alpn().as_bytes()])?;
    config.set_max_idle_timeout(Options::IDLE_TIMEOUT_MS);
    config.set_initial_max_data(options.window_bytes);
    config.set_initial_max_stream_data_bidi_local(options.window_bytes);
    config.set_initial_max_stream_data_bidi_remote(options.window_bytes);
    config.set_initial_max_stream_data_uni(options.window_bytes);
    config.set_max_stream_window(options.window_bytes);
    config.set_initial_max_streams_bidi(Options::MAX_STREAMS);
    config.set_initial_max_streams_uni(16);
    config.set_active_connection_id_limit(8);
    if options.testcase == TestCase::ZeroRtt {
        config.enable_early_data();
    }
    if options.keylog_file.is_some() {
        config.log_keys();
    }
    Ok(config)
}

pub fn fit_to_path(config: &mut quiche::Config, options: &Options, path: Path) {
    let max_payload = options.datapath.max_payload(path.peer.is_ipv6());
    config.set_max_send_udp_payload_size(max_payload);
    config.set_max_recv_udp_payload_size(max_payload);
}

pub fn start_logs(connection: &mut Connection, options: &Options) -> Result<()> {
    if let Some(path) = &options.keylog_file {
        let file = File::options().create(true).append(true).open(path);
        connection.set_keylog(Box::new(file.with_context(|| path.display().to_string())?));
    }
    if let Some(folder) = &options.qlog_dir {
        let id = connection.trace_id().to_owned();
        let path = folder.join(format!("{id}.sqlog"));
        let file = File::create(&path).with_context(|| path.display().to_string())?;
        connection.set_qlog(
            Box::new(BufWriter::new(file)),
            format!("{} {}", library::NAME, options.role.word()),
            id,
        );
    }
    Ok(())
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    library::fill_with_random(&mut bytes);
    bytes
}

pub fn random_id() -> ConnectionId<'static> {
    random::<ID_LEN>().to_vec().into()
}

/// Gives the peer a spare connection ID, if it has room for one.
///
/// quiche can send no more once it has to repeat a NEW_CONNECTION_ID that the peer has already
/// retired. Heavy loss brings that about, so short connections that never move get no spares.
pub fn issue_id(connection: &mut Connection, test: TestCase) -> Option<ConnectionId<'static>> {
    let has_room = connection.is_established() && connection.scids_left() > 0;
    let id = (has_room && test != TestCase::MultiConnect).then(random_id)?;
    connection.new_scid(&id, u128::from_ne_bytes(random()), false).ok().map(|_| id)
}

pub fn receive(connection: &mut Connection, datagram: Datagram<'_>) {
    let info = quiche::RecvInfo { from: datagram.path.peer, to: datagram.path.local };
    let was_established = connection.is_established();
    // quiche drops what it cannot read, and closes the connection by itself where it must.
    let _ = connection.recv(datagram.payload, info);
    if connection.is_established() && !was_established {
        observe_handshake(connection);
    }
}

fn observe_handshake(connection: &mut Connection) {
    if let Some(suite) = library::cipher_suite(connection) {
        observe(Fact::CipherSuite(suite));
    }
    if let Some(parameters) = connection.peer_transport_params() {
        observe(Fact::PeerWindow(parameters.initial_max_data));
    }
    observe(Fact::Alpn(connection.application_proto()));
    observe_libcrypto();
}

pub fn transmit(connection: &mut Connection, buffer: &mut [u8]) -> Option<Transmit> {
    // On a new path, quiche forgets how large a datagram its peer takes.
    let limit = connection.peer_transport_params().map(|peer| peer.max_udp_payload_size as usize);
    let room = limit.unwrap_or(usize::MAX).min(buffer.len());
    match connection.send(&mut buffer[..room]) {
        Ok((len, info)) => {
            let path = Path { local: info.from, peer: info.to };
            Some(Transmit { due: Some(info.at), ..Transmit::single(path, len) })
        }
        Err(quiche::Error::Done) => None,
        Err(error) => {
            abort(connection, &error.into());
            None
        }
    }
}

pub fn abort(connection: &mut Connection, error: &anyhow::Error) {
    const INTERNAL_ERROR: u64 = 1;
    if connection.close(false, INTERNAL_ERROR, b"").is_ok() {
        eprintln!("closing connection {}: {error:#}", connection.trace_id());
    }
}
