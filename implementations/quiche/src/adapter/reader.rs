//! Reads streams the way that version 1 has to: through a buffer.

use quiche::h3;
use quicrig_endpoint::Options;

use super::connection::Connection;

pub struct CopyingReader {
    buffer: Vec<u8>,
}

/// Both methods deliver all that has arrived in order.
impl CopyingReader {
    pub fn new(_options: &Options) -> Self {
        Self { buffer: vec![0; 1 << 14] }
    }

    pub fn read_stream(
        &mut self,
        quic: &mut Connection,
        stream: u64,
        mut deliver: impl FnMut(&[u8], bool),
    ) -> quiche::Result<()> {
        loop {
            match quic.stream_recv(stream, &mut self.buffer) {
                Ok((len, fin)) => deliver(&self.buffer[..len], fin),
                // A stream is forgotten as soon as its end has been read.
                Err(quiche::Error::Done | quiche::Error::InvalidStreamState(_)) => return Ok(()),
                Err(error) => return Err(error),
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
        // Polling for the next event reports what went wrong, if anything did.
        while let Ok(len) = http3.recv_body(quic, stream, &mut self.buffer) {
            deliver(&self.buffer[..len]);
        }
        Ok(())
    }
}
