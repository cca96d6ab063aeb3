//! HTTP/3 frames and QPACK, by picoquic's h3zero.

use std::ffi::CString;

use anyhow::{Result, ensure};
use bytes::Buf;
use quicrig_endpoint::{Body, Head, Message, StreamEvent};

use crate::connection::Raw;
use crate::sys;

pub const NO_ERROR: u64 = 0x100;
const DATA: u8 = 0;
const HEADERS: u8 = 1;

/// Opens the control and QPACK streams.
pub fn start(connection: Raw) -> Result<()> {
    // SAFETY: callers pass a live connection.
    ensure!(unsafe { sys::h3zero_protocol_init(connection) } == 0, "cannot start HTTP/3");
    Ok(())
}

/// A message without a head stays as it is.
pub fn framed(Message { head, body }: Message) -> Result<Body> {
    let head = match head {
        None => return Ok(body),
        Some(Head::Get { authority, path }) => request(&authority, &path)?,
        Some(Head::Status(status)) => response_head((status == 200).then(|| body.remaining()))?,
    };
    Ok(body.prefixed(head.into()))
}

fn request(authority: &str, path: &str) -> Result<Vec<u8>> {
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
fn response_head(body_len: Option<usize>) -> Result<Vec<u8>> {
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
pub struct Parser {
    state: Box<sys::h3zero_data_stream_state_t>,
    has_told_headers: bool,
}

impl Parser {
    pub fn push(&mut self, mut bytes: &mut [u8], fin: bool, mut tell: impl FnMut(StreamEvent)) {
        while !bytes.is_empty() {
            let (range, mut body_len, mut error) = (bytes.as_mut_ptr_range(), 0, 0);
            // SAFETY: h3zero reads only between the two pointers, and returns one between them or null.
            let next = unsafe {
                sys::h3zero_parse_data_stream(
                    range.start,
                    range.end,
                    &mut *self.state,
                    &mut body_len,
                    &mut error,
                )
            };
            if next.is_null() {
                eprintln!("malformed HTTP/3 (error {error:#x})");
                return tell(StreamEvent::Reset);
            }
            if self.state.header_found() != 0
                && !std::mem::replace(&mut self.has_told_headers, true)
            {
                tell(self.headers());
            }
            let (body, rest) = bytes[next.addr() - range.start.addr()..].split_at_mut(body_len);
            tell(StreamEvent::Data { bytes: body, fin: false });
            bytes = rest;
        }
        if fin {
            tell(StreamEvent::Data { bytes: &[], fin });
        }
    }

    fn headers(&self) -> StreamEvent<'_> {
        let header = &self.state.header;
        if header.status != 0 {
            return StreamEvent::Response { status: header.status.try_into().unwrap_or(u16::MAX) };
        }
        if header.method != sys::h3zero_method_get || header.path.is_null() {
            return StreamEvent::Request { path: &[] };
        }
        // SAFETY: h3zero keeps the path until the state is deleted.
        let path = unsafe { std::slice::from_raw_parts(header.path, header.path_length) };
        StreamEvent::Request { path }
    }
}

impl Drop for Parser {
    fn drop(&mut self) {
        // SAFETY: this frees what the state points to, and nothing uses it afterwards.
        unsafe { sys::h3zero_delete_data_stream_state(&mut *self.state) }
    }
}
