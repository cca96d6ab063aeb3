//! The downloads of one connection, and where their bytes go.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use twox_hash::XxHash3_128;

use crate::TestCase;
use crate::options::Sink;
use crate::request::Url;
use crate::store::{Pending, Store};

const DOWNLOADS: &str = "/downloads";

pub struct Fetch {
    /// Resume the session of the connection before, with early data if the test is `zerortt`.
    pub resumes: bool,
    /// Stay open until a session ticket has come.
    pub awaits_ticket: bool,
    host: String,
    port: u16,
    sink: Sink,
    store: Store,
    waiting: VecDeque<Url>,
    running: BTreeMap<u64, Download>,
    received_bytes: u64,
    pub(crate) finished: Vec<Finished>,
    pub(crate) first_request: Option<Instant>,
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

pub(crate) struct Finished {
    pub name: String,
    pub bytes: u64,
    pub xxh3_128: Option<u128>,
    pub at: Instant,
}

impl Fetch {
    /// Divides the URLs among connections, as the test case demands.
    pub(crate) fn plan(urls: Vec<Url>, testcase: TestCase, sink: Sink) -> Vec<Self> {
        let is_resumption = matches!(testcase, TestCase::Resumption | TestCase::ZeroRtt);
        let groups: Vec<&[Url]> = match urls.split_at_checked(1) {
            Some((first, rest)) if is_resumption => vec![first, rest],
            _ if testcase == TestCase::MultiConnect => urls.chunks(1).collect(),
            _ => vec![&urls],
        };
        let fetch = |(index, group): (usize, &[Url])| {
            Some(Self {
                resumes: is_resumption && index > 0,
                awaits_ticket: is_resumption && index == 0,
                host: group.first()?.host.clone(),
                port: group.first()?.port,
                sink,
                store: Store::default(),
                waiting: group.iter().filter(|url| !url.file_name().is_empty()).cloned().collect(),
                running: BTreeMap::new(),
                received_bytes: 0,
                finished: Vec::new(),
                first_request: None,
            })
        };
        groups.into_iter().enumerate().filter_map(fetch).collect()
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn received_bytes(&self) -> u64 {
        self.received_bytes
    }

    /// The path to request next.
    pub fn next_path(&self) -> Option<&str> {
        self.waiting.front().map(|url| url.path.as_str())
    }

    /// Records that the next path has been requested on this stream.
    pub fn requested(&mut self, stream: u64) -> Result<()> {
        let name =
            self.waiting.pop_front().context("no request is waiting")?.file_name().to_owned();
        self.first_request.get_or_insert_with(Instant::now);
        let target = match self.sink {
            Sink::File => Target::File(Pending::new(format!("{DOWNLOADS}/{name}").into())),
            Sink::Hash => Target::Hash(Box::default()),
            Sink::None => Target::Nowhere,
        };
        self.running.insert(stream, Download { name, bytes: 0, target });
        Ok(())
    }

    /// Takes the next bytes of a response's body. Streams that carry no download are ignored.
    pub fn receive(&mut self, stream: u64, bytes: &[u8], fin: bool) -> Result<()> {
        let Some(download) = self.running.get_mut(&stream) else { return Ok(()) };
        download.bytes += bytes.len() as u64;
        self.received_bytes += bytes.len() as u64;
        match &mut download.target {
            Target::File(pending) => self.store.append(pending, bytes, fin)?,
            Target::Hash(hasher) => hasher.write(bytes),
            Target::Nowhere => {}
        }
        if fin && let Some(Download { name, bytes, target }) = self.running.remove(&stream) {
            let xxh3_128 = match target {
                Target::Hash(hasher) => Some(hasher.finish_128()),
                Target::File(_) | Target::Nowhere => None,
            };
            self.finished.push(Finished { name, bytes, xxh3_128, at: Instant::now() });
        }
        Ok(())
    }

    /// Fails if the stream carries a download.
    pub fn refused(&self, stream: u64, how: &str) -> Result<()> {
        match self.running.get(&stream) {
            Some(download) => bail!("the server refused {}: {how}", download.name),
            None => Ok(()),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(testcase: TestCase) -> Vec<Fetch> {
        let urls = ["a", "b", "c"].map(|name| Url::parse(&format!("https://s/{name}")).unwrap());
        Fetch::plan(urls.to_vec(), testcase, Sink::Hash)
    }

    #[test]
    fn test_cases_divide_the_files_among_connections() {
        let shape = |testcase| -> Vec<_> {
            plan(testcase).iter().map(|f| (f.waiting.len(), f.awaits_ticket, f.resumes)).collect()
        };
        assert_eq!(shape(TestCase::Transfer), [(3, false, false)]);
        assert_eq!(shape(TestCase::ZeroRtt), [(1, true, false), (2, false, true)]);
        assert_eq!(shape(TestCase::MultiConnect), [(1, false, false); 3]);
    }

    #[test]
    fn the_digest_covers_every_piece_of_its_own_stream() {
        let mut fetch = plan(TestCase::MultiConnect).remove(0);
        fetch.requested(4).unwrap();
        fetch.receive(4, b"hello ", false).unwrap();
        fetch.receive(3, b"noise", true).unwrap();
        assert!(!fetch.is_complete() && fetch.refused(4, "reset").is_err());
        fetch.receive(4, b"world", true).unwrap();
        assert!(fetch.is_complete());
        assert_eq!(fetch.finished[0].xxh3_128, Some(XxHash3_128::oneshot(b"hello world")));
    }
}
