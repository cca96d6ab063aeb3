//! Holds a train of datagrams for a backend that lends room for one at a time.
//!
//! picoquic skips most of its checks for all but the first packet of a train, which saves more
//! than the copy costs.

use std::ops::Range;

use quicrig_endpoint::Transmit;

/// Small enough to stay in the first-level cache.
pub const TRAIN_BYTES: usize = 24_000;

#[derive(Default)]
pub struct Train {
    bytes: Vec<u8>,
    waiting: Option<(Transmit, Range<usize>)>,
}

impl Train {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_none()
    }

    /// Moves the next datagram into `buffer`. If there is none, `prepare` may write a new train.
    pub fn next(
        &mut self,
        buffer: &mut [u8],
        prepare: impl FnOnce(&mut [u8]) -> Option<Transmit>,
    ) -> Option<Transmit> {
        let (train, rest) = self.waiting.take().or_else(|| {
            self.bytes.resize(TRAIN_BYTES, 0);
            prepare(&mut self.bytes).map(|train| (train, 0..train.len))
        })?;
        let len = train.segment_len.min(rest.len());
        if len < rest.len() {
            self.waiting = Some((train, rest.start + len..rest.end));
        }
        // A probe for a larger MTU may not fit, and is lost as it would be on the link.
        buffer.get_mut(..len)?.copy_from_slice(&self.bytes[rest][..len]);
        Some(Transmit { len, segment_len: len, ..train })
    }
}
