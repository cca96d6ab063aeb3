//! The way from LSQUIC back into Rust, and the state that its connections carry.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use quicrig_endpoint::{CRYPTO_ERROR, ConnectionKey, Event, Message, Workload};
use slotmap::SecondaryMap;

use crate::exchange::Exchange;
use crate::stream::Stream;
use crate::{handshake, sys};

/// Left alone, LSQUIC fills a whole congestion window with packets before it sends the first, and
/// they fall out of the CPU's cache. This much makes two trains for segmentation offload.
const MAX_BYTES_PER_TICK: usize = 124_000;

/// To be registered together with a pointer to an `Rc<Site>`'s value that outlives the engine.
pub static TABLE: sys::lsquic_stream_if = sys::lsquic_stream_if {
    on_new_conn: Some(on_new_conn),
    on_hsk_done: Some(on_hsk_done),
    on_conn_closed: Some(on_conn_closed),
    on_new_stream: Some(on_new_stream),
    on_read: Some(on_read),
    on_write: Some(on_write),
    on_close: Some(on_close),
    // SAFETY: the other members are optional functions, for which zeros mean none.
    ..unsafe { std::mem::zeroed() }
};

/// What all of an engine's connections share.
pub struct Site {
    pub workload: Workload,
    pub is_server: bool,
    pub is_http3: bool,
    pub ticks: Cell<u64>,
    /// Each is live until it is taken out.
    pub connections: RefCell<SecondaryMap<ConnectionKey, *mut sys::lsquic_conn_t>>,
}

/// A connection's context. It outlives the connection's streams.
pub struct Connection {
    pub site: Rc<Site>,
    key: ConnectionKey,
    /// Requests for which LSQUIC is yet to make a stream.
    pub waiting: RefCell<VecDeque<(quicrig_endpoint::Stream, Message)>>,
    /// A tick, and how much was written in it.
    written: Cell<(u64, usize)>,
}

impl Connection {
    /// It is freed when LSQUIC's connection closes.
    pub fn context(site: Rc<Site>, key: ConnectionKey) -> *mut sys::lsquic_conn_ctx_t {
        let (waiting, written) = Default::default();
        Box::into_raw(Box::new(Self { site, key, waiting, written })).cast()
    }

    /// # Safety
    /// LSQUIC's connection must have been announced, and must outlive the result.
    pub unsafe fn of<'a>(raw: *mut sys::lsquic_conn_t) -> &'a Self {
        // SAFETY: `on_new_conn` has left a context there.
        unsafe { &*sys::lsquic_conn_get_ctx(raw).cast() }
    }

    /// Lets `write` use what is left of this tick's bytes, and charges what it returns.
    pub fn with_allowance<E>(
        &self,
        write: impl FnOnce(usize) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let ((last_tick, written), tick) = (self.written.get(), self.site.ticks.get());
        let written = if last_tick == tick { written } else { 0 };
        write(MAX_BYTES_PER_TICK - written).inspect(|len| self.written.set((tick, written + len)))
    }

    fn tell(&self, event: Event<'_>) {
        self.site.workload.on_connection(self.key, event);
    }
}

unsafe extern "C" fn on_new_conn(
    site: *mut c_void,
    raw: *mut sys::lsquic_conn_t,
) -> *mut sys::lsquic_conn_ctx_t {
    // SAFETY: this is the registered pointer, whose count is raised for the clone. A client's
    // connection is live, and has had its context from the start.
    let site = unsafe {
        if !(*site.cast::<Site>()).is_server {
            return sys::lsquic_conn_get_ctx(raw);
        }
        Rc::increment_strong_count(site.cast::<Site>());
        Rc::from_raw(site.cast::<Site>())
    };
    // A server hears of a connection when its handshake is complete.
    let key = site.workload.accept();
    site.connections.borrow_mut().insert(key, raw);
    site.workload.on_connection(key, Event::Established { is_resumed: handshake::was_resumed() });
    Connection::context(site, key)
}

