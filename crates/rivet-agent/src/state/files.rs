//! Private files that are either whole or absent.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rivet_catalog::Digest;
use tempfile::NamedTempFile;

use crate::Error;

const PARTIAL_PREFIX: &str = ".rivet-partial-";

/// Makes a private folder, and those above it, unless it exists.
pub(crate) fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A file's bytes, if it exists.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(Error::io("read", path)),
    }
}

/// The files of `dir` whose names are a digest's hex. Pruning touches no others.
pub(crate) fn named_by_digest(dir: &Path) -> io::Result<Vec<(Digest, PathBuf)>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let digest = |entry: &fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    Ok(entries.iter().filter_map(|entry| Some((digest(entry)?, entry.path()))).collect())
}

/// A new private file in `dir`, which is removed unless it is persisted.
pub(crate) fn partial(dir: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(dir)
}

/// Replaces a file with these pieces, and returns it, open at its end, once it is on disk.
pub(crate) fn replace(path: &Path, pieces: &[&[u8]]) -> io::Result<File> {
    let partial = write_beside(path, pieces)?;
    partial.as_file().sync_all()?;
    let file = partial.persist(path)?;
    sync_folder(path)?;
    Ok(file)
}

/// As [`replace`], without waiting for the disk: for a file that a power cut may lose.
pub(crate) fn replace_lightly(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    write_beside(path, pieces)?.persist(path)?;
    Ok(())
}

/// Removes a file for good, and says whether it was there.
pub(crate) fn remove(path: &Path) -> io::Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.and_then(|()| sync_folder(path)).map(|()| true),
    }
}

/// Removes the partial files that killed runs left in `dir`, if they are at least this old.
pub(crate) fn sweep(dir: &Path, age: Duration) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let old = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().as_encoded_bytes().starts_with(PARTIAL_PREFIX.as_bytes())
            && old().unwrap_or_default() >= age
        {
            // The next sweep tries again.
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn write_beside(path: &Path, pieces: &[&[u8]]) -> io::Result<NamedTempFile> {
    let mut partial = partial(folder(path))?;
    pieces.iter().try_for_each(|piece| partial.as_file_mut().write_all(piece))?;
    Ok(partial)
}

/// Waits until the entry for `path` in its folder is on disk.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(folder(path))?.sync_all()
}

fn folder(path: &Path) -> &Path {
    path.parent().expect("state files are inside the state folder")
}
