//! Reads streams in the way of the version that was asked for.
//!
//! quiceh refuses either way's calls on a connection of the other version. So a connection that
//! came about in the wrong version fails, and is never measured under the wrong name.

use quiche::h3;
use quicrig_endpoint::{Options, Version};

use crate::adapter::CopyingReader;
use crate::library::Connection;

pub enum Reader {
    Copying(CopyingReader),
    /// VReverso decrypts a stream's data into its place, where it is read.
    InPlace,
}

impl Reader {
    pub fn new(options: &Options) -> Self {
        match options.version {
            Version::V1 => Self::Copying(CopyingReader::new(options)),
            Version::VReverso => Self::InPlace,
        }
    }

    pub fn read_stream(
        &mut self,
        quic: &mut Connection,
        stream: u64,
        mut deliver: impl FnMut(&[u8], bool),
    ) -> quiche::Result<()> {
        if let Self::Copying(reader) = self {
            return reader.read_stream(quic, stream, deliver);
        }
        loop {
            let (len, fin) = match quic.stream_peek(stream) {
                Ok((bytes, len, fin)) => {
                    deliver(bytes, fin);
                    (len, fin)
                }
                // Consuming nothing lets quiceh forget the stream, and reports the reset again.
                Err(quiche::Error::StreamReset(_)) => (0, true),
                Err(quiche::Error::Done | quiche::Error::InvalidStreamState(_)) => return Ok(()),
                Err(error) => return Err(error),
            };
            quic.stream_consumed(stream, len)?;
            if fin || len == 0 {
                return Ok(());
            }
        }
    }

    pub fn read_body(
        &mut self,
        http3: &mut h3::Connection,
        quic: &mut Connection,
        stream: u64,
        mut deliver: impl FnMut(&[u8]),
    ) -> h3::Result<()> {
        if let Self::Copying(reader) = self {
            return reader.read_body(http3, quic, stream, deliver);
        }
        loop {
            let len = match http3.body_peek(quic, stream) {
                Ok((bytes, _)) => {
                    deliver(bytes);
                    bytes.len()
                }
                Err(error @ h3::Error::InvalidAPICall(_)) => return Err(error),
                // Polling for the next event reports whatever else went wrong.
                Err(_) => return Ok(()),
            };
            http3.body_consumed(quic, stream, len)?;
        }
    }
}
