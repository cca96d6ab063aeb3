//! The way from picoquic back into Rust: a connection's events, and its streams.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Result, ensure};
use bytes::Buf;
use quicrig_endpoint::{
    Answer, Body, ConnectionKey, Event, Message, Stream, StreamEvent, StreamMap, Workload,
    count_retransmissions,
};
use rustc_hash::FxBuildHasher;
use slotmap::SecondaryMap;

use crate::{handshake, http3, sys};

pub type Raw = *mut sys::picoquic_cnx_t;

/// What all of a context's connections share.
pub struct Site {
    pub workload: Workload,
    pub is_server: bool,
    pub is_http3: bool,
    /// A client's connections, and those that it is yet to delete. A server's delete themselves.
    pub connections: RefCell<SecondaryMap<ConnectionKey, Raw>>,
    pub ended: RefCell<Vec<Raw>>,
}

/// The context of a connection's events, until `end`. picoquic's connection outlives it.
pub struct Connection {
    raw: Raw,
    site: Rc<Site>,
    key: ConnectionKey,
    is_established: bool,
    has_started_http3: bool,
    next_stream: u64,
    unread: StreamMap<(Stream, Option<http3::Parser>), FxBuildHasher>,
    unsent: StreamMap<Body, FxBuildHasher>,
}

impl Connection {
    /// # Safety
    /// picoquic's connection must be live, and must have no context of ours yet.
    pub unsafe fn attach(raw: Raw, site: Rc<Site>, key: ConnectionKey) -> *mut c_void {
        let context = Box::into_raw(Box::new(Self {
            raw,
            site,
            key,
            is_established: false,
            has_started_http3: false,
            next_stream: 0,
            unread: StreamMap::default(),
            unsent: StreamMap::default(),
        }));
        // SAFETY: the caller vouches for the connection.
        unsafe { sys::picoquic_set_callback(raw, Some(on_event), context.cast()) };
        context.cast()
    }

    /// # Safety
    /// It must have been attached and not ended, and must raise no event while the result lives.
    pub unsafe fn of<'a>(raw: Raw) -> &'a mut Self {
        // SAFETY: `attach` has left the context there.
        unsafe { &mut *(*raw).callback_ctx.cast() }
    }

    /// picoquic holds back streams beyond the peer's limit by itself.
    pub fn open(&mut self, stream: Stream, request: Message) -> Result<()> {
        self.start_http3()?;
        let id = self.next_stream;
        self.next_stream += 4;
        let parser = self.site.is_http3.then(http3::Parser::default);
        self.unread.get_or_insert_with(id, || (stream, parser));
        self.send(id, request)
    }

    fn start_http3(&mut self) -> Result<()> {
        let is_due = self.site.is_http3 && !std::mem::replace(&mut self.has_started_http3, true);
        if is_due { http3::start(self.raw) } else { Ok(()) }
    }

    fn send(&mut self, id: u64, message: Message) -> Result<()> {
        let body = http3::framed(message)?;
        // SAFETY: the connection is live.
        let result = unsafe { sys::picoquic_mark_active_stream(self.raw, id, 1, null_mut()) };
        ensure!(result == 0, "cannot send on stream {id}: error {result:#x}");
        self.unsent.get_or_insert_with(id, || body);
        Ok(())
    }

    fn reset(&mut self, id: u64, code: u64) {
        self.unsent.remove(id);
        // SAFETY: the connection is live.
        unsafe { sys::picoquic_reset_stream(self.raw, id, code) };
    }

    fn on_ready(&mut self, is_complete: bool) {
        // SAFETY: the connection is live.
        let is_resumed = unsafe { sys::picoquic_tls_is_psk_handshake(self.raw) } != 0;
        // A server is "almost ready" before it has the client's Finished.
        if (is_complete || !self.site.is_server) && !self.is_established {
            self.is_established = true;
            // SAFETY: the connection is live.
            unsafe { handshake::observe_outcome(self.raw) };
            self.site.workload.on_connection(self.key, Event::Established { is_resumed });
        }
        if let Err(error) = self.start_http3() {
            eprintln!("{error}");
        }
    }

    /// Without bytes, the stream was reset.
    fn on_data(&mut self, id: u64, bytes: Option<&mut [u8]>, fin: bool) {
        let Site { workload, is_server, is_http3, .. } = &*self.site;
        let incoming = if *is_server && id.is_multiple_of(4) {
            let begin = || (Stream::default(), is_http3.then(http3::Parser::default));
            Some(self.unread.get_or_insert_with(id, begin))
        } else {
            self.unread.get_mut(id)
        };
        let Some((stream, parser)) = incoming else { return };
        let mut answer = None;
        let mut tell =
            |event: StreamEvent| answer = workload.on_stream(stream, event).or(answer.take());
        match (bytes, parser) {
            (Some(bytes), None) => tell(StreamEvent::Data { bytes, fin }),
            (Some(bytes), Some(parser)) => parser.push(bytes, fin, tell),
            (None, _) => tell(StreamEvent::Reset),
        }
        if fin {
            self.unread.remove(id);
        }
        match answer {
            Some(Answer::Send(message)) => {
                self.send(id, message).unwrap_or_else(|_| self.reset(id, 0))
            }
            Some(Answer::Reset(code)) => self.reset(id, code),
            None => {}
        }
    }

