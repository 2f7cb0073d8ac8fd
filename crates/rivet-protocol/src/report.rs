//! `POST /v1/reports`.
//!
//! Unlike other requests, a report may have unknown fields, which are dropped: a host that is
//! newer than the service must still be heard.

use std::fmt;

use rivet_catalog::{Digest, Environment};
use serde::{Deserialize, Serialize};

/// The most that a [`Report`] may take as JSON.
pub const MAX_REPORT_BYTES: usize = 1 << 20;

/// How many ids a report may have: all that JSON's readers keep exact. A report whose id is taken
/// is acknowledged and not stored, which with 32 bits would befall a large fleet a few times a year.
pub const REPORT_IDS: u64 = 1 << 53;

/// A report on its way. It has no field for identity: that comes from the credential.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportRequest<R = Report> {
    /// The run.
    pub report: R,
    /// How long ago the run ended. The host's clock then need not agree with the service's.
    #[serde(default)]
    pub age_secs: u32,
    /// The host's `target.identity` fact, for an `allow` rule that is bound to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_identity: Option<String>,
}

/// The answer to a [`ReportRequest`], once the report is on disk.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ReportResponse {
    /// Always true.
    pub stored: bool,
}

/// What a host says of one run. All of its text is the host's own, and is not to be trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Chosen at random by the host, below [`REPORT_IDS`]. A report that comes twice is stored once.
    pub id: u64,
    /// The environment that the host asked for.
    pub environment: Environment,
    /// The release of its catalog, if it got one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Digest>,
    /// How long the run took.
    #[serde(default)]
    pub duration_ms: u64,
    /// How many resources ended in each way.
    pub summary: RunSummary,
    /// Those that changed or failed, and those that were skipped for it. A large run's are cut short.
    #[serde(default)]
    pub resources: Vec<ResourceReport>,
    /// Failures that belong to no one resource.
    #[serde(default)]
    pub errors: Vec<String>,
    /// Trouble that did not fail the run.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Report {
    /// Why the run failed, if it did: its first error, or else its first failed resource.
    pub fn failure(&self) -> Option<String> {
        let failed = self.resources.iter().find(|it| it.status == ResourceStatus::Failed);
        let resource = |it: &ResourceReport| format!("{}: {}", it.address, it.message);
        let count = || format!("{} resources failed", self.summary.failed);
        (self.errors.first().cloned())
            .or_else(|| failed.map(resource))
            .or_else(|| (self.summary.failed > 0).then(count))
    }
}

/// How many resources of a run ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunSummary {
    /// Changed, or would have but for `noop`.
    pub changed: u64,
    /// Already as declared.
    pub unchanged: u64,
    /// Could not be brought to the declared state.
    pub failed: u64,
    /// Not looked at.
    pub skipped: u64,
}

impl fmt::Display for RunSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { changed, unchanged, failed, skipped } = self;
        write!(f, "{changed} changed, {unchanged} unchanged, {failed} failed, {skipped} skipped")
    }
}

/// What happened to one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceReport {
    /// Its address in the catalog.
    pub address: String,
    /// How it ended.
    pub status: ResourceStatus,
    /// Why it failed or was skipped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Its changes with their diffs, and a failed command with its output. Each may have several lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
}

/// How a reported resource ended, from the most to the least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceStatus {
    /// It could not be brought to the declared state.
    Failed,
    /// It was changed.
    Changed,
    /// It would have been, but for `noop`.
    Noop,
    /// It was not looked at.
    Skipped,
}
