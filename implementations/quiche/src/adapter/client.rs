//! Fetches files over one connection at a time.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use quiche::h3::{self, NameValue};
use quicrig_endpoint::{
    Client, Datagram, Fetch, Http, Options, Pacer, Path, RequestLine, TestCase, Transmit,
    Transport, certificate_refusal,
};

use super::connection::{self, Connection};
use super::retired_ids::RetiredIds;
use crate::library::{self, Reader};

const RESERVED_VERSION: u32 = 0x1a2a_3a4a;
const NO_ERROR: u64 = 0;

pub struct QuicheClient {
    options: Options,
    config: quiche::Config,
    ticket: Option<Vec<u8>>,
    current: Option<Session>,
    was_refused_its_version: bool,
}

struct Session {
    quic: Connection,
    http3: Option<h3::Connection>,
    fetch: Fetch,
    next_stream: u64,
    /// With 0-RTT all files can come before that, and a close would take its place.
    has_sent_finished: bool,
    is_closing: bool,
    reader: Reader,
    retired_ids: RetiredIds,
    pacer: Pacer,
}

impl QuicheClient {
    pub fn new(options: &Options) -> Result<Self> {
        let version = match options.testcase {
            TestCase::VersionNegotiation => RESERVED_VERSION,
            _ => library::version(options)?,
        };
        let mut config = connection::configure(options, version)?;
        let authority = Options::AUTHORITY_FILE;
        config.load_verify_locations_from_file(authority).context(authority)?;
        config.verify_peer(true);
        Ok(Self {
            options: options.clone(),
            config,
            ticket: None,
            current: None,
            was_refused_its_version: false,
        })
    }
}

impl Client for QuicheClient {
    fn connect(&mut self, fetch: Fetch, path: Path) -> Result<()> {
        connection::fit_to_path(&mut self.config, &self.options, path);
        let (name, id) = (Some(fetch.host()), connection::random_id());
        let mut quic = quiche::connect_with_buffer_factory(
            name,
            &id,
            path.local,
            path.peer,
            &mut self.config,
        )?;
        connection::start_logs(&mut quic, &self.options)?;
        if fetch.resumes
            && let Some(ticket) = &self.ticket
        {
            quic.set_session(ticket)?;
        }
        self.current = Some(Session {
            quic,
            http3: None,
            fetch,
            next_stream: library::first_stream(&self.options),
            has_sent_finished: false,
            is_closing: false,
            reader: Reader::new(&self.options),
            retired_ids: RetiredIds::default(),
            pacer: Pacer::new(&self.options),
        });
        Ok(())
    }

    fn take_finished(&mut self) -> Option<Fetch> {
        let session = self.current.take_if(|Session { quic, pacer, is_closing, .. }| {
            *is_closing && (quic.is_draining() || quic.is_closed()) && pacer.deadline().is_none()
        })?;
        self.ticket = session.quic.session().map(<[u8]>::to_vec);
        Some(session.fetch)
    }

    fn was_refused_its_version(&self) -> bool {
        self.was_refused_its_version
    }
}

impl Transport for QuicheClient {
    fn receive(&mut self, datagram: Datagram<'_>, _now: Instant) {
        if let Some(session) = &mut self.current
            && !session.retired_ids.is_addressed_by(datagram.payload)
        {
            connection::receive(&mut session.quic, datagram);
            while let Some(id) = session.quic.retired_scid_next() {
                session.retired_ids.add(&id);
            }
        }
    }

    fn advance(&mut self, now: Instant) -> Result<()> {
        let Some(session) = &mut self.current else { return Ok(()) };
        connection::run_timers(&mut session.quic, now);
        session.advance(&self.options).inspect_err(|e| connection::abort(&mut session.quic, e))
    }

    fn transmit(&mut self, buffer: &mut [u8], now: Instant) -> Option<Transmit> {
        let Session { quic, pacer, has_sent_finished, .. } = self.current.as_mut()?;
        let transmit = pacer.transmit(buffer, now, |buffer| {
            let transmit = connection::transmit(quic, buffer);
            *has_sent_finished |= transmit.is_none() && quic.is_established();
            transmit
        });
        let transmit = transmit?;
        // The library shows that it took a Version Negotiation packet only by starting again in
        // another version. The test ends there, so that attempt is not made.
        self.was_refused_its_version = self.options.testcase == TestCase::VersionNegotiation
            && !buffer[1..].starts_with(&RESERVED_VERSION.to_be_bytes());
        (!self.was_refused_its_version).then_some(transmit)
    }

