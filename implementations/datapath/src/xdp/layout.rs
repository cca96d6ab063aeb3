//! How many frames a socket has, and of what size. No I/O.

use std::io;

use crate::raw::PAYLOAD_OFFSET;

/// Of the socket's rings. As many as DPDK's hold, so that the two compare.
pub const RING_LEN: usize = 4096;
/// What the kernel keeps free ahead of a received frame.
const HEADROOM: usize = 256;
const FRAME_LENS: [usize; 2] = [2048, 4096];
/// Ethernet's header, a VLAN tag and the checksum.
const FRAMING: usize = 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub frame_len: usize,
    /// The frames to receive into. `RING_LEN` more follow them, to send from.
    pub fill_len: usize,
}

impl Layout {
    pub fn for_copying(mtu: usize) -> io::Result<Self> {
        let fitting = FRAME_LENS.into_iter().find(|len| HEADROOM + PAYLOAD_OFFSET + mtu <= *len);
        let largest = FRAME_LENS[1] - HEADROOM - PAYLOAD_OFFSET;
        let too_large = || io::Error::other(format!("a frame holds no more than {largest}"));
        Ok(Self { frame_len: fitting.ok_or_else(too_large)?, fill_len: RING_LEN })
    }

    /// The card's ring is filled from these frames too, and must not starve the socket's.
    pub fn for_zero_copy(mtu: usize, card_ring_len: usize) -> io::Result<Self> {
        Self::for_copying(mtu)?;
        // The 82599 and igb's cards use whole KiB of a buffer, and drop a frame that needs more.
        let fits = |len: &usize| (len - HEADROOM) / 1024 * 1024 >= FRAMING + mtu;
        Ok(Self {
            frame_len: FRAME_LENS.into_iter().find(fits).unwrap_or(FRAME_LENS[1]),
            fill_len: (card_ring_len + RING_LEN + 1).next_power_of_two(),
        })
    }

    pub fn area_len(self) -> usize {
        (self.fill_len + RING_LEN) * self.frame_len
    }

    pub fn offsets_to_send_from(self) -> impl Iterator<Item = u64> {
        (self.fill_len * self.frame_len..self.area_len())
            .step_by(self.frame_len)
            .map(|at| at as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_frame_is_the_smallest_that_holds_the_mtu() {
        let for_mtu = |mtu| Layout::for_copying(mtu).ok().map(|layout| layout.frame_len);
        assert_eq!([1500, 3000, 9000].map(for_mtu), [Some(2048), Some(4096), None]);
    }

    #[test]
    fn a_card_that_rounds_its_buffers_down_still_takes_a_full_frame() {
        for mtu in [1280, 1500, 3050] {
            let room = Layout::for_zero_copy(mtu, 512).unwrap().frame_len - HEADROOM;
            assert!(room & !1023 >= mtu + FRAMING, "{mtu}");
        }
    }

    /// Only then does a slow reader show as a full ring, which the kernel counts.
    #[test]
    fn frames_remain_when_the_rings_of_card_and_socket_are_full() {
        for card_ring_len in [0, 256, 4096, 8160] {
            let layout = Layout::for_zero_copy(1500, card_ring_len).unwrap();
            assert!(layout.fill_len > card_ring_len + RING_LEN);
            assert_eq!(layout.offsets_to_send_from().count(), RING_LEN);
        }
    }
}
