//! The report of a run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rivet_catalog::{Data, Digest, Environment};
use rivet_resources::Report;
use serde::Serialize;

/// What a run did, and with which catalog. This is what `--json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct RunReport {
    /// What happened to each resource.
    #[serde(flatten)]
    pub result: Report,
    /// The site's outputs, with sensitive ones redacted.
    pub outputs: BTreeMap<String, Data>,
    /// Whether the changes were only previewed.
    pub dry_run: bool,
    /// The catalog that was used.
    pub catalog: Provenance,
    /// When the run began.
    pub started_at: Timestamp,
    /// How long it took, the wait for the lock included.
    pub duration_ms: u64,
    /// [`RunReport::FORMAT`].
    pub format: u32,
}

impl RunReport {
    /// The version of the JSON form.
    pub const FORMAT: u32 = 1;

    /// The form that may be saved or sent: nothing in it is from a file that others cannot read.
    #[must_use]
    pub fn into_shared(self) -> Self {
        Self { result: self.result.into_shared(), ..self }
    }
}

/// Which catalog a run used, and where it came from.
#[derive(Clone, Debug, Serialize)]
pub struct Provenance {
    /// The environment that it was compiled for.
    pub environment: Environment,
    /// Where it came from.
    #[serde(flatten)]
    pub origin: Origin,
    /// Its semantic digest. A local site's catalog is never serialized, so it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// Where a catalog came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "origin", rename_all = "snake_case")]
pub enum Origin {
    /// The compile service.
    Server {
        /// The release that it compiled.
        release: Digest,
        /// The service confirmed the saved catalog, and did not send it again.
        unchanged: bool,
    },
    /// A release in a store, compiled here.
    Source {
        /// That release.
        release: Digest,
    },
    /// The saved catalog, with nobody asked whether it is current.
    Cached {
        /// The release that it was compiled from.
        release: Digest,
        /// When this host got it.
        received_at: Timestamp,
        /// How long ago that was.
        age_secs: u64,
    },
    /// A site in a folder, compiled here.
    Site,
}
