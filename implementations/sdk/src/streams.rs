//! What an adapter says about its streams, and takes from them.

use std::cell::RefMut;
use std::ffi::{CString, c_char, c_int};
use std::ptr::null;

use bytes::Buf;
use quicrig_endpoint::{Answer, Body, Head, Message, Stream, StreamEvent};
use slotmap::{DefaultKey, Key, KeyData, SlotMap};

use crate::events::{bytes_at, given};
use crate::failure::mistake;
use crate::stack::Endpoint;

const NOTHING: c_int = 0;
const SEND: c_int = 1;
const RESET: c_int = 2;

/// A name that is used after its stream was freed finds nothing, where a pointer would crash.
#[derive(Default)]
pub struct Streams(SlotMap<DefaultKey, Exchange>);

struct Exchange {
    notes: Stream,
    outgoing: Option<Outgoing>,
    reset_code: u64,
}

struct Outgoing {
    /// It keeps every piece alive, for a library that does not copy them.
    whole: Body,
    unsent: Body,
    status: u16,
    authority_and_path: Option<[CString; 2]>,
}

#[repr(C)]
pub struct RawMessage {
    bytes: *const u8,
    len: usize,
    is_last: bool,
    status: u16,
    authority: *const c_char,
    path: *const c_char,
    reset_code: u64,
}

impl Streams {
    pub fn add(&mut self, notes: Stream, request: Option<Message>) -> u64 {
        let outgoing = request.map(Outgoing::new);
        self.0.insert(Exchange { notes, outgoing, reset_code: 0 }).data().as_ffi()
    }
}

impl Outgoing {
    fn new(Message { head, body }: Message) -> Self {
        let text = |text: &str| CString::new(text).expect("a URL has no NUL");
        let (status, authority_and_path) = match head {
            Some(Head::Get { authority, path }) => (0, Some([text(&authority), text(&path)])),
            Some(Head::Status(status)) => (status, None),
            None => (0, None),
        };
        Self { unsent: body.clone(), whole: body, status, authority_and_path }
    }
}

fn exchange<'a>(endpoint: Option<&'a Endpoint>, stream: u64, call: &str) -> RefMut<'a, Exchange> {
    RefMut::map(given(endpoint, "the endpoint").streams.borrow_mut(), |streams| {
        let found = streams.0.get_mut(KeyData::from_ffi(stream).into());
        found.unwrap_or_else(|| mistake!("gave {call} a stream that was freed, or never was"))
    })
}

fn outgoing<'a>(endpoint: Option<&'a Endpoint>, stream: u64, call: &str) -> RefMut<'a, Outgoing> {
    RefMut::map(exchange(endpoint, stream, call), |exchange| {
        let outgoing = exchange.outgoing.as_mut();
        outgoing.unwrap_or_else(|| mistake!("called {call} before the answer QUICRIG_SEND"))
    })
}

fn tell(endpoint: Option<&Endpoint>, stream: u64, call: &str, event: StreamEvent<'_>) -> c_int {
    let mut exchange = exchange(endpoint, stream, call);
    match given(endpoint, "the endpoint").workload.on_stream(&mut exchange.notes, event) {
        Some(Answer::Send(message)) => {
            exchange.outgoing = Some(Outgoing::new(message));
            SEND
        }
        Some(Answer::Reset(code)) => {
            exchange.reset_code = code;
            RESET
        }
        None => NOTHING,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_accept_stream(endpoint: Option<&Endpoint>) -> u64 {
    given(endpoint, "the endpoint").streams.borrow_mut().add(Stream::default(), None)
}

/// # Safety
/// Here and below, each pointer must be null or what the header describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_on_data(
    endpoint: Option<&Endpoint>,
    stream: u64,
    bytes: *const u8,
    len: usize,
    fin: bool,
) -> c_int {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { bytes_at(bytes, len) };
    tell(endpoint, stream, "quicrig_on_data", StreamEvent::Data { bytes, fin })
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_on_reset(endpoint: Option<&Endpoint>, stream: u64) -> c_int {
    tell(endpoint, stream, "quicrig_on_reset", StreamEvent::Reset)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_on_request(
    endpoint: Option<&Endpoint>,
    stream: u64,
    path: *const u8,
    len: usize,
) -> c_int {
    // SAFETY: the caller vouches for the bytes.
    let path = unsafe { bytes_at(path, len) };
    tell(endpoint, stream, "quicrig_on_request", StreamEvent::Request { path })
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_on_status(endpoint: Option<&Endpoint>, stream: u64, status: u16) {
    tell(endpoint, stream, "quicrig_on_status", StreamEvent::Response { status });
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_unsent(endpoint: Option<&Endpoint>, stream: u64) -> RawMessage {
    let Exchange { outgoing, reset_code, .. } = &*exchange(endpoint, stream, "quicrig_unsent");
    let (outgoing, reset_code) = (outgoing.as_ref(), *reset_code);
    if outgoing.is_none() && reset_code == 0 {
        mistake!("called quicrig_unsent before the stream had an answer");
    }
    let piece = outgoing.map_or(&[][..], |outgoing| outgoing.unsent.chunk());
    let texts = outgoing.and_then(|outgoing| outgoing.authority_and_path.as_ref());
    let [authority, path] =
        texts.map_or([null(); 2], |texts| texts.each_ref().map(|text| text.as_ptr()));
    RawMessage {
        bytes: piece.as_ptr(),
        len: piece.len(),
        is_last: outgoing.is_none_or(|outgoing| outgoing.unsent.remaining() == piece.len()),
        status: outgoing.map_or(0, |outgoing| outgoing.status),
        authority,
        path,
        reset_code,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_sent(endpoint: Option<&Endpoint>, stream: u64, len: usize) {
    let unsent = &mut outgoing(endpoint, stream, "quicrig_sent").unsent;
    if len > unsent.chunk().len() {
        mistake!("told quicrig_sent of {len} bytes, but the piece has {}", unsent.chunk().len());
    }
    unsent.advance(len);
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_rewind(endpoint: Option<&Endpoint>, stream: u64) {
    let mut outgoing = outgoing(endpoint, stream, "quicrig_rewind");
    outgoing.unsent = outgoing.whole.clone();
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_free_stream(endpoint: Option<&Endpoint>, stream: u64) {
    drop(exchange(endpoint, stream, "quicrig_free_stream"));
    given(endpoint, "the endpoint").streams.borrow_mut().0.remove(KeyData::from_ffi(stream).into());
}
