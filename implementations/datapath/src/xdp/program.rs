//! The program that steers our datagrams to the socket, behind safe calls.

use std::io;
use std::net::Ipv6Addr;
use std::ptr;

use super::shim::{self, Program, check};

const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/program.bpf.o"));

impl Program {
    pub fn load() -> io::Result<Self> {
        let mut program = Self { object: ptr::null_mut(), link: -1 };
        // libelf wants the object aligned, and `include_bytes` promises nothing.
        let object = OBJECT.to_vec();
        // SAFETY: the pointer and length describe `object`, which is not read after loading.
        check(unsafe { shim::quicrig_xdp_load(&mut program, object.as_ptr(), object.len()) })?;
        Ok(program)
    }

    pub fn attach(&mut self, interface: u32, in_driver: bool) -> io::Result<()> {
        // SAFETY: the program is loaded.
        check(unsafe { shim::quicrig_xdp_attach(self, interface, in_driver) })
    }

    pub fn claim(&self, address: Ipv6Addr, port: u16) -> io::Result<()> {
        // SAFETY: the program is loaded.
        check(unsafe { shim::quicrig_xdp_claim(self, &address.octets(), port) })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing uses it afterwards, and libbpf takes a null object.
        unsafe { shim::quicrig_xdp_unload(self) }
    }
}
