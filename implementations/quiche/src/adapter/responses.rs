//! Answers the requests of one connection.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::{Buf, Bytes};
use quiche::h3::{self, NameValue};
use quicrig_endpoint::{Http, RequestLine, Www};

use super::connection::{self, Connection};
use crate::library::{self, Reader};

/// HTTP/0.9 has no status, so a refusal is a stream reset with this code.
const NOT_FOUND: u64 = 0x194;

#[derive(Default)]
pub struct Responses {
    http3: Option<h3::Connection>,
    requests: BTreeMap<u64, RequestLine>,
    unsent: BTreeMap<u64, Response>,
}

struct Response {
    /// Until HTTP/3 has sent it.
    status: Option<&'static str>,
    body: Bytes,
}

impl Responses {
    pub fn advance(
        &mut self,
        quic: &mut Connection,
        reader: &mut Reader,
        http: Http,
        www: &Www,
    ) -> Result<()> {
        match http {
            Http::V09 => {
                self.read_http09(quic, reader, www)?;
                self.unsent.retain(|&stream, response| response.send_http09(quic, stream));
            }
            Http::V3 => {
                let http3 = connection::http3(&mut self.http3, quic)?;
                while let Some((stream, response)) = next_http3_request(http3, quic, www)? {
                    self.unsent.insert(stream, response);
                }
                self.unsent.retain(|&stream, response| response.send_http3(http3, quic, stream));
            }
        }
        Ok(())
    }

    fn read_http09(&mut self, quic: &mut Connection, reader: &mut Reader, www: &Www) -> Result<()> {
        while let Some(stream) = quic.stream_readable_next() {
            let (request, mut answer) = (self.requests.entry(stream).or_default(), None);
            let outcome = reader.read_stream(quic, stream, |bytes, fin| {
                if let Some(path) = request.push(bytes, fin) {
                    answer = Some(www.open(path));
                }
                Ok(())
            });
            if let Err(error) = outcome
                && !matches!(error.downcast_ref(), Some(quiche::Error::StreamReset(_)))
            {
                return Err(error);
            }
            match answer {
                Some(Some(body)) => {
                    drop(self.unsent.insert(stream, Response { status: None, body }))
                }
                // This fails only if the client has given up on the stream already.
                Some(None) => {
                    let _ = quic.stream_shutdown(stream, quiche::Shutdown::Write, NOT_FOUND);
                }
                None => {}
            }
            if quic.stream_finished(stream) {
                self.requests.remove(&stream);
            }
        }
        Ok(())
    }
}

fn next_http3_request(
    http3: &mut h3::Connection,
    quic: &mut Connection,
    www: &Www,
) -> Result<Option<(u64, Response)>> {
    loop {
        match http3.poll(quic) {
            Ok((stream, h3::Event::Headers { list, .. })) => {
                let value =
                    |name: &[u8]| list.iter().find(|h| h.name() == name).map(h3::Header::value);
                let Some(path) = value(b":path") else { continue };
                let body = www.open(path).filter(|_| value(b":method") == Some(b"GET"));
                let status = Some(if body.is_some() { "200" } else { "404" });
                return Ok(Some((stream, Response { status, body: body.unwrap_or_default() })));
            }
            Ok(_) => {}
            Err(h3::Error::Done) => return Ok(None),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Both methods send what the windows allow, and return whether anything is left to send.
impl Response {
    fn send_http09(&mut self, quic: &mut Connection, stream: u64) -> bool {
        let Ok(capacity) = quic.stream_capacity(stream) else { return false };
        let len = capacity.min(self.body.len());
        let fin = len == self.body.len();
        if len == 0 && !fin {
            return true;
        }
        library::send(quic, stream, self.body.split_to(len), fin).is_ok() && !fin
    }

    fn send_http3(
        &mut self,
        http3: &mut h3::Connection,
        quic: &mut Connection,
        stream: u64,
    ) -> bool {
        let mut send = || {
            if let Some(status) = self.status {
                http3.send_response(
                    quic,
                    stream,
                    &[h3::Header::new(b":status", status.as_bytes())],
                    false,
                )?;
                self.status = None;
            }
            // Offering more than fits would make quiche tell the peer that it is blocked.
            let len = quic.stream_capacity(stream)?.min(self.body.len());
            if len == 0 && !self.body.is_empty() {
                return Ok(true);
            }
            let (piece, fin) = (self.body.slice(..len), len == self.body.len());
            let sent = library::send_body(http3, quic, stream, piece, fin)?;
            self.body.advance(sent);
            Ok(!self.body.is_empty())
        };
        send().unwrap_or_else(|error| matches!(error, h3::Error::Done | h3::Error::StreamBlocked))
    }
}
