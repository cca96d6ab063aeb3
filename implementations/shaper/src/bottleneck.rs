//! The model of one direction: a queue, a transmitter and a wire. It reads no clock.
//!
//! The queue is first in, first out, so all that will happen to a packet is known as it arrives.

use serde::Deserialize;

use crate::codel::CoDel;

/// Nanoseconds since the link began.
pub type Time = u64;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Aqm {
    TailDrop,
    CoDel,
    /// CoDel, with a mark in place of a drop for the packets that allow one.
    Ecn,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Shape {
    pub delay_ns: u64,
    pub bandwidth_bps: u64,
    /// It includes what is left of the packet that is being transmitted.
    pub queue_bytes: u64,
    /// The share of the packets that are lost on the wire, after they have taken their time on it.
    pub loss: f64,
    pub aqm: Aqm,
}

impl Shape {
    /// The most that the queue and the wire hold together.
    pub fn held_bytes(&self) -> usize {
        self.bytes_in(self.delay_ns) + self.queue_bytes as usize
    }

    pub fn bytes_in(&self, time_ns: u64) -> usize {
        (time_ns as f64 / self.ns_per_byte()) as usize
    }

    fn ns_per_byte(&self) -> f64 {
        8e9 / self.bandwidth_bps as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// The queue had no room.
    Overflowed,
    DroppedByAqm,
    Lost,
    Delivered {
        due: Time,
        waited_ns: u64,
        is_marked: bool,
    },
}

pub struct Bottleneck {
    shape: Shape,
    random: fastrand::Rng,
    codel: CoDel,
    latest_arrival: Time,
    /// When the transmitter will have sent all that it has. A packet lasts no whole nanoseconds.
    free_at: f64,
    pub peak_queue_bytes: u64,
}

impl Bottleneck {
    pub fn new(shape: Shape, seed: u64) -> Self {
        let (random, codel) = (fastrand::Rng::with_seed(seed), CoDel::default());
        Self { shape, random, codel, latest_arrival: 0, free_at: 0.0, peak_queue_bytes: 0 }
    }

    pub fn admit(&mut self, arrival: Time, bytes: usize, takes_mark: bool) -> Fate {
        // Two cores may stamp their packets in another order than they hand them in.
        self.latest_arrival = self.latest_arrival.max(arrival);
        let (arrival, ns_per_byte) = (self.latest_arrival as f64, self.shape.ns_per_byte());
        let start = self.free_at.max(arrival);
        let (waited_ns, ahead_bytes) = ((start - arrival) as u64, (start - arrival) / ns_per_byte);
        let queued_bytes = (ahead_bytes + 0.5) as u64 + bytes as u64;
        if queued_bytes > self.shape.queue_bytes {
            return Fate::Overflowed;
        }
        // On a slow link one packet alone outlasts CoDel's target, and that is no standing queue.
        let standing_ns = if ahead_bytes > bytes as f64 { waited_ns } else { 0 };
        let is_signalled =
            self.shape.aqm != Aqm::TailDrop && self.codel.signals(start as Time, standing_ns);
        if is_signalled && !(takes_mark && self.shape.aqm == Aqm::Ecn) {
            return Fate::DroppedByAqm;
        }
        self.peak_queue_bytes = self.peak_queue_bytes.max(queued_bytes);
        self.free_at = start + bytes as f64 * ns_per_byte;
        if self.random.f64() < self.shape.loss {
            return Fate::Lost;
        }
        let due = self.free_at as Time + self.shape.delay_ns;
        Fate::Delivered { due, waited_ns, is_marked: is_signalled }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    /// A packet of 1,250 bytes lasts 10 µs on it.
    pub const GIGABIT: Shape = Shape {
        delay_ns: 10 * MS,
        bandwidth_bps: 1_000_000_000,
        queue_bytes: 2_500_000,
        loss: 0.0,
        aqm: Aqm::TailDrop,
    };

    fn any_shape(random: &mut fastrand::Rng) -> Shape {
        Shape {
            delay_ns: random.u64(0..200 * MS),
            bandwidth_bps: 10_f64.powf(5.0 + 5.4 * random.f64()) as u64,
            queue_bytes: random.u64(1514..2_000_000),
            ..GIGABIT
        }
    }

    /// Arrivals and sizes, in bursts, at about `load` times the link's rate.
    fn traffic(random: &mut fastrand::Rng, shape: Shape, load: f64) -> Vec<(Time, usize)> {
        let (mut time, mut packets) = (0.0, vec![]);
        while packets.len() < 20_000 {
            let burst = vec![(time as Time, random.usize(60..=1514)); random.usize(1..45)];
            time +=
                2.0 * random.f64() * (burst.len() * burst[0].1) as f64 * shape.ns_per_byte() / load;
            packets.extend(burst);
        }
        packets
    }

    fn fates(shape: Shape, seed: u64, packets: &[(Time, usize)], takes_mark: bool) -> Vec<Fate> {
        let mut bottleneck = Bottleneck::new(shape, seed);
        packets.iter().map(|&(time, bytes)| bottleneck.admit(time, bytes, takes_mark)).collect()
    }

    #[test]
    fn a_packet_leaves_after_its_predecessor_and_never_waits_for_nothing() {
        for mut random in (0..40).map(fastrand::Rng::with_seed) {
            let (shape, load) = (any_shape(&mut random), 0.3 + 2.0 * random.f64());
            let (packets, mut left) = (traffic(&mut random, shape, load), 0);
            for (&(arrival, bytes), fate) in packets.iter().zip(fates(shape, 0, &packets, false)) {
                let Fate::Delivered { due, waited_ns, .. } = fate else { continue };
                let on_wire_ns = 8_000_000_000 * bytes as u64 / shape.bandwidth_bps;
                let start = arrival.max(left);
                left = due - shape.delay_ns;
                assert!(left.abs_diff(start + on_wire_ns) <= 2, "{shape:?}");
                assert!(waited_ns.abs_diff(start - arrival) <= 1, "{shape:?}");
            }
        }
    }

    #[test]
    fn the_queue_holds_what_was_asked_for_and_no_more() {
        for mut random in (0..200).map(fastrand::Rng::with_seed) {
            let (shape, bytes) = (any_shape(&mut random), random.usize(200..=1514));
            let burst = vec![(random.u64(..1000 * MS), bytes); 10_001];
            let taken = fates(shape, 0, &burst, false).into_iter();
            let taken = taken.take_while(|fate| *fate != Fate::Overflowed).count();
            assert_eq!(taken as u64, shape.queue_bytes / bytes as u64, "{shape:?}");
        }
    }

    #[test]
    fn an_overloaded_link_runs_at_its_rate_with_its_queue_full() {
        for mut random in (0..40).map(fastrand::Rng::with_seed) {
            let shape =
                Shape { queue_bytes: random.u64(200_000..2_000_000), ..any_shape(&mut random) };
            let (mut bottleneck, mut sent_bytes, mut last) = (Bottleneck::new(shape, 0), 0, 0);
            for (time, bytes) in traffic(&mut random, shape, 5.0) {
                if let Fate::Delivered { due, .. } = bottleneck.admit(time, bytes, false) {
                    (sent_bytes, last) = (sent_bytes + bytes, due - shape.delay_ns);
                }
            }
            let share = sent_bytes as f64 * shape.ns_per_byte() / last as f64;
            assert!((0.99..1.0001).contains(&share), "{share} of {shape:?}");
            assert!(shape.queue_bytes - bottleneck.peak_queue_bytes < 1514, "{shape:?}");
        }
    }

    #[test]
    fn losses_have_their_rate_come_singly_and_follow_the_seed() {
        let packets: Vec<_> = (0..200_000).map(|n| (n * 20_000, 1250)).collect();
        for (seed, loss) in (0..).zip([0.0, 0.0001, 0.001, 0.01, 0.1, 0.5]) {
            let of = |seed| fates(Shape { loss, ..GIGABIT }, seed, &packets, false);
            let lost: Vec<_> = of(seed).iter().map(|fate| *fate == Fate::Lost).collect();
            let singles = lost.iter().filter(|lost| **lost).count();
            let twins = lost.windows(2).filter(|pair| pair[0] && pair[1]).count();
            for (count, chance) in [(singles, loss), (twins, loss * loss)] {
                let expected = chance * packets.len() as f64;
                assert!(
                    (count as f64 - expected).abs() <= 4.5 * expected.sqrt(),
                    "{count} at {loss}"
                );
            }
            assert!(of(seed) == of(seed) && (loss == 0.0 || of(seed) != of(seed + 1)));
        }
    }

    #[test]
    fn codel_drains_a_standing_queue_and_marks_only_what_allows_it() {
        // A hundredth more than the link carries, for a minute. Tail drop would stand at 80 ms.
        let slow = Shape { bandwidth_bps: 10_000_000, queue_bytes: 100_000, ..GIGABIT };
        let packets: Vec<_> = (0..60_000).map(|n| (n * 990_000, 1250)).collect();
        let outcome = |aqm, takes_mark| {
            let (mut drops, mut marks, mut last_wait_ms) = (0, 0, 0);
            for fate in fates(Shape { aqm, ..slow }, 0, &packets, takes_mark) {
                drops += u32::from(fate == Fate::DroppedByAqm);
                if let Fate::Delivered { waited_ns, is_marked, .. } = fate {
                    (marks, last_wait_ms) = (marks + u32::from(is_marked), waited_ns / MS);
                }
            }
            (drops, marks, last_wait_ms)
        };
        assert!(matches!(outcome(Aqm::TailDrop, true), (0, 0, 78..=80)));
        assert!(matches!(outcome(Aqm::CoDel, true), (580..=600, 0, 2..=7)));
        assert_eq!(outcome(Aqm::Ecn, false), outcome(Aqm::CoDel, false));
        assert!(matches!(outcome(Aqm::Ecn, true), (0, 1000.., _)));
    }
}
