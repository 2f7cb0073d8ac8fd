//! The reports of runs, within each node's quota.

use std::num::NonZeroU32;

use jiff::Timestamp;
use rivet_catalog::Digest;
use rivet_protocol::{Report, RunSummary};
use serde::{Deserialize, Serialize};

use crate::sql::{Cell, Connection, Row, cells};
use crate::{Registry, Result};

/// A failure is read in a table, and the report has the rest of it.
const LONGEST_FAILURE: usize = 300;

/// How much of one node's reports is kept. The oldest make way, and the latest always stays.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The most reports.
    pub reports: NonZeroU32,
    /// The most bytes.
    pub bytes: NonZeroU32,
}

/// A report, and when its run ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// By the service's clock.
    pub finished_at: Timestamp,
    /// What the host said.
    #[serde(flatten)]
    pub report: Report,
}

/// The gist of a node's latest report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastRun {
    /// By the service's clock.
    pub finished_at: Timestamp,
    /// The release that the host says it applied.
    pub release: Option<Digest>,
    /// How many resources ended in each way.
    pub summary: RunSummary,
    /// The start of the reason, if the run failed.
    pub failure: Option<String>,
}

impl Registry {
    /// Stores a report as the node's latest, unless it is already stored.
    pub async fn store_report(
        &self,
        node: &str,
        run: &Run,
        now: Timestamp,
        quota: Quota,
    ) -> Result<()> {
        let Run { finished_at, report } = run;
        let mut failure = report.failure();
        if let Some(text) = &mut failure {
            text.truncate(text.floor_char_boundary(LONGEST_FAILURE));
        }
        let Report { id, release, summary, .. } = *report;
        let last = LastRun { finished_at: *finished_at, release, summary, failure };
        let json = serde_json::to_string(report).expect("a report serializes");

        // No report costs less than an even share, so one sum keeps both limits.
        let share = u64::from(quota.bytes.get() / quota.reports).max(1);
        let room = share * u64::from(quota.reports.get());
        let charge = (json.len() as u64).clamp(share, room);
        let latest = cells![node, id, charge, now, Cell::json(&last)];
        let whole = cells![node, id, charge, now, *finished_at, json];
        let excess = cells![node, room];
        self.workers.write(|connection| store(connection, latest, whole, excess)).await
    }

    /// A node's stored reports, the latest first.
    pub async fn runs(&self, node: &str) -> Result<Vec<Run>> {
        let sql = "SELECT finished_at, report FROM reports WHERE node = $1 ORDER BY place DESC";
        let (parameters, run) = (cells![node], |row: &mut Row| {
            Ok(Run { finished_at: row.take()?, report: row.json()? })
        });
        self.workers.read(move |connection| connection.all(sql, parameters.clone(), run)).await
    }
}

/// Reads nothing back, so a batch of reports takes one round trip.
fn store(
    connection: &mut Connection,
    latest: Vec<Cell>,
    whole: Vec<Cell>,
    excess: Vec<Cell>,
) -> Result<()> {
    connection.write(
        "INSERT INTO last_runs SELECT $1, $3, $4, $5
            WHERE NOT EXISTS (SELECT 1 FROM reports WHERE node = $1 AND id = $2)
        ON CONFLICT (node) DO UPDATE SET charged = last_runs.charged + excluded.charged,
            received_at = excluded.received_at, run = excluded.run",
        latest,
    )?;
    connection.write(
        "INSERT INTO reports SELECT node, charged - $3, $2, $4, $5, $6 FROM last_runs
            WHERE node = $1 ON CONFLICT DO NOTHING",
        whole,
    )?;
    connection.write(
        "DELETE FROM reports
            WHERE node = $1 AND place < (SELECT charged - $2 FROM last_runs WHERE node = $1)",
        excess,
    )
}
