//! Creates files, directories and links, and sets their owners and modes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use rivet_catalog::{Digest, Hasher};
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::look::READ;
use super::stage::{Expect, Staged, Temporary};
use super::walk::{Dir, HANDLE, split};
use super::{Access, Host, Kind, Meta, xattr};
use crate::command::Command;
use crate::failure::{Doing, Failure, Result};

/// The mode of a new file that declares none.
pub(crate) const FILE_MODE: u32 = 0o644;

/// The mode of a new directory that declares none.
pub(crate) const DIRECTORY_MODE: u32 = 0o755;

/// All about a file to write but its bytes.
#[derive(Clone, Debug)]
pub(crate) struct NewFile {
    /// An owner or group that is left out is what the kernel gives a new file there.
    pub(crate) access: Access,
    /// What it replaces. A file passes on its extended attributes.
    pub(crate) replaces: Option<Meta>,
    pub(crate) expect: Expect,
    /// A command that must accept it first, with `%s` for its temporary path.
    pub(crate) validate: Vec<String>,
    /// Its modification time in seconds since 1970, if that is not now.
    pub(crate) modified: Option<u64>,
}

impl Host<'_> {
    /// Stages a file with the bytes of `source`, which must have the `digest` if one is given.
    pub(crate) fn write_file(
        &mut self,
        path: &Path,
        new: &NewFile,
        source: &mut dyn Read,
        digest: Option<Digest>,
    ) -> Result<()> {
        let (parent, name) = split(path);
        let dir = self.ensure_directory(parent)?;
        let mode = new.access.mode.unwrap_or(FILE_MODE);
        // Validators often pick their parser by the extension.
        let extension = path.extension().filter(|it| !new.validate.is_empty() && it.len() < 32);
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let (temporary, fd) = Temporary::create(&dir, name, extension, |name| {
            fs::openat(&dir.fd, name, flags, Mode::from_raw_mode(mode & 0o600))
        })
        .doing("write", path)?;
        let mut file = File::from(fd);
        self.fill(path, &mut file, source, digest)?;
        if let Some(time) =
            new.modified.and_then(|it| UNIX_EPOCH.checked_add(Duration::from_secs(it)))
        {
            file.set_modified(time).doing("set the time of", path)?;
        }

        let meta = Meta::from(fs::fstat(&file).doing("inspect the new", path)?);
        set_owner(&file, &meta, new.access).doing("set the owner of", path)?;
        if new.replaces.is_some_and(|old| old.kind == Kind::File) {
            let old = fs::openat(&dir.fd, name, READ, Mode::empty()).doing("open", path)?;
            xattr::copy(&old.into(), &file, mode).doing("keep the attributes of", path)?;
        }
        // After the owner, since a change of owner clears the setuid and setgid bits.
        set_mode(&file, mode).doing("set the mode of", path)?;

        if !new.validate.is_empty() {
            let private = mode & 0o004 == 0 || dir.private;
            self.validate(&new.validate, &dir.real.join(&temporary.name))
                .map_err(|failure| failure.private(private))?;
        }
        let staged = Staged {
            temporary,
            meta,
            name: name.to_owned(),
            path: path.to_owned(),
            expect: new.expect,
            is_new: new.replaces.is_none_or(|old| old.kind != Kind::File),
            resource: self.current,
        };
        self.stage(staged, Some(file));
        Ok(())
    }

    fn fill(
        &self,
        path: &Path,
        file: &mut File,
        source: &mut dyn Read,
        digest: Option<Digest>,
    ) -> Result<()> {
        let buffer = &mut self.buffer.borrow_mut()[..];
        let mut hasher = digest.map(|_| Hasher::new());
        loop {
            self.check_stop()?;
            let count = match source.read(buffer) {
                Ok(0) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.doing("read the content for", path)?,
            };
            if let Some(hasher) = &mut hasher {
                hasher.update(&buffer[..count]);
            }
            file.write_all(&buffer[..count]).doing("write", path)?;
        }
        if hasher.map(Hasher::finish) != digest {
            return Err(Failure::new(format!(
                "the content for {} does not match its checksum",
                path.display()
            )));
        }
        Ok(())
    }

    fn validate(&self, argv: &[String], candidate: &Path) -> Result<()> {
        let argv = argv.iter().map(|argument| {
            let parts: Vec<_> = argument.split("%s").map(str::as_bytes).collect();
            std::ffi::OsStr::from_bytes(&parts.join(candidate.as_os_str().as_bytes())).to_owned()
        });
        let ended = self.query(&Command::from_argv(argv)).and_then(|ended| ended.success());
        ended.map(drop).map_err(|failure| failure.within("the new content was not accepted"))
    }

    /// Stages a link, which `replaces` something or nothing.
    pub(crate) fn write_link(
        &mut self,
        path: &Path,
        target: &Path,
        access: Access,
        replaces: Option<Meta>,
    ) -> Result<()> {
        let (parent, name) = split(path);
        let dir = self.ensure_directory(parent)?;
        let (temporary, ()) =
            Temporary::create(&dir, name, None, |name| fs::symlinkat(target, &dir.fd, name))
                .doing("create", path)?;
        let fd = fs::openat(&dir.fd, &temporary.name, HANDLE, Mode::empty()).doing("open", path)?;
        let meta = Meta::from(fs::fstat(&fd).doing("inspect the new", path)?);
        if meta.kind != Kind::Link || meta.is_hard_linked() {
            return Err(swapped(path));
        }
        set_owner(&fd, &meta, access).doing("set the owner of", path)?;
        self.layout += 1;
        if replaces.is_some() {
            // Handles that were reached through the old link lead to the wrong place now.
            self.directories.get_mut().clear();
        }
        let staged = Staged {
            temporary,
            meta,
            name: name.to_owned(),
            path: path.to_owned(),
            expect: Expect::Unchanged(replaces),
            is_new: true,
            resource: self.current,
        };
        self.stage(staged, None);
        Ok(())
    }

    /// The directory at `path`, made with any missing parents if need be.
    pub(crate) fn ensure_directory(&mut self, path: &Path) -> Result<Rc<Dir>> {
        match self.directory(path)? {
            Some(dir) => Ok(dir),
            None => self.make_directory(path, Access::default()),
        }
    }

    /// Makes a directory, and any missing parents.
    pub(crate) fn make_directory(&mut self, path: &Path, access: Access) -> Result<Rc<Dir>> {
        let (parent, name) = split(path);
        let parent = self.ensure_directory(parent)?;
        let mode = access.mode.unwrap_or(DIRECTORY_MODE);
        fs::mkdirat(&parent.fd, name, Mode::from_raw_mode(mode & 0o1777)).doing("create", path)?;
        self.touch();
        let mut dir = self.subdirectory(&parent, name)?.ok_or_else(|| swapped(path))?;
        // As with mkdir, a setgid parent passes that bit on.
        let mode = access.mode.unwrap_or(mode | dir.meta.mode & 0o2000);
        let access = Access { mode: Some(mode), ..access };
        if access.onto(dir.meta) != dir.meta {
            if parent.is_exposed() && !dir.names().doing("list", path)?.is_empty() {
                return Err(swapped(path));
            }
            set_owner(&dir.fd, &dir.meta, access).doing("set the owner of", path)?;
            set_mode(&dir.fd, mode).doing("set the mode of", path)?;
            dir = self.subdirectory(&parent, name)?.ok_or_else(|| swapped(path))?;
        }
        self.remember(path, &dir);
        self.label(&[path.to_owned()]);
        Ok(dir)
    }

    /// Sets the owner and mode of the object that was `seen` at `path`, and of no other.
    pub(crate) fn set_access(&mut self, path: &Path, seen: &Meta, access: Access) -> Result<()> {
        let (parent, name) = split(path);
        let dir = self.directory(parent)?.ok_or_else(|| swapped(path))?;
        let fd = fs::openat(&dir.fd, name, HANDLE, Mode::empty()).doing("open", path)?;
        let meta = Meta::from(fs::fstat(&fd).doing("inspect", path)?);
        if (meta.id, meta.kind, meta.uid) != (seen.id, seen.kind, seen.uid) || meta.is_hard_linked()
        {
            return Err(swapped(path));
        }
        let wanted = access.onto(meta);
        if (wanted.uid, wanted.gid) != (meta.uid, meta.gid) {
            // The new owner and group must never hold permissions meant for the old ones.
            if meta.kind != Kind::Link && meta.mode & !wanted.mode != 0 {
                set_mode(&fd, meta.mode & wanted.mode).doing("set the mode of", path)?;
                self.touch();
            }
            set_owner(&fd, &meta, access).doing("set the owner of", path)?;
            self.touch();
        }
        if meta.kind != Kind::Link {
            set_mode(&fd, wanted.mode).doing("set the mode of", path)?;
            self.touch();
        }
        if meta.kind != Kind::File {
            // Who owns it decides which links below it may be followed.
            self.directories.get_mut().clear();
        }
        Ok(())
    }

    /// Puts the names in the directory at `path` on disk, staged ones included.
    pub(crate) fn sync_directory(&mut self, path: &Path) -> Result<()> {
        self.commit_own()?;
        self.ensure_directory(path)?.reopen().and_then(fs::fsync).doing("flush", path)
    }
}

