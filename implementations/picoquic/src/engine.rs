//! A picoquic context: its connections, packets in and out, and its timers.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::net::SocketAddr;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_endpoint::{
    Congestion, ConnectionKey, Datagram, Dial, Ecn, Event, Knobs, Message, Options, Path, Protocol,
    Role, Stack, Stream, TestCase, Train, Transmit, Workload, read_sockaddr,
};
use socket2::{SockAddr, SockAddrStorage};

use crate::clock::Clock;
use crate::connection::{self, Connection, Raw, Site};
use crate::{configuration, http3, protection, sys};

/// picoquic keeps session tickets, in memory, only if it is given a file to load them from.
const TICKET_FILE: &CStr = c"/dev/null";
/// picoquic skips most of its checks for all but the first packet of a train, which saves more than
/// a copy costs. This much stays in the first-level cache.
const TRAIN_BYTES: usize = 24_000;
const RESERVED_VERSION: u32 = 0x1a2a_3a4a;

pub struct Picoquic {
    quic: *mut sys::picoquic_quic_t,
    site: Rc<Site>,
    testcase: TestCase,
    alpn: CString,
    ecn: Ecn,
    clock: Clock,
    train: RefCell<Train>,
    has_told_ticket: bool,
}

impl Picoquic {
    /// It is live until the next packet at least.
    fn raw(&self, key: ConnectionKey) -> Raw {
        self.site.connections.borrow()[key]
    }

    /// picoquic resumes whenever it has an unused ticket, and uses each one once.
    fn allow_resumption(&mut self, resumes: bool) {
        // SAFETY: the context is live, and owns both lists.
        unsafe {
            if resumes && let Some(ticket) = (*self.quic).p_first_ticket.as_mut() {
                ticket.set_was_used(0);
            } else {
                sys::picoquic_free_tickets(&raw mut (*self.quic).p_first_ticket);
                sys::picoquic_free_tokens(&raw mut (*self.quic).p_first_token);
            }
        }
    }

    /// Has picoquic write a train of datagrams.
    fn prepare(&self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        let (mut to, mut from) = (SockAddrStorage::zeroed(), SockAddrStorage::zeroed());
        let (mut len, mut segment_len, mut interface) = (0, 0, 0);
        let (now, mut connection) = (self.clock.set(now), null_mut());
        // SAFETY: the context is live, the other pointers are valid for the call, and picoquic
        // names only a connection that it has kept.
        unsafe {
            sys::picoquic_prepare_next_packet_ex(
                self.quic,
                now,
                buffer.as_mut_ptr(),
                buffer.len(),
                &mut len,
                to.view_as(),
                from.view_as(),
                &mut interface,
                null_mut(),
                &mut connection,
                &mut segment_len,
            );
            // At the end of a train picoquic 1.1.53 forgets its loss timers, and would hang if the
            // train were lost. Waking it once more makes it set them.
            if len > 0 && !connection.is_null() {
                sys::picoquic_set_app_wake_time(connection, now);
                connection::end_if_close_is_written(connection);
            }
        }
        // SAFETY: each holds zeros, or a whole address that picoquic wrote over them.
        let (local, peer) = unsafe { (read_sockaddr(&from), read_sockaddr(&to)) };
        let path = Path { local: local.filter(|_| len > 0)?, peer: peer? };
        let segment_len = if segment_len == 0 { len } else { segment_len };
        Some(Transmit { path, ecn: self.ecn, len, segment_len, due: None })
    }
}

impl Stack for Picoquic {
    fn supports(_options: &Options) -> bool {
        true
    }

    fn knobs(options: &Options) -> Option<Knobs> {
        Some(Knobs {
            bbr_version: "bbr3",
            initial_window_packets: 10,
            initial_rtt_ms: 250,
            pacing: "trains",
            has_ack_frequency: true,
            largest_window_bytes: options.window_bytes,
            probes_mtu: true,
        })
    }

    fn new(options: &Options, workload: Workload, preferred: &[SocketAddr]) -> Result<Self> {
        let site = Rc::new(Site {
            workload,
            is_server: options.role == Role::Server,
            is_http3: options.protocol == Protocol::Http3,
            connections: RefCell::default(),
            ended: RefCell::default(),
        });
        let alpn = CString::new(options.alpn())?;
        let (certificate, key) =
            (CString::new(Options::CERTIFICATE_FILE)?, CString::new(Options::KEY_FILE)?);
        let authority = CString::new(Options::AUTHORITY_FILE)?;
        let only_as =
            |role, file: &CString| if options.role == role { file.as_ptr() } else { null() };
        // SAFETY: a process makes one context, and that is yet to come.
        unsafe { protection::choose(options) };
        let clock = Clock::new();
        // SAFETY: picoquic copies the strings. The site and the clock outlive the context.
        let quic = unsafe {
            sys::picoquic_create(
                Options::MAX_CONNECTIONS as u32,
                only_as(Role::Server, &certificate),
                only_as(Role::Server, &key),
                only_as(Role::Client, &authority),
                alpn.as_ptr(),
                Some(connection::on_first_event),
                Rc::as_ptr(&site).cast_mut().cast(),
                None,
                null_mut(),
                null_mut(),
                clock.set(Instant::now()),
                clock.reading(),
                TICKET_FILE.as_ptr(),
                null(),
                0,
            )
        };
        ensure!(!quic.is_null(), "picoquic could not start; are the files in /certs readable?");
        // SAFETY: the context is live.
        unsafe {
            configuration::apply(quic, options, preferred)?;
            configuration::start_logs(quic, options)?;
        }
        let (testcase, ecn, train) = (options.testcase, options.ecn(), RefCell::default());
        Ok(Self { quic, site, testcase, alpn, ecn, clock, train, has_told_ticket: false })
    }

