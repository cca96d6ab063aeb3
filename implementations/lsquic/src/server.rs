//! Answers the requests of every connection.

use std::io;

use bytes::{Buf, Bytes};
use quicrig_endpoint::{Http, RequestLine, Www};

use crate::callbacks::Application;
use crate::stream::{H3_REQUEST_CANCELLED, Stream};

/// HTTP/0.9 has no status, so a refusal is a stream reset with this code.
const NOT_FOUND: u64 = 0x194;
/// Left alone, LSQUIC fills its whole congestion window with packets before it sends the first,
/// and they fall out of the CPU's cache. This much makes two trains for segmentation offload.
const MAX_BYTES_PER_TICK: usize = 124_000;

pub struct Responses {
    http: Http,
    www: Www,
}

#[derive(Default)]
pub struct Exchange {
    request: RequestLine,
    /// HTTP/3's status, until it has been written.
    status: Option<&'static str>,
    unsent: Bytes,
}

impl Responses {
    pub fn new(http: Http, www: Www) -> Self {
        Self { http, www }
    }

    fn read_request(&self, stream: &Stream, exchange: &mut Exchange) -> io::Result<()> {
        let mut answer = None;
        let mut push = |bytes: &[u8], fin| {
            if let Some(path) = exchange.request.push(bytes, fin) {
                answer = Some(self.www.open(path));
            }
        };
        if stream.read(|bytes| push(bytes, false))? {
            push(&[], true);
        }
        let Some(file) = answer else { return Ok(()) };
        exchange.status = match (self.http, &file) {
            (Http::V09, None) => return Err(io::ErrorKind::NotFound.into()),
            (Http::V09, Some(_)) => None,
            (Http::V3, None) => Some("404"),
            (Http::V3, Some(_)) => Some("200"),
        };
        exchange.unsent = file.unwrap_or_default();
        stream.start_writing();
        Ok(())
    }

    fn refuse(&self, stream: &Stream) {
        stream.reset(if self.http == Http::V3 { H3_REQUEST_CANCELLED } else { NOT_FOUND });
    }
}

fn write_response(
    stream: &Stream,
    Exchange { status, unsent, .. }: &mut Exchange,
) -> io::Result<()> {
    if let Some(status) = status.take() {
        let length = unsent.len().to_string();
        stream.write_headers(&[(":status", status), ("content-length", &length)])?;
    }
    let written = stream.write(&unsent[..unsent.len().min(MAX_BYTES_PER_TICK)])?;
    unsent.advance(written);
    if unsent.is_empty() {
        stream.finish_writing();
    }
    Ok(())
}

impl Application for Responses {
    type Exchange = Exchange;

    fn on_stream(&mut self, stream: &Stream) -> Option<Exchange> {
        // The client's unidirectional streams hold nothing that a file server needs.
        stream.id().is_multiple_of(4).then(|| {
            stream.start_reading();
            Exchange::default()
        })
    }

    fn on_readable(&mut self, stream: &Stream, exchange: &mut Exchange) {
        if self.read_request(stream, exchange).is_err() {
            self.refuse(stream);
        }
    }

    fn on_writable(&mut self, stream: &Stream, exchange: &mut Exchange) {
        if write_response(stream, exchange).is_err() {
            self.refuse(stream);
        }
    }
}
