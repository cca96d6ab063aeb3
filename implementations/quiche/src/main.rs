//! Cloudflare's quiche as an interop endpoint.

mod adapter;
mod library;

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<adapter::Quiche>()
}
