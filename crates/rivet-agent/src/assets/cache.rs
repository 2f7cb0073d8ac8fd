//! The asset cache. A file gets its name there only once its bytes have that digest.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rivet_catalog::Digest;
use tempfile::NamedTempFile;

use super::{Want, Wants};
use crate::Error;
use crate::state::{State, files};

/// Up to this size an asset is hashed at every run, and so need not be flushed to disk.
const ALWAYS_HASHED_BYTES: u64 = 1 << 20;
/// The modification time of a verified file. Any write to it moves the time off this value.
const SEALED: Duration = Duration::from_secs(1_000_000_000);

/// The `assets` folder.
#[derive(Debug)]
pub(crate) struct Cache {
    dir: PathBuf,
    /// The engine checks every asset that it writes. If the disk has spoilt a sealed one, that
    /// run fails, and the next one looks again.
    trusts_seals: bool,
}

impl Cache {
    pub(crate) fn of(state: &State) -> Self {
        Self { dir: state.dir().join("assets"), trusts_seals: state.last_run_succeeded() }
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

    /// Names a staged file whose digest has been checked.
    pub(super) fn admit(&self, staged: NamedTempFile, digest: &Digest) -> Result<(), Error> {
        let path = self.path(digest);
        let admit = || {
            let file = staged.as_file();
            if file.metadata()?.len() > ALWAYS_HASHED_BYTES {
                file.sync_data()?;
                file.set_modified(SystemTime::UNIX_EPOCH + SEALED)?;
            }
            staged.persist(&path).map(drop).map_err(io::Error::from)
        };
        admit().map_err(Error::io("write", &path))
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
        let sealed = metadata.modified()? == SystemTime::UNIX_EPOCH + SEALED;
        if sealed && self.trusts_seals && metadata.len() > ALWAYS_HASHED_BYTES {
            return Ok(true);
        }
        Ok(Digest::of_reader(&file)?.0 == *digest)
    }
}
