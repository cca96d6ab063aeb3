//! Each thread's last failure, as C asks for it, and the end of an adapter that has gone wrong.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::io;

const HOST_LACKS_SOMETHING: c_int = 69;

thread_local! {
    static LAST: RefCell<(CString, c_int)> = RefCell::default();
}

pub fn remember(error: &io::Error) {
    let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    let is_lack = error.kind() == io::ErrorKind::Unsupported;
    LAST.set((message, if is_lack { HOST_LACKS_SOMETHING } else { 1 }));
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_error() -> *const c_char {
    LAST.with_borrow(|(message, _)| message.as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_exit_status() -> c_int {
    LAST.with_borrow(|(_, status)| *status)
}

/// Ends the program. Going on would crash it somewhere that tells nothing of the cause.
pub fn blame_adapter(mistake: std::fmt::Arguments<'_>) -> ! {
    eprintln!("error: the adapter {mistake}");
    std::process::exit(1)
}

macro_rules! mistake {
    ($($words:tt)+) => { $crate::failure::blame_adapter(format_args!($($words)+)) };
}
pub(crate) use mistake;
