//! What is particular to a memif: one end listens on a socket, and the other connects to it.
//!
//! The driver makes its socket some time before it takes calls, and a zero-copy end that has been
//! turned away cannot call again. So the socket gets its name only once the port has started.

use std::io;
use std::path::Path;

const UNTIL_STARTED: &str = ".starting";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Memif {
    pub listens: bool,
    /// The peer reads and writes this end's own buffers. Only the end that connects can do that.
    pub is_zero_copy: bool,
    socket_file: Option<String>,
}

impl Memif {
    pub(super) fn from_device(device: &str) -> Option<Self> {
        let value = |key| device.split(',').find_map(|option| option.strip_prefix(key));
        device.starts_with("net_memif").then(|| Self {
            listens: value("role=") == Some("server"),
            is_zero_copy: value("zero-copy=") == Some("yes"),
            socket_file: value("socket=")
                .filter(|_| value("socket-abstract=") == Some("no"))
                .map(str::to_owned),
        })
    }

    pub(super) fn device_for_driver(&self, device: &str) -> String {
        match self.socket_file.as_ref().filter(|_| self.listens) {
            Some(file) => {
                device.replace(&format!("socket={file}"), &format!("socket={file}{UNTIL_STARTED}"))
            }
            None => device.to_owned(),
        }
    }

    pub(super) fn invite_peer(&self) -> io::Result<()> {
        let rename = |file| std::fs::rename(format!("{file}{UNTIL_STARTED}"), file);
        self.socket_file.as_ref().map_or(Ok(()), rename)
    }

    pub(super) fn is_invited(&self) -> bool {
        self.socket_file.as_ref().is_none_or(|file| Path::new(file).exists())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_says_which_end_this_is() {
        assert_eq!(Memif::from_device("0000:01:10.0"), None);
        assert_eq!(
            Memif::from_device("net_memif,role=client,zero-copy=yes,socket=/a,socket-abstract=no"),
            Some(Memif { listens: false, is_zero_copy: true, socket_file: Some("/a".into()) })
        );
    }

    #[test]
    fn the_socket_appears_only_when_the_listener_invites_its_peer() {
        let file = std::env::temp_dir().join(format!("memif-{}", std::process::id()));
        let [listener, caller] = ["server", "client"].map(|role| {
            format!("net_memif,role={role},socket-abstract=no,socket={}", file.display())
        });
        let end = |device| Memif::from_device(device).unwrap();
        assert_eq!(end(&caller).device_for_driver(&caller), caller);

        let given = end(&listener).device_for_driver(&listener);
        std::fs::write(given.split_once("socket=").unwrap().1, "").unwrap();
        assert!(!end(&caller).is_invited());
        end(&listener).invite_peer().unwrap();
        assert!(end(&caller).is_invited());
        std::fs::remove_file(file).unwrap();
    }
}
