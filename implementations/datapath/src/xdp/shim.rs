//! The declarations of shim.c.

use std::ffi::{c_char, c_int, c_void};
use std::io;

use crate::raw::Mac;

/// The kernel's `xdp_desc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Frame {
    pub offset: u64,
    pub len: u32,
    pub options: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct Device {
    pub index: u32,
    pub queues: u32,
    /// The descriptors of the card's receive ring.
    pub ring_len: u32,
    pub mac: Mac,
    pub driver: [u8; 32],
    pub may_redirect: bool,
    pub may_zero_copy: bool,
}

#[repr(C)]
pub struct Program {
    pub object: *mut c_void,
    pub link: c_int,
}

pub type Xsk = *mut c_void;

pub fn check(errno: c_int) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

unsafe extern "C" {
    pub fn quicrig_xdp_describe(socket: c_int, name: *const c_char, device: &mut Device) -> c_int;
    pub fn quicrig_xdp_load(program: &mut Program, object: *const u8, len: usize) -> c_int;
    pub fn quicrig_xdp_attach(program: &mut Program, index: u32, in_driver: bool) -> c_int;
    pub fn quicrig_xdp_claim(program: &Program, address: &[u8; 16], port: u16) -> c_int;
    pub fn quicrig_xdp_unload(program: &Program);
    pub fn quicrig_xdp_create(
        xsk: &mut Xsk,
        area: *mut u8,
        fill_len: u32,
        ring_len: u32,
        frame_len: u32,
    ) -> c_int;
    pub fn quicrig_xdp_bind(
        xsk: Xsk,
        program: &Program,
        name: *const c_char,
        zero_copy: bool,
    ) -> c_int;
    pub fn quicrig_xdp_close(xsk: Xsk);
    pub fn quicrig_xdp_descriptor(xsk: Xsk) -> c_int;
    pub fn quicrig_xdp_receive(xsk: Xsk, frames: *mut Frame, capacity: u32) -> u32;
    pub fn quicrig_xdp_fill(xsk: Xsk, frames: *const Frame, count: u32);
    pub fn quicrig_xdp_submit(xsk: Xsk, frames: *const Frame, count: u32);
    pub fn quicrig_xdp_unsent(xsk: Xsk) -> u32;
    pub fn quicrig_xdp_wake_sender(xsk: Xsk) -> c_int;
    pub fn quicrig_xdp_reclaim(xsk: Xsk, offsets: *mut u64, capacity: u32) -> u32;
    pub fn quicrig_xdp_drops(xsk: Xsk, rx: &mut u64, tx: &mut u64);
}