unsafe extern "C" fn on_hsk_done(raw: *mut sys::lsquic_conn_t, status: sys::lsquic_hsk_status) {
    if matches!(status, sys::LSQ_HSK_OK | sys::LSQ_HSK_RESUMED_OK) {
        // The status says only that a ticket was offered.
        let event = Event::Established { is_resumed: handshake::was_resumed() };
        // SAFETY: only a client's connection calls this, and it is live.
        unsafe { Connection::of(raw) }.tell(event);
    }
}

unsafe extern "C" fn on_conn_closed(raw: *mut sys::lsquic_conn_t) {
    let mut message = [0_u8; 256];
    // SAFETY: the connection is still live, and this is its last call. Its streams have closed.
    let (status, connection) = unsafe {
        let status = sys::lsquic_conn_status(raw, message.as_mut_ptr().cast(), message.len());
        let context = sys::lsquic_conn_get_ctx(raw).cast::<Connection>();
        sys::lsquic_conn_set_ctx(raw, null_mut());
        (status, (!context.is_null()).then(|| Box::from_raw(context)))
    };
    let Some(connection) = connection else { return };
    let message = CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy();
    let cause = match status {
        _ if !message.is_empty() => &message,
        sys::LSCONN_ST_TIMED_OUT => "it timed out",
        sys::LSCONN_ST_HSK_FAILURE => "the handshake failed",
        _ => "the peer closed it",
    };
    // LSQUIC tells of an alert that it sent only in these words.
    let alert = cause.strip_prefix("TLS alert ").and_then(|number| number.parse::<u64>().ok());
    connection.site.connections.borrow_mut().remove(connection.key);
    // A handshake that ends in an alert has this status too.
    if status == sys::LSCONN_ST_VERNEG_FAILURE && cause.contains("version") {
        connection.tell(Event::VersionRefused);
    }
    connection
        .tell(Event::Closed { own_error: alert.map_or(0, |alert| CRYPTO_ERROR + alert), cause });
}

unsafe extern "C" fn on_new_stream(
    _site: *mut c_void,
    raw: *mut sys::lsquic_stream_t,
) -> *mut sys::lsquic_stream_ctx_t {
    // A connection that is going away answers a wish for a stream like this.
    if raw.is_null() {
        return null_mut();
    }
    // SAFETY: the stream and its connection are live during the callback.
    let (stream, connection) = unsafe { parts_of(raw) };
    Exchange::begin(&stream, connection)
        .map_or(null_mut(), |new| Box::into_raw(Box::new(new)).cast())
}

unsafe extern "C" fn on_read(
    raw: *mut sys::lsquic_stream_t,
    context: *mut sys::lsquic_stream_ctx_t,
) {
    // SAFETY: the context is what `on_new_stream` returned, and the stream is live.
    let parts = unsafe { (context.cast::<Exchange>().as_mut(), parts_of(raw)) };
    if let (Some(exchange), (stream, connection)) = parts {
        exchange.read(&stream, &connection.site);
    }
}

unsafe extern "C" fn on_write(
    raw: *mut sys::lsquic_stream_t,
    context: *mut sys::lsquic_stream_ctx_t,
) {
    // SAFETY: the context is what `on_new_stream` returned, and the stream is live.
    let parts = unsafe { (context.cast::<Exchange>().as_mut(), parts_of(raw)) };
    if let (Some(exchange), (stream, connection)) = parts {
        exchange.write(&stream, connection);
    }
}

unsafe extern "C" fn on_close(
    _: *mut sys::lsquic_stream_t,
    context: *mut sys::lsquic_stream_ctx_t,
) {
    if !context.is_null() {
        // SAFETY: the context is the box from `on_new_stream`, and this is the stream's last call.
        drop(unsafe { Box::from_raw(context.cast::<Exchange>()) });
    }
}

/// # Safety
/// The stream must outlive the results.
unsafe fn parts_of<'a>(raw: *mut sys::lsquic_stream_t) -> (Stream, &'a Connection) {
    // SAFETY: a connection is announced before its streams, and outlives them.
    unsafe { (Stream::new(raw), Connection::of(sys::lsquic_stream_conn(raw))) }
}
