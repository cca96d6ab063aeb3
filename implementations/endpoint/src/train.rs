//! Holds a train of datagrams that a library has written, for a backend that lends less room.

use std::ops::Range;

use crate::Transmit;

#[derive(Default)]
pub struct Train {
    bytes: Vec<u8>,
    waiting: Option<(Transmit, Range<usize>)>,
}

impl Train {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_none()
    }

    /// Moves the next datagrams into `buffer`. If there are none, `prepare` may write a new train.
    pub fn next(
        &mut self,
        buffer: &mut [u8],
        prepare: impl FnOnce(&mut Vec<u8>) -> Option<Transmit>,
    ) -> Option<Transmit> {
        if self.waiting.is_none() {
            self.waiting = prepare(&mut self.bytes).map(|train| (train, 0..train.len));
        }
        let (train, rest) = self.waiting.as_mut()?;
        let len =
            if rest.len() <= buffer.len() { rest.len() } else { train.segment_len.min(rest.len()) };
        let (start, next) =
            (rest.start, Transmit { len, segment_len: train.segment_len.min(len), ..*train });
        rest.start += len;
        if rest.start == rest.end {
            self.waiting = None;
        }
        // A probe for a larger MTU may not fit, and is lost as it would be on the link.
        buffer.get_mut(..len)?.copy_from_slice(&self.bytes[start..][..len]);
        Some(next)
    }
}
