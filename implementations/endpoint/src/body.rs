//! The bytes that a stream is to send. An adapter pulls from them when its library has room.

use bytes::{Buf, Bytes};
use quicrig_datapath::cache;

/// Zeros that are never written, so that all of them lie in the kernel's one page of zeros.
const FILLER_BYTES: usize = 16 << 20;
/// Up to this size, a prefix and its body are one piece, and need one call of a library.
const JOINED_BYTES: u64 = 1 << 16;
/// A served file is larger than any cache, and the CPU does not foresee reads of a packet's length.
/// What lies this far ahead has come from memory by the time that it is wanted.
const LEAD_BYTES: usize = 4096;

/// A block of shared bytes, again and again until the length is reached.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// Never longer than `remaining`, and empty only at the end.
    piece: Bytes,
    block: Bytes,
    remaining: u64,
}

impl Body {
    /// `block` must not be empty, unless `len` is 0.
    pub(crate) fn repeating(block: Bytes, len: u64) -> Self {
        let mut body = Self { piece: Bytes::new(), block, remaining: len };
        body.consumed(0);
        body
    }

    /// No transfer lasts long enough to reach `u64::MAX`, so that length means "without end".
    pub(crate) fn filler(len: u64) -> Self {
        static FILLER: std::sync::LazyLock<&[u8]> =
            std::sync::LazyLock::new(|| vec![0; FILLER_BYTES].leak());
        Self::repeating(Bytes::from_static(&FILLER), len)
    }

    /// Puts `prefix`, which is not empty, ahead of a body from which nothing has been taken.
    pub fn prefixed(self, prefix: Bytes) -> Self {
        Self {
            remaining: self.remaining.saturating_add(prefix.len() as u64),
            piece: prefix,
            ..self
        }
    }

    /// The same bytes, for a body that is sent many times.
    pub(crate) fn joined(mut self) -> Self {
        if self.remaining > JOINED_BYTES {
            return self;
        }
        self.copy_to_bytes(self.remaining()).into()
    }

    pub fn is_empty(&self) -> bool {
        self.remaining == 0
    }

    /// The next bytes that lie in one piece, `limit` at most. They stay until `advance`.
    pub fn peek(&self, limit: usize) -> Bytes {
        self.piece.slice(..limit.min(self.piece.len()))
    }

    /// Has the CPU fetch as many bytes as were just taken.
    fn read_ahead(&self, len: usize) {
        let ahead = self.piece.get(LEAD_BYTES..).unwrap_or_default();
        cache::fetch(&ahead[..len.min(LEAD_BYTES).min(ahead.len())]);
    }

    fn consumed(&mut self, len: usize) {
        self.remaining -= len as u64;
        if self.piece.is_empty() && self.remaining > 0 {
            self.piece = self.block.slice(..self.block.len().min(self.remaining()));
        }
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        let len = bytes.len() as u64;
        Self::repeating(bytes, len)
    }
}

impl Buf for Body {
    fn remaining(&self) -> usize {
        self.remaining as usize
    }

    fn chunk(&self) -> &[u8] {
        &self.piece
    }

    fn advance(&mut self, mut len: usize) {
        assert!(len <= self.remaining(), "advanced past the end of a body");
        while len > 0 {
            let step = len.min(self.piece.len());
            self.read_ahead(step);
            self.piece.advance(step);
            self.consumed(step);
            len -= step;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_repeats_after_its_prefix_however_it_is_cut() {
        for step in 1..=12 {
            let mut body = Body::repeating("abc".into(), 8).prefixed("12".into());
            let mut taken = Vec::new();
            while !body.is_empty() {
                let piece = body.peek(step);
                body.advance(piece.len());
                taken.extend(piece);
            }
            assert_eq!(taken, b"12abcabcab");
        }
    }

    #[test]
    fn only_a_small_body_is_joined() {
        let body = |len| Body::filler(len).prefixed("12".into()).joined();
        assert_eq!(body(3).chunk(), b"12\0\0\0");
        assert_eq!((body(u64::MAX).chunk(), body(u64::MAX).remaining()), (&b"12"[..], usize::MAX));
    }
}
