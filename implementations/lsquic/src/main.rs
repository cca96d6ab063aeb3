//! LiteSpeed's LSQUIC as an interop endpoint.

mod callbacks;
mod clock;
mod engine;
#[path = "../../endpoint/src/evp_aead.rs"]
mod evp_aead;
mod exchange;
mod handshake;
mod outbox;
mod settings;
mod statistics;
mod stream;
mod tls;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

use std::env;
use std::process::ExitCode;

use quicrig_endpoint::TestCase;

fn main() -> ExitCode {
    // LSQUIC takes this from the environment alone.
    if env::var_os("TESTCASE").is_some_and(|name| name == TestCase::Retry.word()) {
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var("LSQUIC_FORCE_RETRY", "1") };
    }
    quicrig_endpoint::main::<engine::Lsquic>()
}
