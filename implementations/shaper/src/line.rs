//! The packets that are on their way in one direction. No I/O.
//!
//! The bottleneck decides on each packet of a batch. Neighbours with the same fate stay together,
//! and leave as a batch again if they are due together.

use std::collections::VecDeque;
use std::io::Read;
use std::ops::Range;

use crate::bottleneck::{Bottleneck, Fate, Shape, Time};
use crate::frame::Layout;
use crate::tally::Tally;

/// Where a frame goes, and whether it belongs to the flow that competes with the measured one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outlet {
    pub interface: i32,
    pub is_competitor: bool,
}

#[derive(Debug, PartialEq)]
pub struct Departure {
    pub outlet: Outlet,
    pub packets: usize,
    /// That of its first packet.
    pub due: Time,
}

struct Run {
    layout: Layout,
    outlet: Outlet,
    /// Those of its batch that have yet to leave.
    packets: Range<usize>,
    is_marked: bool,
}

pub struct Line {
    pub bottleneck: Bottleneck,
    pub tally: Tally,
    /// Each run's headers and then its payload. It never grows.
    bytes: VecDeque<u8>,
    runs: VecDeque<Run>,
    /// One for each packet.
    dues: VecDeque<Time>,
    /// Those of the first run, once a part of it has left.
    headers: Vec<u8>,
    /// The packets that the model delivers, and for which there was no room.
    pub overruns: u64,
}

impl Line {
    /// `spare_bytes` is for what is due, and has not left yet.
    pub fn new(shape: Shape, seed: u64, spare_bytes: usize) -> Self {
        // A quarter more is for the virtio headers of the smallest frames. Filling it spares the
        // transfer the page faults.
        let mut bytes = VecDeque::from(vec![1; shape.held_bytes() / 4 * 5 + spare_bytes]);
        bytes.clear();
        let (tally, runs, dues, headers) = Default::default();
        Self {
            bottleneck: Bottleneck::new(shape, seed),
            tally,
            bytes,
            runs,
            dues,
            headers,
            overruns: 0,
        }
    }

    pub fn admit(&mut self, frame: &[u8], arrival: Time, outlet: Outlet) {
        let layout = Layout::of(frame);
        let (headers, payload) = frame.split_at(layout.headers_len());
        // Whether the last run is marked, while the next packet could still join it.
        let mut open = None;
        for packet in 0..layout.packets() {
            let payload = &payload[layout.payload_of(packet..packet + 1)];
            let wire_len = layout.wire_len(payload.len());
            let fate = self.bottleneck.admit(arrival, wire_len, layout.takes_mark(frame));
            self.tally.note(arrival, fate, payload.len(), outlet.is_competitor);
            let was_open = open.take();
            let Fate::Delivered { due, is_marked, .. } = fate else { continue };
            if self.bytes.len() + headers.len() + payload.len() > self.bytes.capacity() {
                self.overruns += 1;
                continue;
            }
            if let Some(run) = self.runs.back_mut().filter(|_| was_open == Some(is_marked)) {
                run.packets.end += 1;
            } else {
                self.runs.push_back(Run { layout, outlet, packets: packet..packet + 1, is_marked });
                self.bytes.extend(headers);
            }
            self.bytes.extend(payload);
            self.dues.push_back(due);
            open = Some(is_marked);
        }
    }

    pub fn next_due(&self) -> Option<Time> {
        self.dues.front().copied()
    }

    pub fn overdue(&self, now: Time) -> impl Iterator<Item = Time> {
        self.dues.iter().copied().take_while(move |due| *due <= now)
    }

