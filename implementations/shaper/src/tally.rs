//! What became of one direction's packets, over time. No I/O.

use serde::Serialize;

use crate::bottleneck::{Fate, Time};

const FIRST_STEP_NS: u64 = 1_000_000;
/// Beyond this many, each two steps become one.
const MAX_STEPS: usize = 2048;

/// Bytes count when they are due, and all else when the packet arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Step {
    pub forwarded: u64,
    pub queue_drops: u64,
    pub aqm_drops: u64,
    /// By random loss.
    pub dropped: u64,
    pub marked: u64,
    /// Of all the forwarded packets together.
    pub waited_ns: u64,
    /// The payload of UDP or TCP.
    pub bytes: u64,
    pub competitor_bytes: u64,
}

impl Step {
    fn plus(self, other: &Self) -> Self {
        Self {
            forwarded: self.forwarded + other.forwarded,
            queue_drops: self.queue_drops + other.queue_drops,
            aqm_drops: self.aqm_drops + other.aqm_drops,
            dropped: self.dropped + other.dropped,
            marked: self.marked + other.marked,
            waited_ns: self.waited_ns + other.waited_ns,
            bytes: self.bytes + other.bytes,
            competitor_bytes: self.competitor_bytes + other.competitor_bytes,
        }
    }
}

#[derive(Serialize)]
pub struct Tally {
    step_ns: u64,
    steps: Vec<Step>,
}

impl Default for Tally {
    fn default() -> Self {
        Self { step_ns: FIRST_STEP_NS, steps: Vec::with_capacity(MAX_STEPS) }
    }
}

impl Tally {
    pub fn note(&mut self, arrival: Time, fate: Fate, payload_len: usize, is_competitor: bool) {
        let step = self.at(arrival);
        match fate {
            Fate::Overflowed => step.queue_drops += 1,
            Fate::DroppedByAqm => step.aqm_drops += 1,
            Fate::Lost => step.dropped += 1,
            Fate::Delivered { due, waited_ns, is_marked } => {
                step.forwarded += 1;
                step.marked += u64::from(is_marked);
                step.waited_ns += waited_ns;
                let step = self.at(due);
                let bytes =
                    if is_competitor { &mut step.competitor_bytes } else { &mut step.bytes };
                *bytes += payload_len as u64;
            }
        }
    }

    pub fn totals(&self) -> Step {
        self.steps.iter().fold(Step::default(), Step::plus)
    }

    fn at(&mut self, time: Time) -> &mut Step {
        while time >= self.step_ns * MAX_STEPS as u64 {
            let joined = |pair: &[Step]| pair.iter().fold(Step::default(), Step::plus);
            self.steps = self.steps.chunks(2).map(joined).collect();
            self.step_ns *= 2;
        }
        let index = (time / self.step_ns) as usize;
        if index >= self.steps.len() {
            self.steps.resize(index + 1, Step::default());
        }
        &mut self.steps[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_fits_the_steps_and_nothing_is_lost_or_moved() {
        let (mut tally, second) = (Tally::default(), 1_000_000_000);
        for arrival in (0..3600).map(|seconds| seconds * second) {
            let due = arrival + 10 * second;
            tally.note(arrival, Fate::Delivered { due, waited_ns: 3, is_marked: false }, 5, false);
        }
        tally.note(1000 * second, Fate::Lost, 5, true);
        let totals = Step {
            forwarded: 3600,
            dropped: 1,
            waited_ns: 10_800,
            bytes: 18_000,
            ..Step::default()
        };
        assert_eq!((tally.totals(), tally.step_ns), (totals, 2_048_000_000));
        assert_eq!(tally.steps.iter().position(|step| step.dropped > 0), Some(488));
        assert_eq!(tally.steps.iter().position(|step| step.bytes > 0), Some(4));
    }
}
