//! Keeps a burst of handshakes from holding up each other's answers.
//!
//! A handshake costs as much as a thousand other packets. If a whole burst of them were read before
//! any was answered, the two sides would only ever work in turns.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::{Datagram, Ecn, Path};

/// After this much work on a burst, its further handshakes wait until we have sent.
const PATIENCE: Duration = Duration::from_micros(100);
const LONG_HEADER: u8 = 0x80;

/// The rest of a burst, in its order.
#[derive(Default)]
pub(crate) struct Backlog(VecDeque<(Path, Ecn, Vec<u8>)>);

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the datagram if it is to be read at once. The work on its burst began at `began`.
    #[inline]
    pub fn admit<'a>(&mut self, datagram: Datagram<'a>, began: Instant) -> Option<Datagram<'a>> {
        if self.is_empty() && !must_wait(datagram.payload, began) {
            return Some(datagram);
        }
        self.0.push_back((datagram.path, datagram.ecn, datagram.payload.to_vec()));
        None
    }

    /// Delivers at least one datagram, and returns how many.
    pub fn work_off(&mut self, mut deliver: impl FnMut(Datagram<'_>, Instant)) -> usize {
        let (began, mut count) = (Instant::now(), 0);
        while let Some((path, ecn, mut payload)) =
            self.0.pop_front_if(|(.., payload)| count == 0 || !must_wait(payload, began))
        {
            deliver(Datagram { path, ecn, payload: &mut payload }, began);
            count += 1;
        }
        count
    }
}

fn must_wait(payload: &[u8], began: Instant) -> bool {
    payload.first().is_some_and(|first| first & LONG_HEADER != 0) && began.elapsed() > PATIENCE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_handshake_waits_with_all_that_follows_it() {
        let address = "192.0.2.1:443".parse().unwrap();
        let (path, ecn) = (Path { local: address, peer: address }, Ecn::NotEct);
        let (mut backlog, long_ago) = (Backlog::default(), Instant::now() - 2 * PATIENCE);
        let admitted = [0x40, 0xc1, 0x42, 0xc3].map(|first| {
            backlog.admit(Datagram { path, ecn, payload: &mut [first] }, long_ago).is_some()
        });
        assert_eq!(admitted, [true, false, false, false]);
        let turns = [(); 2].map(|()| {
            let mut firsts = vec![];
            backlog.work_off(|datagram, _| {
                firsts.push(datagram.payload[0]);
                std::thread::sleep(2 * PATIENCE);
            });
            firsts
        });
        assert_eq!((turns, backlog.is_empty()), ([vec![0xc1, 0x42], vec![0xc3]], true));
    }
}
