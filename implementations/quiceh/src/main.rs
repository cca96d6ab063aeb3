//! quiceh, the fork of quiche that also speaks VReverso, as an interop endpoint.

#[path = "../../quiche/src/adapter/mod.rs"]
mod adapter;
mod library;
mod reader;

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<adapter::Quiche>()
}
