//! What an adapter says about its connections, and asks about their turns.

use std::ffi::c_char;
use std::ptr::null_mut;

use quicrig_endpoint::{ConnectionKey, Event, Fact, Options, count_retransmissions, observe};
use slotmap::{Key, KeyData};

use crate::failure::mistake;
use crate::options::text_at;
use crate::path::MarkedPath;
use crate::stack::{Context, Endpoint};

#[repr(C)]
pub struct Handshake {
    cipher_code: *const c_char,
    alpn: *const u8,
    alpn_len: usize,
    peer_window_bytes: u64,
    cipher_suite: u16,
    is_resumed: bool,
}

/// C may give null for a pointer that the header requires.
pub fn given<'a, T>(pointer: Option<&'a T>, what: &str) -> &'a T {
    pointer.unwrap_or_else(|| mistake!("gave NULL for {what}"))
}

/// # Safety
/// `start` must point to `len` bytes that last for `'a`, or be null.
pub unsafe fn bytes_at<'a>(start: *const u8, len: usize) -> &'a [u8] {
    match len {
        0 => &[],
        _ if start.is_null() || len > isize::MAX as usize => {
            mistake!("gave {len} bytes at the address {start:?}")
        }
        // SAFETY: the caller vouches for them.
        _ => unsafe { std::slice::from_raw_parts(start, len) },
    }
}

fn known<'a>(
    endpoint: Option<&'a Endpoint>,
    name: u64,
    call: &str,
) -> (&'a Endpoint, ConnectionKey) {
    let (endpoint, key) = (given(endpoint, "the endpoint"), KeyData::from_ffi(name).into());
    if !endpoint.contexts.borrow().contains_key(key) {
        mistake!("gave {call} a connection that has closed, or never was");
    }
    (endpoint, key)
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_accept(endpoint: Option<&Endpoint>, context: Context) -> u64 {
    let endpoint = given(endpoint, "the endpoint");
    if endpoint.contexts.borrow().len() >= Options::MAX_CONNECTIONS {
        return 0;
    }
    let key = endpoint.workload.accept();
    endpoint.contexts.borrow_mut().insert(key, context);
    endpoint.stirred(key);
    key.data().as_ffi()
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_on_early_data(endpoint: Option<&Endpoint>, connection: u64) {
    let (endpoint, key) = known(endpoint, connection, "quicrig_on_early_data");
    endpoint.workload.on_connection(key, Event::EarlyData);
}

/// # Safety
/// Here and below, each pointer must be null or what the header describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_on_established(
    endpoint: Option<&Endpoint>,
    connection: u64,
    handshake: Option<&Handshake>,
) {
    let (endpoint, key) = known(endpoint, connection, "quicrig_on_established");
    let handshake = given(handshake, "the handshake");
    // SAFETY: the caller vouches for both.
    let (alpn, code) =
        unsafe { (bytes_at(handshake.alpn, handshake.alpn_len), text_at(handshake.cipher_code)) };
    observe(Fact::CipherSuite(handshake.cipher_suite));
    observe(Fact::Alpn(alpn));
    code.inspect(|code| observe(Fact::CipherCode(code)));
    if handshake.peer_window_bytes > 0 {
        observe(Fact::PeerWindow(handshake.peer_window_bytes));
    }
    endpoint.workload.on_connection(key, Event::Established { is_resumed: handshake.is_resumed });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_on_ticket(
    endpoint: Option<&Endpoint>,
    ticket: *const u8,
    len: usize,
) {
    // SAFETY: the caller vouches for the bytes.
    given(endpoint, "the endpoint").workload.on_ticket(unsafe { bytes_at(ticket, len) });
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_on_version_refused(endpoint: Option<&Endpoint>, connection: u64) {
    let (endpoint, key) = known(endpoint, connection, "quicrig_on_version_refused");
    endpoint.workload.on_connection(key, Event::VersionRefused);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_on_closed(
    endpoint: Option<&Endpoint>,
    connection: u64,
    own_error: u64,
    cause: *const c_char,
) {
    let (endpoint, key) = known(endpoint, connection, "quicrig_on_closed");
    endpoint.contexts.borrow_mut().remove(key);
    endpoint.agenda.borrow_mut().remove(key);
    endpoint.routes.borrow_mut().remove(key);
    // SAFETY: the caller vouches for the text.
    let cause = &unsafe { text_at(cause) }.unwrap_or_default();
    endpoint.workload.on_connection(key, Event::Closed { own_error, cause });
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_count_lost(packets: u64) {
    count_retransmissions(packets);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_route(
    endpoint: Option<&Endpoint>,
    connection: u64,
    id: *const u8,
    len: usize,
) {
    let (endpoint, key) = known(endpoint, connection, "quicrig_route");
    // SAFETY: the caller vouches for the bytes.
    endpoint.routes.borrow_mut().add(key, unsafe { bytes_at(id, len) });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_find(
    endpoint: Option<&Endpoint>,
    id: *const u8,
    len: usize,
) -> Context {
    let endpoint = given(endpoint, "the endpoint");
    // SAFETY: the caller vouches for the bytes.
    let key = endpoint.routes.borrow_mut().find(unsafe { bytes_at(id, len) }).flatten();
    key.map_or(null_mut(), |key| endpoint.stirred(key))
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_next_sender(endpoint: Option<&Endpoint>) -> Context {
    let endpoint = given(endpoint, "the endpoint");
    endpoint.has_agenda.set(true);
    let mut agenda = endpoint.agenda.borrow_mut();
    while agenda.next_stirred().is_some() {}
    agenda.sender().map_or(null_mut(), |key| endpoint.contexts.borrow()[key])
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_settle(endpoint: Option<&Endpoint>, timer_ns: u64) {
    let endpoint = given(endpoint, "the endpoint");
    endpoint.agenda.borrow_mut().settle(endpoint.instant(timer_ns));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_reply(
    endpoint: Option<&Endpoint>,
    path: Option<&MarkedPath>,
    datagram: *const u8,
    len: usize,
) {
    // SAFETY: the caller vouches for the bytes.
    let (path, datagram) =
        (given(path, "a reply's path").path(), unsafe { bytes_at(datagram, len) });
    if !datagram.is_empty() {
        given(endpoint, "the endpoint").agenda.borrow_mut().reply(path, datagram.to_vec());
    }
}
