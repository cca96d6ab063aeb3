//! picoquic as an interop endpoint.

mod client;
mod clock;
mod engine;
mod handshake;
mod http3;
mod server;
mod train;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use quicrig_endpoint::{CongestionControl, Knobs, Options, Stack, Www};

use crate::engine::Engine;

struct Picoquic;

impl Stack for Picoquic {
    type Client = Engine<client::Downloads>;
    type Server = Engine<server::Responses>;

    fn supports(_options: &Options) -> bool {
        true
    }

    fn knobs(options: &Options) -> Knobs {
        let is_bbr = options.congestion_control == CongestionControl::Bbr;
        Knobs {
            cc_version: if is_bbr { "bbr3" } else { options.congestion_control.word() },
            initial_window_packets: 10,
            initial_rtt_ms: 250,
            pacing: "trains",
            has_ack_frequency: true,
            largest_window_bytes: options.window_bytes,
            probes_mtu: true,
        }
    }

    fn client(options: &Options) -> Result<Self::Client> {
        Engine::new(options, client::Downloads::new(options), &[])
    }

    fn server(options: &Options, www: Www, preferred: &[SocketAddr]) -> Result<Self::Server> {
        Engine::new(options, server::Responses::new(options.http, www), preferred)
    }
}

fn main() -> ExitCode {
    quicrig_endpoint::main::<Picoquic>()
}
