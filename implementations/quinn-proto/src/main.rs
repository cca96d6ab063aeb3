//! quinn's state machine, quinn-proto, as an interop endpoint.

mod configuration;
mod engine;
mod protection;
mod session;
mod tls;

fn main() -> std::process::ExitCode {
    quicrig_endpoint::main::<engine::Quinn>()
}
