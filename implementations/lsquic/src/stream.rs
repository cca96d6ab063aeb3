//! A stream, for the length of one of LSQUIC's callbacks.

use std::ffi::{c_int, c_void};
use std::io;

use bytes::Buf;
use bytes::buf::Take;
use quicrig_endpoint::Body;

use crate::sys;

pub struct Stream(*mut sys::lsquic_stream_t);

impl Stream {
    /// # Safety
    /// The stream must stay live for as long as the result does.
    pub unsafe fn new(stream: *mut sys::lsquic_stream_t) -> Self {
        Self(stream)
    }

    pub fn id(&self) -> u64 {
        // SAFETY: the stream is live.
        unsafe { sys::lsquic_stream_id(self.0) }
    }

    pub fn start_reading(&self) {
        // SAFETY: the stream is live.
        unsafe { sys::lsquic_stream_wantread(self.0, 1) };
    }

    pub fn start_writing(&self) {
        // SAFETY: the stream is live.
        unsafe { sys::lsquic_stream_wantwrite(self.0, 1) };
    }

    /// Shows `consume` all that has arrived, where it lies, and says whether the stream has ended.
    pub fn read<F: FnMut(&[u8])>(&self, mut consume: F) -> io::Result<bool> {
        loop {
            // SAFETY: the stream is live, and `on_piece` gets the closure that it expects.
            let len = unsafe {
                sys::lsquic_stream_readf(self.0, Some(on_piece::<F>), (&raw mut consume).cast())
            };
            match check(len) {
                Ok(0) => {
                    // SAFETY: the stream is live.
                    unsafe { sys::lsquic_stream_shutdown(self.0, libc::SHUT_RD) };
                    return Ok(true);
                }
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes what the windows and the pacer have room for, up to `limit`, and returns how much.
    pub fn write(&self, body: &mut Body, limit: usize) -> io::Result<usize> {
        let mut unsent = body.take(limit);
        let mut reader = sys::lsquic_reader {
            lsqr_read: Some(take_unsent),
            lsqr_size: Some(count_unsent),
            lsqr_ctx: (&raw mut unsent).cast(),
        };
        // SAFETY: the stream is live, and LSQUIC uses the reader only during the call.
        check(unsafe { sys::lsquic_stream_writef(self.0, &mut reader) })
    }

    pub fn write_headers(&self, fields: &[(&str, &str)]) -> io::Result<()> {
        let mut texts: Vec<_> =
            fields.iter().map(|&(name, value)| [name, value].concat()).collect();
        let short = |len: usize| u16::try_from(len).map_err(io::Error::other);
        let mut headers = Vec::new();
        for ((name, value), text) in fields.iter().zip(&mut texts) {
            headers.push(sys::lsxpack_header {
                buf: text.as_mut_ptr().cast(),
                name_len: short(name.len())?,
                val_offset: short(name.len())?.into(),
                val_len: short(value.len())?,
                ..Default::default()
            });
        }
        let list = sys::lsquic_http_headers {
            count: headers.len() as c_int,
            headers: headers.as_mut_ptr(),
        };
        // SAFETY: the stream is live, and LSQUIC encodes the list before it returns.
        check(unsafe { sys::lsquic_stream_send_headers(self.0, &list, 0) } as isize).map(drop)
    }

    pub fn finish_writing(&self) {
        // SAFETY: the stream is live.
        unsafe { sys::lsquic_stream_shutdown(self.0, libc::SHUT_WR) };
    }

    /// Gives up both directions.
    pub fn reset(&self, code: u64) {
        // SAFETY: the stream is live, and LSQUIC frees it no sooner than at the end of the tick.
        unsafe { sys::lsquic_stream_maybe_reset(self.0, code, 1) };
    }
}

fn check(result: isize) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

unsafe extern "C" fn take_unsent(unsent: *mut c_void, room: *mut c_void, len: usize) -> usize {
    // SAFETY: `write` passed its body, and LSQUIC lends `len` bytes until we return.
    let (unsent, room) = unsafe {
        (&mut *unsent.cast::<Take<&mut Body>>(), std::slice::from_raw_parts_mut(room.cast(), len))
    };
    let len = len.min(unsent.remaining());
    unsent.copy_to_slice(&mut room[..len]);
    len
}

unsafe extern "C" fn count_unsent(unsent: *mut c_void) -> usize {
    // SAFETY: `write` passed its body.
    unsafe { &*unsent.cast::<Take<&mut Body>>() }.remaining()
}

unsafe extern "C" fn on_piece<F: FnMut(&[u8])>(
    consume: *mut c_void,
    start: *const u8,
    len: usize,
    _fin: c_int,
) -> usize {
    if len > 0 {
        // SAFETY: `read` passed its closure, and LSQUIC lends `len` bytes until we return.
        unsafe { (*consume.cast::<F>())(std::slice::from_raw_parts(start, len)) };
    }
    len
}
