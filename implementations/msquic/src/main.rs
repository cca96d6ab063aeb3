//! MsQuic as an interop endpoint, on one thread.
//!
//! On kernel sockets MsQuic uses its own datapath (`sockets`), and otherwise ours (`bypass`).

mod address;
mod api;
mod bypass;
mod client;
mod configuration;
mod engine;
mod facts;
mod keylog;
mod progress;
mod server;
mod socket_buffers;
mod sockets;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use quicrig_endpoint::{CongestionControl, Http, Knobs, Options, Stack, TestCase, Www};

use crate::engine::Engine;

struct MsQuic;

impl Stack for MsQuic {
    type Client = Engine<client::Downloads>;
    type Server = Engine<server::Listener>;

    fn supports(options: &Options) -> bool {
        options.http == Http::V09
            && options.congestion_control != CongestionControl::Reno
            // MsQuic neither announces a preferred address nor moves to one.
            && options.testcase != TestCase::ConnectionMigration
    }

    fn knobs(options: &Options) -> Knobs {
        let is_bbr = options.congestion_control == CongestionControl::Bbr;
        Knobs {
            cc_version: if is_bbr { "bbr1" } else { options.congestion_control.word() },
            initial_window_packets: 10,
            initial_rtt_ms: 333,
            pacing: "above-1ms-rtt",
            has_ack_frequency: true,
            largest_window_bytes: options.window_bytes,
            probes_mtu: true,
        }
    }

    fn client(options: &Options) -> Result<Self::Client> {
        Engine::new(options, |configuration| client::Downloads::new(options, configuration))
    }

    fn server(options: &Options, www: Www, _preferred: &[SocketAddr]) -> Result<Self::Server> {
        Engine::new(options, |configuration| server::Listener::start(options, configuration, www))
    }
}

fn main() -> ExitCode {
    quicrig_endpoint::main::<MsQuic>()
}