pub(super) fn swapped(path: &Path) -> Failure {
    let path = path.display();
    Failure::new(format!("another program replaced {path} meanwhile, so it was left alone"))
}

fn set_owner(fd: impl AsFd, meta: &Meta, access: Access) -> rustix::io::Result<()> {
    let uid = access.uid.filter(|uid| *uid != meta.uid).map(Uid::from_raw);
    let gid = access.gid.filter(|gid| *gid != meta.gid).map(Gid::from_raw);
    if uid.is_none() && gid.is_none() {
        return Ok(());
    }
    fs::chownat(fd, c"", uid, gid, AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW)
}

fn set_mode(fd: impl AsFd, mode: u32) -> rustix::io::Result<()> {
    let (fd, bits) = (fd.as_fd(), Mode::from_raw_mode(mode));
    match fs::fchmod(fd, bits) {
        // A mere handle cannot be changed through, but its name in /proc can.
        Err(Errno::BADF) => fs::chmod(format!("/proc/self/fd/{}", fd.as_raw_fd()), bits),
        changed => changed,
    }?;
    // The kernel drops setgid in silence for a caller outside the file's group.
    if mode & 0o2000 != 0 && fs::fstat(fd)?.st_mode & 0o2000 == 0 {
        return Err(Errno::PERM);
    }
    Ok(())
}
