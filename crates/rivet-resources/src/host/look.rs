//! Reads what is at a path, never through a link in its last component.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use super::content::{Content, digest_of};
use super::walk::{not_a_directory, split};
use super::{Host, Kind, Meta};
use crate::failure::{Doing, Failure, Result};

/// Opens a file for reading without waiting on a FIFO or adopting a terminal.
pub(super) const READ: OFlags = OFlags::RDONLY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

/// The largest file that is read whole, to be edited or parsed.
const MAX_READ_BYTES: u64 = 64 << 20;

/// An object on the host or, in a dry run, one that an earlier resource would leave there.
pub(crate) struct Found {
    pub(crate) meta: Meta,
    /// Another user could have put it here.
    pub(crate) exposed: bool,
    pub(super) body: Body,
}

pub(super) enum Body {
    Unread,
    Open(File),
    Foreseen(Rc<Content<'static>>),
    Target(PathBuf),
}

impl Found {
    /// Where it leads, if it is a link.
    pub(crate) fn target(&self) -> Option<&Path> {
        match &self.body {
            Body::Target(target) => Some(target),
            _ => None,
        }
    }
}

impl Host<'_> {
    /// What is at `path`. It costs least when that is of the `expected` kind, and only an expected
    /// file can be read afterwards.
    pub(crate) fn look(&self, path: &Path, expected: Kind) -> Result<Option<Found>> {
        if self.forecast.is_empty() {
            self.look_on_disk(path, expected)
        } else {
            self.look_ahead(path, expected)
        }
    }

    /// What is at `path`, for a caller that would create it. Fails if its parents cannot be made.
    pub(crate) fn look_to_create(&self, path: &Path, expected: Kind) -> Result<Option<Found>> {
        let found = self.look(path, expected)?;
        if found.is_some() {
            return Ok(found);
        }
        for above in path.ancestors().skip(1) {
            if self.would_exist(above).is_none() && self.directory(above)?.is_some() {
                break;
            }
            match self.look(above, Kind::Link)?.map(|found| found.meta.kind) {
                None => {}
                Some(Kind::Directory) => break,
                Some(Kind::Link) if self.leads_to_directory(above)? => break,
                Some(Kind::Link) => {
                    let above = above.display();
                    return Err(Failure::missing(format!(
                        "{above} is a symbolic link that leads nowhere"
                    )));
                }
                Some(kind) => return Err(not_a_directory(above, kind)),
            }
        }
        Ok(None)
    }

    /// Whether the link at `path` may be followed, and leads to a directory.
    pub(crate) fn leads_to_directory(&self, path: &Path) -> Result<bool> {
        let found = self.look(&self.directory_ahead(path, &mut 0), Kind::Directory)?;
        Ok(found.is_some_and(|found| found.meta.kind == Kind::Directory)
            || (self.would_exist(path).is_none() && self.directory(path)?.is_some()))
    }

