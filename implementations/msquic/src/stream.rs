//! Streams. MsQuic buffers nothing for them: it reads each piece until the peer has all of it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::Result;
use bytes::{Buf, Bytes};
use quicrig_endpoint::{Answer, Body, Stream, StreamEvent};

use crate::api::{self, Handle, SUCCESS, Status, call, check};
use crate::connection::Site;
use crate::sys;

/// One send takes less than 4 GiB.
const PIECE_BYTES: usize = 1 << 30;
/// Enough for any window, even of a small file that is repeated.
const PIECES_IN_FLIGHT: usize = 64;

/// The context of a stream, which owns it until `SHUTDOWN_COMPLETE`. Its events may nest.
struct Exchange {
    site: &'static Site,
    notes: RefCell<Stream>,
    /// Nothing, unless the end of the stream is still to be sent.
    unsent: Cell<Option<Body>>,
    pieces_in_flight: Cell<usize>,
    flags: sys::QUIC_SEND_FLAGS,
}

/// The context of a send, which owns it until `SEND_COMPLETE`.
struct Piece {
    buffer: sys::QUIC_BUFFER,
    _bytes: Bytes,
}

/// MsQuic holds back streams beyond the peer's limit by itself.
///
/// # Safety
/// The connection must be live.
pub unsafe fn open(
    site: &'static Site,
    connection: Handle,
    notes: Stream,
    body: Body,
    is_early: bool,
) -> Result<()> {
    let early = if is_early { sys::QUIC_SEND_FLAG_ALLOW_0_RTT } else { 0 };
    let exchange = Exchange::context(site, notes, sys::QUIC_SEND_FLAG_START | early);
    let (plain, mut stream) = (sys::QUIC_STREAM_OPEN_FLAG_NONE, null_mut());
    // SAFETY: the caller vouches for the connection, and the stream is checked before use.
    unsafe {
        let status =
            call!(StreamOpen(connection, plain, Some(on_event), exchange.cast(), &mut stream));
        check(status, "open a stream")?;
        (*exchange).unsent.set(Some(body));
        (*exchange).send(stream);
    }
    Ok(())
}

/// # Safety
/// The stream must be live, and one that the peer has just opened.
pub unsafe fn accept(site: &'static Site, stream: Handle) {
    let exchange = Exchange::context(site, Stream::default(), sys::QUIC_SEND_FLAG_NONE);
    // SAFETY: the caller vouches for the stream.
    unsafe { call!(SetCallbackHandler(stream, on_event as *mut c_void, exchange.cast())) };
}

impl Exchange {
    fn context(site: &'static Site, notes: Stream, flags: sys::QUIC_SEND_FLAGS) -> *mut Self {
        let (notes, (unsent, pieces_in_flight)) = (notes.into(), Default::default());
        Box::into_raw(Box::new(Self { site, notes, unsent, pieces_in_flight, flags }))
    }

    /// # Safety
    /// Here and in `send`, the stream must be live, and must be the one that owns this exchange.
    unsafe fn tell(&self, stream: Handle, event: StreamEvent<'_>) {
        let answer = self.site.workload.on_stream(&mut self.notes.borrow_mut(), event);
        // SAFETY: the caller vouches for the stream.
        unsafe {
            match answer {
                Some(Answer::Send(message)) => {
                    self.unsent.set(Some(message.body));
                    self.send(stream);
                }
                Some(Answer::Reset(code)) => abort(stream, code),
                None => {}
            }
        }
    }

    unsafe fn send(&self, stream: Handle) {
        while self.pieces_in_flight.get() < PIECES_IN_FLIGHT
            && let Some(mut body) = self.unsent.take()
        {
            let bytes = body.peek(PIECE_BYTES);
            body.advance(bytes.len());
            let flags = self.flags | if body.is_empty() { sys::QUIC_SEND_FLAG_FIN } else { 0 };
            self.unsent.set(Some(body).filter(|body| !body.is_empty()));
            self.pieces_in_flight.update(|count| count + 1);
            let piece =
                Box::into_raw(Box::new(Piece { buffer: api::buffer(&bytes), _bytes: bytes }));
            // SAFETY: the stream is live. A send that is refused raises no event for its piece.
            unsafe {
                let status = call!(StreamSend(stream, &(*piece).buffer, 1, flags, piece.cast()));
                if check(status, "send").is_err() {
                    drop(Box::from_raw(piece));
                    self.unsent.take();
                    abort(stream, 0);
                }
            }
        }
    }
}

/// # Safety
/// The stream must be live.
unsafe fn abort(stream: Handle, code: u64) {
    // SAFETY: the caller vouches for the stream, and the call only queues the work.
    unsafe { call!(StreamShutdown(stream, sys::QUIC_STREAM_SHUTDOWN_FLAG_ABORT, code)) };
}

unsafe extern "C" fn on_event(
    stream: Handle,
    context: *mut c_void,
    event: *mut sys::QUIC_STREAM_EVENT,
) -> Status {
    // SAFETY: the stream and the event are valid during the callback, and the type selects the
    // member. The exchange is live, since no event follows the one that frees it.
    unsafe {
        let exchange = &*context.cast::<Exchange>();
        match (*event).Type {
            sys::QUIC_STREAM_EVENT_RECEIVE => {
                for (bytes, fin) in api::received(&*event) {
                    exchange.tell(stream, StreamEvent::Data { bytes, fin });
                }
            }
            sys::QUIC_STREAM_EVENT_PEER_SEND_ABORTED => exchange.tell(stream, StreamEvent::Reset),
            sys::QUIC_STREAM_EVENT_SEND_COMPLETE => {
                let completion = (*event).__bindgen_anon_1.SEND_COMPLETE;
                drop(Box::from_raw(completion.ClientContext.cast::<Piece>()));
                exchange.pieces_in_flight.update(|count| count - 1);
                if completion.Canceled != 0 {
                    exchange.unsent.take();
                }
                exchange.send(stream);
            }
            sys::QUIC_STREAM_EVENT_SHUTDOWN_COMPLETE => {
                call!(StreamClose(stream));
                drop(Box::from_raw(context.cast::<Exchange>()));
            }
            _ => {}
        }
    }
    SUCCESS
}
