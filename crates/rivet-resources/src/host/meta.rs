//! What the kernel says of one object in the file system.

use std::fmt;

use rustix::fs::{FileType, Stat};

/// The kind of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Directory,
    Link,
    Fifo,
    Socket,
    Device,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::File => "file",
            Self::Directory => "directory",
            Self::Link => "symbolic link",
            Self::Fifo => "FIFO",
            Self::Socket => "socket",
            Self::Device => "device",
        })
    }
}

/// An object's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Meta {
    pub(crate) kind: Kind,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// The twelve permission bits.
    pub(crate) mode: u32,
    pub(crate) size: u64,
    pub(crate) links: u64,
    /// Device and inode.
    pub(crate) id: (u64, u64),
    pub(crate) modified: (i64, i64),
}

impl Meta {
    /// Whether it is a file that has other names too.
    pub(crate) fn is_hard_linked(&self) -> bool {
        self.kind != Kind::Directory && self.links > 1
    }

    /// Whether its own mode lets every user read it.
    pub(crate) fn is_world_readable(&self) -> bool {
        self.mode & 0o004 != 0
    }
}

impl From<Stat> for Meta {
    #[allow(clippy::unnecessary_cast, reason = "the fields' widths differ between architectures")]
    fn from(stat: Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Link,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket => Kind::Socket,
            _ => Kind::Device,
        };
        Self {
            kind,
            uid: stat.st_uid,
            gid: stat.st_gid,
            mode: stat.st_mode & 0o7777,
            size: stat.st_size as u64,
            links: stat.st_nlink as u64,
            id: (stat.st_dev as u64, stat.st_ino as u64),
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
        }
    }
}

/// Ownership and permissions to set. What is `None` is left alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) uid: Option<u32>,
    pub(crate) gid: Option<u32>,
    pub(crate) mode: Option<u32>,
}

impl Access {
    /// `meta` once this is set on it.
    pub(crate) fn onto(self, meta: Meta) -> Meta {
        Meta {
            uid: self.uid.unwrap_or(meta.uid),
            gid: self.gid.unwrap_or(meta.gid),
            mode: self.mode.unwrap_or(meta.mode),
            ..meta
        }
    }
}
