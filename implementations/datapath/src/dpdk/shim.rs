//! The declarations of shim.c.

use std::ffi::{c_char, c_int, c_void};

use crate::raw::Mac;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Frame {
    pub mbuf: *mut c_void,
    pub data: *mut u8,
    pub len: u16,
    pub checksums: u8,
}

#[repr(C)]
pub struct PortRequest {
    pub mbufs: u32,
    pub mbuf_cache: u32,
    pub descriptors: u16,
    pub mtu: u16,
    pub buffer_len: u16,
}

#[derive(Default)]
#[repr(C)]
pub struct Port {
    pub pool: *mut c_void,
    pub driver: *const c_char,
    pub version: *const c_char,
    pub id: u16,
    pub rx_descriptors: u16,
    pub tx_descriptors: u16,
    pub mac: Mac,
    pub offloads_checksums: bool,
}

unsafe extern "C" {
    pub fn quicrig_dpdk_init(
        argc: c_int,
        argv: *mut *mut c_char,
        error: &mut c_int,
    ) -> *const c_char;
    pub fn quicrig_dpdk_open(
        request: &PortRequest,
        port: &mut Port,
        error: &mut c_int,
    ) -> *const c_char;
    pub fn quicrig_dpdk_pause(port: &Port) -> c_int;
    pub fn quicrig_dpdk_set_pause(port: &Port, mode: u8);
    pub fn quicrig_dpdk_link_is_up(port: &Port) -> bool;
    pub fn quicrig_dpdk_hold_interrupt_thread() -> c_int;
    pub fn quicrig_dpdk_close(port: &Port);
    pub fn quicrig_dpdk_receive(port: &Port, frames: *mut Frame, capacity: u16) -> u16;
    pub fn quicrig_dpdk_free(frames: *const Frame, count: u16);
    pub fn quicrig_dpdk_allocate(port: &Port, frames: *mut Frame, count: u16) -> bool;
    pub fn quicrig_dpdk_send(port: &Port, frames: *const Frame, count: u16) -> u16;
    pub fn quicrig_dpdk_drops(port: &Port, rx: &mut u64, tx: &mut u64);
}
