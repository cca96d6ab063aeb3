//! The files that a server may serve.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use memmap2::Mmap;

#[derive(Clone, Debug)]
pub struct Www {
    root: PathBuf,
}

impl Www {
    pub fn new(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        Ok(Self { root: root.canonicalize().with_context(|| root.display().to_string())? })
    }

    /// The file's content, mapped and not copied; nothing if the path names no file below the root.
    pub fn open(&self, path: &[u8]) -> Option<Bytes> {
        let refuse = |error: &io::Error| eprintln!("refusing {}: {error}", path.escape_ascii());
        self.map(path).inspect_err(refuse).ok()
    }

    fn map(&self, path: &[u8]) -> io::Result<Bytes> {
        let relative = path.strip_prefix(b"/").ok_or(io::ErrorKind::InvalidInput)?;
        let file = self.root.join(OsStr::from_bytes(relative)).canonicalize()?;
        if !file.starts_with(&self.root) || !file.is_file() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // SAFETY: the root is mounted read-only, and the runner changes no file while it is served.
        Ok(Bytes::from_owner(unsafe { Mmap::map(&File::open(file)?) }?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serves_what_is_below_the_root_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let (root, secret) = (folder.path().join("www"), folder.path().join("www-secret"));
        std::fs::create_dir_all(root.join("sub")).unwrap();
        std::fs::write(root.join("sub/file"), "content").unwrap();
        std::fs::write(root.join("empty"), "").unwrap();
        std::fs::write(&secret, "key").unwrap();
        std::os::unix::fs::symlink(&secret, root.join("link")).unwrap();
        let www = Www::new(&root).unwrap();

        assert_eq!(www.open(b"/sub/file").unwrap(), "content");
        assert_eq!(www.open(b"/empty").unwrap(), "");
        let absolute = format!("/{}", secret.display());
        for path in
            ["/../www-secret", "/sub/../../www-secret", "/link", &absolute, "/sub", "", "/a\0"]
        {
            assert_eq!(www.open(path.as_bytes()), None, "{path}");
        }
    }
}
