//! Keeps to the departure times of a library that leaves pacing to its caller.

use std::time::{Duration, Instant};

use quicrig_datapath::{Backend, Switch};

use crate::{Options, Transmit};

/// What is due within this time leaves at once. A sleep is no more exact than that.
const BURST: Duration = Duration::from_micros(100);

/// One for each connection. It holds the first datagram that is early, and asks for no more.
pub struct Pacer {
    /// With `txtime`, the kernel waits for us.
    is_delegated: bool,
    held: Option<(Transmit, Vec<u8>)>,
}

impl Pacer {
    pub fn new(options: &Options) -> Self {
        let backend = &options.datapath.backend;
        let is_delegated = matches!(backend, Backend::Udp(udp) if udp.txtime == Switch::On);
        Self { is_delegated, held: None }
    }

    pub fn transmit(
        &mut self,
        buffer: &mut [u8],
        now: Instant,
        library: impl FnOnce(&mut [u8]) -> Option<Transmit>,
    ) -> Option<Transmit> {
        if self.held.is_some() {
            let (transmit, bytes) = self.held.take_if(|(held, _)| held.due <= Some(now))?;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            return Some(transmit);
        }
        let transmit = library(buffer)?;
        // The library reads the clock itself, and `now` may be a whole burst old.
        let is_early = |due| due > now + BURST && due > Instant::now() + BURST;
        if self.is_delegated || !transmit.due.is_some_and(is_early) {
            return Some(transmit);
        }
        self.held = Some((transmit, buffer[..transmit.len].to_vec()));
        None
    }

    /// When the datagram that it holds is to leave.
    pub fn deadline(&self) -> Option<Instant> {
        self.held.as_ref()?.0.due
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Path;

    fn pacer(txtime: &str) -> Pacer {
        let pairs = [("TESTCASE", "transfer"), ("ROLE", "server"), ("QUICRIG_TXTIME", txtime)];
        Pacer::new(&Options::from_variables(&pairs.into_iter().collect()).unwrap().unwrap())
    }

    fn sending_at(due: Instant) -> impl FnOnce(&mut [u8]) -> Option<Transmit> {
        let address = "192.0.2.1:443".parse().unwrap();
        move |buffer| {
            buffer[..3].copy_from_slice(b"abc");
            let transmit = Transmit::single(Path { local: address, peer: address }, 3);
            Some(Transmit { due: Some(due), ..transmit })
        }
    }

    #[test]
    fn an_early_datagram_waits_and_nothing_overtakes_it() {
        let (mut pacer, mut buffer, now) = (pacer("off"), [0; 8], Instant::now());
        let due = now + Duration::from_secs(60);
        assert!(pacer.transmit(&mut buffer, now, sending_at(now)).is_some());
        assert!(pacer.transmit(&mut buffer, now, sending_at(due)).is_none());
        buffer.fill(0);
        assert!(pacer.transmit(&mut buffer, now, sending_at(now)).is_none());
        assert_eq!(pacer.deadline(), Some(due));
        let transmit = pacer.transmit(&mut buffer, due, |_| unreachable!()).unwrap();
        assert_eq!((&buffer[..transmit.len], pacer.deadline()), (&b"abc"[..], None));
    }

    #[test]
    fn with_txtime_the_kernel_gets_it_at_once() {
        let (now, due) = (Instant::now(), Instant::now() + Duration::from_secs(60));
        let transmit = pacer("on").transmit(&mut [0; 8], now, sending_at(due));
        assert_eq!(transmit.unwrap().due, Some(due));
    }
}
