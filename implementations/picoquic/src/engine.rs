//! A picoquic context: its configuration, packets in and out, and the way back into Rust.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_endpoint::{
    Cipher, CongestionControl, Datagram, Ecn, Options, Path, Role, TestCase, Transmit, Transport,
};
use socket2::{SockAddr, SockAddrStorage};

use crate::clock::Clock;
use crate::train::{self, Train};
use crate::{handshake, sys};

const MAX_CONNECTIONS: u32 = 4096;
/// picoquic keeps session tickets, in memory, only if it is given a file to load them from.
const TICKET_FILE: &CStr = c"/dev/null";

/// Valid from its first event until `Event::Closed`, or until the client deletes it.
pub type Connection = *mut sys::picoquic_cnx_t;

pub enum Event<'a> {
    /// Streams may be opened.
    Ready,
    Data {
        stream: u64,
        bytes: &'a mut [u8],
        fin: bool,
    },
    Reset {
        stream: u64,
    },
    /// A packet is being built, and has this room for an active stream.
    Writable {
        stream: u64,
        room: Room,
    },
    Closed,
}

pub struct Room {
    context: *mut c_void,
    pub len: usize,
}

impl Room {
    /// Claims `len` bytes of the packet, which the caller must then fill.
    pub fn claim(&mut self, len: usize, fin: bool) -> &mut [u8] {
        // SAFETY: the context is valid during the event, and picoquic returns `len` bytes or null.
        unsafe {
            let start = sys::picoquic_provide_stream_data_buffer(
                self.context,
                len,
                fin.into(),
                (!fin).into(),
            );
            assert!(!start.is_null(), "claimed more than the room");
            std::slice::from_raw_parts_mut(start, len)
        }
    }
}

pub trait Application {
    fn on_event(&mut self, connection: Connection, event: Event<'_>);

    fn advance(&mut self) -> Result<()> {
        Ok(())
    }
}

pub struct Engine<A> {
    pub quic: *mut sys::picoquic_quic_t,
    /// Shared with picoquic, which calls back while it handles packets.
    pub application: Rc<RefCell<A>>,
    ecn: Ecn,
    pub clock: Clock,
    train: Train,
}

impl<A: Application> Engine<A> {
    pub fn new(options: &Options, application: A, preferred: &[SocketAddr]) -> Result<Self> {
        let application = Rc::new(RefCell::new(application));
        let alpn = CString::new(options.alpn())?;
        let (certificate, key) =
            (CString::new(Options::CERTIFICATE_FILE)?, CString::new(Options::KEY_FILE)?);
        let authority = CString::new(Options::AUTHORITY_FILE)?;
        let only_as =
            |role, file: &CString| if options.role == role { file.as_ptr() } else { null() };
        if !options.has_aes_instructions {
            // SAFETY: no context exists yet. This cipher of picotls's asks the CPU itself.
            unsafe { sys::picoquic_tls_api_reset(sys::TLS_API_INIT_FLAGS_NO_FUSION.into()) };
        }
        let clock = Clock::new();
        // SAFETY: picoquic copies the strings. The application and the clock outlive the context.
        let quic = unsafe {
            sys::picoquic_create(
                MAX_CONNECTIONS,
                only_as(Role::Server, &certificate),
                only_as(Role::Server, &key),
                only_as(Role::Client, &authority),
                alpn.as_ptr(),
                Some(on_callback::<A>),
                Rc::as_ptr(&application).cast_mut().cast(),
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
        let engine = Self { quic, application, ecn: options.ecn(), clock, train: Train::default() };
        engine.configure(options, preferred)?;
        engine.start_logs(options)?;
        Ok(engine)
    }

    fn configure(&self, options: &Options, preferred: &[SocketAddr]) -> Result<()> {
        let algorithm = match options.congestion_control {
            CongestionControl::Cubic => c"cubic",
            CongestionControl::Reno => c"newreno",
            CongestionControl::Bbr => c"bbr",
        };
        let cipher = match options.cipher {
            Some(Cipher::Aes128) => sys::PICOQUIC_AES_128_GCM_SHA256,
            Some(Cipher::Aes256) => sys::PICOQUIC_AES_256_GCM_SHA384,
            Some(Cipher::ChaCha20) => sys::PICOQUIC_CHACHA20_POLY1305_SHA256,
            None => 0,
        };
        let quic = self.quic;
        // SAFETY: the context is live, and each call copies what it is given.
        unsafe {
            sys::picoquic_register_all_congestion_control_algorithms();
            sys::picoquic_set_default_congestion_algorithm_by_name(quic, algorithm.as_ptr());
            // Otherwise a client whose authority did not load accepts any certificate.
            sys::picoquic_set_client_cert_verification_policy(quic, 1);
            // Pacing then releases whole trains, which is what makes segmentation pay.
            sys::picoquic_set_packet_train_mode(quic, 1);
            sys::picoquic_set_cookie_mode(quic, (options.testcase == TestCase::Retry).into());
            // picoquic takes a larger value too, and then writes past the end of its packets.
            let mtu = sys::PICOQUIC_MAX_PACKET_SIZE.min(options.datapath.mtu as u32);
            sys::picoquic_set_mtu_max(quic, mtu);
            sys::picoquic_set_max_data_control(quic, options.window_bytes);
            sys::picoquic_set_default_handshake_timeout(quic, Options::IDLE_TIMEOUT_MS * 1000);
            ensure!(
                cipher == 0 || sys::picoquic_set_cipher_suite(quic, cipher as c_int) == 0,
                "picotls lacks the cipher suite"
            );
            // picotls sends one key share, by default a post-quantum one, which many servers can
            // answer only with a HelloRetryRequest. All must have this group (RFC 8446 9.1).
            let group = sys::PICOQUIC_GROUP_SECP256R1 as c_int;
            ensure!(
                options.role == Role::Server || sys::picoquic_set_key_exchange(quic, group) == 0,
                "picotls lacks the group secp256r1"
            );
            let mut parameters =
                transport_parameters(*sys::picoquic_get_default_tp(quic), options, preferred);
            ensure!(
                sys::picoquic_set_default_tp(quic, &mut parameters) == 0,
                "bad transport parameters"
            );
        }
        Ok(())
    }

    fn start_logs(&self, options: &Options) -> Result<()> {
        let text = |path: &std::path::Path| CString::new(path.as_os_str().as_bytes());
        // SAFETY: the context is live, and each call copies its string.
        unsafe {
            if let Some(file) = &options.keylog_file {
                sys::picoquic_enable_sslkeylog(self.quic, 1);
                sys::picoquic_set_key_log_file(self.quic, text(file)?.as_ptr());
            }
            if let Some(folder) = &options.qlog_dir {
                ensure!(
                    sys::picoquic_set_qlog(self.quic, text(folder)?.as_ptr()) == 0,
                    "cannot start qlog"
                );
                sys::picoquic_set_log_level(self.quic, 1);
                sys::picoquic_set_max_simultaneous_logs(self.quic, 256);
            }
        }
        Ok(())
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
            }
        }
        let path = Path { local: address_in(from).filter(|_| len > 0)?, peer: address_in(to)? };
        let segment_len = if segment_len == 0 { len } else { segment_len };
        Some(Transmit { path, ecn: self.ecn, len, segment_len, due: None })
    }
}

fn address_in(storage: SockAddrStorage) -> Option<SocketAddr> {
    let len = storage.size_of();
    // SAFETY: it holds zeros, or a whole address that picoquic wrote over them.
    unsafe { SockAddr::new(storage, len) }.as_socket()
}

fn transport_parameters(
    defaults: sys::picoquic_tp_t,
    options: &Options,
    preferred: &[SocketAddr],
) -> sys::picoquic_tp_t {
    let mut parameters = sys::picoquic_tp_t {
        initial_max_data: options.window_bytes,
        initial_max_stream_data_bidi_local: options.window_bytes,
        initial_max_stream_id_bidir: Options::MAX_STREAMS,
        max_idle_timeout: Options::IDLE_TIMEOUT_MS,
        ..defaults
    };
    let announced = &mut parameters.preferred_address;
    for address in preferred {
        announced.is_defined = 1;
        match address {
            SocketAddr::V4(v4) => {
                (announced.ipv4Address, announced.ipv4Port) = (v4.ip().octets(), v4.port())
            }
            SocketAddr::V6(v6) => {
                (announced.ipv6Address, announced.ipv6Port) = (v6.ip().octets(), v6.port())
            }
        }
    }
    parameters
}

impl<A: Application> Transport for Engine<A> {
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