    /// Writes the next frame that is due to the start of `room`, and gives its length.
    pub fn depart(&mut self, now: Time, room: &mut [u8]) -> Option<(usize, Departure)> {
        let (due, run) = (self.next_due().filter(|due| *due <= now)?, self.runs.front_mut()?);
        let count = self.dues.iter().take(run.packets.len()).take_while(|due| **due <= now).count();
        let packets = run.packets.start..run.packets.start + count;
        let headers_len = run.layout.headers_len();
        if self.headers.is_empty() {
            self.headers.extend(self.bytes.drain(..headers_len));
        }
        let frame = &mut room[..headers_len + run.layout.payload_of(packets.clone()).len()];
        let mut stored = self.headers.as_slice().chain(&mut self.bytes);
        stored.read_exact(frame).expect("a run's bytes are stored with it");
        run.layout.fit_headers(frame, packets, run.is_marked);

        let departure = Departure { outlet: run.outlet, packets: count, due };
        self.dues.drain(..count);
        run.packets.start += count;
        if run.packets.is_empty() {
            self.runs.pop_front();
            self.headers.clear();
        }
        Some((frame.len(), departure))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bottleneck::tests::GIGABIT;
    use crate::frame::tests::udp;

    /// A packet of 1,000 bytes of payload lasts 1,042 ns on it.
    const SHAPE: Shape = Shape { bandwidth_bps: 8_000_000_000, delay_ns: 100_000, ..GIGABIT };

    fn due_by(line: &mut Line, now: Time) -> Vec<Vec<u8>> {
        let mut room = vec![0; 1 << 17];
        std::iter::from_fn(|| line.depart(now, &mut room).map(|(len, _)| room[..len].to_vec()))
            .collect()
    }

    #[test]
    fn a_batch_leaves_in_the_parts_that_are_due_and_none_early() {
        let mut line = Line::new(SHAPE, 0, 0);
        line.admit(&udp(0, 5500), 0, Outlet::default());
        assert!(due_by(&mut line, 101_041).is_empty());
        assert!(due_by(&mut line, 101_042) == [udp(0, 1000)]);
        assert!(due_by(&mut line, 104_200) == [udp(1, 3000)]);
        assert!(due_by(&mut line, 200_000) == [udp(4, 1500)]);
        assert_eq!((line.next_due(), line.bytes.len()), (None, 0));
    }

    #[test]
    fn a_short_queue_takes_only_the_start_of_a_batch() {
        let mut line = Line::new(Shape { queue_bytes: 3 * 1042, ..SHAPE }, 0, 0);
        line.admit(&udp(0, 40_000), 0, Outlet::default());
        assert!(due_by(&mut line, Time::MAX) == [udp(0, 3000)]);
        assert_eq!((line.tally.totals().forwarded, line.tally.totals().queue_drops), (3, 37));
    }

    #[test]
    fn a_batch_loses_the_same_packets_as_they_would_one_by_one() {
        let shape = Shape { loss: 0.2, ..SHAPE };
        let [mut batched, mut single] = [(); 2].map(|()| Line::new(shape, 7, 0));
        batched.admit(&udp(0, 60_000), 0, Outlet::default());
        (0..60).for_each(|packet| single.admit(&udp(packet, 1000), 0, Outlet::default()));
        let [batched, single] = [&mut batched, &mut single].map(|line| due_by(line, Time::MAX));
        let payloads =
            |frames: &[Vec<u8>]| frames.iter().flat_map(|f| f[52..].to_vec()).collect::<Vec<_>>();
        assert!(payloads(&batched) == payloads(&single));
        assert!((40..58).contains(&single.len()) && (3..20).contains(&batched.len()));
    }

    #[test]
    fn its_memory_suffices_for_any_flood_and_does_not_grow_when_nothing_leaves() {
        for len in [0, 18, 1000, 60_000] {
            let mut line = Line::new(Shape { queue_bytes: 50_000, ..SHAPE }, 0, 1 << 16);
            let (capacity, frame) = (line.bytes.capacity(), udp(0, len));
            let times = (0..).step_by(frame.len() / 3).take_while(|time| *time < 400_000);
            let mut room = vec![0; 1 << 17];
            for time in times.clone() {
                while line.depart(time, &mut room).is_some() {}
                line.admit(&frame, time, Outlet::default());
            }
            assert_eq!(line.overruns, 0, "{len}");
            times.for_each(|time| line.admit(&frame, 400_000 + time, Outlet::default()));
            assert!(line.overruns > 0 && line.bytes.capacity() == capacity, "{len}");
        }
    }
}
