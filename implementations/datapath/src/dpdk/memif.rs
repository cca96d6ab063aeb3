//! What is particular to a memif: one end listens on a socket, and the other connects to it.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::wait_until;

/// Far longer than the exchange takes, which must not be broken off.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Memif {
    pub listens: bool,
    /// The peer reads and writes this end's own buffers. Only the end that connects can do that.
    pub is_zero_copy: bool,
    socket_file: Option<PathBuf>,
}

impl Memif {
    pub(super) fn from_device(device: &str) -> Option<Self> {
        let value = |key| device.split(',').find_map(|option| option.strip_prefix(key));
        device.starts_with("net_memif").then(|| Self {
            listens: value("role=") == Some("server"),
            is_zero_copy: value("zero-copy=") == Some("yes"),
            socket_file: value("socket=")
                .filter(|_| value("socket-abstract=") == Some("no"))
                .map(PathBuf::from),
        })
    }

    /// Repeats `call`, which has a given time to get a link. The driver calls only once, and the
    /// other end makes its socket some time before it takes calls.
    pub(super) fn connect(
        &self,
        timeout: Duration,
        mut call: impl FnMut(Duration) -> io::Result<bool>,
    ) -> io::Result<bool> {
        let deadline = Instant::now() + timeout;
        if let Some(socket) = &self.socket_file {
            if !wait_until(timeout, || socket.exists())? {
                return Err(io::Error::other(format!("nobody listens at {}", socket.display())));
            }
            // The file is there a moment before `listen`, when a call would be an error.
            std::thread::sleep(FIRST_PATIENCE);
        }
        let mut patience = FIRST_PATIENCE;
        while !call(patience)? {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            patience *= 2;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memif(options: &str) -> Memif {
        Memif::from_device(&format!("net_memif,socket-abstract=no,{options}")).unwrap()
    }

    #[test]
    fn the_device_says_which_end_this_is() {
        assert_eq!(Memif::from_device("0000:01:10.0"), None);
        assert_eq!(
            memif("role=client,zero-copy=yes,socket=/a"),
            Memif { listens: false, is_zero_copy: true, socket_file: Some("/a".into()) }
        );
        assert!(memif("role=server").listens && !memif("role=server").is_zero_copy);
    }

    #[test]
    fn a_call_that_is_turned_away_is_repeated_with_more_patience() {
        let mut calls = Vec::new();
        let linked = memif("socket=/").connect(Duration::from_secs(60), |patience| {
            calls.push(patience.as_millis());
            Ok(calls.len() == 3)
        });
        assert_eq!((linked.unwrap(), calls), (true, vec![250, 500, 1000]));
    }

    #[test]
    fn calling_ends_when_the_time_is_up() {
        let connect = |options| memif(options).connect(Duration::ZERO, |_| Ok(false));
        assert!(!connect("socket=/").unwrap());
        assert_eq!(connect("socket=/absent").unwrap_err().to_string(), "nobody listens at /absent");
    }
}
