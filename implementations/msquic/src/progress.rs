//! The client's callbacks. They record what has happened, and `client` acts on it between polls.

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::Result;
use quicrig_endpoint::Fetch;

use crate::api::{self, Handle, SUCCESS, Status, call};
use crate::{facts, sys};

/// Any failure would do: MsQuic answers each with the alert `bad_certificate`.
const WRONG_NAME: Status = libc::EINVAL as Status;

unsafe extern "C" {
    /// From libcrypto, whose `X509` is the certificate that MsQuic's event carries.
    fn X509_check_host(
        certificate: *mut c_void,
        name: *const c_char,
        len: usize,
        flags: c_uint,
        matched: *mut *mut c_char,
    ) -> c_int;
}

/// The context of a connection, in a `RefCell`.
pub struct Progress {
    pub fetch: Fetch,
    pub is_connected: bool,
    pub ticket: Option<Vec<u8>>,
    pub ending: Option<Ending>,
    /// An event cannot fail, so the first error waits here.
    pub failure: Result<()>,
}

/// Why a connection ended before we closed it.
#[derive(Clone, Copy)]
pub enum Ending {
    Transport { status: Status, code: u64 },
    Application { code: u64 },
}

/// The context of a stream, which owns it until `SHUTDOWN_COMPLETE`.
pub struct Request {
    pub progress: Rc<RefCell<Progress>>,
    pub stream_id: u64,
    /// MsQuic reads the line, through `buffer`, until the server has it.
    pub _line: Vec<u8>,
    pub buffer: sys::QUIC_BUFFER,
}

impl Progress {
    pub fn new(fetch: Fetch) -> Self {
        Self { fetch, is_connected: false, ticket: None, ending: None, failure: Ok(()) }
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Fetch) -> Result<()>) {
        if self.failure.is_ok() {
            self.failure = step(&mut self.fetch);
        }
    }
}

pub unsafe extern "C" fn on_connection(
    connection: Handle,
    progress: *mut c_void,
    event: *mut sys::QUIC_CONNECTION_EVENT,
) -> Status {
    // SAFETY: the context outlives the connection, the event and what it points to are valid
    // during the callback, and the type selects the member.
    unsafe {
        let progress = || (*progress.cast::<RefCell<Progress>>()).borrow_mut();
        let details = &(*event).__bindgen_anon_1;
        match (*event).Type {
            sys::QUIC_CONNECTION_EVENT_CONNECTED => {
                facts::observe_handshake(connection, &*event);
                progress().is_connected = true;
            }
            sys::QUIC_CONNECTION_EVENT_PEER_CERTIFICATE_RECEIVED => {
                let (leaf, progress) = (details.PEER_CERTIFICATE_RECEIVED.Certificate, progress());
                let name = progress.fetch.host();
                if leaf.is_null()
                    || X509_check_host(leaf, name.as_ptr().cast(), name.len(), 0, null_mut()) != 1
                {
                    return WRONG_NAME;
                }
            }
            sys::QUIC_CONNECTION_EVENT_RESUMPTION_TICKET_RECEIVED => {
                let ticket = details.RESUMPTION_TICKET_RECEIVED;
                let (start, len) = (ticket.ResumptionTicket, ticket.ResumptionTicketLength);
                progress().ticket = Some(std::slice::from_raw_parts(start, len as usize).to_vec());
            }
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_TRANSPORT => {
                let cause = details.SHUTDOWN_INITIATED_BY_TRANSPORT;
                progress().ending =
                    Some(Ending::Transport { status: cause.Status, code: cause.ErrorCode });
            }
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_PEER => {
                let code = details.SHUTDOWN_INITIATED_BY_PEER.ErrorCode;
                progress().ending = Some(Ending::Application { code });
            }
            _ => {}
        }
    }
    SUCCESS
}

pub unsafe extern "C" fn on_stream(
    stream: Handle,
    request: *mut c_void,
    event: *mut sys::QUIC_STREAM_EVENT,
) -> Status {
    let request = request.cast::<Request>();
    // SAFETY: the stream and the event are valid during the callback. The request is live, since
    // no event follows the one that frees it.
    unsafe {
        let (progress, id) = (&(*request).progress, (*request).stream_id);
        match (*event).Type {
            sys::QUIC_STREAM_EVENT_RECEIVE => progress.borrow_mut().attempt(|fetch| {
                api::received(&*event).try_for_each(|(bytes, fin)| fetch.receive(id, bytes, fin))
            }),
            sys::QUIC_STREAM_EVENT_PEER_SEND_ABORTED => {
                progress.borrow_mut().attempt(|fetch| fetch.refused(id, "reset"));
            }
            sys::QUIC_STREAM_EVENT_SHUTDOWN_COMPLETE => {
                call!(StreamClose(stream));
                drop(Box::from_raw(request));
            }
            _ => {}
        }
    }
    SUCCESS
}
