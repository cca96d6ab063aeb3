//! The spacing of outgoing frames, for links on which nothing can capture.

use std::collections::BTreeMap;
use std::time::Instant;

/// How many frames followed the one before by so many nanoseconds, to two significant digits.
pub type Gaps = BTreeMap<u64, u64>;

#[derive(Default)]
pub struct Departures {
    last: Option<Instant>,
    gaps: Gaps,
}

impl Departures {
    /// Frames that are handed to the driver together have no gap between them.
    pub fn record(&mut self, frames: usize, now: Instant) {
        if frames == 0 {
            return;
        }
        if let Some(last) = self.last.replace(now) {
            *self.gaps.entry(rounded((now - last).as_nanos() as u64)).or_default() += 1;
        }
        if frames > 1 {
            *self.gaps.entry(0).or_default() += frames as u64 - 1;
        }
    }

    pub fn gaps(&self) -> &Gaps {
        &self.gaps
    }
}

fn rounded(ns: u64) -> u64 {
    let unit = 10_u64.pow(ns.checked_ilog10().unwrap_or(0).saturating_sub(1));
    (ns + unit / 2) / unit * unit
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn every_frame_but_the_first_has_a_gap() {
        let (mut departures, start) = (Departures::default(), Instant::now());
        for (frames, at_ns) in [(32, 0), (0, 5), (1, 12_345), (2, 12_352)] {
            departures.record(frames, start + Duration::from_nanos(at_ns));
        }
        assert_eq!(departures.gaps(), &Gaps::from([(0, 32), (7, 1), (12_000, 1)]));
    }
}
