//! Finds directories one component at a time, following only links that no other user controls.
//!
//! Everything else works relative to the handles made here, so a path cannot be redirected
//! between the check and its use.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, AtFlags, Mode, OFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;

use super::{Host, Kind, Meta};
use crate::failure::{Doing, Failure, Result};

/// The kernel's own bound on the links in one path.
pub(super) const MAX_LINKS: usize = 40;

/// With the handles of a staged batch, this stays well under the usual limit of 1,024 open files.
const CACHED_DIRECTORIES: usize = 128;

/// Opens the object itself, whatever it is, with no effect on it.
pub(super) const HANDLE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// An open directory.
pub(crate) struct Dir {
    pub(super) fd: OwnedFd,
    pub(crate) meta: Meta,
    /// Its path with every link resolved.
    pub(crate) real: PathBuf,
    /// Another user could have put this directory here.
    movable: bool,
    /// Another user can add entries to it.
    writable: bool,
    /// Others cannot reach what is in it.
    pub(crate) private: bool,
}

impl Dir {
    /// Whether another user could have chosen what is found in it.
    pub(crate) fn is_exposed(&self) -> bool {
        self.movable || self.writable
    }

    /// If another user could redirect its real path, one that they cannot. It lasts while this
    /// stays open.
    pub(crate) fn pinned_path(&self) -> Option<PathBuf> {
        self.movable
            .then(|| format!("/proc/{}/fd/{}", std::process::id(), self.fd.as_raw_fd()).into())
    }

