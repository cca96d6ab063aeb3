//! HTTP/3 frames and QPACK, by picoquic's h3zero.

use std::ffi::CString;

use anyhow::{Result, ensure};

use crate::engine::Connection;
use crate::sys;

pub const NO_ERROR: u64 = 0x100;
const DATA: u8 = 0;
const HEADERS: u8 = 1;

/// Opens the control and QPACK streams.
pub fn start(connection: Connection) -> Result<()> {
    // SAFETY: callers pass a live connection.
    ensure!(unsafe { sys::h3zero_protocol_init(connection) } == 0, "cannot start HTTP/3");
    Ok(())
}

pub fn request(authority: &str, path: &str) -> Result<Vec<u8>> {
    let authority = CString::new(authority)?;
    // SAFETY: h3zero writes only between the two pointers.
    headers_frame(|start, end| unsafe {
        sys::h3zero_create_request_header_frame(
            start,
            end,
            path.as_ptr(),
            path.len(),
            authority.as_ptr(),
        )
    })
}

/// Everything ahead of a body of this length, or a whole 404 response.
pub fn response_head(body_len: Option<usize>) -> Result<Vec<u8>> {
    // SAFETY: h3zero writes only between the two pointers.
    let mut head = headers_frame(|start, end| unsafe {
        match body_len {
            Some(_) => sys::h3zero_create_response_header_frame(
                start,
                end,
                sys::h3zero_content_type_text_plain,
            ),
            None => sys::h3zero_create_not_found_header_frame(start, end),
        }
    })?;
    head.extend(body_len.into_iter().flat_map(|len| frame_header(DATA, len)));
    Ok(head)
}

fn headers_frame(encode: impl FnOnce(*mut u8, *mut u8) -> *mut u8) -> Result<Vec<u8>> {
    let mut block = [0; 8192];
    let room = block.as_mut_ptr_range();
    let end = encode(room.start, room.end);
    ensure!(!end.is_null(), "the headers are too long");
    let len = end.addr() - room.start.addr();
    Ok([&frame_header(HEADERS, len), &block[..len]].concat())
}

fn frame_header(kind: u8, len: usize) -> Vec<u8> {
    const EIGHT_BYTE_VARINT: u64 = 0b11 << 62;
    [&[kind][..], &(len as u64 | EIGHT_BYTE_VARINT).to_be_bytes()].concat()
}

/// Takes a request or response stream apart as it arrives.
#[derive(Default)]
pub struct Message(Box<sys::h3zero_data_stream_state_t>);

impl Message {
    pub fn push(
        &mut self,
        mut bytes: &mut [u8],
        mut on_body: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while !bytes.is_empty() {
            let (range, mut body_len, mut error) = (bytes.as_mut_ptr_range(), 0, 0);
            // SAFETY: h3zero reads only between the two pointers, and returns one between them or null.
            let next = unsafe {
                sys::h3zero_parse_data_stream(
                    range.start,
                    range.end,
                    &mut *self.0,
                    &mut body_len,
                    &mut error,
                )
            };
            ensure!(!next.is_null(), "malformed HTTP/3 (error {error:#x})");
            let (body, rest) = bytes[next.addr() - range.start.addr()..].split_at_mut(body_len);
            on_body(body)?;
            bytes = rest;
        }
        Ok(())
    }

    pub fn status(&self) -> Option<i32> {
        (self.0.header_found() != 0).then_some(self.0.header.status)
    }

    /// Once the headers are complete. Any method but GET gives an empty path.
    pub fn path(&self) -> Option<&[u8]> {
        let header = &self.0.header;
        (self.0.header_found() != 0).then(|| {
            if header.method != sys::h3zero_method_get || header.path.is_null() {
                return &[][..];
            }
            // SAFETY: h3zero keeps the path until the state is deleted.
            unsafe { std::slice::from_raw_parts(header.path, header.path_length) }
        })
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: this frees what the state points to, and nothing uses it afterwards.
        unsafe { sys::h3zero_delete_data_stream_state(&mut *self.0) }
    }
}
