//! What the loop has done so far, and how busy it was while requests made headway.

use std::time::{Duration, Instant, SystemTime};

use crate::congestion::CongestionLog;
use crate::timeline::Timeline;

pub(crate) struct Activity {
    /// The wall clock at the loop's start, by which the runner finds a workload's times.
    pub launch: SystemTime,
    /// The time of the turns that moved a datagram.
    pub busy: Duration,
    pub sent: Timeline,
    pub congestion: Option<CongestionLog>,
    progress: u64,
    /// The time and `busy` at the first headway, and at the last.
    headway: Option<[(Instant, Duration); 2]>,
}

impl Activity {
    pub fn new(now: Instant, logs_congestion: bool) -> Self {
        let (launch, sent) = (SystemTime::now(), Timeline::new(now));
        let congestion = logs_congestion.then(|| CongestionLog::new(now));
        Self { launch, busy: Duration::ZERO, sent, congestion, progress: 0, headway: None }
    }

    pub fn note_progress(&mut self, now: Instant, progress: u64) {
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.headway.get_or_insert([(now, self.busy); 2])[1] = (now, self.busy);
        }
    }

    /// From the first headway to the last, and the busy part of that. Handshakes that only
    /// prepared the measurement lie outside it.
    pub fn span(&self) -> (Duration, Duration) {
        self.headway.map(|[first, last]| (last.0 - first.0, last.1 - first.1)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_span_leaves_out_what_came_before_and_after() {
        let (began, second) = (Instant::now(), Duration::from_secs(1));
        let mut activity = Activity::new(began, false);
        for (seconds, progress) in (0..).zip([0, 0, 1, 2, 2, 5, 5]) {
            activity.busy += second / 2;
            activity.note_progress(began + second * seconds, progress);
        }
        assert_eq!(activity.span(), (second * 3, second * 3 / 2));
    }
}
