//! The list of what an archive put in a directory. It is kept in the state folder, where the
//! directory's owner cannot edit it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rivet_catalog::{Digest, Spec};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::failure::{Doing, Failure, Result};
use crate::host::{Access, Expect, Host, Kind, NewFile};

const FORMAT: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// The archive and its `strip_components`.
    pub(super) source: Option<(Digest, u32)>,
    /// What that holds.
    pub(super) entries: Vec<Entry>,
    /// What earlier archives held, until an extraction has run to its end.
    pub(super) former: Vec<Entry>,
    /// The directories that extraction made; the destination is the empty name.
    pub(super) made: BTreeSet<Name>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    destination: String,
    record: T,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) path: Name,
    pub(super) item: Item,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Item {
    /// `position` is that of the member which holds its bytes.
    File {
        mode: u32,
        size: u64,
        digest: Digest,
        position: usize,
    },
    Directory {
        mode: u32,
    },
    Link {
        target: Name,
    },
}

impl Item {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::File { .. } => Kind::File,
            Self::Directory { .. } => Kind::Directory,
            Self::Link { .. } => Kind::Link,
        }
    }

    pub(super) fn is_directory(&self) -> bool {
        self.kind() == Kind::Directory
    }

    pub(super) fn digest(&self) -> Option<Digest> {
        match self {
            Self::File { digest, .. } => Some(*digest),
            _ => None,
        }
    }
}

/// A relative path, which need not be UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredName", into = "StoredName")]
pub(super) struct Name(pub(super) PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredName {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Name> for StoredName {
    fn from(Name(path): Name) -> Self {
        let text = path.into_os_string().into_string();
        text.map_or_else(|name| Self::Bytes(name.as_bytes().to_vec()), Self::Text)
    }
}

impl From<StoredName> for Name {
    fn from(name: StoredName) -> Self {
        Self(match name {
            StoredName::Text(text) => text.into(),
            StoredName::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

impl Record {
    /// The record for `destination`; an empty one if nothing was extracted there.
    pub(super) fn load(host: &Host<'_>, destination: &str) -> Result<Self> {
        let path = folder(host).join(file_name(destination));
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.doing("read", &path)?,
        };
        match serde_json::from_slice(&bytes) {
            Ok(Stored { format: FORMAT, record, .. }) => Ok(record),
            _ => Err(Failure::new(format!(
                "{} is damaged, or from another version of Rivet; if it is removed, what older \
                 archives put in {destination} stays there",
                path.display()
            ))),
        }
    }

    /// Puts the record on disk, after all that has been staged. An empty one is removed.
    pub(super) fn save(&self, host: &mut Host<'_>, destination: &str) -> Result<()> {
        let folder = folder(host);
        let mut builder = std::fs::DirBuilder::new();
        std::os::unix::fs::DirBuilderExt::mode(builder.recursive(true), 0o700)
            .create(&folder)
            .doing("create", &folder)?;
        let folder = folder.canonicalize().doing("open", &folder)?;
        let path = folder.join(file_name(destination));
        if *self == Self::default() {
            return host.remove(&path, Kind::File, false);
        }
        let stored = Stored { format: FORMAT, destination: destination.into(), record: self };
        let bytes = serde_json::to_vec(&stored).doing("write", &path)?;
        let access = Access { mode: Some(0o600), ..Access::default() };
        let expect = Expect::Anything;
        let new = NewFile { access, replaces: None, expect, validate: Vec::new(), modified: None };
        host.write_file(&path, &new, &mut &bytes[..], None)?;
        host.sync_directory(&folder)
    }
}

/// Removes the records of archives that have left the catalog and whose destination is gone.
///
/// While a destination is there its record must stay: the archive may come back, with a rollback
/// or as `absent`, and nothing else tells its files from others'. One that the catalog names may
/// be on a file system that this run has yet to mount. A record that stays costs only its bytes,
/// so no failure here fails an extraction.
pub(super) fn sweep(host: &Host<'_>) {
    /// That this run has swept.
    struct Swept;

    host.memory(|| {
        let named = host.catalog().resources().iter().filter_map(|it| match it.spec() {
            Spec::Archive(archive) => Some(OsString::from(file_name(archive.path))),
            _ => None,
        });
        let named: BTreeSet<_> = named.collect();
        for entry in std::fs::read_dir(folder(host)).into_iter().flatten().flatten() {
            if !named.contains(&entry.file_name()) && describes_nothing(&entry.path()) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Swept
    });
}

fn describes_nothing(record: &Path) -> bool {
    match serde_json::from_slice(&std::fs::read(record).unwrap_or_default()) {
        Ok(Stored { format: FORMAT, destination, record: IgnoredAny }) => {
            std::fs::symlink_metadata(destination)
                .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        }
        _ => false,
    }
}

fn folder(host: &Host<'_>) -> PathBuf {
    host.state_dir().join("archives")
}

fn file_name(destination: &str) -> String {
    format!("{}.json", Digest::of(destination).hex())
}
