//! The summary that an engine prints as it ends.
//!
//! It stands in for `lsquic_conn_get_info`, which switches a bandwidth sampler on as it answers.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::FromRawFd;

pub struct Statistics {
    stream: *mut libc::FILE,
}

impl Statistics {
    pub fn new() -> io::Result<Self> {
        // SAFETY: both strings are static. `fdopen` answers a failed first call with null.
        let stream =
            unsafe { libc::fdopen(libc::memfd_create(c"statistics".as_ptr(), 0), c"w".as_ptr()) };
        if stream.is_null() { Err(io::Error::last_os_error()) } else { Ok(Self { stream }) }
    }

    pub fn stream(&self) -> *mut c_void {
        self.stream.cast()
    }

    /// Nothing, if the library was built without its statistics.
    pub fn retransmissions(&self) -> Option<u64> {
        // SAFETY: the stream is open, and the file gets a descriptor of its own.
        let mut file = unsafe {
            libc::fflush(self.stream);
            let descriptor = libc::dup(libc::fileno(self.stream));
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).ok()?;
        text.lines().find_map(|line| line.trim().strip_prefix("retx packets: ")?.parse().ok())
    }
}

impl Drop for Statistics {
    fn drop(&mut self) {
        // SAFETY: the stream is open, and nothing uses it afterwards.
        unsafe { libc::fclose(self.stream) };
    }
}
