//! Writes downloads to their files with one descriptor, however many of them run at once.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

const BUFFER_BYTES: usize = 1 << 16;

/// Holds the file that was written last, since the next bytes are mostly for it too.
#[derive(Default)]
pub(crate) struct Store {
    open: Option<(PathBuf, File)>,
}

/// One download's file, which is created when its first bytes are written.
pub(crate) struct Pending {
    path: PathBuf,
    is_created: bool,
    unwritten: Vec<u8>,
}

impl Pending {
    pub fn new(path: PathBuf) -> Self {
        Self { path, is_created: false, unwritten: Vec::new() }
    }
}

impl Store {
    pub fn append(&mut self, pending: &mut Pending, bytes: &[u8], is_last: bool) -> Result<()> {
        if !is_last && pending.unwritten.len() + bytes.len() < BUFFER_BYTES {
            pending.unwritten.extend_from_slice(bytes);
            return Ok(());
        }
        self.write(pending, bytes)
            .with_context(|| format!("cannot write {}", pending.path.display()))
    }

    fn write(&mut self, pending: &mut Pending, bytes: &[u8]) -> io::Result<()> {
        let mut file = match self.open.take() {
            _ if !pending.is_created => File::create(&pending.path)?,
            Some((path, file)) if path == pending.path => file,
            _ => File::options().append(true).open(&pending.path)?,
        };
        pending.is_created = true;
        // A small piece is cheaper to copy than to write on its own.
        let (small, large) =
            bytes.split_at(if bytes.len() < BUFFER_BYTES { bytes.len() } else { 0 });
        pending.unwritten.extend_from_slice(small);
        file.write_all(&pending.unwritten)?;
        file.write_all(large)?;
        pending.unwritten.clear();
        self.open = Some((pending.path.clone(), file));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_downloads_are_whole_and_share_one_descriptor() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let open_files = || {
            let links = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
            let targets = links.flat_map(|link| std::fs::read_link(link.path()));
            targets.filter(|target| target.starts_with(folder.path())).count()
        };
        let path = |index: usize| folder.path().join(index.to_string());
        std::fs::write(path(0), "left by an earlier run").unwrap();
        let mut store = Store::default();
        let mut downloads: Vec<_> = (0..8).map(|i| (Pending::new(path(i)), Vec::new())).collect();
        for _ in 0..200 {
            // The last download stays empty.
            let (pending, expected) = &mut downloads[random.usize(..7)];
            let piece = vec![random.u8(..); random.usize(..BUFFER_BYTES * 3 / 2)];
            store.append(pending, &piece, false).unwrap();
            expected.extend(piece);
        }
        assert_eq!(open_files(), 1);
        for (index, (pending, expected)) in downloads.iter_mut().enumerate() {
            store.append(pending, &[], true).unwrap();
            assert!(std::fs::read(path(index)).unwrap() == *expected, "download {index}");
        }
    }

    #[test]
    fn a_failure_names_the_file() {
        let mut pending = Pending::new("/no/such/folder/file".into());
        let error = Store::default().append(&mut pending, b"x", true).unwrap_err();
        assert_eq!(error.to_string(), "cannot write /no/such/folder/file");
    }
}
