//! The lines of `/etc/fstab` and of the kernel's mount table.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::failure::{Doing, Result};

/// Options that show in the mount table exactly when they are in force, and their opposites.
const FLAGS: [(&str, &str); 5] =
    [("ro", "rw"), ("nosuid", "suid"), ("nodev", "dev"), ("noexec", "exec"), ("noatime", "atime")];

/// A line of fstab(5).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) device: String,
    pub(super) path: PathBuf,
    pub(super) fstype: String,
    pub(super) options: String,
    /// The fields for `dump` and `fsck`.
    pub(super) rest: String,
}

impl Entry {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        Some(Self {
            device: unescape(fields.next().filter(|first| !first.starts_with('#'))?),
            path: unescape(fields.next()?).into(),
            fstype: fields.next()?.to_owned(),
            options: unescape(fields.next().unwrap_or("defaults")),
            rest: fields.collect::<Vec<_>>().join(" "),
        })
    }

    pub(super) fn to_line(&self) -> String {
        let [device, path, options] =
            [&*self.device, &self.path.to_string_lossy(), &self.options].map(escape);
        format!("{device} {path} {} {options} {}", self.fstype, self.rest).trim_end().to_owned()
    }

    pub(super) fn is_bind(&self) -> bool {
        self.options.split(',').any(|option| matches!(option, "bind" | "rbind"))
    }
}

/// What is mounted on a path now.
pub(super) struct Mounted {
    pub(super) source: String,
    fstype: String,
    /// `major:minor`.
    device: String,
    pub(super) options: String,
    path: PathBuf,
}

impl Mounted {
    /// Every mount, the topmost last. Reading this touches no file system, so no dead one.
    pub(super) fn all() -> Result<Vec<Self>> {
        let path = Path::new("/proc/self/mountinfo");
        let table = std::fs::read(path).doing("read", path)?;
        Ok(String::from_utf8_lossy(&table).lines().filter_map(Self::parse).collect())
    }

    /// The format is in proc_pid_mountinfo(5).
    fn parse(line: &str) -> Option<Self> {
        let (mount, file_system) = line.split_once(" - ")?;
        let mount: Vec<_> = mount.split(' ').collect();
        let mut file_system = file_system.split(' ');
        Some(Self {
            fstype: file_system.next()?.to_owned(),
            source: unescape(file_system.next()?),
            device: (*mount.get(2)?).to_owned(),
            path: unescape(mount.get(4)?).into(),
            options: (*mount.get(5)?).to_owned(),
        })
    }

    pub(super) fn is_on(&self, path: &Path) -> bool {
        self.path == path
    }

    /// Whether this is what mounting `entry` would give, as far as can be told.
    pub(super) fn is(&self, entry: &Entry) -> bool {
        let id = |path: &Path| std::fs::metadata(path).ok().map(|meta| (meta.dev(), meta.ino()));
        if entry.is_bind() {
            return id(entry.device.as_ref()).is_some_and(|source| Some(source) == id(&self.path));
        }
        let device = device_path(&entry.device);
        match std::fs::metadata(&device).ok().filter(|_| device.is_absolute()) {
            Some(meta) if meta.file_type().is_block_device() => {
                let (major, minor) =
                    (rustix::fs::major(meta.rdev()), rustix::fs::minor(meta.rdev()));
                // btrfs reports a number of its own.
                self.device == format!("{major}:{minor}") || id(self.source.as_ref()) == id(&device)
            }
            Some(meta) if meta.is_file() && self.source.starts_with("/dev/loop") => {
                let backing = format!("/sys/block/{}/loop/backing_file", &self.source[5..]);
                let backing = std::fs::read_to_string(backing).unwrap_or_default();
                id(backing.trim_end().as_ref()) == id(&device)
            }
            // Only a remote source is a name that means something.
            _ if self.fstype.starts_with("nfs") || self.fstype == "cifs" => {
                self.source.trim_end_matches('/') == entry.device.trim_end_matches('/')
            }
            _ => {
                self.fstype.starts_with("fuse")
                    || entry
                        .fstype
                        .split(',')
                        .any(|fstype| fstype == "auto" || fstype == self.fstype)
            }
        }
    }

    /// Whether a flag that `options` spells out is not so.
    pub(super) fn contradicts(&self, options: &str) -> bool {
        FLAGS.iter().any(|(on, off)| {
            let declared = options.rsplit(',').find(|option| option == on || option == off);
            declared.is_some_and(|it| (it == *on) != self.options.split(',').any(|it| it == *on))
        })
    }
}

/// The node that `UUID=…` and its kin stand for.
fn device_path(device: &str) -> PathBuf {
    match device.split_once('=') {
        Some((tag @ ("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL" | "ID"), value)) => {
            format!("/dev/disk/by-{}/{}", tag.to_lowercase(), value.trim_matches('"')).into()
        }
        _ => device.into(),
    }
}

/// The escapes of getmntent(3), the backslash's first.
const ESCAPES: [(&str, &str); 5] =
    [("\\", r"\134"), (" ", r"\040"), ("\t", r"\011"), ("\n", r"\012"), ("#", r"\043")];

fn escape(field: &str) -> String {
    ESCAPES.iter().fold(field.to_owned(), |field, (plain, escaped)| field.replace(plain, escaped))
}

fn unescape(field: &str) -> String {
    let escapes = ESCAPES.iter().rev();
    escapes.fold(field.to_owned(), |field, (plain, escaped)| field.replace(escaped, plain))
}