    fn advance(&mut self, now: Instant) -> Result<()> {
        self.clock.set(now);
        self.application.borrow_mut().advance()
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if buffer.len() >= train::TRAIN_BYTES {
            return self.prepare(buffer, now);
        }
        let mut train = std::mem::take(&mut self.train);
        let transmit = train.next(buffer, |room| self.prepare(room, now));
        self.train = train;
        transmit
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        if !self.train.is_empty() {
            return Some(now);
        }
        // SAFETY: the context is live.
        let delay =
            unsafe { sys::picoquic_get_next_wake_delay(self.quic, self.clock.set(now), 1_000_000) };
        Some(now + Duration::from_micros(delay.try_into().unwrap_or(0)))
    }
}

impl<A> Drop for Engine<A> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the context afterwards. This also completes the qlog files.
        unsafe { sys::picoquic_free(self.quic) }
    }
}

unsafe extern "C" fn on_callback<A: Application>(
    connection: Connection,
    stream: u64,
    bytes: *mut u8,
    len: usize,
    kind: sys::picoquic_call_back_event_t,
    application: *mut c_void,
    _stream_context: *mut c_void,
) -> c_int {
    let event = match kind {
        sys::picoquic_callback_stream_data | sys::picoquic_callback_stream_fin => Event::Data {
            stream,
            bytes: if len == 0 {
                &mut []
            } else {
                // SAFETY: these events come with `len` bytes that are ours until we return.
                unsafe { std::slice::from_raw_parts_mut(bytes, len) }
            },
            fin: kind == sys::picoquic_callback_stream_fin,
        },
        sys::picoquic_callback_prepare_to_send => {
            Event::Writable { stream, room: Room { context: bytes.cast(), len } }
        }
        sys::picoquic_callback_almost_ready | sys::picoquic_callback_ready => {
            // SAFETY: a connection is live during its events.
            unsafe { handshake::observe_outcome(connection) };
            Event::Ready
        }
        sys::picoquic_callback_stream_reset | sys::picoquic_callback_stop_sending => {
            Event::Reset { stream }
        }
        sys::picoquic_callback_close
        | sys::picoquic_callback_application_close
        | sys::picoquic_callback_stateless_reset => Event::Closed,
        _ => return 0,
    };
    // SAFETY: this is the pointer that `Engine::new` registered, and the engine is still alive.
    unsafe { &*application.cast::<RefCell<A>>() }.borrow_mut().on_event(connection, event);
    0
}
