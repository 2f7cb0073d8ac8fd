//! The permission rules. Whoever can change a configuration file can run code as root on every
//! host that it governs, so only root and the running user may be able to.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::StatVfsMountFlags;

use crate::Error;

/// Linux's own limit on the links in one path.
const MAX_LINKS: u32 = 40;
const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;
const READABLE_BY_OTHERS: u32 = 0o004;
const STICKY: u32 = 0o1000;

/// Checks that no one but root and the running user can change what `path` leads to.
///
/// Symbolic links are followed, and the folders that hold them count as well as those above the
/// file itself, since replacing a link is as good as replacing the file.
pub fn check_protected(path: &Path) -> Result<(), Error> {
    walk(path).map(drop)
}

/// As [`check_protected`], and that others cannot read the file. Its group may, which is how
/// Debian's `ssl-cert` group and Kubernetes' `fsGroup` share a key with a service.
pub fn check_private(path: &Path) -> Result<(), Error> {
    let mode = walk(path)?.mode() & 0o7777;
    if mode & READABLE_BY_OTHERS != 0 {
        let path = path.display();
        return Err(Error::new(format!(
            "{path} is private, yet anyone can read it (mode {mode:04o})"
        ))
        .help(format!("run `chmod o-rwx {path}`")));
    }
    Ok(())
}

/// Resolves `path` one name at a time, checking each, and returns the metadata of the last.
fn walk(path: &Path) -> Result<Metadata, Error> {
    let unreadable = |error: io::Error| Error::unreadable(path, &error);
    let mut remaining = std::path::absolute(path).map_err(unreadable)?;
    let mut resolved = PathBuf::new();
    let mut links = 0;
    loop {
        let mut components = remaining.components();
        let Some(component) = components.next() else {
            return fs::metadata(&resolved).map_err(unreadable);
        };
        let mut rest = components.as_path().to_owned();
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            name => {
                resolved.push(name);
                let metadata = fs::symlink_metadata(&resolved).map_err(unreadable)?;
                check_entry(path, &resolved, &metadata)?;
                if metadata.is_symlink() {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(unreadable(rustix::io::Errno::LOOP.into()));
                    }
                    rest = fs::read_link(&resolved).map_err(unreadable)?.join(rest);
                    resolved.pop();
                }
            }
        }
        remaining = rest;
    }
}

fn check_entry(subject: &Path, entry: &Path, metadata: &Metadata) -> Result<(), Error> {
    let user = rustix::process::geteuid().as_raw();
    let (owner, mode) = (metadata.uid(), metadata.mode() & 0o7777);
    let foreign = owner != 0 && owner != user;
    let shared = !metadata.is_symlink()
        && mode & WRITABLE_BY_GROUP_OR_OTHERS != 0
        && !(metadata.is_dir() && mode & STICKY != 0);
    if !(foreign || shared) || is_on_read_only_volume(entry, metadata) {
        return Ok(());
    }

    let (subject, entry) = (subject.display(), entry.display());
    Err(if foreign {
        Error::new(format!(
            "{subject} is not protected: {entry} belongs to user {owner}, \
             who is neither root nor the running user"
        ))
        .help(format!("run `chown -h {user} {entry}`, or move the file"))
    } else {
        Error::new(format!(
            "{subject} is not protected: others can write to {entry} (mode {mode:04o})"
        ))
        .help(format!("run `chmod go-w {entry}`, or move the file"))
    })
}

/// Kubernetes gives its read-only volumes loose modes. The root file system never counts as one:
/// systemd's `ProtectSystem` makes it read-only to a service, and to nobody else.
fn is_on_read_only_volume(entry: &Path, metadata: &Metadata) -> bool {
    // `statvfs` follows links, and a link lives on its folder's mount.
    let on_mount = if metadata.is_symlink() { entry.parent().unwrap_or(entry) } else { entry };
    rustix::fs::statvfs(on_mount).is_ok_and(|fs| fs.f_flag.contains(StatVfsMountFlags::RDONLY))
        && fs::metadata("/").is_ok_and(|root| root.dev() != metadata.dev())
}
