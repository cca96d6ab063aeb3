//! Cloudflare's quiche as an interop endpoint.

mod adapter;
#[path = "../../endpoint/src/evp_aead.rs"]
mod evp_aead;
mod library;

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<adapter::Quiche>()
}
