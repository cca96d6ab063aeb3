//! Whether the link kept to its model. No I/O.

use serde::Serialize;

/// A packet is late beyond this, or beyond the next share of the delay if that is more.
const LEAST_TOLERANCE_NS: u64 = 1_000_000;
const TOLERATED_SHARE_OF_DELAY: f64 = 0.1;
const MOST_LATE_SHARE: f64 = 0.02;
/// One pause of the host can hold up so many, however few there were in all.
const FEW_PACKETS: u64 = 20;

#[derive(Default)]
pub struct Fidelity {
    tolerance_ns: u64,
    packets: u64,
    late_packets: u64,
    total_lag_ns: u128,
    max_lag_ns: u64,
}

#[derive(Serialize)]
pub struct Finding {
    max_lag_ms: f64,
    mean_lag_ms: f64,
    late_share: f64,
    own_drops: u64,
    /// Empty if it kept to its model.
    unfaithful: String,
}

impl Fidelity {
    pub fn new(delay_ns: u64) -> Self {
        let of_delay = (TOLERATED_SHARE_OF_DELAY * delay_ns as f64) as u64;
        Self { tolerance_ns: LEAST_TOLERANCE_NS.max(of_delay), ..Self::default() }
    }

    pub fn note(&mut self, lag_ns: u64, packets: usize) {
        self.packets += packets as u64;
        self.late_packets += if lag_ns > self.tolerance_ns { packets as u64 } else { 0 };
        self.total_lag_ns += u128::from(lag_ns) * packets as u128;
        self.max_lag_ns = self.max_lag_ns.max(lag_ns);
    }

    /// `own_drops` are the frames that were lost although the model would have delivered them.
    pub fn finding(&self, own_drops: u64) -> Finding {
        let (packets, max_lag_ms) = (self.packets.max(1) as f64, self.max_lag_ns as f64 / 1e6);
        let late_share = self.late_packets as f64 / packets;
        let fault = if own_drops > 0 {
            format!("it lost {own_drops} frames that it was to deliver")
        } else if late_share > MOST_LATE_SHARE && self.late_packets > FEW_PACKETS {
            let (percent, tolerance_ms) = (100.0 * late_share, self.tolerance_ns as f64 / 1e6);
            format!(
                "{percent:.1}% of the packets were over {tolerance_ms} ms late, by up to \
                 {max_lag_ms:.1} ms"
            )
        } else {
            String::new()
        };
        let advice = if fault.is_empty() { "" } else { ". Lower `bandwidth`, or quieten the host" };
        let mean_lag_ms = self.total_lag_ns as f64 / packets / 1e6;
        Finding { max_lag_ms, mean_lag_ms, late_share, own_drops, unfaithful: fault + advice }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(delay_ms: u64, late_of_10_000: usize, own_drops: u64) -> String {
        let mut fidelity = Fidelity::new(delay_ms * 1_000_000);
        fidelity.note(1_000_000, 10_000 - late_of_10_000);
        fidelity.note(3_000_000, late_of_10_000);
        fidelity.finding(own_drops).unfaithful
    }

    #[test]
    fn a_few_packets_may_be_late_and_none_may_be_lost() {
        assert_eq!([fault(0, 200, 0), fault(30, 5000, 0)], ["", ""]);
        assert!(
            fault(10, 300, 0).starts_with("3.0% of the packets were over 1 ms late, by up to 3.0")
        );
        assert!(fault(10, 0, 1).starts_with("it lost 1 frames"));
    }
}
