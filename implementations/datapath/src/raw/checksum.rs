//! The Internet checksum (RFC 1071).

use std::net::IpAddr;

/// A ones' complement sum in the machine's byte order, which the checksum does not depend on.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum(u64);

impl Sum {
    pub fn pseudo_header(source: IpAddr, destination: IpAddr, protocol: u8, len: usize) -> Self {
        let add = |sum: Self, address| match address {
            IpAddr::V4(v4) => sum.with_header(&v4.octets()),
            IpAddr::V6(v6) => sum.with_header(&v6.octets()),
        };
        let rest = u64::from(u16::from(protocol).to_be()) + u64::from((len as u16).to_be());
        add(add(Self(rest), source), destination)
    }

    /// For a header, which is too short for vectors to pay. Its length is a multiple of four.
    #[inline]
    pub fn with_header(self, header: &[u8]) -> Self {
        let words = header.as_chunks().0.iter().map(|word| u64::from(u32::from_ne_bytes(*word)));
        Self(self.0 + words.sum::<u64>())
    }

    /// Only the last piece may have an odd length.
    pub fn with(self, bytes: &[u8]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has just been found to have AVX2.
            return Self(self.0 + unsafe { sum_words_avx2(bytes) });
        }
        Self(self.0 + sum_words(bytes))
    }

    /// The sum as it stands on the wire, not yet complemented.
    pub fn folded(self) -> [u8; 2] {
        let mut sum = self.0;
        while sum > 0xffff {
            sum = (sum & 0xffff) + (sum >> 16);
        }
        (sum as u16).to_ne_bytes()
    }

    pub fn checksum(self) -> [u8; 2] {
        self.folded().map(|byte| !byte)
    }

    pub fn is_intact(self) -> bool {
        self.folded() == [0xff, 0xff]
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn sum_words_avx2(bytes: &[u8]) -> u64 {
    sum_words(bytes)
}

/// Written so that the compiler vectorises it: no carries between the words.
#[inline(always)]
fn sum_words(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    let halves = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        (word & 0xffff_ffff) + (word >> 32)
    };
    words.iter().map(halves).sum::<u64>() + halves(&last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_the_example_of_rfc_1071() {
        let bytes = [0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7];
        assert_eq!(Sum::default().with(&bytes).folded(), [0xdd, 0xf2]);
        assert_eq!(Sum::default().with_header(&bytes).folded(), [0xdd, 0xf2]);
    }

    #[test]
    fn agrees_with_the_plain_definition_at_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 1..1600 {
            let bytes: Vec<u8> = (0..len).map(|_| random.u8(1..)).collect();
            let word =
                |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0));
            let plain = (bytes.chunks(2).map(word).sum::<u32>() - 1) % 0xffff + 1;
            assert_eq!(Sum::default().with(&bytes).folded(), (plain as u16).to_be_bytes());
        }
    }
}
