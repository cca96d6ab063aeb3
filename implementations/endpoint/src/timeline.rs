//! When a server sent its bytes. On a link without counters, that checks the client's clock.

use std::time::{Duration, Instant};

const FIRST_STEP: Duration = Duration::from_millis(1);
/// The step doubles after so many readings, so a long transfer needs few more than a short one.
const READINGS_PER_STEP: usize = 256;

pub(crate) struct Timeline {
    began: Instant,
    /// The time since then, and the total so far.
    readings: Vec<(Duration, u64)>,
    /// Until then, a new total replaces the last reading.
    open_until: Duration,
    last_look: Duration,
}

impl Timeline {
    pub fn new(began: Instant) -> Self {
        let zero = Duration::ZERO;
        Self { began, readings: vec![(zero, 0)], open_until: zero, last_look: zero }
    }

    pub fn note(&mut self, now: Instant, total: u64) {
        let now = now - self.began;
        let last_look = std::mem::replace(&mut self.last_look, now);
        let step = FIRST_STEP * (1 << (self.readings.len() / READINGS_PER_STEP));
        let last = self.readings.last_mut().expect("it starts with one");
        if total == last.1 {
            return;
        }
        if now < self.open_until {
            *last = (now, total);
            return;
        }
        // The end of a quiet stretch shows when the next bytes began.
        if let quiet = (last_look, last.1)
            && last_look - last.0 >= step
        {
            self.readings.push(quiet);
        }
        self.readings.push((now, total));
        self.open_until = now + step;
    }

    /// Nanoseconds and bytes.
    pub fn readings(&self) -> Vec<(u64, u64)> {
        self.readings.iter().map(|&(time, total)| (time.as_nanos() as u64, total)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_transfer_keeps_its_very_start_and_end_in_few_readings() {
        let began = Instant::now();
        let mut timeline = Timeline::new(began);
        // Quiet for a second, ten minutes of sending, and quiet again.
        for ms in 1..=700_000_u64 {
            timeline.note(began + Duration::from_millis(ms), ms.clamp(1000, 601_000) - 1000);
        }
        let readings = timeline.readings();
        assert_eq!(readings[..3], [(0, 0), (1_000_000_000, 0), (1_001_000_000, 1)]);
        assert_eq!(readings.last(), Some(&(601_000_000_000, 600_000)));
        assert!(readings.len() < 3000 && readings.is_sorted());
    }
}