    fn connect(&mut self, key: ConnectionKey, dial: &Dial<'_>) -> Result<()> {
        let name = CString::new(dial.host)?;
        let (local, peer) = (SockAddr::from(dial.path.local), SockAddr::from(dial.path.peer));
        let version = match self.testcase {
            TestCase::VersionNegotiation => RESERVED_VERSION,
            _ => sys::PICOQUIC_V1_VERSION,
        };
        let (no_id, now) =
            (sys::picoquic_connection_id_t::default(), self.clock.set(Instant::now()));
        self.allow_resumption(dial.ticket.is_some());
        // SAFETY: the context is live, the connection is checked before use, and picoquic copies
        // what it is given.
        unsafe {
            let (peer, name, alpn) = (peer.as_ptr().cast(), name.as_ptr(), self.alpn.as_ptr());
            let raw = sys::picoquic_create_cnx(
                self.quic, no_id, no_id, peer, now, version, name, alpn, 1,
            );
            ensure!(!raw.is_null(), "cannot create a connection");
            Connection::attach(raw, Rc::clone(&self.site), key);
            self.site.connections.borrow_mut().insert(key, raw);
            sys::picoquic_set_local_addr(raw, local.as_ptr().cast_mut().cast());
            if self.testcase == TestCase::V2 {
                sys::picoquic_set_desired_version(raw, sys::PICOQUIC_V2_VERSION);
            }
            ensure!(
                sys::picoquic_start_client_cnx(raw) == 0,
                "cannot start a connection; is {} a valid certificate?",
                Options::AUTHORITY_FILE
            );
            if self.testcase == TestCase::ZeroRtt && sys::picoquic_is_0rtt_available(raw) != 0 {
                self.site.workload.on_connection(key, Event::EarlyData);
            }
        }
        Ok(())
    }

    fn open(&mut self, key: ConnectionKey, stream: Stream, request: Message) -> Result<()> {
        // SAFETY: the connection is live, and this is not one of its events.
        unsafe { Connection::of(self.raw(key)) }.open(stream, request)
    }

    fn update_keys(&mut self, key: ConnectionKey) -> bool {
        // SAFETY: the connection is live.
        unsafe { sys::picoquic_start_key_rotation(self.raw(key)) == 0 }
    }

    fn close(&mut self, key: ConnectionKey) -> bool {
        let (raw, code) = (self.raw(key), if self.site.is_http3 { http3::NO_ERROR } else { 0 });
        // SAFETY: the connection is live, and neither call raises an event.
        unsafe {
            // Requests in 0-RTT may all be answered before our Finished has left.
            let state = sys::picoquic_get_cnx_state(raw);
            if matches!(state, sys::picoquic_state_client_ready_start | sys::picoquic_state_ready) {
                sys::picoquic_close(raw, code);
            }
            state >= sys::picoquic_state_client_ready_start
        }
    }

    fn receive(&mut self, Datagram { path, ecn, payload }: Datagram<'_>, now: Instant) {
        let (from, to) = (SockAddr::from(path.peer), SockAddr::from(path.local));
        // SAFETY: the context is live, and the other pointers are valid for the call.
        // An error concerns this datagram alone, or reaches the application as an event.
        unsafe {
            sys::picoquic_incoming_packet(
                self.quic,
                payload.as_mut_ptr(),
                payload.len(),
                from.as_ptr().cast_mut().cast(),
                to.as_ptr().cast_mut().cast(),
                0,
                ecn as u8,
                self.clock.set(now),
            );
        }
    }

    fn advance(&mut self, now: Instant) {
        self.clock.set(now);
        // SAFETY: the context is live, and so are these connections, which call back no more.
        unsafe {
            self.site.ended.take().into_iter().for_each(|ended| sys::picoquic_delete_cnx(ended));
            // picoquic keeps its tickets itself, and raises no event for them.
            if !self.has_told_ticket && !(*self.quic).p_first_ticket.is_null() {
                self.has_told_ticket = true;
                self.site.workload.on_ticket(&[]);
            }
        }
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if buffer.len() >= TRAIN_BYTES {
            return self.prepare(buffer, now);
        }
        self.train.borrow_mut().next(buffer, |room| {
            room.resize(TRAIN_BYTES, 0);
            self.prepare(room, now)
        })
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        if !self.train.borrow().is_empty() {
            return Some(now);
        }
        // SAFETY: the context is live.
        let delay =
            unsafe { sys::picoquic_get_next_wake_delay(self.quic, self.clock.set(now), 1_000_000) };
        Some(now + Duration::from_micros(delay.try_into().unwrap_or(0)))
    }

    fn congestion(&self) -> Option<Congestion> {
        // SAFETY: the context is live, and so is the connection that it names.
        unsafe {
            let raw = sys::picoquic_get_first_cnx(self.quic);
            (!raw.is_null()).then(|| Congestion {
                window_bytes: sys::picoquic_get_cwin(raw),
                smoothed_rtt: Duration::from_micros(sys::picoquic_get_rtt(raw)),
            })
        }
    }
}

impl Drop for Picoquic {
    fn drop(&mut self) {
        // SAFETY: nothing uses the context afterwards. This also completes the qlog files.
        unsafe { sys::picoquic_free(self.quic) }
    }
}
