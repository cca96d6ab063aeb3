//! The adapter for quiche and for its fork quiceh. `crate::library` holds what differs.

mod client;
mod connection;
mod handshake_gate;
mod reader;
mod responses;
mod retired_ids;
mod server;

use std::net::SocketAddr;

use anyhow::Result;
use quicrig_endpoint::{Ecn, Knobs, Options, Role, Stack, TestCase, Www};

pub use self::reader::CopyingReader;

pub struct Quiche;

impl Stack for Quiche {
    type Client = client::QuicheClient;
    type Server = server::QuicheServer;

    fn supports(options: &Options) -> bool {
        match options.testcase {
            _ if options.ecn() != Ecn::NotEct => false,
            // The TLS library offers every TLS 1.3 cipher suite, but accepts any of them.
            TestCase::ChaCha20 => options.role == Role::Server,
            TestCase::ConnectionMigration | TestCase::Ecn | TestCase::KeyUpdate | TestCase::V2 => {
                false
            }
            _ => true,
        }
    }

    fn knobs(options: &Options) -> Knobs {
        crate::library::knobs(options)
    }

    fn client(options: &Options) -> Result<Self::Client> {
        client::QuicheClient::new(options)
    }

    fn server(options: &Options, www: Www, _preferred: &[SocketAddr]) -> Result<Self::Server> {
        server::QuicheServer::new(options, www)
    }
}