    /// What is at `path`, for a caller that wants nothing there: below a file, there is nothing.
    pub(crate) fn look_to_remove(&self, path: &Path) -> Result<Option<Found>> {
        self.look(path, Kind::Link).or_else(|failure| match std::fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(None),
            _ => Err(failure),
        })
    }

    pub(super) fn look_on_disk(&self, path: &Path, expected: Kind) -> Result<Option<Found>> {
        let (parent, name) = split(path);
        let Some(dir) = self.directory(parent)? else { return Ok(None) };
        self.commit_if_staged(&dir, name);
        let found = |meta, body| Ok(Some(Found { meta, body, exposed: dir.is_exposed() }));
        if expected == Kind::File {
            match fs::openat(&dir.fd, name, READ, Mode::empty()) {
                Ok(fd) => {
                    let meta = fs::fstat(&fd).doing("inspect", path)?.into();
                    return found(meta, Body::Open(fd.into()));
                }
                Err(Errno::NOENT) => return Ok(None),
                // A link, a socket or a device with no driver, and a file that may not be read.
                Err(Errno::LOOP | Errno::NXIO | Errno::NODEV | Errno::ACCESS) => {}
                Err(error) => return Err(error).doing("open", path),
            }
        } else if expected == Kind::Directory
            && let Some(inner) = self.subdirectory(&dir, name)?
        {
            // What is in it usually comes next.
            self.remember(path, &inner);
            return found(inner.meta, Body::Unread);
        }
        let Some(meta) = dir.stat(name).doing("inspect", path)? else { return Ok(None) };
        if meta.kind != Kind::Link {
            return found(meta, Body::Unread);
        }
        let target = fs::readlinkat(&dir.fd, name, Vec::new()).doing("read the link", path)?;
        found(meta, Body::Target(OsString::from_vec(target.into_bytes()).into()))
    }

    /// Whether the file `found` at `path` holds exactly `content`. Memory use is constant.
    pub(crate) fn holds(&self, path: &Path, found: &Found, content: &Content<'_>) -> Result<bool> {
        if content.size().is_some_and(|size| size != found.meta.size) {
            return Ok(false);
        }
        let file = match &found.body {
            Body::Open(file) => file,
            Body::Foreseen(foreseen) => return Ok(foreseen.digest() == content.digest()),
            _ => return Err(Errno::ACCESS).doing("read", path),
        };
        let buffer = &mut self.buffer.borrow_mut()[..];
        let Content::Bytes(bytes) = content else {
            // Stopping at the known size spares the read that would only find the end.
            let mut reader = At { file, offset: 0 }.take(found.meta.size);
            let digest = digest_of(&mut reader, buffer).doing("read", path)?;
            return Ok(digest == content.digest());
        };
        let mut reader = At { file, offset: 0 };
        for wanted in bytes.chunks(buffer.len()) {
            let actual = &mut buffer[..wanted.len()];
            match reader.read_exact(actual) {
                Ok(()) if actual == wanted => {}
                Ok(()) => return Ok(false),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
                Err(error) => return Err(error).doing("read", path),
            }
        }
        Ok(true)
    }

    /// The bytes of the file `found` at `path`.
    pub(crate) fn bytes(&self, path: &Path, found: &Found) -> Result<Vec<u8>> {
        let too_large = || {
            let limit = MAX_READ_BYTES >> 20;
            Failure::new(format!("{} is over {limit} MiB, too large to edit", path.display()))
        };
        if found.meta.kind != Kind::File {
            let kind = found.meta.kind;
            return Err(Failure::new(format!("{} is a {kind}, not a file", path.display())));
        }
        if found.meta.size > MAX_READ_BYTES {
            return Err(too_large());
        }
        let reader: Box<dyn Read> = match &found.body {
            Body::Open(file) => Box::new(At { file, offset: 0 }),
            Body::Foreseen(content) if matches!(**content, Content::Member { .. }) => {
                let reason = format!("{} is not extracted yet", path.display());
                self.doubt(&reason);
                return Err(Failure::missing(reason));
            }
            Body::Foreseen(content) => self.open(content)?,
            _ => return Err(Errno::ACCESS).doing("read", path),
        };
        let mut bytes = Vec::with_capacity(found.meta.size as usize + 1);
        reader.take(MAX_READ_BYTES + 1).read_to_end(&mut bytes).doing("read", path)?;
        if bytes.len() as u64 > MAX_READ_BYTES {
            return Err(too_large());
        }
        Ok(bytes)
    }

    /// Opens the file at `path` to stream it.
    pub(crate) fn open_file(&self, path: &Path) -> Result<File> {
        match self.look_on_disk(path, Kind::File)? {
            Some(Found { meta: Meta { kind: Kind::File, .. }, body: Body::Open(file), .. }) => {
                Ok(file)
            }
            Some(_) => Err(Errno::ACCESS).doing("read", path),
            None => Err(Errno::NOENT).doing("read", path),
        }
    }

    /// Whether anything is at `path`, following every link. For guards, which only read.
    pub(crate) fn exists(&self, path: &Path) -> Result<bool> {
        self.commit();
        if let Some(exists) = self.would_exist(path) {
            return Ok(exists);
        }
        match fs::stat(path) {
            Ok(_) => Ok(true),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(false),
            Err(error) => Err(error).doing("inspect", path),
        }
    }

    /// The names in the directory at `path`, sorted; none if it does not exist.
    pub(crate) fn list(&self, path: &Path) -> Result<Vec<OsString>> {
        if self.would_exist(path).is_some() {
            return Ok(Vec::new());
        }
        let path = &*self.as_foreseen(path);
        let Some(dir) = self.directory(path)? else { return Ok(Vec::new()) };
        self.commit_if_staging_in(&dir);
        let mut names = dir.names().doing("list", path)?;
        if !self.forecast.is_empty() {
            names.retain(|name| self.would_exist(&path.join(name)) != Some(false));
        }
        Ok(names)
    }

    /// Whether something is mounted on `path`, whose status is `meta`.
    pub(crate) fn is_mount(&self, path: &Path, meta: &Meta) -> Result<bool> {
        if self.would_exist(path).is_some() {
            return Ok(false);
        }
        let (parent, name) = split(path);
        Ok(self.directory(parent)?.is_some_and(|dir| dir.is_mount(name, meta)))
    }

    /// `path` with the links above it resolved, as far as it exists and they may be followed.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        let (parent, name) = split(path);
        match self.directory(parent) {
            Ok(Some(dir)) => dir.real.join(name),
            _ if parent == path => path.to_owned(),
            _ => self.real_path(parent).join(name),
        }
    }

    /// Whether others cannot reach what is, or will be, at `path`.
    pub(crate) fn is_private(&self, path: &Path) -> bool {
        let path = &*self.as_foreseen(path);
        let nearest = path.ancestors().skip(1).find_map(|above| self.directory(above).transpose());
        self.forecast.closes(path) || !matches!(nearest, Some(Ok(dir)) if !dir.private)
    }
}

/// Reads a shared file from a position of its own.
struct At<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
