//! An AF_XDP socket with its frames, behind safe calls.

use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;
use std::ptr;

use super::layout::{Layout, RING_LEN};
use super::shim::{self, Frame, Program, check};

pub struct Socket {
    xsk: shim::Xsk,
    area: *mut u8,
    pub layout: Layout,
}

impl Socket {
    pub fn open(
        interface: &CStr,
        program: &Program,
        layout: Layout,
        zero_copy: bool,
    ) -> io::Result<Self> {
        let (Layout { frame_len, fill_len }, area_len) = (layout, layout.area_len());
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches no memory that is in use.
        let area = match unsafe { libc::mmap(ptr::null_mut(), area_len, access, kind, -1, 0) } {
            libc::MAP_FAILED => return Err(io::Error::last_os_error()),
            area => area.cast(),
        };
        let mut socket = Self { xsk: ptr::null_mut(), area, layout };
        let [fill, ring, frame] = [fill_len, RING_LEN, frame_len].map(|len| len as u32);
        // SAFETY: the area has the size that the shim expects, and outlives the socket.
        check(unsafe { shim::quicrig_xdp_create(&mut socket.xsk, area, fill, ring, frame) })?;
        let frame = |index| Frame { offset: (index * frame_len) as u64, ..Frame::default() };
        socket.fill(&(0..fill_len).map(frame).collect::<Vec<_>>());
        // SAFETY: `xsk` is valid until drop, and the name ends in a NUL.
        check(unsafe {
            shim::quicrig_xdp_bind(socket.xsk, program, interface.as_ptr(), zero_copy)
        })?;
        Ok(socket)
    }

    pub fn descriptor(&self) -> RawFd {
        // SAFETY: `xsk` is valid until drop.
        unsafe { shim::quicrig_xdp_descriptor(self.xsk) }
    }

    /// # Safety
    /// The frame at `offset` is in none of the rings, where the kernel would use it.
    pub unsafe fn bytes(&mut self, offset: u64, len: usize) -> &mut [u8] {
        assert!(offset as usize + len <= self.layout.area_len());
        // SAFETY: the range lies in the area, and the caller vouches that it is ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.area.add(offset as usize), len) }
    }

    pub fn receive<'a>(&mut self, frames: &'a mut [Frame]) -> &'a [Frame] {
        // SAFETY: the socket is bound, and the pointer and capacity describe `frames`.
        let count = unsafe {
            shim::quicrig_xdp_receive(self.xsk, frames.as_mut_ptr(), frames.len() as u32)
        };
        &frames[..count as usize]
    }

    pub fn fill(&mut self, frames: &[Frame]) {
        // SAFETY: the pointer and count describe `frames`.
        unsafe { shim::quicrig_xdp_fill(self.xsk, frames.as_ptr(), frames.len() as u32) }
    }

    pub fn submit(&mut self, frames: &[Frame]) {
        // SAFETY: the socket is bound, and the pointer and count describe `frames`.
        unsafe { shim::quicrig_xdp_submit(self.xsk, frames.as_ptr(), frames.len() as u32) }
    }

    pub fn unsent(&mut self) -> u32 {
        // SAFETY: the socket is bound.
        unsafe { shim::quicrig_xdp_unsent(self.xsk) }
    }

    pub fn wake_sender(&mut self) -> io::Result<()> {
        // SAFETY: the socket is bound.
        check(unsafe { shim::quicrig_xdp_wake_sender(self.xsk) })
    }

    /// Adds the frames that have been sent to `spare`.
    pub fn reclaim(&mut self, spare: &mut Vec<u64>) {
        let mut offsets = [0; 256];
        // SAFETY: the pointer and capacity describe `offsets`.
        let count = unsafe {
            shim::quicrig_xdp_reclaim(self.xsk, offsets.as_mut_ptr(), offsets.len() as u32)
        };
        let start_of_frame = |offset: &u64| offset & !(self.layout.frame_len as u64 - 1);
        spare.extend(offsets[..count as usize].iter().map(start_of_frame));
    }

    pub fn add_drops(&self, received: &mut u64, sent: &mut u64) {
        // SAFETY: `xsk` is valid until drop.
        unsafe { shim::quicrig_xdp_drops(self.xsk, received, sent) }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // SAFETY: nothing uses either afterwards, and the area was mapped with this length.
        unsafe {
            shim::quicrig_xdp_close(self.xsk);
            libc::munmap(self.area.cast(), self.layout.area_len());
        }
    }
}
