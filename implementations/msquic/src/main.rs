//! MsQuic as an interop endpoint, on one thread.
//!
//! On kernel sockets MsQuic uses its own datapath (`sockets`), and otherwise ours (`bypass`).

mod address;
mod api;
mod bypass;
mod configuration;
mod connection;
mod engine;
mod facts;
mod keylog;
mod protection;
mod socket_buffers;
mod sockets;
mod stream;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<engine::MsQuic>()
}
