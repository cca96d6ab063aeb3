//! Connections: how they are made and accepted, and their events.

use std::cell::{OnceCell, RefCell};
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::rc::Rc;

use anyhow::Result;
use quicrig_endpoint::{ConnectionKey, Dial, Event, Options, SERVER_PORT, Workload};
use slotmap::SecondaryMap;

use crate::api::{self, Handle, SUCCESS, Status, call, check};
use crate::configuration::Configuration;
use crate::keylog::{KeyLog, Secrets};
use crate::sys::{self, QUIC_ADDR};
use crate::{facts, stream};

/// Any failure would do: MsQuic answers each with the alert `bad_certificate`.
const WRONG_NAME: Status = libc::EINVAL as Status;
const NO_COMMON_VERSION: Status = libc::EPROTONOSUPPORT as Status;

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

/// What all connections share.
pub struct Site {
    pub workload: Workload,
    pub configuration: Configuration,
    pub keylog: Option<KeyLog>,
    /// Those whose end the workload has not been told of.
    pub connections: RefCell<SecondaryMap<ConnectionKey, Rc<Connection>>>,
}

/// The context of a connection, which holds one count of it until `SHUTDOWN_COMPLETE`.
pub struct Connection {
    site: &'static Site,
    key: ConnectionKey,
    pub handle: Handle,
    /// A client's: the name that the certificate must bear.
    host: Option<CString>,
    secrets: OnceCell<Secrets>,
}

impl Site {
    /// Only the first call for a connection counts.
    pub fn end(&self, key: ConnectionKey, own_error: u64, cause: &str) {
        if let Some(connection) = self.connections.borrow_mut().remove(key) {
            connection.write_secrets();
            connection.tell(Event::Closed { own_error, cause });
        }
    }
}

impl Connection {
    /// # Safety
    /// The handle must be live, and must have raised no event to a context of ours.
    unsafe fn attach(
        site: &'static Site,
        key: ConnectionKey,
        handle: Handle,
        host: Option<CString>,
    ) -> Result<()> {
        let connection = Rc::new(Self { site, key, handle, host, secrets: OnceCell::new() });
        site.connections.borrow_mut().insert(key, Rc::clone(&connection));
        // SAFETY: the context, with its secrets, is dropped only after the handle is closed.
        unsafe {
            let context = Rc::into_raw(Rc::clone(&connection)).cast_mut().cast();
            call!(SetCallbackHandler(handle, on_event as *mut c_void, context));
            if let Some(log) = &site.keylog {
                let _ = connection.secrets.set(log.watch(handle)?);
            }
        }
        Ok(())
    }

    pub fn write_secrets(&self) {
        self.secrets.get().into_iter().for_each(Secrets::write);
    }

    fn tell(&self, event: Event<'_>) {
        self.site.workload.on_connection(self.key, event);
    }
}

pub fn connect(site: &'static Site, key: ConnectionKey, dial: &Dial<'_>) -> Result<()> {
    let (name, mut handle) = (CString::new(dial.host)?, null_mut());
    let Configuration { registration, handle: configuration } = site.configuration;
    let (local, peer) = (QUIC_ADDR::from(dial.path.local), QUIC_ADDR::from(dial.path.peer));
    // SAFETY: the registration is live, and the connection is checked before use. It has its
    // context before it starts. Each value has its parameter's type, and is copied.
    unsafe {
        let status = call!(ConnectionOpen(registration, Some(on_event), null_mut(), &mut handle));
        check(status, "open a connection")?;
        Connection::attach(site, key, handle, Some(name.clone()))?;
        // Otherwise its connection ID is empty, and no trace can follow it to a new address.
        check(api::set(handle, sys::QUIC_PARAM_CONN_SHARE_UDP_BINDING, &true), "have an ID")?;
        check(api::set(handle, sys::QUIC_PARAM_CONN_REMOTE_ADDRESS, &peer), "set the peer")?;
        check(api::set(handle, sys::QUIC_PARAM_CONN_LOCAL_ADDRESS, &local), "bind")?;
        if let Some(ticket) = dial.ticket {
            check(api::set(handle, sys::QUIC_PARAM_CONN_RESUMPTION_TICKET, ticket), "resume")?;
        }
        let (family, port) = (peer.Ip.sa_family, dial.path.peer.port());
        let status = call!(ConnectionStart(handle, configuration, family, name.as_ptr(), port));
        check(status, "start a connection")
    }
}

