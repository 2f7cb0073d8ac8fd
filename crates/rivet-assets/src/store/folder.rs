//! A store in a folder.
//!
//! Who may read the store is decided by the root folder alone: what is inside is readable whatever
//! the publisher's umask, and writable by the group if the root is.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream;
use jiff::Timestamp;
use rivet_catalog::Digest;
use tempfile::TempPath;

use super::{Body, Content, Entry, Progress, Store, Upload, Version, blocking, no_progress};
use crate::layout::STAGING;
use crate::{Error, ErrorKind, Result, StoreUri};

const PIECE: u64 = 256 << 10;
/// Up to this many files are flushed one by one. More share one flush of the file system, which
/// also has to wait for every other program's writes.
const FEW_FILES: usize = 16;
const LOCK: &str = ".lock";

#[derive(Clone)]
pub(super) struct FolderStore {
    root: Arc<Path>,
    uri: Arc<StoreUri>,
}

#[async_trait]
impl Store for FolderStore {
    fn uri(&self) -> &StoreUri {
        &self.uri
    }

    async fn get(&self, key: &str) -> Result<Option<Body>> {
        let opened = self.run(key, |store, path| {
            store.found(path, File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))))
        });
        let Some((size, file)) = opened.await? else { return Ok(None) };
        let object = self.root.join(key).display().to_string();
        let chunks = stream::try_unfold((file, size, object.clone()), |state| async move {
            let (file, left, object) = state;
            if left == 0 {
                return Ok(None);
            }
            blocking(move || {
                let mut piece = vec![0; left.min(PIECE) as usize];
                (&file).read_exact(&mut piece).map_err(|error| Error::io(&object, &error))?;
                let left = left - piece.len() as u64;
                Ok(Some((piece.into(), (file, left, object))))
            })
            .await
        });
        Ok(Some(Body::new(object, Some(size), chunks)))
    }

    async fn get_versioned(&self, key: &str, limit: u64) -> Result<Option<(Bytes, Version)>> {
        let Some(body) = self.get(key).await? else { return Ok(None) };
        let bytes = body.bytes(limit).await?;
        let version = version_of(&bytes);
        Ok(Some((bytes, version)))
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        let metadata = self.run(key, |store, path| store.found(path, fs::metadata(path))).await?;
        Ok(metadata.and_then(|metadata| entry(key.to_owned(), &metadata)))
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let prefix = folder.to_owned();
        self.run(folder, move |store, path| {
            let mut entries = Vec::new();
            for child in store.found(path, fs::read_dir(path))?.into_iter().flatten() {
                let child = child.map_err(at(path))?;
                let (Some(metadata), Ok(name)) = (
                    store.found(&child.path(), child.metadata())?,
                    child.file_name().into_string(),
                ) else {
                    continue;
                };
                entries.extend(entry(format!("{prefix}{name}"), &metadata));
            }
            Ok(entries)
        })
        .await
    }

    async fn put(&self, upload: Upload, progress: &Progress) -> Result<()> {
        self.put_all(vec![upload], progress).await
    }

    async fn put_all(&self, uploads: Vec<Upload>, progress: &Progress) -> Result<()> {
        let (store, progress) = (self.clone(), progress.clone());
        blocking(move || store.write_all(uploads, &progress)).await
    }

    async fn swap(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<()> {
        let upload = Upload { key: key.to_owned(), content: Content::Bytes(bytes) };
        let expected = expected.cloned();
        self.run(key, move |store, path| {
            let _lock = store.lock()?;
            let current = store.found(path, fs::read(path))?;
            if current.as_deref().map(version_of) != expected {
                return Err(Error::new(ErrorKind::Conflict, path.display(), "it has changed"));
            }
            store.write_all(vec![upload], &no_progress())
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.run(key, |store, path| store.found(path, fs::remove_file(path)).map(drop)).await
    }
}

impl FolderStore {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.into(), uri: Arc::new(StoreUri::folder(root)) }
    }

    async fn run<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Self, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, path) = (self.clone(), self.path(key)?);
        blocking(move || work(&store, &path)).await
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        if key.starts_with('/') || key.split('/').any(|segment| segment == "..") {
            return Err(Error::invalid(key, "the key leaves the store"));
        }
        Ok(self.root.join(key))
    }

    /// Tells a missing object from a missing store, such as a disk that is not mounted.
    fn found<T>(&self, path: &Path, outcome: io::Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(at(path)(error)),
            Err(_) if self.root.is_dir() => Ok(None),
            Err(_) => Err(Error::new(
                ErrorKind::NoStore,
                self.root.display(),
                "the folder does not exist",
            )),
        }
    }

    /// Writes under temporary names, flushes, and only then renames: after a crash, whatever has
    /// its final name is whole, so a later publish can trust it.
    fn write_all(&self, uploads: Vec<Upload>, progress: &Progress) -> Result<()> {
        if uploads.is_empty() {
            return Ok(());
        }
        let mode = self.prepare()?;
        let staging = self.root.join(STAGING);
        make_folder(&staging, mode)?;
        // Opened first, since `syncfs` reports only the write errors that come after.
        let file_system = File::open(&staging).map_err(at(&staging))?;

        let flush_each = uploads.len() <= FEW_FILES;
        let mut staged = Vec::with_capacity(uploads.len());
        for Upload { key, content } in uploads {
            let path = self.path(&key)?;
            staged.push((stage(&staging, &path, content, mode, flush_each, progress)?, path));
        }
        if !flush_each {
            rustix::fs::syncfs(&file_system).map_err(|error| at(&staging)(error.into()))?;
        }

        let mut folders = BTreeSet::new();
        for (temporary, path) in staged {
            let folder = path.parent().unwrap_or(&self.root);
            if folders.insert(folder.to_owned()) {
                make_folder(folder, mode)?;
            }
            temporary.persist(&path).map_err(|failure| at(&path)(failure.error))?;
        }
        folders.iter().try_for_each(|folder| flush(folder))
    }

    /// Makes the root if need be, closed to others since sources can hold secrets, and returns
    /// the mode for folders inside it.
    fn prepare(&self) -> Result<u32> {
        let root = &*self.root;
        if let Some(parent) = root.parent().filter(|_| !root.exists()) {
            fs::create_dir_all(parent).map_err(at(parent))?;
            DirBuilder::new().recursive(true).mode(0o750).create(root).map_err(at(root))?;
            flush(parent)?;
        }
        let root_mode = fs::metadata(root).map_err(at(root))?.permissions().mode();
        Ok(0o755 | (root_mode & 0o2020))
    }

    /// The kernel releases the lock however its holder dies.
    fn lock(&self) -> Result<File> {
        // Anyone who can open the file can hold the lock, so only writers may.
        let mode = if self.prepare()? & 0o020 == 0 { 0o600 } else { 0o660 };
        let path = self.root.join(LOCK);
        let opened = match File::create_new(&path) {
            Ok(file) => file.set_permissions(Permissions::from_mode(mode)).map(|()| file),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                File::options().write(true).open(&path)
            }
            Err(error) => Err(error),
        };
        opened.and_then(|file| file.lock().map(|()| file)).map_err(at(&path))
    }
}

