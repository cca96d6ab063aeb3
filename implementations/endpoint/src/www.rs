//! The files that a server may serve.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use memmap2::Mmap;

use crate::Body;

const SIZE_QUERY: &[u8] = b"?size=";

pub(crate) struct Www {
    root: PathBuf,
    /// The path that was served last. A measurement asks for one file again and again.
    last: Option<(Vec<u8>, Body)>,
}

impl Www {
    pub fn new(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        Ok(Self {
            root: root.canonicalize().with_context(|| root.display().to_string())?,
            last: None,
        })
    }

    /// The file's content, mapped and not copied; nothing if the path names no file below the root.
    ///
    /// With `?size=N` the content is repeated up to N bytes, for a download larger than memory.
    pub fn open(&mut self, path: &[u8]) -> Option<Body> {
        if self.last.as_ref().is_none_or(|(last, _)| last != path) {
            let refuse = |error: &io::Error| eprintln!("refusing {}: {error}", path.escape_ascii());
            self.last = Some((path.to_vec(), self.find(path).inspect_err(refuse).ok()?));
        }
        self.last.as_ref().map(|(_, body)| body.clone())
    }

    fn find(&self, path: &[u8]) -> io::Result<Body> {
        let Some(query) = path.windows(SIZE_QUERY.len()).position(|part| part == SIZE_QUERY) else {
            return self.map(path).map(Body::from);
        };
        let (file, size) = (self.map(&path[..query])?, &path[query + SIZE_QUERY.len()..]);
        let size = str::from_utf8(size).ok().and_then(|size| size.parse().ok());
        let size = size.filter(|_| !file.is_empty()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Body::repeating(file, size))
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
    use bytes::Buf;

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
        let mut www = Www::new(&root).unwrap();
        let mut open = |path: &str| {
            www.open(path.as_bytes()).map(|mut body| body.copy_to_bytes(body.remaining()))
        };

        assert_eq!(open("/sub/file").unwrap(), "content");
        assert_eq!(open("/sub/file").unwrap(), "content");
        assert_eq!(open("/sub/file?size=16").unwrap(), "contentcontentco");
        assert_eq!(open("/empty").unwrap(), "");
        assert_eq!([open("/empty?size=1"), open("/sub/file?size=x")], [None, None]);
        let absolute = format!("/{}", secret.display());
        for path in
            ["/../www-secret", "/sub/../../www-secret", "/link", &absolute, "/sub", "", "/a\0"]
        {
            assert_eq!(open(path), None, "{path}");
        }
    }
}
