//! The way from LSQUIC back into Rust.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use crate::stream::Stream;
use crate::sys;

pub trait Application {
    /// What is kept about one request and its response.
    type Exchange;

    /// Nothing, if the stream is not wanted.
    fn on_stream(&mut self, stream: &Stream) -> Option<Self::Exchange>;

    fn on_readable(&mut self, stream: &Stream, exchange: &mut Self::Exchange);

    fn on_writable(&mut self, stream: &Stream, exchange: &mut Self::Exchange);

    /// The connection is freed after this.
    fn on_connection_closed(&mut self, _status: sys::LSQUIC_CONN_STATUS, _reason: &str) {}
}

/// A stream's context. It owns the exchange from `on_new_stream` until `on_close`.
struct Context<A: Application> {
    application: *const RefCell<A>,
    exchange: A::Exchange,
}

/// To be registered together with a pointer to a `RefCell<A>` that outlives the engine.
pub const fn table<A: Application>() -> sys::lsquic_stream_if {
    sys::lsquic_stream_if {
        on_new_conn: Some(on_new_conn),
        on_conn_closed: Some(on_conn_closed::<A>),
        on_new_stream: Some(on_new_stream::<A>),
        on_read: Some(on_read::<A>),
        on_write: Some(on_write::<A>),
        on_close: Some(on_close::<A>),
        // SAFETY: the other members are optional functions, for which zeros mean none.
        ..unsafe { std::mem::zeroed() }
    }
}

extern "C" fn on_new_conn(
    application: *mut c_void,
    _connection: *mut sys::lsquic_conn_t,
) -> *mut sys::lsquic_conn_ctx_t {
    application.cast()
}

unsafe extern "C" fn on_conn_closed<A: Application>(connection: *mut sys::lsquic_conn_t) {
    let mut message = [0_u8; 256];
    // SAFETY: the connection is still live, and its context is what `on_new_conn` returned.
    let (status, application) = unsafe {
        let status =
            sys::lsquic_conn_status(connection, message.as_mut_ptr().cast(), message.len());
        let application = sys::lsquic_conn_get_ctx(connection).cast::<RefCell<A>>().as_ref();
        sys::lsquic_conn_set_ctx(connection, null_mut());
        (status, application)
    };
    let message = CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy();
    let reason = match status {
        _ if !message.is_empty() => &message,
        sys::LSCONN_ST_TIMED_OUT => "it timed out",
        sys::LSCONN_ST_HSK_FAILURE => "the handshake failed",
        _ => "the peer closed it",
    };
    if let Some(application) = application {
        application.borrow_mut().on_connection_closed(status, reason);
    }
}

unsafe extern "C" fn on_new_stream<A: Application>(
    application: *mut c_void,
    raw: *mut sys::lsquic_stream_t,
) -> *mut sys::lsquic_stream_ctx_t {
    // A connection that is going away answers a wish for a stream like this.
    if raw.is_null() {
        return null_mut();
    }
    // SAFETY: this is the registered pointer, and the stream is live during its callback.
    let (application, stream) = unsafe { (&*application.cast::<RefCell<A>>(), Stream::new(raw)) };
    let Some(exchange) = application.borrow_mut().on_stream(&stream) else { return null_mut() };
    Box::into_raw(Box::new(Context { application, exchange })).cast()
}

unsafe extern "C" fn on_read<A: Application>(
    stream: *mut sys::lsquic_stream_t,
    context: *mut sys::lsquic_stream_ctx_t,
) {
    // SAFETY: the context is what `on_new_stream` returned, and the stream is live.
    unsafe {
        if let Some(Context { application, exchange }) = context.cast::<Context<A>>().as_mut() {
            (**application).borrow_mut().on_readable(&Stream::new(stream), exchange);
        }
    }
}

unsafe extern "C" fn on_write<A: Application>(
    stream: *mut sys::lsquic_stream_t,
    context: *mut sys::lsquic_stream_ctx_t,
) {
    // SAFETY: the context is what `on_new_stream` returned, and the stream is live.
    unsafe {
        if let Some(Context { application, exchange }) = context.cast::<Context<A>>().as_mut() {
            (**application).borrow_mut().on_writable(&Stream::new(stream), exchange);
        }
    }
}

unsafe extern "C" fn on_close<A: Application>(
    _stream: *mut sys::lsquic_stream_t,
    context: *mut sys::lsquic_stream_ctx_t,
) {
    if !context.is_null() {
        // SAFETY: the context is the box from `on_new_stream`, and this is the stream's last call.
        drop(unsafe { Box::from_raw(context.cast::<Context<A>>()) });
    }
}
