//! A sender's congestion window and round-trip time, as they change.

use std::time::{Duration, Instant};

const FIRST_STEP: Duration = Duration::from_millis(2);
/// At this many readings, every other one goes and the step doubles.
const MAX_READINGS: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub struct Congestion {
    pub window_bytes: u64,
    pub smoothed_rtt: Duration,
}

pub(crate) struct CongestionLog {
    began: Instant,
    step: Duration,
    next: Instant,
    /// Nanoseconds since then, the window, and the round-trip time in nanoseconds.
    pub readings: Vec<[u64; 3]>,
}

impl CongestionLog {
    pub fn new(began: Instant) -> Self {
        Self { began, step: FIRST_STEP, next: began, readings: Vec::new() }
    }

    /// Asks only if a reading is due.
    pub fn note(&mut self, now: Instant, ask: impl FnOnce() -> Option<Congestion>) {
        if now < self.next {
            return;
        }
        self.next = now + self.step;
        let Some(Congestion { window_bytes, smoothed_rtt }) = ask() else { return };
        let [time, rtt] = [now - self.began, smoothed_rtt].map(|time| time.as_nanos() as u64);
        self.readings.push([time, window_bytes, rtt]);
        if self.readings.len() == MAX_READINGS {
            self.readings = self.readings.iter().copied().step_by(2).collect();
            self.step *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_connection_is_read_evenly_and_a_bounded_number_of_times() {
        let began = Instant::now();
        let mut log = CongestionLog::new(began);
        for ms in 0..100_000 {
            let congestion = Congestion { window_bytes: ms, smoothed_rtt: Duration::from_nanos(7) };
            log.note(began + Duration::from_millis(ms), || (ms >= 1000).then_some(congestion));
        }
        assert_eq!(log.readings[..2], [[1_000_000_000, 1000, 7], [1_064_000_000, 1064, 7]]);
        assert!(log.readings.windows(2).all(|pair| pair[1][1] - pair[0][1] == 64));
    }
}