    /// A packet is being built, and has this much room for the stream.
    fn fill(&mut self, id: u64, packet: *mut c_void, room: usize) {
        let Some(body) = self.unsent.get_mut(id) else { return };
        let len = room.min(body.remaining());
        let fin = len == body.remaining();
        // SAFETY: the packet is valid during the event, and picoquic returns `len` bytes or null.
        body.copy_to_slice(unsafe {
            let start =
                sys::picoquic_provide_stream_data_buffer(packet, len, fin.into(), (!fin).into());
            assert!(!start.is_null(), "claimed more than the room");
            std::slice::from_raw_parts_mut(start, len)
        });
        if fin {
            self.unsent.remove(id);
        }
    }
}

/// A client does not wait for the answer to its close.
///
/// # Safety
/// The connection must be live, and this must not be one of its events.
pub unsafe fn end_if_close_is_written(raw: Raw) {
    // SAFETY: the caller vouches for it. Without a context, it has ended already.
    unsafe {
        let is_closing = (*raw).cnx_state > sys::picoquic_state_disconnecting;
        if is_closing && (*raw).client_mode() != 0 && !(*raw).callback_ctx.is_null() {
            end(raw);
        }
    }
}

/// # Safety
/// The connection must be live and attached, and nothing may borrow its context.
unsafe fn end(raw: Raw) {
    // SAFETY: the context is the box from `attach`, and no event can reach it afterwards.
    let (connection, own_error, remote, retransmissions) = unsafe {
        let connection = Box::from_raw((*raw).callback_ctx.cast::<Connection>());
        sys::picoquic_set_callback(raw, None, null_mut());
        let (own, remote) =
            (sys::picoquic_get_local_error(raw), sys::picoquic_get_remote_error(raw));
        (connection, own, remote, (*raw).nb_retransmission_total)
    };
    let Connection { site, key, is_established, .. } = *connection;
    if is_established {
        count_retransmissions(retransmissions);
    }
    site.ended.borrow_mut().extend(site.connections.borrow_mut().remove(key));
    if remote == u64::from(sys::PICOQUIC_ERROR_VERSION_NEGOTIATION) {
        site.workload.on_connection(key, Event::VersionRefused);
    }
    let cause = &format!("our error {own_error:#x}, the peer's {remote:#x}");
    site.workload.on_connection(key, Event::Closed { own_error, cause });
}

/// The context's default callback, to be registered with a pointer to an `Rc<Site>`'s value.
pub unsafe extern "C" fn on_first_event(
    raw: Raw,
    id: u64,
    bytes: *mut u8,
    len: usize,
    kind: sys::picoquic_call_back_event_t,
    site: *mut c_void,
    stream_context: *mut c_void,
) -> c_int {
    // SAFETY: this is the registered pointer, whose count is raised for the clone. The connection
    // is a server's, and new.
    unsafe {
        Rc::increment_strong_count(site.cast::<Site>());
        let site = Rc::from_raw(site.cast::<Site>());
        let key = site.workload.accept();
        on_event(raw, id, bytes, len, kind, Connection::attach(raw, site, key), stream_context)
    }
}

unsafe extern "C" fn on_event(
    raw: Raw,
    id: u64,
    bytes: *mut u8,
    len: usize,
    kind: sys::picoquic_call_back_event_t,
    context: *mut c_void,
    _stream_context: *mut c_void,
) -> c_int {
    // SAFETY: the context is the one from `attach`. The events that are handled here are never
    // raised from within one another, and those with data lend `len` bytes until we return.
    unsafe {
        let connection = || &mut *context.cast::<Connection>();
        match kind {
            sys::picoquic_callback_stream_data | sys::picoquic_callback_stream_fin => {
                let bytes =
                    if len == 0 { &mut [] } else { std::slice::from_raw_parts_mut(bytes, len) };
                connection().on_data(id, Some(bytes), kind == sys::picoquic_callback_stream_fin);
            }
            sys::picoquic_callback_prepare_to_send => connection().fill(id, bytes.cast(), len),
            sys::picoquic_callback_stream_reset => connection().on_data(id, None, true),
            sys::picoquic_callback_stop_sending => connection().reset(id, 0),
            sys::picoquic_callback_almost_ready => connection().on_ready(false),
            sys::picoquic_callback_ready => connection().on_ready(true),
            sys::picoquic_callback_close
            | sys::picoquic_callback_application_close
            | sys::picoquic_callback_stateless_reset => end(raw),
            _ => {}
        }
    }
    0
}
