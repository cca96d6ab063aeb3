//! Everything that an interop endpoint does apart from QUIC: upstream's environment contract,
//! serving and fetching files, the event loop and the report.
//!
//! An adapter implements [`Stack`] and calls [`main`].

mod client;
mod event_loop;
mod fetch;
mod knobs;
mod link;
mod memory;
mod observed;
mod options;
mod pacer;
mod report;
mod request;
mod server;
mod store;
mod timeline;
mod trust;
mod www;

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
pub use fetch::Fetch;
pub use knobs::Knobs;
pub use observed::{Fact, observe, observe_libcrypto};
pub use options::{Cipher, CongestionControl, Http, Options, Role, TestCase, Version};
pub use pacer::Pacer;
use quicrig_datapath::{Config, Datapath, Switch, Variables};
pub use quicrig_datapath::{Datagram, Ecn, Path, Transmit};
pub use report::count_retransmissions;
pub use request::RequestLine;
pub use server::SERVER_PORT;
pub use trust::{CRYPTO_ERROR, certificate_refusal};
pub use www::Www;

/// A QUIC library, seen as a machine that turns datagrams and time into datagrams.
pub trait Transport {
    fn receive(&mut self, datagram: Datagram<'_>, now: Instant);

    /// Runs timers and moves data between streams and files. Called once per burst.
    fn advance(&mut self, now: Instant) -> Result<()>;

    /// Writes one datagram into `buffer`, or as many of one size as it likes.
    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit>;

    /// When there will be work even if nothing arrives.
    fn deadline(&self, now: Instant) -> Option<Instant>;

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

pub trait Client: Transport {
    /// Opens a connection. It resumes the session of the one before if `fetch` says so.
    fn connect(&mut self, fetch: Fetch, path: Path) -> Result<()>;

    /// Gives the fetch back once it is complete and the connection's close has been sent.
    fn take_finished(&mut self) -> Option<Fetch>;

    /// Whether the library has accepted a Version Negotiation packet, and given up its version.
    fn was_refused_its_version(&self) -> bool;
}

pub trait Stack {
    type Client: Client;
    type Server: Transport;

    fn supports(options: &Options) -> bool;

    fn knobs(options: &Options) -> Knobs;

    /// It must verify the server's chain, dates and name against [`Options::AUTHORITY_FILE`].
    fn client(options: &Options) -> Result<Self::Client>;

    /// `preferred` holds the addresses to announce, in the migration test.
    fn server(options: &Options, www: Www, preferred: &[SocketAddr]) -> Result<Self::Server>;
}

const UNSUPPORTED: u8 = 127;
const HOST_LACKS_SOMETHING: u8 = 69;

pub fn main<S: Stack>() -> ExitCode {
    run::<S>().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::Unsupported) => HOST_LACKS_SOMETHING.into(),
            _ => ExitCode::FAILURE,
        }
    })
}

fn run<S: Stack>() -> Result<ExitCode> {
    let variables = Variables::from_process();
    let Some(options) = Options::from_variables(&variables)?.filter(S::supports) else {
        let name = variables.text("QUICRIG_TEST").or(variables.text("TESTCASE"));
        eprintln!("this endpoint does not support the test {}", name.unwrap_or_default());
        return Ok(UNSUPPORTED.into());
    };
    event_loop::prepare_process()?;
    if let Some(folder) = &options.qlog_dir {
        std::fs::create_dir_all(folder)?;
    }
    let is_in_memory = variables.or("QUICRIG_IN_MEMORY", Switch::Off)? == Switch::On;
    match options.role {
        _ if is_in_memory => memory::run::<S>(&options)?,
        Role::Client => client::run::<S>(&options)?,
        Role::Server => server::run::<S>(&options)?,
    }
    Ok(ExitCode::SUCCESS)
}
