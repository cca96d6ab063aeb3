//! CoDel (RFC 8289), with its usual target and interval.

use crate::bottleneck::Time;

const TARGET_NS: u64 = 5_000_000;
const INTERVAL_NS: u64 = 100_000_000;
/// Within so many intervals of the last signal, its rate is taken up again.
const MEMORY_INTERVALS: u64 = 16;

#[derive(Default)]
pub struct CoDel {
    /// Since when every packet has waited for the target or longer.
    above_since: Option<Time>,
    is_signalling: bool,
    next_signal: Time,
    count: u64,
    count_at_start: u64,
}

impl CoDel {
    /// Whether to drop or mark the packet that reaches the head of the queue at `now`.
    pub fn signals(&mut self, now: Time, waited_ns: u64) -> bool {
        if waited_ns < TARGET_NS {
            (self.above_since, self.is_signalling) = (None, false);
            return false;
        }
        let first_signal = *self.above_since.get_or_insert(now) + INTERVAL_NS;
        if now < if self.is_signalling { self.next_signal } else { first_signal } {
            return false;
        }
        if self.is_signalling {
            self.count += 1;
        } else {
            let is_recent = now < self.next_signal + MEMORY_INTERVALS * INTERVAL_NS;
            self.count = if is_recent { (self.count - self.count_at_start).max(1) } else { 1 };
            (self.count_at_start, self.next_signal, self.is_signalling) = (self.count, now, true);
        }
        self.next_signal += (INTERVAL_NS as f64 / (self.count as f64).sqrt()) as u64;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which it signals, with one packet in each.
    fn signals(until_ms: u64, wait_ms: impl Fn(u64) -> u64) -> Vec<u64> {
        let mut codel = CoDel::default();
        (0..until_ms).filter(|&ms| codel.signals(ms * 1_000_000, wait_ms(ms) * 1_000_000)).collect()
    }

    #[test]
    fn signals_begin_after_an_interval_and_close_in_by_the_square_root() {
        assert_eq!(signals(400, |_| 5), [100, 200, 271, 329, 379]);
        assert_eq!(signals(400, |_| 4), [0; 0]);
        assert_eq!(signals(400, |ms| if ms % 90 == 0 { 0 } else { 50 }), [0; 0]);
    }

    #[test]
    fn a_queue_that_returns_soon_meets_the_earlier_rate_and_a_later_one_does_not() {
        let after =
            |back_ms| signals(back_ms + 220, |ms| 9 * u64::from(!(400..back_ms).contains(&ms)));
        assert_eq!(after(500)[5..], [600, 650, 695]);
        assert_eq!(after(5000)[5..], [5100, 5200]);
    }
}
