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
        let (train, rest) = (self.waiting.take())
            .or_else(|| prepare(&mut self.bytes).map(|train| (train, 0..train.len)))?;
        let len =
            if rest.len() <= buffer.len() { rest.len() } else { train.segment_len.min(rest.len()) };
        if len < rest.len() {
            self.waiting = Some((train, rest.start + len..rest.end));
        }
        // A probe for a larger MTU may not fit, and is lost as it would be on the link.
        buffer.get_mut(..len)?.copy_from_slice(&self.bytes[rest][..len]);
        Some(Transmit { len, segment_len: train.segment_len.min(len), ..train })
    }
}
