//! MsQuic on one of our backends: the Rust side of seam/bypass.c.

use std::ffi::c_void;
use std::io;
use std::ptr::{null, null_mut};

use quicrig_datapath::Datapath;
use quicrig_endpoint::{Datagram, Ecn, Path, Transmit};

use crate::sys::{self, QUIC_ADDR};

pub fn enable() {
    // SAFETY: the call only sets a flag.
    unsafe { sys::quicrig_bypass_enable() }
}

/// `deliver` must follow before MsQuic is called in any other way.
pub fn collect(Datagram { path, ecn, payload }: Datagram<'_>) {
    let (local, peer) = (path.local.into(), path.peer.into());
    // SAFETY: the pointers are valid for the call, which copies what they point to.
    unsafe {
        sys::quicrig_bypass_collect(&local, &peer, ecn as u8, payload.as_ptr(), payload.len())
    }
}

pub fn deliver() {
    // SAFETY: MsQuic has not run since the burst was collected, so its port is still bound.
    unsafe { sys::quicrig_bypass_deliver() }
}

/// Lets MsQuic build packets in the datapath's buffers during `work`, and sends them as a burst.
/// Gives the number of bytes.
pub fn sending_on(datapath: &mut dyn Datapath, work: impl FnOnce()) -> io::Result<usize> {
    let mut burst = Burst { datapath, sent_bytes: 0, failure: None };
    let context = (&raw mut burst).cast();
    let outlet = sys::quicrig_outlet { context, lend: Some(lend), commit: Some(commit) };
    // SAFETY: the outlet and its context stay in place, untouched, until they are withdrawn.
    unsafe { sys::quicrig_bypass_set_outlet(&outlet) };
    work();
    // SAFETY: null is allowed.
    unsafe { sys::quicrig_bypass_set_outlet(null()) };
    burst.datapath.flush()?;
    burst.failure.map_or(Ok(burst.sent_bytes), Err)
}

struct Burst<'a> {
    datapath: &'a mut dyn Datapath,
    sent_bytes: usize,
    failure: Option<io::Error>,
}

unsafe extern "C" fn lend(burst: *mut c_void, len: *mut usize) -> *mut u8 {
    // SAFETY: the seam passes the context of `sending_on`, and a place for the length.
    let (burst, len) = unsafe { (&mut *burst.cast::<Burst>(), &mut *len) };
    let Some(room) = burst.datapath.lend() else { return null_mut() };
    *len = room.len();
    room.as_mut_ptr()
}

unsafe extern "C" fn commit(
    burst: *mut c_void,
    local: *const QUIC_ADDR,
    peer: *const QUIC_ADDR,
    ecn: u8,
    len: usize,
) {
    // SAFETY: the seam passes the context of `sending_on`, and the addresses of a live route.
    let (burst, local, peer) = unsafe { (&mut *burst.cast::<Burst>(), &*local, &*peer) };
    let path = Path { local: local.into(), peer: peer.into() };
    let transmit = Transmit { ecn: Ecn::from_traffic_class(ecn), ..Transmit::single(path, len) };
    match burst.datapath.commit(transmit) {
        Ok(()) => burst.sent_bytes += len,
        Err(error) => burst.failure = Some(error),
    }
}
