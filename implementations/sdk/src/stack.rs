//! `quicrig_stack`, as a stack of the `endpoint` crate.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_int, c_void};
use std::net::SocketAddr;
use std::ptr::null;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_endpoint::{
    Agenda, Congestion, ConnectionKey, Datagram, Dial, Ecn, Knobs, Message, Options, Role, Routes,
    Stack, Stream, Transmit, Workload,
};
use slotmap::{Key, SecondaryMap};

use crate::failure::mistake;
use crate::options::{RawKnobs, RawOptions};
use crate::path::MarkedPath;
use crate::streams::Streams;

const VERSION: u32 = 1;

static TABLE: OnceLock<Table> = OnceLock::new();

/// The adapter's own pointer.
pub type Context = *mut c_void;
type Transmitter =
    extern "C" fn(Context, *mut u8, usize, &mut MarkedPath, &mut usize, u64) -> usize;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    version: u32,
    supports: Option<extern "C" fn(&RawOptions) -> bool>,
    describe: Option<extern "C" fn(&RawOptions, &mut RawKnobs)>,
    start: Option<extern "C" fn(&Endpoint, &RawOptions) -> Context>,
    connect: Option<extern "C" fn(Context, u64, &RawDial, u64) -> Context>,
    open: Option<extern "C" fn(Context, u64)>,
    update_keys: Option<extern "C" fn(Context, u64) -> bool>,
    close: Option<extern "C" fn(Context, u64) -> bool>,
    receive: Option<extern "C" fn(Context, &MarkedPath, *mut u8, usize, u64)>,
    advance: Option<extern "C" fn(Context, u64)>,
    transmit: Option<Transmitter>,
    deadline: Option<extern "C" fn(Context, u64) -> u64>,
    abandon: Option<extern "C" fn(Context)>,
    congestion: Option<extern "C" fn(Context, &mut u64, &mut u64)>,
}

#[repr(C)]
struct RawDial {
    host: *const c_char,
    path: MarkedPath,
    ticket: *const u8,
    ticket_len: usize,
}

/// `quicrig_endpoint`. No cell is borrowed while the adapter runs.
pub struct Endpoint {
    pub workload: Workload,
    pub contexts: RefCell<SecondaryMap<ConnectionKey, Context>>,
    pub streams: RefCell<Streams>,
    pub agenda: RefCell<Agenda>,
    pub routes: RefCell<Routes>,
    /// Otherwise the adapter has an engine, and nobody would ever settle what is stirred.
    pub has_agenda: Cell<bool>,
    epoch: Instant,
    latest_ns: Cell<u64>,
}

impl Endpoint {
    fn clock(&self, now: Instant) -> u64 {
        self.latest_ns.update(|latest| latest.max((now - self.epoch).as_nanos() as u64));
        self.latest_ns.get()
    }

    pub fn instant(&self, time_ns: u64) -> Option<Instant> {
        (time_ns != u64::MAX).then(|| self.epoch + Duration::from_nanos(time_ns))
    }

    pub fn stirred(&self, key: ConnectionKey) -> Context {
        self.agenda.borrow_mut().stir(key);
        self.contexts.borrow()[key]
    }
}

/// # Safety
/// `table` must be null, or point to a table of the version that it begins with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quicrig_main(table: *const Table) -> c_int {
    // SAFETY: every version begins with its number, and only this one is read further.
    match unsafe { table.cast::<u32>().as_ref() } {
        None => mistake!("gave quicrig_main no table"),
        Some(0) => mistake!("must set its table's `version` to QUICRIG_ENDPOINT_VERSION"),
        // SAFETY: as above.
        Some(&VERSION) => TABLE.get_or_init(|| unsafe { *table }),
        Some(other) => mistake!(
            "was built with version {other} of quicrig_endpoint.h, and this library has version \
             {VERSION}. Build both from one quicrig/sdk"
        ),
    };
    quicrig_endpoint::exit_status::<Foreign>().into()
}

fn table() -> &'static Table {
    TABLE.get().expect("quicrig_main has set it")
}

/// A callback that the table must have.
macro_rules! required {
    ($name:ident) => {
        table().$name.unwrap_or_else(|| mistake!("lacks the callback `{}`", stringify!($name)))
    };
}

struct Foreign {
    endpoint: &'static Endpoint,
    stack: Context,
    marks: bool,
}

impl Stack for Foreign {
    fn supports(options: &Options) -> bool {
        let is_client = options.role == Role::Client;
        let lacks_key_update = is_client
            && options.testcase == quicrig_endpoint::TestCase::KeyUpdate
            && table().update_keys.is_none();
        !lacks_key_update && table().supports.is_none_or(|ask| ask(RawOptions::leak(options, &[])))
    }

    fn knobs(options: &Options) -> Option<Knobs> {
        let mut knobs = RawKnobs::default();
        table().describe?(RawOptions::leak(options, &[]), &mut knobs);
        Some(knobs.read())
    }

