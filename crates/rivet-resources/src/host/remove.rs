//! Removes objects and whole trees, never following a link or crossing a mount point.

use std::ffi::OsStr;
use std::path::Path;

use rustix::fs::{self, AtFlags};
use rustix::io::Errno;

use super::walk::{Dir, split};
use super::write::swapped;
use super::{Host, Kind, mount_point};
use crate::failure::{Doing, Failure, Result};

/// Each level holds a directory open, and a user can nest them without end.
pub(crate) const MAX_DEPTH: usize = 256;

/// How many of the things that were left a failure names.
const NAMED_LEFTOVERS: usize = 10;

impl Host<'_> {
    /// Removes the object of this `kind` at `path`. A directory must be empty, unless `recursive`.
    ///
    /// A tree loses all that can be removed, and the failure names what could not.
    pub(crate) fn remove(&mut self, path: &Path, kind: Kind, recursive: bool) -> Result<()> {
        // What was declared first happens first: the new file is there before the old one goes.
        self.commit_own()?;
        let (parent, name) = split(path);
        let Some(dir) = self.directory(parent)? else { return Ok(()) };
        self.forget();
        if kind != Kind::File {
            self.directories.get_mut().clear();
        }
        if kind != Kind::Directory || !recursive {
            return self.unlink(&dir, name, path, kind);
        }
        let mut left = Vec::new();
        self.remove_tree(&dir, name, path, 0, &mut left)?;
        Failure::of_leftovers(&left)
    }

    fn unlink(&self, dir: &Dir, name: &OsStr, path: &Path, kind: Kind) -> Result<()> {
        let flags = if kind == Kind::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match fs::unlinkat(&dir.fd, name, flags) {
            Ok(()) | Err(Errno::NOENT) => self.touch(),
            Err(Errno::BUSY) => return Err(mount_point(path)),
            Err(error) => return Err(error).doing("remove", path),
        }
        Ok(())
    }

    /// Fails only when the run is stopped; other trouble is added to `left`.
    fn remove_tree(
        &self,
        parent: &Dir,
        name: &OsStr,
        path: &Path,
        depth: usize,
        left: &mut Vec<Failure>,
    ) -> Result<()> {
        let opened = (|| {
            // Trying first also finds the bind mounts that older kernels do not report.
            match fs::unlinkat(&parent.fd, name, AtFlags::REMOVEDIR) {
                Ok(()) | Err(Errno::NOENT) => return Ok(None),
                Err(Errno::NOTEMPTY | Errno::EXIST) => {}
                Err(Errno::BUSY) => return Err(mount_point(path)),
                Err(error) => return Err(error).doing("remove", path),
            }
            if depth >= MAX_DEPTH {
                let path = path.display();
                return Err(Failure::new(format!("{path} is over {MAX_DEPTH} directories deep")));
            }
            let dir = self.subdirectory(parent, name)?.ok_or_else(|| swapped(path))?;
            if parent.is_mount(name, &dir.meta) {
                return Err(mount_point(path));
            }
            Ok(Some((dir.names().doing("list", path)?, dir)))
        })();
        let (names, dir) = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => {
                self.touch();
                return Ok(());
            }
            Err(failure) => {
                left.push(failure);
                return Ok(());
            }
        };
        let left_before = left.len();
        for name in names {
            self.check_stop()?;
            let path = path.join(&name);
            match dir.stat(&name).doing("inspect", &path) {
                Ok(None) => {}
                Ok(Some(meta)) if meta.kind == Kind::Directory => {
                    self.remove_tree(&dir, &name, &path, depth + 1, left)?;
                }
                Ok(Some(meta)) => left.extend(self.unlink(&dir, &name, &path, meta.kind).err()),
                Err(failure) => left.push(failure),
            }
        }
        if left.len() == left_before {
            left.extend(self.unlink(parent, name, path, Kind::Directory).err());
        }
        Ok(())
    }
}

impl Failure {
    /// One failure that names what several removals left behind, if they left anything.
    pub(crate) fn of_leftovers(left: &[Self]) -> Result<()> {
        if left.is_empty() {
            return Ok(());
        }
        let named: Vec<_> = left.iter().take(NAMED_LEFTOVERS).map(Self::message).collect();
        let mut message = named.join("; ");
        if left.len() > named.len() {
            message += &format!("; and {} more", left.len() - named.len());
        }
        Err(Self::new(message))
    }
}