/// Writes `content` to a temporary file. Errors name its `destination`.
fn stage(
    staging: &Path,
    destination: &Path,
    content: Content,
    mode: u32,
    flush: bool,
    progress: &Progress,
) -> Result<TempPath> {
    let failed = at(destination);
    let (mut file, path) = tempfile::NamedTempFile::new_in(staging).map_err(&failed)?.into_parts();
    for piece in content.pieces(PIECE) {
        let piece = piece?;
        file.write_all(&piece).map_err(&failed)?;
        progress(piece.len() as u64);
    }
    file.set_permissions(Permissions::from_mode(mode & 0o666)).map_err(&failed)?;
    if flush {
        file.sync_all().map_err(&failed)?;
    }
    Ok(path)
}

fn make_folder(path: &Path, mode: u32) -> Result<()> {
    match fs::create_dir(path) {
        Ok(()) => {
            fs::set_permissions(path, Permissions::from_mode(mode)).map_err(at(path))?;
            path.parent().map_or(Ok(()), flush)
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(at(path)(error)),
    }
}

fn flush(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(at(folder))
}

fn entry(key: String, metadata: &Metadata) -> Option<Entry> {
    let modified = metadata.modified().ok().and_then(|time| time.try_into().ok());
    // A time that cannot be read counts as new, which keeps the object from being pruned.
    let modified = modified.unwrap_or_else(Timestamp::now);
    metadata.is_file().then_some(Entry { key, size: metadata.len(), modified })
}

fn version_of(bytes: &[u8]) -> Version {
    Version(Digest::of(bytes).to_string())
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::io(path.display(), &error)
}
