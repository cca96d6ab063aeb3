//! quiceh, the fork of quiche that also speaks VReverso, as an interop endpoint.

// quiche borrows its configuration mutably where quiceh does not.
#[allow(clippy::unnecessary_mut_passed)]
#[path = "../../quiche/src/adapter/mod.rs"]
mod adapter;
#[path = "../../endpoint/src/evp_aead.rs"]
mod evp_aead;
mod library;
mod reader;
mod tls;

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<adapter::Quiche>()
}
