//! Everything that an interop endpoint does apart from QUIC: upstream's environment contract, the
//! workloads, the event loop and the report.
//!
//! An adapter implements [`Stack`], tells its [`Workload`] what happens, and calls [`main`].

mod activity;
mod agenda;
mod backlog;
mod body;
mod client;
mod congestion;
mod event_loop;
pub mod gcm;
mod knobs;
mod link;
mod memory;
mod observed;
mod options;
mod pacer;
mod report;
mod request;
mod seam;
mod server;
mod sockaddr;
mod store;
mod stream_map;
mod timeline;
mod train;
mod trust;
mod workloads;
mod www;

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Instant;

pub use agenda::{Agenda, Routes};
use anyhow::Result;
pub use body::Body;
pub use congestion::Congestion;
pub use knobs::Knobs;
pub use observed::{Fact, observe, observe_libcrypto};
pub use options::{Cipher, CongestionControl, Options, Protocol, Role, TestCase, Version};
pub use pacer::Pacer;
use quicrig_datapath::{Config, Datapath, Variables};
pub use quicrig_datapath::{Datagram, Ecn, Path, Transmit};
pub use report::count_retransmissions;
pub use request::RequestLine;
pub use seam::{Answer, ConnectionKey, Dial, Event, Head, Message, Stream, StreamEvent, Workload};
pub use server::SERVER_PORT;
pub use sockaddr::read_sockaddr;
pub use stream_map::StreamMap;
pub use train::Train;
pub use trust::CRYPTO_ERROR;

/// A QUIC library, seen as a machine that turns datagrams and time into datagrams and events.
///
/// No method is called from within an event. Those that take a key are called on a client only,
/// and never after the connection's [`Event::Closed`].
pub trait Stack: Sized {
    /// Sending stops after this much, so that acknowledgements are not left waiting.
    const SEND_BURST_BYTES: usize = 128_000;

    fn supports(options: &Options) -> bool;

    /// What the results are to say about the library's own choices.
    fn knobs(_options: &Options) -> Option<Knobs> {
        None
    }

    /// `preferred` holds the addresses that a server announces, in the migration test.
    fn new(options: &Options, workload: Workload, preferred: &[SocketAddr]) -> Result<Self>;

    /// It must verify the server's chain, dates and name against [`Options::AUTHORITY_FILE`].
    /// Connections may share a path, so their IDs must tell them apart.
    fn connect(&mut self, connection: ConnectionKey, dial: &Dial<'_>) -> Result<()>;

    /// Sends a request on a new stream, which waits here for as long as the peer's limit demands.
    fn open(&mut self, connection: ConnectionKey, stream: Stream, request: Message) -> Result<()>;

    /// False if the time has not come. It is then asked again after each burst.
    fn update_keys(&mut self, _connection: ConnectionKey) -> bool {
        false
    }

    /// False, likewise, while a close would cut the handshake short.
    fn close(&mut self, connection: ConnectionKey) -> bool;

    fn receive(&mut self, datagram: Datagram<'_>, now: Instant);

    /// Runs timers and serves streams. It follows each burst, and each batch of commands.
    fn advance(&mut self, now: Instant);

    /// Writes one datagram into `buffer`, or as many of one size as it likes.
    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit>;

    /// When there will be work even if nothing arrives.
    fn deadline(&self, now: Instant) -> Option<Instant>;

    /// Of a connection that it has. It is asked only in a run with a single one.
    fn congestion(&self) -> Option<Congestion> {
        None
    }

    /// A library that has sockets of its own may put those in place of a backend.
    fn open_datapath(&mut self, config: &Config) -> io::Result<Box<dyn Datapath>> {
        quicrig_datapath::open(config)
    }

    /// Sends one burst, and gives its size in bytes. A library that pushes its packets out, and
    /// cannot be asked for them, implements this and not `transmit`.
    fn send_burst(&mut self, datapath: &mut dyn Datapath, now: Instant) -> Result<usize> {
        event_loop::pull_burst(datapath, self, now)
    }
}

const UNSUPPORTED: u8 = 127;
const HOST_LACKS_SOMETHING: u8 = 69;

pub fn main<S: Stack>() -> ExitCode {
    exit_status::<S>().into()
}

/// Does all that [`main`] does, for a caller that wants the number.
pub fn exit_status<S: Stack>() -> u8 {
    run::<S>().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::Unsupported) => HOST_LACKS_SOMETHING,
            _ => 1,
        }
    })
}

fn run<S: Stack>() -> Result<u8> {
    let variables = Variables::from_process();
    let Some(options) = Options::from_variables(&variables)?.filter(S::supports) else {
        let name = variables.text("QUICRIG_TEST").or(variables.text("TESTCASE"));
        eprintln!("this endpoint does not support the test {}", name.unwrap_or_default());
        return Ok(UNSUPPORTED);
    };
    event_loop::prepare_process()?;
    gcm::allow(options.has_aes_instructions);
    if let Some(folder) = &options.qlog_dir {
        std::fs::create_dir_all(folder)?;
    }
    match options.role {
        _ if options.is_in_memory => memory::run::<S>(&options)?,
        Role::Client => client::run::<S>(&options)?,
        Role::Server => server::run::<S>(&options)?,
    }
    Ok(0)
}
