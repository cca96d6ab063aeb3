//! Asks the CPU for memory before it is needed.

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

const LINE_BYTES: usize = 64;

#[inline]
pub fn fetch(bytes: &[u8]) {
    for line in bytes.chunks(LINE_BYTES) {
        // SAFETY: every x86-64 CPU has the instruction, and it changes nothing.
        unsafe { _mm_prefetch(line.as_ptr().cast(), _MM_HINT_T1) };
    }
}

/// Reads the first byte. A CPU may ignore a mere hint for a page that it has not used of late.
#[cfg(feature = "dpdk")]
pub(crate) fn touch(bytes: &[u8]) {
    std::hint::black_box(bytes.first().copied());
}

/// Takes the lines from whoever read them last, so that a write does not have to wait for that.
#[cfg(feature = "dpdk")]
pub(crate) fn claim(start: *mut u8, len: usize) {
    for line in (0..len).step_by(LINE_BYTES).map(|offset| start.wrapping_add(offset)) {
        // SAFETY: it changes nothing, and a CPU that runs DPDK has it or skips it.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, preserves_flags))
        };
    }
}
