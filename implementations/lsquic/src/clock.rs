//! LSQUIC reads the clock for every datagram that it is given. The other stacks are told the time
//! once for a burst, and so is this one: the build script has the linker send its calls here.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

thread_local! {
    /// The arrival of the last burst, and what the clock said then.
    static BURST: Cell<Option<(Instant, libc::timespec)>> = const { Cell::new(None) };
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn __real_clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int;
}

/// Holds the clock, during `work`, at its first reading for this arrival.
pub fn held_at(arrival: Instant, work: impl FnOnce()) {
    if BURST.get().is_none_or(|(last, _)| last != arrival) {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the time is there to be written.
        unsafe { __real_clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        BURST.set(Some((arrival, time)));
    }
    IS_HELD.set(true);
    work();
    IS_HELD.set(false);
}

/// Time must not go back behind what LSQUIC has been told since.
pub fn move_on() {
    BURST.set(None);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_clock_gettime(
    clock: libc::clockid_t,
    time: *mut libc::timespec,
) -> c_int {
    let held = BURST.get().filter(|_| IS_HELD.get() && clock == libc::CLOCK_MONOTONIC);
    // SAFETY: the caller gives room for the time.
    unsafe {
        let Some((_, held)) = held else { return __real_clock_gettime(clock, time) };
        time.write(held);
    }
    0
}
