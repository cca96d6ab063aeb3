//! A served file is larger than any cache, and the CPU does not foresee reads of a packet's length.

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

const LINE_BYTES: usize = 64;
/// Far enough for memory to answer in the meantime.
const LEAD_BYTES: usize = 4096;

/// Fills `packet` from the start of `unsent`, and has the CPU fetch as much of what follows.
pub fn copy_reading_ahead(packet: &mut [u8], unsent: &[u8]) {
    packet.copy_from_slice(&unsent[..packet.len()]);
    let ahead = unsent.get(LEAD_BYTES..).unwrap_or_default();
    for line in ahead[..packet.len().min(ahead.len())].chunks(LINE_BYTES) {
        // SAFETY: every x86-64 CPU has the instruction, and it changes nothing.
        unsafe { _mm_prefetch(line.as_ptr().cast(), _MM_HINT_T1) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_up_to_the_very_end_of_a_file() {
        let file: Vec<u8> = (0..6000).map(|index| (index % 251) as u8).collect();
        for (start, len) in [(0, 1400), (1000, 1400), (4600, 1400), (6000, 0)] {
            let mut packet = vec![0; len];
            copy_reading_ahead(&mut packet, &file[start..]);
            assert_eq!(packet, file[start..start + len]);
        }
    }
}
