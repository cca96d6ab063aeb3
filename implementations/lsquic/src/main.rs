//! LiteSpeed's LSQUIC as an interop endpoint.

mod callbacks;
mod client;
mod downloads;
mod engine;
mod handshake;
mod outbox;
mod server;
mod settings;
mod statistics;
mod stream;
mod tls;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

use std::env;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use quicrig_endpoint::{Knobs, Options, Role, Stack, TestCase, Www};

use crate::engine::Engine;

struct Lsquic;

impl Stack for Lsquic {
    type Client = client::LsquicClient;
    type Server = Engine<server::Responses>;

    fn supports(options: &Options) -> bool {
        match options.testcase {
            // BoringSSL offers every TLS 1.3 cipher suite, and LSQUIC only follows a key update.
            TestCase::ChaCha20 | TestCase::KeyUpdate if options.role == Role::Client => false,
            _ => settings::new(options, &[]).inspect_err(|lack| eprintln!("{lack}")).is_ok(),
        }
    }

    fn knobs(options: &Options) -> Knobs {
        settings::knobs(options)
    }

    fn client(options: &Options) -> Result<Self::Client> {
        client::LsquicClient::new(options)
    }

    fn server(options: &Options, www: Www, preferred: &[SocketAddr]) -> Result<Self::Server> {
        Engine::new(options, server::Responses::new(options.http, www), preferred)
    }
}

fn main() -> ExitCode {
    // LSQUIC takes this from the environment alone.
    if env::var_os("TESTCASE").is_some_and(|name| name == TestCase::Retry.word()) {
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var("LSQUIC_FORCE_RETRY", "1") };
    }
    quicrig_endpoint::main::<Lsquic>()
}
