//! The last catalog of each server and environment.
//!
//! A file is a line of JSON that says what the catalog is, then the catalog. Neither holds a
//! ticket or a URL of an asset.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rivet_catalog::{Catalog, Digest, Environment, Hasher};
use serde::{Deserialize, Serialize};

use super::{State, files};
use crate::Error;
use crate::assets::wanted;

/// How many catalogs, and so whose assets, are kept. The least recently received goes first.
const MAX_SAVED: usize = 8;

/// Which catalog: one environment's must never stand in for another's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Slot {
    /// The server's URL or the store's URI.
    pub(crate) upstream: String,
    pub(crate) environment: Environment,
}

/// A catalog read back and verified.
pub(crate) struct Saved {
    pub(crate) catalog: Catalog,
    pub(crate) release: Digest,
    pub(crate) received_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Header {
    slot: Slot,
    release: Digest,
    received_at: Timestamp,
    /// Repeated here so that the cache can be pruned without parsing every catalog.
    assets: BTreeSet<Digest>,
}

/// The `catalogs` folder.
pub(crate) struct SavedCatalogs {
    dir: PathBuf,
}

impl State {
    pub(crate) fn catalogs(&self) -> SavedCatalogs {
        SavedCatalogs { dir: self.dir.join("catalogs") }
    }
}

impl SavedCatalogs {
    pub(crate) fn load(&self, slot: &Slot) -> Result<Option<Saved>, Error> {
        let path = self.path(slot);
        let Some(bytes) = files::read(&path)? else { return Ok(None) };
        let damaged = |reason: String| Error::BadState {
            path: path.clone(),
            reason,
            hint: "a run without `--offline` replaces it",
        };
        let (header, catalog) = bytes.split_at(bytes.iter().position(|&b| b == b'\n').unwrap_or(0));
        let header = serde_json::from_slice::<Header>(header)
            .ok()
            .filter(|header| header.slot == *slot)
            .ok_or_else(|| damaged("its first line does not describe this catalog".to_owned()))?;
        let catalog = Catalog::from_json(catalog).map_err(|error| damaged(error.to_string()))?;
        Ok(Some(Saved { catalog, release: header.release, received_at: header.received_at }))
    }

    /// Saves a catalog whose assets are all in the cache.
    pub(crate) fn save(
        &self,
        slot: &Slot,
        release: Digest,
        catalog: &Catalog,
    ) -> Result<(), Error> {
        let assets = wanted(catalog).into_keys().collect();
        let header = Header { slot: slot.clone(), release, received_at: Timestamp::now(), assets };
        let header = serde_json::to_vec(&header).expect("a header has only string keys");
        let path = self.path(slot);
        files::create_dir(&self.dir).map_err(Error::io("create", &self.dir))?;
        files::sweep(&self.dir, Duration::ZERO);
        if let Err(cause) = files::replace(&path, &[&header, b"\n", catalog.to_json()]) {
            // The host moves on, and an offline run must not take it back to the older catalog.
            let _ = files::remove(&path);
            return Err(Error::io("write", &path)(cause));
        }
        self.drop_oldest(&path).map_err(Error::io("prune", &self.dir))
    }

    /// The assets that the saved catalogs need.
    pub(crate) fn assets(&self) -> io::Result<BTreeSet<Digest>> {
        let mut assets = BTreeSet::new();
        for path in self.files()? {
            let mut line = Vec::new();
            BufReader::new(File::open(path)?).read_until(b'\n', &mut line)?;
            // A damaged catalog is never applied, so it needs nothing.
            assets.extend(
                serde_json::from_slice(&line).map(|it: Header| it.assets).unwrap_or_default(),
            );
        }
        Ok(assets)
    }

    fn drop_oldest(&self, newest: &Path) -> io::Result<()> {
        let mut others = self.files()?;
        others.retain(|path| path != newest);
        others.sort_by_cached_key(|path| {
            Reverse(fs::metadata(path).and_then(|it| it.modified()).ok())
        });
        others.iter().skip(MAX_SAVED - 1).try_for_each(fs::remove_file)
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        Ok(files::named_by_digest(&self.dir)?.into_iter().map(|(_, path)| path).collect())
    }

    fn path(&self, slot: &Slot) -> PathBuf {
        let mut name = Hasher::new();
        name.field(&slot.upstream);
        name.field(slot.environment.as_str());
        self.dir.join(name.finish().hex())
    }
}
