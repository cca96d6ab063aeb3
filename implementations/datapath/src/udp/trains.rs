//! Groups consecutive datagrams into trains, each of which the kernel can segment in one go.

use std::time::{Duration, Instant};

use crate::{Ecn, Path, Transmit};

/// With its headers a train must stay under 64 KiB, or the kernel cuts it up early.
pub(super) const MAX_TRAIN_BYTES: usize = 65_000;
const MAX_TRAIN_DATAGRAMS: usize = 64;
/// A train leaves as one, so its last datagram is early by up to this much.
const MAX_EARLINESS: Duration = Duration::from_micros(50);

/// A run of datagrams in the arena, all `segment_len` long but for the last.
#[derive(Clone, Copy, Debug)]
pub(super) struct Train {
    pub path: Path,
    pub ecn: Ecn,
    pub start: usize,
    pub len: usize,
    pub segment_len: usize,
    pub datagrams: usize,
    pub due: Option<Instant>,
}

impl Train {
    fn accepts(&self, transmit: &Transmit, len: usize) -> bool {
        (1..=self.segment_len).contains(&len)
            && self.len == self.segment_len * self.datagrams
            && self.len + len <= MAX_TRAIN_BYTES
            && self.datagrams < MAX_TRAIN_DATAGRAMS
            && self.ecn == transmit.ecn
            && self.path == transmit.path
            && transmit.due <= self.due.map(|due| due + MAX_EARLINESS)
    }

    /// The same datagrams, each on its own.
    pub fn uncoupled(self) -> impl Iterator<Item = Train> {
        (0..self.datagrams).map(move |index| {
            let offset = index * self.segment_len;
            let len = self.segment_len.min(self.len - offset);
            Train { start: self.start + offset, len, datagrams: 1, ..self }
        })
    }
}

/// Adds what was written at `start`, directly behind the last train.
pub(super) fn append(trains: &mut Vec<Train>, start: usize, transmit: &Transmit, couple: bool) {
    let end = start + transmit.len;
    for start in (start..end).step_by(transmit.segment_len.max(1)) {
        let len = transmit.segment_len.min(end - start);
        match trains.last_mut() {
            Some(last) if couple && last.accepts(transmit, len) => {
                last.len += len;
                last.datagrams += 1;
            }
            _ => {
                let Transmit { path, ecn, due, .. } = *transmit;
                trains.push(Train { path, ecn, start, len, segment_len: len, datagrams: 1, due });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(port: u16) -> Path {
        Path { local: ([127, 0, 0, 1], 1).into(), peer: ([127, 0, 0, 1], port).into() }
    }

    fn trains_of(datagrams: &[(u16, usize)], couple: bool) -> Vec<Train> {
        let (mut trains, mut start) = (Vec::new(), 0);
        for &(port, len) in datagrams {
            append(&mut trains, start, &Transmit::single(path(port), len), couple);
            start += len;
        }
        trains
    }

    fn lengths(trains: impl IntoIterator<Item = Train>) -> Vec<usize> {
        trains.into_iter().map(|train| train.len).collect()
    }

    #[test]
    fn a_short_a_longer_or_a_differently_addressed_datagram_ends_a_train() {
        let datagrams = [(2, 100), (2, 100), (2, 40), (2, 40), (2, 100), (3, 100)];
        assert_eq!(lengths(trains_of(&datagrams, true)), [240, 40, 100, 100]);
        assert_eq!(trains_of(&datagrams, false).len(), 6);
    }

    #[test]
    fn a_train_keeps_within_the_kernels_limits() {
        assert_eq!(lengths(trains_of(&[(2, 10); 70], true)), [640, 60]);
        assert_eq!(lengths(trains_of(&[(2, 1472); 45], true)), [44 * 1472, 1472]);
    }

    #[test]
    fn a_datagram_that_is_due_much_later_starts_a_train() {
        let (mut trains, now) = (Vec::new(), Instant::now());
        for (index, after_us) in [0, 40, 80, 90].into_iter().enumerate() {
            let due = Some(now + Duration::from_micros(after_us));
            append(&mut trains, index * 9, &Transmit { due, ..Transmit::single(path(2), 9) }, true);
        }
        assert_eq!(lengths(trains), [18, 18]);
    }

    #[test]
    fn uncoupling_gives_back_the_datagrams() {
        let train = trains_of(&[(2, 100), (2, 100), (2, 40)], true)[0];
        assert_eq!(lengths(train.uncoupled()), [100, 100, 40]);
        assert_eq!(train.uncoupled().last().unwrap().start, 200);
    }
}
