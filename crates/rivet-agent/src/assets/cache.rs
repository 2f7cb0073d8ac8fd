//! The asset cache. A file gets its name there only once its bytes have that digest, and is hashed
//! again by every run that needs it: neither a size nor a time shows that the bytes are the same.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rivet_catalog::Digest;
use tempfile::NamedTempFile;

use super::{Want, Wants};
use crate::Error;
use crate::state::{State, files};

/// The `assets` folder.
#[derive(Debug)]
pub(crate) struct Cache {
    dir: PathBuf,
}

impl Cache {
    pub(crate) fn of(state: &State) -> Self {
        Self { dir: state.dir().join("assets") }
    }

    pub(crate) fn path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(digest.hex())
    }

    /// Those of `wants` that are absent or damaged.
    pub(crate) fn missing<'a>(&self, mut wants: Wants<'a>) -> Wants<'a> {
        wants.retain(|digest, want| !self.holds(digest, want).unwrap_or(false));
        wants
    }

    /// Makes the folder ready for downloads.
    pub(super) fn prepare(&self) -> Result<(), Error> {
        files::sweep(&self.dir, Duration::ZERO);
        files::create_dir(&self.dir).map_err(Error::io("create", &self.dir))
    }

    /// A file to download into.
    pub(super) fn stage(&self) -> Result<NamedTempFile, Error> {
        files::partial(&self.dir).map_err(Error::io("write to", &self.dir))
    }

    /// Names a staged file whose digest has been checked. It is not flushed, since one that a
    /// power cut tears is found by its digest and fetched again.
    pub(super) fn admit(&self, staged: NamedTempFile, digest: &Digest) -> Result<(), Error> {
        let path = self.path(digest);
        staged.persist(&path).map(drop).map_err(|failure| Error::io("write", &path)(failure.error))
    }

    /// Removes every asset but these.
    pub(crate) fn retain(&self, keep: &BTreeSet<Digest>) -> io::Result<()> {
        let files = files::named_by_digest(&self.dir)?;
        files
            .iter()
            .filter(|(digest, _)| !keep.contains(digest))
            .try_for_each(|(_, path)| fs::remove_file(path))
    }

    fn holds(&self, digest: &Digest, want: &Want<'_>) -> io::Result<bool> {
        let file = File::open(self.path(digest))?;
        let metadata = file.metadata()?;
        if want.size.is_some_and(|size| size != metadata.len()) {
            return Ok(false);
        }
        Ok(Digest::of_reader(&file)?.0 == *digest)
    }
}
