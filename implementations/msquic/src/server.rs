//! Accepts connections and answers HTTP/0.9 requests, all from within MsQuic's callbacks.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use anyhow::Result;
use bytes::Bytes;
use quicrig_endpoint::{Options, RequestLine, SERVER_PORT, Www};

use crate::api::{self, Handle, SUCCESS, Status, call, check};
use crate::configuration::Configuration;
use crate::engine::Application;
use crate::keylog::{KeyLog, Secrets};
use crate::{facts, sys};

/// One send takes less than 4 GiB.
const PIECE_BYTES: usize = 1 << 30;
const REFUSED: u64 = 1;

/// It listens until the process ends.
pub struct Listener;

struct Site {
    configuration: Configuration,
    keylog: Option<KeyLog>,
    www: Www,
}

/// The context of a connection, which owns it until `SHUTDOWN_COMPLETE`.
struct Visit {
    site: &'static Site,
    secrets: Option<Secrets>,
}

/// The context of a stream, which owns it until `SHUTDOWN_COMPLETE`.
struct Exchange {
    www: &'static Www,
    request: RequestLine,
    /// MsQuic reads the file, and the list of its pieces, until the client has all of it.
    response: Option<(Bytes, Vec<sys::QUIC_BUFFER>)>,
}

impl Application for Listener {}

impl Listener {
    pub fn start(options: &Options, configuration: Configuration, www: Www) -> Result<Self> {
        let site = Box::new(Site { configuration, keylog: KeyLog::create(options)?, www });
        let (site, mut listener) = (Box::into_raw(site).cast(), null_mut());
        let alpn = api::buffer(options.alpn().as_bytes());
        let address = sys::QUIC_ADDR::wildcard(SERVER_PORT);
        let registration = configuration.registration;
        // SAFETY: the registration and the site are never freed, and the rest is copied.
        unsafe {
            let status = call!(ListenerOpen(registration, Some(on_listener), site, &mut listener));
            check(status, "open a listener")?;
            check(call!(ListenerStart(listener, &alpn, 1, &address)), "listen")?;
        }
        Ok(Self)
    }
}

unsafe extern "C" fn on_listener(
    _listener: Handle,
    site: *mut c_void,
    event: *mut sys::QUIC_LISTENER_EVENT,
) -> Status {
    // SAFETY: the context is the site, and the event is valid during the callback.
    let (site, event): (&'static Site, _) = unsafe { (&*site.cast(), &*event) };
    if event.Type != sys::QUIC_LISTENER_EVENT_NEW_CONNECTION {
        return SUCCESS;
    }
    // SAFETY: the type selects this member, and the connection is live. Its visit, with the
    // secrets, is dropped only after it is closed.
    unsafe {
        let connection = event.__bindgen_anon_1.NEW_CONNECTION.Connection;
        let status = call!(ConnectionSetConfiguration(connection, site.configuration.handle));
        if check(status, "accept a connection").is_err() {
            return status;
        }
        let secrets = site.keylog.as_ref().and_then(|log| log.watch(connection).ok());
        let visit = Box::into_raw(Box::new(Visit { site, secrets }));
        call!(SetCallbackHandler(connection, on_connection as *mut c_void, visit.cast()));
    }
    SUCCESS
}

unsafe extern "C" fn on_connection(
    connection: Handle,
    visit: *mut c_void,
    event: *mut sys::QUIC_CONNECTION_EVENT,
) -> Status {
    let visit = visit.cast::<Visit>();
    // SAFETY: the handles and the event are valid during the callback, and the type selects the
    // member. The visit is live, since no event follows the one that frees it.
    unsafe {
        match (*event).Type {
            sys::QUIC_CONNECTION_EVENT_CONNECTED => {
                facts::observe_handshake(connection, &*event);
                (*visit).secrets.iter().for_each(Secrets::write);
                let flags = sys::QUIC_SEND_RESUMPTION_FLAG_FINAL;
                call!(ConnectionSendResumptionTicket(connection, flags, 0, null()));
            }
            sys::QUIC_CONNECTION_EVENT_PEER_STREAM_STARTED => {
                let stream = (*event).__bindgen_anon_1.PEER_STREAM_STARTED.Stream;
                let www = &(*visit).site.www;
                let exchange = Exchange { www, request: RequestLine::default(), response: None };
                let exchange = Box::into_raw(Box::new(exchange));
                call!(SetCallbackHandler(stream, on_stream as *mut c_void, exchange.cast()));
            }
            // The shutdown may not be complete before the process is stopped.
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_PEER => {
                facts::count_losses(connection);
                facts::observe_path(connection);
            }
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_COMPLETE => {
                call!(ConnectionClose(connection));
                drop(Box::from_raw(visit));
            }
            _ => {}
        }
    }
    SUCCESS
}

unsafe extern "C" fn on_stream(
    stream: Handle,
    exchange: *mut c_void,
    event: *mut sys::QUIC_STREAM_EVENT,
) -> Status {
    let exchange = exchange.cast::<Exchange>();
    // SAFETY: the stream and the event are valid during the callback. The exchange is live, since
    // no event follows the one that frees it, and the events that a send raises do not touch it.
    unsafe {
        match (*event).Type {
            sys::QUIC_STREAM_EVENT_RECEIVE => {
                for (bytes, fin) in api::received(&*event) {
                    (*exchange).read(stream, bytes, fin);
                }
            }
            sys::QUIC_STREAM_EVENT_PEER_SEND_ABORTED if (*exchange).response.is_none() => {
                refuse(stream);
            }
            sys::QUIC_STREAM_EVENT_SHUTDOWN_COMPLETE => {
                call!(StreamClose(stream));
                drop(Box::from_raw(exchange));
            }
            _ => {}
        }
    }
    SUCCESS
}

impl Exchange {
    /// # Safety
    /// The stream must be live, and must be the one that owns this exchange.
    unsafe fn read(&mut self, stream: Handle, bytes: &[u8], fin: bool) {
        let Some(path) = self.request.push(bytes, fin) else { return };
        let Some(file) = self.www.open(path) else {
            // SAFETY: the stream is live.
            return unsafe { refuse(stream) };
        };
        let pieces = file.chunks(PIECE_BYTES).map(api::buffer).collect();
        let (_, pieces) = self.response.insert((file, pieces));
        let send = |pieces: &[sys::QUIC_BUFFER], flags| {
            let (first, count) = (pieces.as_ptr(), pieces.len() as u32);
            // SAFETY: the stream is live, and the pieces and their file last as long as it does.
            check(unsafe { call!(StreamSend(stream, first, count, flags, null_mut())) }, "send")
        };
        let (early, last) = pieces.split_at(pieces.len().saturating_sub(1));
        let sent = (early.chunks(1).try_for_each(|piece| send(piece, sys::QUIC_SEND_FLAG_NONE)))
            .and_then(|()| send(last, sys::QUIC_SEND_FLAG_FIN));
        if sent.is_err() {
            // SAFETY: the stream is live.
            unsafe { refuse(stream) };
        }
    }
}

/// # Safety
/// The stream must be live.
unsafe fn refuse(stream: Handle) {
    // SAFETY: the caller vouches for the stream, and the call only queues the work.
    unsafe { call!(StreamShutdown(stream, sys::QUIC_STREAM_SHUTDOWN_FLAG_ABORT, REFUSED)) };
}
