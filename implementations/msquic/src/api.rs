//! MsQuic's table of functions, and its conventions.

use std::ptr::null;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

use crate::sys;

/// A registration, configuration, listener, connection or stream.
pub type Handle = sys::HQUIC;
pub type Status = u32;

pub const SUCCESS: Status = 0;

pub static TABLE: LazyLock<&sys::QUIC_API_TABLE> = LazyLock::new(|| {
    let mut table = null();
    // SAFETY: the call sets the pointer or leaves it null, and the library is never closed.
    let table = unsafe {
        sys::MsQuicOpenVersion(sys::QUIC_API_VERSION_2, &mut table);
        table.cast::<sys::QUIC_API_TABLE>().as_ref()
    };
    table.expect("MsQuic could not start")
});

/// Calls a function of the table.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::TABLE.$function.expect("the table is complete")($($argument),*)
    };
}
pub(crate) use call;

/// Failures are positive, and most of them are values of `errno`.
pub fn check(status: Status, action: &str) -> Result<()> {
    ensure!(status.cast_signed() <= 0, "cannot {action}: MsQuic's status is {status}");
    Ok(())
}

/// # Safety
/// The handle must be live, or null for a global parameter, and `T` must be the parameter's type.
pub unsafe fn set<T: ?Sized>(handle: Handle, parameter: u32, value: &T) -> Status {
    let (len, value) = (size_of_val(value) as u32, std::ptr::from_ref(value).cast());
    // SAFETY: the pointer and length describe `value`; the caller vouches for the rest.
    unsafe { call!(SetParam(handle, parameter, len, value)) }
}

/// # Safety
/// The handle must be live, and `T` must be the parameter's type.
pub unsafe fn get<T: Default>(handle: Handle, parameter: u32) -> Option<T> {
    let (mut value, mut len) = (T::default(), size_of::<T>() as u32);
    // SAFETY: the pointer and length describe `value`; the caller vouches for the rest.
    let status = unsafe { call!(GetParam(handle, parameter, &mut len, (&raw mut value).cast())) };
    (status == SUCCESS).then_some(value)
}

/// Describes bytes that MsQuic will only read. There must be fewer than 4 GiB of them.
pub fn buffer(bytes: &[u8]) -> sys::QUIC_BUFFER {
    sys::QUIC_BUFFER { Length: bytes.len() as u32, Buffer: bytes.as_ptr().cast_mut() }
}

/// The pieces of a `RECEIVE` event in order, each with whether it ends the stream.
///
/// # Safety
/// The event must be of that type, and its callback must not have returned.
pub unsafe fn received(event: &sys::QUIC_STREAM_EVENT) -> impl Iterator<Item = (&[u8], bool)> {
    // SAFETY: the type selects this member.
    let event = unsafe { &event.__bindgen_anon_1.RECEIVE };
    let pieces = (0..event.BufferCount as usize).map(|index| {
        // SAFETY: the event has this many buffers, which are valid during the callback.
        let bytes = unsafe {
            let buffer = &*event.Buffers.add(index);
            std::slice::from_raw_parts(buffer.Buffer, buffer.Length as usize)
        };
        (bytes, false)
    });
    pieces.chain((event.Flags & sys::QUIC_RECEIVE_FLAG_FIN != 0).then_some((&[][..], true)))
}
