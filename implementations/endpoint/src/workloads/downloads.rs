//! Fetches files, over as many connections in a row as the test case demands.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use slotmap::SlotMap;
use twox_hash::XxHash3_128;

use super::{Action, Job, Orders, RequestKey, early_end, http_get};
use crate::options::Sink;
use crate::request::Url;
use crate::store::{Pending, Store};
use crate::{ConnectionKey, Event, Options, Protocol, TestCase};

const DOWNLOADS: &str = "/downloads";
/// Upstream wants the keys changed within the first megabyte.
const KEY_UPDATE_AFTER_BYTES: u64 = 100_000;

pub(super) struct Downloads {
    testcase: TestCase,
    protocol: Protocol,
    sink: Sink,
    store: Store,
    /// The URLs of each connection that is still to come.
    waiting: VecDeque<Vec<Url>>,
    current: Option<(ConnectionKey, Stage)>,
    running: SlotMap<RequestKey, Download>,
    received_bytes: u64,
    wants_key_update: bool,
    first_request: Option<Instant>,
    finished: Vec<Value>,
    last_byte: Option<Instant>,
}

enum Stage {
    Connecting(Vec<Url>),
    Ready(Vec<Url>),
    Fetching,
    Closing,
}

struct Download {
    name: String,
    bytes: u64,
    target: Target,
}

enum Target {
    File(Pending),
    Hash(Box<XxHash3_128>),
    Nowhere,
}

impl Downloads {
    pub fn new(options: &Options, urls: Vec<Url>) -> Self {
        let groups: Vec<&[Url]> = match (options.testcase, urls.split_at_checked(1)) {
            (TestCase::Resumption | TestCase::ZeroRtt, Some((first, rest))) => vec![first, rest],
            (TestCase::MultiConnect, _) => urls.chunks(1).collect(),
            _ => vec![&urls],
        };
        Self {
            testcase: options.testcase,
            protocol: options.protocol,
            sink: options.sink,
            store: Store::default(),
            waiting: groups.into_iter().filter(|urls| !urls.is_empty()).map(Vec::from).collect(),
            current: None,
            running: SlotMap::default(),
            received_bytes: 0,
            wants_key_update: options.testcase == TestCase::KeyUpdate,
            first_request: None,
            finished: Vec::new(),
            last_byte: None,
        }
    }

    fn resumes(&self) -> bool {
        matches!(self.testcase, TestCase::Resumption | TestCase::ZeroRtt)
    }

    fn is_complete(&self, orders: &Orders) -> bool {
        self.running.is_empty() && (orders.ticket.is_some() || !self.resumes())
    }

    fn request(&mut self, connection: ConnectionKey, url: &Url, orders: &mut Orders) {
        let name = url.file_name().to_owned();
        let target = match self.sink {
            Sink::File => Target::File(Pending::new(format!("{DOWNLOADS}/{name}").into())),
            Sink::Hash => Target::Hash(Box::default()),
            Sink::None => Target::Nowhere,
        };
        let request = self.running.insert(Download { name, bytes: 0, target });
        orders.open(connection, request, http_get(url, self.protocol));
    }
}

impl Job for Downloads {
    fn on_connection(&mut self, _: ConnectionKey, event: Event, orders: &mut Orders) -> Result<()> {
        let Some((connection, stage)) = self.current.take() else { return Ok(()) };
        self.current = match (event, stage) {
            (Event::EarlyData | Event::Established { .. }, Stage::Connecting(urls)) => {
                Some((connection, Stage::Ready(urls)))
            }
            // The adapter has offered a reserved version, and the test ends as it gives that up.
            (Event::VersionRefused, _) if self.testcase == TestCase::VersionNegotiation => None,
            (Event::VersionRefused, _) => bail!("the server refused our version of QUIC"),
            (Event::Closed { .. }, Stage::Closing) => None,
            (Event::Closed { .. }, Stage::Fetching) if self.is_complete(orders) => None,
            (Event::Closed { own_error, cause }, _) => return Err(early_end(own_error, cause)),
            (_, stage) => Some((connection, stage)),
        };
        Ok(())
    }

    fn on_body(&mut self, request: RequestKey, bytes: &[u8]) -> Result<()> {
        let Some(download) = self.running.get_mut(request) else { return Ok(()) };
        download.bytes += bytes.len() as u64;
        self.received_bytes += bytes.len() as u64;
        match &mut download.target {
            Target::File(pending) => self.store.append(pending, bytes, false)?,
            Target::Hash(hasher) => hasher.write(bytes),
            Target::Nowhere => {}
        }
        Ok(())
    }

