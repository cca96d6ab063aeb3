//! Parsers for what names a file: the URLs in `REQUESTS`, and HTTP/0.9 request lines.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::uri::{PathAndQuery, Scheme, Uri};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Url {
    pub host: String,
    pub port: u16,
    pub path: String,
}

impl Url {
    pub fn parse(url: &str) -> Result<Self> {
        let uri: Uri = url.parse().with_context(|| format!("{url} is not a URL"))?;
        ensure!(uri.scheme() == Some(&Scheme::HTTPS), "{url} is not https");
        let (host, authority) = uri.host().zip(uri.authority()).context("a URL has no host")?;
        // `Uri` has no port both where none is written and where it is no number.
        let port = uri.port_u16().or((authority == host).then_some(443));
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: port.with_context(|| format!("{url} has a bad port"))?,
            path: uri.path_and_query().map_or("/", PathAndQuery::as_str).to_owned(),
        })
    }

    pub fn file_name(&self) -> &str {
        let without_query = self.path.split('?').next().unwrap_or_default();
        without_query.rsplit('/').next().unwrap_or_default()
    }
}

/// Collects an HTTP/0.9 request as it arrives.
#[derive(Debug, Default)]
pub struct RequestLine {
    line: Vec<u8>,
    is_complete: bool,
}

impl RequestLine {
    const MAX_LEN: usize = 4096;

    pub(crate) fn encode(path: &str) -> Bytes {
        format!("GET {path}\r\n").into()
    }

    /// Gives the requested path once, when the line is complete. A malformed request gives an
    /// empty path, which names no file.
    pub fn push(&mut self, bytes: &[u8], fin: bool) -> Option<&[u8]> {
        if self.is_complete {
            return None;
        }
        let line_end = bytes.iter().position(|&byte| byte == b'\n');
        self.line.extend(bytes[..line_end.unwrap_or(bytes.len())].iter().take(Self::MAX_LEN));
        let is_too_long = self.line.len() >= Self::MAX_LEN;
        self.is_complete = fin || line_end.is_some() || is_too_long;
        self.is_complete.then(|| {
            let target = self.line.strip_prefix(b"GET ").filter(|_| !is_too_long);
            let mut words = target.unwrap_or_default().split(u8::is_ascii_whitespace);
            words.next().unwrap_or_default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_host_port_and_file() {
        let url = Url::parse("https://server4:8443/a/b?size=9").unwrap();
        assert_eq!((url.host.as_str(), url.port, url.file_name()), ("server4", 8443, "b"));
        let url = Url::parse("https://[::1]").unwrap();
        assert_eq!((url.host.as_str(), url.port, url.file_name()), ("::1", 443, ""));
        assert_eq!(url.path, "/");
        for wrong in ["http://server4/", "https://server4:70000/", "https://server4:x/", "/a"] {
            assert!(Url::parse(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_request_gives_its_path_once_however_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let name: String = (0..random.usize(1..300)).map(|_| random.alphanumeric()).collect();
            let (path, mut parser) = (format!("/{name}"), RequestLine::default());
            let mut paths: Vec<_> = (RequestLine::encode(&path).chunks(random.usize(1..40)))
                .filter_map(|piece| parser.push(piece, false).map(<[u8]>::to_vec))
                .collect();
            paths.extend(parser.push(&[], true).map(<[u8]>::to_vec));
            assert_eq!(paths, [path.into_bytes()]);
        }
    }

    #[test]
    fn the_end_of_the_stream_ends_the_line_too() {
        assert_eq!(RequestLine::default().push(b"GET /a HTTP/1.0", true), Some(&b"/a"[..]));
    }

    #[test]
    fn malformed_and_endless_requests_name_no_file() {
        assert_eq!(RequestLine::default().push(b"PUT /a\r\n", false), Some(&b""[..]));
        let endless = [&b"GET /"[..], &[b'a'; 5000]].concat();
        assert_eq!(RequestLine::default().push(&endless, false), Some(&b""[..]));
    }
}