/// It listens until the process ends.
pub fn listen(site: &'static Site, options: &Options) -> Result<()> {
    let (context, mut listener) = (std::ptr::from_ref(site).cast_mut().cast(), null_mut());
    let (alpn, address) =
        (api::buffer(options.alpn().as_bytes()), QUIC_ADDR::wildcard(SERVER_PORT));
    let registration = site.configuration.registration;
    // SAFETY: the registration and the site are never freed, and the rest is copied.
    unsafe {
        let status = call!(ListenerOpen(registration, Some(on_listener), context, &mut listener));
        check(status, "open a listener")?;
        check(call!(ListenerStart(listener, &alpn, 1, &address)), "listen")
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
    // SAFETY: the type selects this member, and the connection is live and new.
    unsafe {
        let handle = event.__bindgen_anon_1.NEW_CONNECTION.Connection;
        let status = call!(ConnectionSetConfiguration(handle, site.configuration.handle));
        if check(status, "accept a connection").is_err() {
            return status;
        }
        if let Err(error) = Connection::attach(site, site.workload.accept(), handle, None) {
            eprintln!("{error}");
        }
    }
    SUCCESS
}

unsafe extern "C" fn on_event(
    handle: Handle,
    context: *mut c_void,
    event: *mut sys::QUIC_CONNECTION_EVENT,
) -> Status {
    // SAFETY: the context lives until the last event has closed the handle. The event and what it
    // points to are valid during the callback, and the type selects the member.
    unsafe {
        let (connection, details) = (&*context.cast::<Connection>(), &(*event).__bindgen_anon_1);
        let site = connection.site;
        match (*event).Type {
            sys::QUIC_CONNECTION_EVENT_CONNECTED => {
                facts::observe_handshake(handle, &*event);
                connection.write_secrets();
                if connection.host.is_some() {
                    sys::quicrig_keep_port(handle);
                } else {
                    let flags = sys::QUIC_SEND_RESUMPTION_FLAG_FINAL;
                    call!(ConnectionSendResumptionTicket(handle, flags, 0, null()));
                }
                connection
                    .tell(Event::Established { is_resumed: details.CONNECTED.SessionResumed != 0 });
            }
            sys::QUIC_CONNECTION_EVENT_PEER_CERTIFICATE_RECEIVED => {
                let leaf = details.PEER_CERTIFICATE_RECEIVED.Certificate;
                let is_its_name =
                    |name: &CString| X509_check_host(leaf, name.as_ptr(), 0, 0, null_mut()) == 1;
                if leaf.is_null() || !connection.host.as_ref().is_some_and(is_its_name) {
                    return WRONG_NAME;
                }
            }
            sys::QUIC_CONNECTION_EVENT_RESUMPTION_TICKET_RECEIVED => {
                let ticket = details.RESUMPTION_TICKET_RECEIVED;
                let (start, len) = (ticket.ResumptionTicket, ticket.ResumptionTicketLength);
                site.workload.on_ticket(std::slice::from_raw_parts(start, len as usize));
            }
            sys::QUIC_CONNECTION_EVENT_PEER_STREAM_STARTED => {
                stream::accept(site, details.PEER_STREAM_STARTED.Stream);
            }
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_TRANSPORT => {
                let ending = details.SHUTDOWN_INITIATED_BY_TRANSPORT;
                let (own_error, status) = (ending.ErrorCode, ending.Status);
                if status == NO_COMMON_VERSION {
                    connection.tell(Event::VersionRefused);
                }
                let cause = &format!("error {own_error:#x}, MsQuic's status {status}");
                site.end(connection.key, own_error, cause);
            }
            // The shutdown may not be complete before the process is stopped.
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_PEER => {
                facts::observe_end(handle);
                let code = details.SHUTDOWN_INITIATED_BY_PEER.ErrorCode;
                let cause = &format!("the peer closed it with error {code:#x}");
                site.end(connection.key, 0, cause);
            }
            sys::QUIC_CONNECTION_EVENT_SHUTDOWN_COMPLETE => {
                site.end(connection.key, 0, "");
                call!(ConnectionClose(handle));
                Rc::decrement_strong_count(context.cast::<Connection>());
            }
            _ => {}
        }
    }
    SUCCESS
}