    /// The status of `name`, not following a link.
    pub(super) fn stat(&self, name: &OsStr) -> rustix::io::Result<Option<Meta>> {
        match fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(stat.into())),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether something is mounted on `name`, whose status is `meta`.
    pub(super) fn is_mount(&self, name: &OsStr, meta: &Meta) -> bool {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        match fs::statx(&self.fd, name, flags, StatxFlags::empty()) {
            Ok(stat) if stat.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT) => {
                stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
            }
            // Before Linux 5.8. This misses bind mounts, which then refuse the change with EBUSY.
            _ => meta.kind == Kind::Directory && meta.id.0 != self.meta.id.0,
        }
    }

    /// The names in it, sorted.
    pub(super) fn names(&self) -> rustix::io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::new(self.reopen()?)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if name != b"." && name != b".." {
                names.push(OsStr::from_bytes(name).to_owned());
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    /// A descriptor that can read and flush it.
    pub(super) fn reopen(&self) -> rustix::io::Result<OwnedFd> {
        fs::openat(&self.fd, c".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    }
}

/// Splits an absolute, normal path into its directory and its name. The root is its own entry `.`.
pub(super) fn split(path: &Path) -> (&Path, &OsStr) {
    let bytes = path.as_os_str().as_bytes();
    let slash = bytes.iter().rposition(|byte| *byte == b'/').unwrap_or(0);
    let name = bytes.get(slash + 1..).filter(|name| !name.is_empty()).unwrap_or(b".");
    let parent = if slash == 0 { b"/" } else { &bytes[..slash] };
    (Path::new(OsStr::from_bytes(parent)), OsStr::from_bytes(name))
}

pub(super) fn not_a_directory(path: &Path, kind: Kind) -> Failure {
    Failure::new(format!("{} is a {kind}, not a directory", path.display()))
}

impl Host<'_> {
    /// The directory at `path`, or `None` if it or one above it does not exist.
    pub(crate) fn directory(&self, path: &Path) -> Result<Option<Rc<Dir>>> {
        self.resolve(path, &mut 0)
    }

    /// Whether `uid` is root or the user that Rivet runs as.
    pub(crate) fn trusts(&self, uid: u32) -> bool {
        uid == 0 || uid == self.uid
    }

    fn resolve(&self, path: &Path, links: &mut usize) -> Result<Option<Rc<Dir>>> {
        if let Some(dir) = self.directories.borrow().get(path.as_os_str()) {
            return Ok(Some(dir.clone()));
        }
        let dir = if path.as_os_str() == "/" {
            let fd = fs::open(c"/", HANDLE, Mode::empty()).doing("open", path)?;
            Some(self.adopt(fd, None, path.to_owned())?)
        } else {
            let (parent, name) = split(path);
            let Some(parent) = self.resolve(parent, links)? else { return Ok(None) };
            self.enter(&parent, name, links)?
        };
        if let Some(dir) = &dir {
            self.remember(path, dir);
        }
        Ok(dir)
    }

    pub(super) fn remember(&self, path: &Path, dir: &Rc<Dir>) {
        let mut directories = self.directories.borrow_mut();
        if directories.len() >= CACHED_DIRECTORIES {
            directories.clear();
        }
        directories.insert(path.as_os_str().to_owned(), dir.clone());
    }

    /// Opens `name` if it is a directory itself, and not a link to one.
    pub(super) fn subdirectory(&self, parent: &Dir, name: &OsStr) -> Result<Option<Rc<Dir>>> {
        match fs::openat(&parent.fd, name, HANDLE | OFlags::DIRECTORY, Mode::empty()) {
            Ok(fd) => self.adopt(fd, Some(parent), parent.real.join(name)).map(Some),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(error) => Err(error).doing("open", &parent.real.join(name)),
        }
    }

    fn enter(&self, parent: &Rc<Dir>, name: &OsStr, links: &mut usize) -> Result<Option<Rc<Dir>>> {
        self.commit_if_staged(parent, name);
        if let Some(dir) = self.subdirectory(parent, name)? {
            return Ok(Some(dir));
        }
        let path = parent.real.join(name);
        let fd = match fs::openat(&parent.fd, name, HANDLE, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            opened => opened.doing("open", &path)?,
        };
        let meta = Meta::from(fs::fstat(&fd).doing("inspect", &path)?);
        match meta.kind {
            Kind::Directory => return self.adopt(fd, Some(parent), path).map(Some),
            Kind::Link => {}
            kind => return Err(not_a_directory(&path, kind)),
        }
        if !self.trusts(meta.uid) || self.can_be_swapped(parent, &meta) {
            return Err(Failure::new(format!(
                "{} is a symbolic link that another user owns or can replace, so it is not \
                 followed; declare the path that it leads to",
                path.display()
            )));
        }
        *links += 1;
        if *links > MAX_LINKS {
            return Err(Errno::LOOP).doing("follow", &path);
        }
        let target = fs::readlinkat(&fd, c"", Vec::new()).doing("read the link", &path)?;
        let target = PathBuf::from(OsString::from_vec(target.into_bytes()));
        let mut dir = parent.clone();
        for component in target.components() {
            let next = match component {
                Component::RootDir => self.resolve(Path::new("/"), links)?,
                // By name: the kernel's `..` leads wherever the directory has been moved to.
                Component::ParentDir => self.resolve(split(&dir.real).0, links)?,
                Component::Normal(name) => self.enter(&dir, name, links)?,
                Component::CurDir | Component::Prefix(_) => continue,
            };
            let Some(next) = next else { return Ok(None) };
            dir = next;
        }
        Ok(Some(dir))
    }

    /// Whether another user could have put `entry` in `parent`.
    fn can_be_swapped(&self, parent: &Dir, entry: &Meta) -> bool {
        let sticky = parent.meta.mode & 0o1000 != 0 && self.trusts(parent.meta.uid);
        let pinned = sticky && self.trusts(entry.uid) && !entry.is_hard_linked();
        parent.movable || (parent.writable && !pinned)
    }

    pub(super) fn adopt(
        &self,
        fd: OwnedFd,
        parent: Option<&Dir>,
        real: PathBuf,
    ) -> Result<Rc<Dir>> {
        let meta = Meta::from(fs::fstat(&fd).doing("inspect", &real)?);
        // The group bits also stand for every user that an ACL names, so for root they always
        // count. For anyone else, their own group is commonly theirs alone.
        let own_group = self.uid != 0 && meta.gid == self.gid;
        let others = if own_group { 0o002 } else { 0o022 };
        Ok(Rc::new(Dir {
            movable: parent.is_some_and(|parent| self.can_be_swapped(parent, &meta)),
            writable: !self.trusts(meta.uid) || meta.mode & others != 0,
            private: parent.is_some_and(|parent| parent.private) || meta.mode & 0o001 == 0,
            fd,
            meta,
            real,
        }))
    }
}
