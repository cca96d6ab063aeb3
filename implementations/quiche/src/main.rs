//! Cloudflare's quiche as an interop endpoint.

mod client;
mod connection;
mod handshake_gate;
mod responses;
mod server;

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use quicrig_endpoint::{Options, Role, Stack, TestCase, Www};

struct Quiche;

impl Stack for Quiche {
    type Client = client::QuicheClient;
    type Server = server::QuicheServer;

    fn supports(options: &Options) -> bool {
        match options.testcase {
            // BoringSSL offers every TLS 1.3 cipher suite, but accepts any of them.
            TestCase::ChaCha20 => options.role == Role::Server,
            TestCase::ConnectionMigration | TestCase::Ecn | TestCase::KeyUpdate | TestCase::V2 => {
                false
            }
            _ => true,
        }
    }

    fn client(options: &Options) -> Result<Self::Client> {
        client::QuicheClient::new(options)
    }

    fn server(options: &Options, www: Www, _preferred: &[SocketAddr]) -> Result<Self::Server> {
        server::QuicheServer::new(options, www)
    }
}

fn main() -> ExitCode {
    quicrig_endpoint::main::<Quiche>()
}
