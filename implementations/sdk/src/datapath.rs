//! The calls of include/quicrig_datapath.h.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::time::Duration;

use quicrig_datapath::{Config, Counters, Datapath, ReadyPort, Transmit, Variables};

use crate::failure;
use crate::path::MarkedPath;

pub struct Handle {
    /// A cell, because a callback could call in again.
    datapath: RefCell<Box<dyn Datapath>>,
    config: Config,
    /// The size of the room that is lent, if any is.
    lent: Cell<usize>,
}

type Deliver = extern "C" fn(*mut c_void, &MarkedPath, *mut u8, usize);
type Visit = extern "C" fn(*mut c_void, *const c_char, *const c_char);

impl Handle {
    fn with<T>(&self, call: impl FnOnce(&mut dyn Datapath) -> io::Result<T>) -> Option<T> {
        self.lent.set(0);
        let outcome = match self.datapath.try_borrow_mut() {
            Ok(mut datapath) => call(datapath.as_mut()),
            Err(_) => Err(misuse("the datapath cannot be used from within its own callback")),
        };
        outcome.inspect_err(failure::remember).ok()
    }

    fn status(&self, call: impl FnOnce(&mut dyn Datapath) -> io::Result<()>) -> c_int {
        self.with(call).map_or(-1, |()| 0)
    }
}

fn misuse(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_open() -> Option<Box<Handle>> {
    let open = |config| {
        let datapath = RefCell::new(quicrig_datapath::open(&config)?);
        Ok(Box::new(Handle { datapath, config, lent: Cell::new(0) }))
    };
    let handle = Config::from_variables(&Variables::from_process()).and_then(open);
    handle.inspect_err(failure::remember).ok()
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_open_dpdk_port(port: &mut MaybeUninit<ReadyPort>) -> c_int {
    let config = Config::from_variables(&Variables::from_process());
    let opened = config.and_then(|config| quicrig_datapath::ready_port(&config));
    opened.inspect_err(failure::remember).map(|ready| port.write(ready)).map_or(-1, |_| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_close(handle: Option<Box<Handle>>) {
    drop(handle);
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_listen(handle: &Handle, port: u16) -> c_int {
    handle.with(|datapath| datapath.listen(port)).map_or(-1, c_int::from)
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_choose_source(handle: &Handle, path: &mut MarkedPath) -> c_int {
    handle.status(|datapath| {
        let source = datapath.source_for(path.path().peer.ip())?;
        path.local = SocketAddr::new(source, path.local.port).into();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_max_payload(handle: &Handle, ipv6: bool) -> usize {
    handle.config.max_payload(ipv6)
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_receive(
    handle: &Handle,
    deliver: Deliver,
    context: *mut c_void,
) -> c_int {
    let count = handle.with(|datapath| {
        datapath.receive(&mut |datagram| {
            let path = MarkedPath::new(datagram.path, datagram.ecn);
            deliver(context, &path, datagram.payload.as_mut_ptr(), datagram.payload.len());
        })
    });
    count.map_or(-1, |count| count as c_int)
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_lend(handle: &Handle, capacity: &mut usize) -> *mut u8 {
    let lent =
        handle.with(|datapath| Ok(datapath.lend().map(|room| (room.as_mut_ptr(), room.len()))));
    let (room, len) = lent.flatten().unwrap_or((std::ptr::null_mut(), 0));
    handle.lent.set(len);
    *capacity = len;
    room
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_commit(
    handle: &Handle,
    marked: &MarkedPath,
    len: usize,
    segment_len: usize,
) -> c_int {
    let (lent, path) = (handle.lent.get(), marked.path());
    handle.status(|datapath| {
        if !(1..=lent).contains(&len) || segment_len == 0 {
            return Err(misuse("a commit takes 1 byte or more, of the room that was just lent"));
        }
        if path.local.is_ipv4() != path.peer.is_ipv4() {
            return Err(misuse("the two ends of a path are of different families"));
        }
        datapath.commit(Transmit { path, ecn: marked.ecn(), len, segment_len, due: None })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_flush(handle: &Handle) -> c_int {
    handle.status(|datapath| datapath.flush())
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_wait(handle: &Handle, timeout_ns: u64) -> c_int {
    handle.status(|datapath| datapath.wait(Duration::from_nanos(timeout_ns)))
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_effective(handle: &Handle, visit: Visit, context: *mut c_void) -> c_int {
    handle.status(|datapath| {
        for (name, value) in datapath.effective() {
            visit(context, CString::new(name)?.as_ptr(), CString::new(value)?.as_ptr());
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn quicrig_count(handle: &Handle, counters: &mut Counters) -> c_int {
    handle.status(|datapath| {
        *counters = datapath.counters();
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use quicrig_datapath::{Ecn, Path};

    use super::*;

    fn last_error() -> String {
        // SAFETY: the message is a C string that lives until this thread's next failure.
        unsafe { CStr::from_ptr(failure::quicrig_error()) }.to_string_lossy().into_owned()
    }

    fn path_to_itself(handle: &Handle) -> MarkedPath {
        let port = quicrig_listen(handle, 0) as u16;
        let (local, peer) = (([0, 0, 0, 0], port).into(), ([127, 0, 0, 1], port).into());
        let mut path = MarkedPath::new(Path { local, peer }, Ecn::NotEct);
        assert_eq!(quicrig_choose_source(handle, &mut path), 0);
        assert_eq!(path.path().local, peer);
        path
    }

    #[test]
    fn only_room_that_was_just_lent_can_be_committed() {
        let (handle, mut capacity) = (quicrig_open().unwrap(), 0);
        let path = path_to_itself(&handle);
        assert_eq!(quicrig_commit(&handle, &path, 10, 10), -1);
        assert!(!quicrig_lend(&handle, &mut capacity).is_null());
        assert!(capacity >= quicrig_max_payload(&handle, false));
        assert_eq!(quicrig_commit(&handle, &path, capacity + 1, 10), -1);
        assert!(last_error().contains("just lent"));
    }

    #[test]
    fn a_callback_cannot_call_in_again() {
        extern "C" fn flush_again(handle: *mut c_void, _: &MarkedPath, _: *mut u8, _: usize) {
            // SAFETY: the test passes its handle as the context.
            assert_eq!(quicrig_flush(unsafe { &*handle.cast() }), -1);
        }
        let handle = quicrig_open().unwrap();
        let path = path_to_itself(&handle);
        quicrig_lend(&handle, &mut 0);
        assert_eq!((quicrig_commit(&handle, &path, 10, 10), quicrig_flush(&handle)), (0, 0));
        quicrig_wait(&handle, 10_000_000_000);
        assert_eq!(
            quicrig_receive(&handle, flush_again, (&raw const *handle).cast_mut().cast()),
            1
        );
        assert!(last_error().contains("its own callback"));
    }
}
