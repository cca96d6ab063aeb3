//! picoquic's time, which it reads from here so that no packet needs a reading of its own.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use crate::sys;

pub struct Clock {
    /// One moment on both clocks.
    epoch: (Instant, u64),
    microseconds: Rc<Cell<u64>>,
}

impl Clock {
    pub fn new() -> Self {
        // SAFETY: the call has no preconditions.
        let epoch = (Instant::now(), unsafe { sys::picoquic_current_time() });
        Self { epoch, microseconds: Rc::new(Cell::new(epoch.1)) }
    }

    /// Returns the time in picoquic's terms. It never goes back.
    pub fn set(&self, now: Instant) -> u64 {
        let elapsed = now - self.epoch.0;
        let microseconds = elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros());
        self.microseconds.update(|before| before.max(self.epoch.1 + microseconds));
        self.microseconds.get()
    }

    /// Valid for as long as the clock lives.
    pub fn reading(&self) -> *mut u64 {
        self.microseconds.as_ptr()
    }
}
