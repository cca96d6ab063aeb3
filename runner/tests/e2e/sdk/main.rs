//! A Rust stack that serves nothing, and so needs no QUIC library to be built.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Result, bail};
use quicrig_endpoint::*;

struct Deaf;

impl Stack for Deaf {
    fn supports(options: &Options) -> bool {
        options.role == Role::Server
    }

    fn new(_: &Options, _: Workload, _: &[SocketAddr]) -> Result<Self> {
        Ok(Self)
    }

    fn connect(&mut self, _: ConnectionKey, _: &Dial<'_>) -> Result<()> {
        bail!("it is no client")
    }

    fn open(&mut self, _: ConnectionKey, _: Stream, _: Message) -> Result<()> {
        bail!("it is no client")
    }

    fn close(&mut self, _: ConnectionKey) -> bool {
        true
    }

    fn receive(&mut self, _: Datagram<'_>, _: Instant) {}

    fn advance(&mut self, _: Instant) {}

    fn transmit(&mut self, _: &mut [u8], _: Instant) -> Option<Transmit> {
        None
    }

    fn deadline(&self, _: Instant) -> Option<Instant> {
        None
    }
}

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<Deaf>()
}