    fn new(options: &Options, workload: Workload, preferred: &[SocketAddr]) -> Result<Self> {
        // A gap shows at the start, and not when its turn comes.
        let (start, _, _) = (required!(start), required!(receive), required!(transmit));
        if options.role == Role::Client {
            let _ = (required!(connect), required!(open), required!(close));
        }
        let endpoint = Box::leak(Box::new(Endpoint {
            workload,
            contexts: RefCell::default(),
            streams: RefCell::default(),
            agenda: RefCell::default(),
            routes: RefCell::default(),
            has_agenda: false.into(),
            epoch: Instant::now(),
            latest_ns: 0.into(),
        }));
        let stack = start(endpoint, RawOptions::leak(options, preferred));
        ensure!(!stack.is_null(), "the adapter's `start` failed");
        Ok(Self { endpoint, stack, marks: options.ecn() != Ecn::NotEct })
    }

    fn connect(&mut self, key: ConnectionKey, dial: &Dial<'_>) -> Result<()> {
        let (host, now) = (CString::new(dial.host)?, self.endpoint.clock(Instant::now()));
        let raw = RawDial {
            host: host.as_ptr(),
            path: MarkedPath::new(dial.path, Ecn::NotEct),
            ticket: dial.ticket.map_or(null(), <[u8]>::as_ptr),
            ticket_len: dial.ticket.map_or(0, <[u8]>::len),
        };
        // The adapter may name the connection before it has returned its context.
        self.endpoint.contexts.borrow_mut().insert(key, std::ptr::null_mut());
        let context = required!(connect)(self.stack, key.data().as_ffi(), &raw, now);
        ensure!(!context.is_null(), "the adapter's `connect` failed");
        if let Some(known) = self.endpoint.contexts.borrow_mut().get_mut(key) {
            *known = context;
            self.endpoint.agenda.borrow_mut().stir(key);
        }
        Ok(())
    }

    fn open(&mut self, key: ConnectionKey, stream: Stream, request: Message) -> Result<()> {
        let stream = self.endpoint.streams.borrow_mut().add(stream, Some(request));
        required!(open)(self.endpoint.stirred(key), stream);
        Ok(())
    }

    fn update_keys(&mut self, key: ConnectionKey) -> bool {
        required!(update_keys)(self.endpoint.stirred(key), self.endpoint.latest_ns.get())
    }

    fn close(&mut self, key: ConnectionKey) -> bool {
        required!(close)(self.endpoint.stirred(key), self.endpoint.latest_ns.get())
    }

    fn receive(&mut self, Datagram { path, ecn, payload }: Datagram<'_>, now: Instant) {
        let (path, now) = (MarkedPath::new(path, ecn), self.endpoint.clock(now));
        required!(receive)(self.stack, &path, payload.as_mut_ptr(), payload.len(), now);
    }

    fn advance(&mut self, now: Instant) {
        self.endpoint.agenda.borrow_mut().ring(now);
        let now = self.endpoint.clock(now);
        if let Some(advance) = table().advance {
            advance(self.stack, now);
        }
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        if let Some(reply) = self.endpoint.agenda.borrow_mut().next_reply(buffer) {
            return Some(reply);
        }
        let (room, capacity, now) = (buffer.as_mut_ptr(), buffer.len(), self.endpoint.clock(now));
        let (mut marked, mut segment_len) = (MarkedPath::default(), 0);
        let len =
            required!(transmit)(self.stack, room, capacity, &mut marked, &mut segment_len, now);
        let path = marked.path();
        if len == 0 {
            return None;
        } else if len > capacity {
            mistake!("returned {len} bytes from `transmit`, but was lent room for {capacity}");
        } else if path.peer.port() == 0 || path.local.is_ipv4() != path.peer.is_ipv4() {
            mistake!("gave `transmit` no usable path: from {} to {}", path.local, path.peer);
        }
        let ecn = if self.marks { marked.ecn() } else { Ecn::NotEct };
        let segment_len = if segment_len == 0 { len } else { segment_len.min(len) };
        Some(Transmit { path, ecn, len, segment_len, due: None })
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        let endpoint = self.endpoint;
        let own =
            table().deadline.and_then(|ask| endpoint.instant(ask(self.stack, endpoint.clock(now))));
        let of_agenda =
            endpoint.agenda.borrow().deadline(now).filter(|_| endpoint.has_agenda.get());
        [own, of_agenda].into_iter().flatten().min()
    }

    fn congestion(&self) -> Option<Congestion> {
        let context = self.endpoint.contexts.borrow().values().copied().find(|it| !it.is_null())?;
        let (mut window_bytes, mut rtt_ns) = (0, 0);
        table().congestion?(context, &mut window_bytes, &mut rtt_ns);
        Some(Congestion { window_bytes, smoothed_rtt: Duration::from_nanos(rtt_ns) })
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        let left: Vec<_> = self.endpoint.contexts.borrow().values().copied().collect();
        if let Some(abandon) = table().abandon {
            left.into_iter().filter(|context| !context.is_null()).for_each(|each| abandon(each));
        }
    }
}