    fn on_end(
        &mut self,
        request: RequestKey,
        outcome: Result<(), String>,
        now: Instant,
        _: &mut Orders,
    ) -> Result<()> {
        let Some(Download { name, bytes, target }) = self.running.remove(request) else {
            return Ok(());
        };
        if let Err(how) = outcome {
            bail!("the server refused {name}: {how}");
        }
        let digest = match target {
            Target::File(mut pending) => {
                self.store.append(&mut pending, &[], true).map(|()| None)?
            }
            Target::Hash(hasher) => Some(format!("{:032x}", hasher.finish_128())),
            Target::Nowhere => None,
        };
        self.finished.push(json!({"name": name, "bytes": bytes, "xxh3_128": digest}));
        self.last_byte = Some(now);
        Ok(())
    }

    fn advance(&mut self, now: Instant, orders: &mut Orders) -> Result<()> {
        let Some((connection, mut stage)) = self.current.take() else {
            self.current = self.waiting.pop_front().map(|urls| {
                (orders.connect(&Rc::new(urls[0].clone()), self.resumes()), Stage::Connecting(urls))
            });
            return Ok(());
        };
        if let Stage::Ready(urls) = stage {
            for url in urls.iter().filter(|url| !url.file_name().is_empty()) {
                self.first_request.get_or_insert(now);
                self.request(connection, url, orders);
            }
            stage = Stage::Fetching;
        }
        if self.wants_key_update && self.received_bytes > KEY_UPDATE_AFTER_BYTES {
            self.wants_key_update = false;
            orders.give(connection, Action::UpdateKeys);
        }
        if matches!(stage, Stage::Fetching) && self.is_complete(orders) {
            orders.give(connection, Action::Close);
            stage = Stage::Closing;
        }
        self.current = Some((connection, stage));
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn is_done(&self) -> bool {
        self.current.is_none() && self.waiting.is_empty()
    }

    fn progress(&self) -> u64 {
        self.received_bytes
    }

    fn report(&self) -> (&'static str, Value) {
        let transfer = self.first_request.zip(self.last_byte).map(|(first, last)| {
            json!({"elapsed_ns": (last - first).as_nanos() as u64, "files": self.finished})
        });
        ("transfer", transfer.into())
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::{CLOSED, ESTABLISHED, Script};
    use super::*;

    fn script(testcase: &str) -> Script {
        let urls = "https://s/a https://s/b https://s/c";
        Script::new(&[("TESTCASE", testcase), ("REQUESTS", urls), ("QUICRIG_SINK", "hash")])
    }

    #[test]
    fn test_cases_divide_the_files_among_connections() {
        let whole = |testcase| script(testcase).serve_until_done(|_| 1).transcript.join(" ");
        assert_eq!(whole("transfer"), "connect open open open close");
        assert_eq!(whole("multiconnect"), ["connect open close"; 3].join(" "));
        assert_eq!(whole("zerortt"), "connect open close resume open open close");
    }

    #[test]
    fn the_first_connection_of_a_resumption_stays_for_its_ticket() {
        let mut script = script("resumption");
        script.step(0).tell(ESTABLISHED).step(1).answer(0, b"").step(2);
        assert_eq!(script.transcript, ["connect", "open"]);
        script.orders.ticket = Some([].into());
        assert_eq!(script.step(3).transcript.last().unwrap(), &"close");
    }

    #[test]
    fn the_digest_covers_every_piece_of_its_own_stream() {
        let mut script = script("transfer");
        script.step(0).tell(Event::EarlyData).step(1000).tell(ESTABLISHED).step(2000);
        script.piece(1, b"hello ").piece(0, b"noise").step(3000).answer(1, b"world");
        let digest = format!("{:032x}", XxHash3_128::oneshot(b"hello world"));
        let files = json!([{"name": "b", "bytes": 11, "xxh3_128": digest}]);
        assert_eq!(script.report(), json!({"elapsed_ns": 2_000_000, "files": files}));
    }

    #[test]
    fn keys_are_updated_once_and_early() {
        let mut script = script("keyupdate");
        script.step(0).tell(ESTABLISHED).step(1).piece(0, &[0; 100_000]).step(2);
        assert!(!script.transcript.contains(&"update"));
        script.piece(0, b"x").step(3).piece(0, b"x").step(4);
        assert_eq!(script.transcript[4..], ["update"]);
    }

    #[test]
    fn a_refusal_or_an_early_end_is_an_error_that_names_its_cause() {
        let started = || {
            let mut script = script("transfer");
            script.step(0).tell(ESTABLISHED).step(1);
            script
        };
        assert_eq!(started().refuse(1).error(), "the server refused b: reset");
        assert_eq!(started().tell(CLOSED).error(), "the connection ended early: scripted");
        let untrusted = Event::Closed { own_error: 0x130, cause: "" };
        assert!(script("transfer").step(0).tell(untrusted).error().ends_with("(unknown_ca)"));
    }

    #[test]
    fn a_refused_version_ends_only_its_own_test_well() {
        let mut expected = script("versionnegotiation");
        assert!(expected.step(0).tell(Event::VersionRefused).tell(CLOSED).job.is_done());
        assert!(script("transfer").step(0).tell(Event::VersionRefused).error().contains("version"));
    }
}
