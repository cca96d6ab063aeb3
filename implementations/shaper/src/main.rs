//! A wide-area link between pairs of interfaces. docs/wide-area.md describes it.
//!
//! Its one argument is an [`Order`] in JSON. It prints `ready`, forwards frames until SIGTERM, and
//! then writes its report.

mod bottleneck;
mod codel;
mod fidelity;
mod forwarder;
mod frame;
mod line;
mod tally;
mod wire;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::bottleneck::Shape;
use crate::forwarder::Forwarder;

/// The shortest that Linux grants.
const TIME_SLICE_NS: u64 = 100_000;

#[derive(Deserialize)]
struct Order {
    shape: Shape,
    seed: u64,
    /// All of them share the one bottleneck of each direction.
    pairs: Vec<Pair>,
    report: PathBuf,
}

/// The interfaces that lead to the two ends of a flow.
#[derive(Deserialize)]
struct Pair {
    server: String,
    client: String,
    is_competitor: bool,
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let order = std::env::args().nth(1).context("usage: quicrig-shaper ORDER")?;
    let order: Order = serde_json::from_str(&order).context("cannot read the order")?;
    let is_stopped = Arc::default();
    signal_hook::flag::register(libc::SIGTERM, Arc::clone(&is_stopped))?;
    wake_promptly();
    let mut forwarder = Forwarder::new(&order)?;
    println!("ready");
    forwarder.run(&is_stopped)?;
    let mut report = forwarder.report()?;
    (report["format"], report["seed"]) = (1.into(), order.seed.into());
    std::fs::write(&order.report, format!("{report}\n")).context("cannot write the report")
}

/// From Linux 6.12 on, a task with a short slice takes a shared core as soon as it wakes. Where
/// these two have no effect, the report's lateness shows what that costs.
fn wake_promptly() {
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_runtime: TIME_SLICE_NS,
        // SAFETY: zeros ask for the normal policy.
        ..unsafe { std::mem::zeroed() }
    };
    // SAFETY: the structure outlives the first call, and the second takes plain numbers.
    unsafe {
        libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong);
    }
}
