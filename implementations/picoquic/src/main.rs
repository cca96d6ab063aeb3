//! picoquic as an interop endpoint.

mod clock;
mod configuration;
mod connection;
mod engine;
mod handshake;
mod http3;
mod protection;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<engine::Picoquic>()
}
