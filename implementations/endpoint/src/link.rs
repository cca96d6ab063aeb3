//! Waits for a card's link. A card may reset when a datapath takes it, and a switch may then block
//! its port for half a minute, so only an answer from the server tells that the link is back.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_datapath::Datapath;

use crate::{Path, Transmit, event_loop};

/// The runner's own probe: a long header with a version that earns Version Negotiation.
const PROBE_START: &[u8] = b"\xc0WAIT";
const PROBE_LEN: usize = 1207;
const PROBE_PERIOD: Duration = Duration::from_millis(50);

pub(crate) fn await_server(
    datapath: &mut dyn Datapath,
    path: Path,
    patience: Duration,
) -> Result<()> {
    let deadline = Instant::now() + patience;
    while discard_answers(datapath)? == 0 {
        ensure!(!event_loop::is_stop_requested(), "stopped while waiting for the link");
        if Instant::now() > deadline {
            let message = format!("the link did not come back in {patience:?} after its reset");
            return Err(io::Error::new(io::ErrorKind::Unsupported, message).into());
        }
        if let Some(room) = datapath.lend() {
            room[..PROBE_LEN].fill(0);
            room[..PROBE_START.len()].copy_from_slice(PROBE_START);
            datapath.commit(Transmit::single(path, PROBE_LEN))?;
        }
        datapath.flush()?;
        std::thread::sleep(PROBE_PERIOD);
    }
    Ok(())
}

/// Returns how many there were. The library is never to see one.
pub(crate) fn discard_answers(datapath: &mut dyn Datapath) -> io::Result<usize> {
    let mut discarded = 0;
    while let count @ 1.. = datapath.receive(&mut |_| ())? {
        discarded += count;
    }
    Ok(discarded)
}