    fn deadline(&self, _now: Instant) -> Option<Instant> {
        let Session { quic, pacer, .. } = self.current.as_ref()?;
        [quic.timeout_instant(), pacer.deadline()].into_iter().flatten().min()
    }
}

impl Session {
    fn advance(&mut self, options: &Options) -> Result<()> {
        if self.is_closing {
            return Ok(());
        }
        if self.quic.is_established() || self.quic.is_in_early_data() {
            while connection::issue_id(&mut self.quic, options.testcase).is_some() {}
            match options.http {
                Http::V09 => self.exchange_http09()?,
                Http::V3 => self.exchange_http3()?,
            }
        }
        let has_ticket = !self.fetch.awaits_ticket || self.quic.session().is_some();
        if self.fetch.is_complete() && self.has_sent_finished && has_ticket {
            self.is_closing = true;
            // Not an application's close: before the handshake is confirmed, quiche holds that
            // back and sends Handshake probes without end. If the server closed first, so be it.
            let _ = self.quic.close(false, NO_ERROR, b"");
        } else if let Some(error) = self.quic.peer_error() {
            bail!("the server closed the connection: {error:?}");
        } else if let Some(error) = self.quic.local_error() {
            return Err(certificate_refusal(error.error_code)
                .unwrap_or_else(|| anyhow!("{} closed the connection: {error:?}", library::NAME)));
        } else if self.quic.is_closed() {
            bail!("the connection timed out or was reset");
        }
        Ok(())
    }

    fn exchange_http09(&mut self) -> Result<()> {
        while let Some(path) = self.fetch.next_path() {
            let request = RequestLine::encode(path);
            // An empty write opens the stream, so that a request is never sent in part.
            let opened = self.quic.stream_send(self.next_stream, &[], false);
            if matches!(opened, Err(quiche::Error::StreamLimit))
                || self.quic.stream_capacity(self.next_stream)? < request.len()
            {
                break;
            }
            self.quic.stream_send(self.next_stream, &request, true)?;
            self.fetch.requested(self.next_stream)?;
            self.next_stream += 4;
        }
        while let Some(stream) = self.quic.stream_readable_next() {
            let deliver = |bytes: &[u8], fin| self.fetch.receive(stream, bytes, fin);
            if let Err(error) = self.reader.read_stream(&mut self.quic, stream, deliver) {
                match error.downcast_ref() {
                    Some(quiche::Error::StreamReset(_)) => self.fetch.refused(stream, "reset")?,
                    _ => return Err(error),
                }
            }
        }
        Ok(())
    }

    fn exchange_http3(&mut self) -> Result<()> {
        let http3 = connection::http3(&mut self.http3, &mut self.quic)?;
        while let Some(path) = self.fetch.next_path() {
            let authority = format!("{}:{}", self.fetch.host(), self.fetch.port());
            let headers = [
                (":method", "GET"),
                (":scheme", "https"),
                (":authority", &authority),
                (":path", path),
            ]
            .map(|(name, value)| h3::Header::new(name.as_bytes(), value.as_bytes()));
            match http3.send_request(&mut self.quic, &headers, true) {
                Ok(stream) => self.fetch.requested(stream)?,
                Err(
                    h3::Error::StreamBlocked
                    | h3::Error::TransportError(quiche::Error::StreamLimit),
                ) => break,
                Err(error) => return Err(error.into()),
            }
        }
        loop {
            match http3.poll(&mut self.quic) {
                Ok((stream, h3::Event::Headers { list, .. })) => {
                    let status = list.iter().find(|header| header.name() == b":status");
                    if let Some(status @ [b'3'..=b'9', ..]) = status.map(h3::Header::value) {
                        self.fetch.refused(stream, &format!("status {}", status.escape_ascii()))?;
                    }
                }
                Ok((stream, h3::Event::Data)) => {
                    let deliver = |bytes: &[u8]| self.fetch.receive(stream, bytes, false);
                    self.reader.read_body(http3, &mut self.quic, stream, deliver)?;
                }
                Ok((stream, h3::Event::Finished)) => self.fetch.receive(stream, &[], true)?,
                Ok((stream, h3::Event::Reset(_))) => self.fetch.refused(stream, "reset")?,
                Ok(_) => {}
                Err(h3::Error::Done) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
