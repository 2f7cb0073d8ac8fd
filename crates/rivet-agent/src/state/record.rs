//! What stays of a run after it ends.

use std::path::PathBuf;

use jiff::Timestamp;
use rivet_resources::Summary;
use serde::Serialize;

use super::{State, files};
use crate::{Error, Provenance, RunReport};

/// `last-run.json`, which monitoring reads. It is all that a run with nothing to do writes.
#[derive(Serialize)]
struct Record<'a> {
    format: u32,
    started_at: Timestamp,
    succeeded: bool,
    #[serde(flatten)]
    end: End<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum End<'a> {
    Ran { duration_ms: u64, summary: Summary, catalog: &'a Provenance },
    NotRun { error: String },
}

impl State {
    /// Records a run that reached the resources, and saves its report if it has news.
    pub(crate) fn record(&self, report: &RunReport) -> Result<(), Error> {
        let succeeded = report.result.succeeded();
        let (duration_ms, summary) = (report.duration_ms, report.result.summary);
        let end = End::Ran { duration_ms, summary, catalog: &report.catalog };
        self.write_record(report.started_at, succeeded, end)?;
        if succeeded && summary.changed == 0 {
            return Ok(());
        }
        write(self.dir.join("last-report.json"), &report.clone().into_shared())
    }

    /// Records a run that ended before its first resource.
    pub(crate) fn record_failure(&self, started_at: Timestamp, error: &Error) -> Result<(), Error> {
        self.write_record(started_at, false, End::NotRun { error: error.first_line() })
    }

    fn write_record(
        &self,
        started_at: Timestamp,
        succeeded: bool,
        end: End<'_>,
    ) -> Result<(), Error> {
        let record = Record { format: RunReport::FORMAT, started_at, succeeded, end };
        write(self.dir.join("last-run.json"), &record)
    }
}

fn write(path: PathBuf, value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_vec(value).expect("reports have only string keys");
    files::replace_lightly(&path, &[&json, b"\n"]).map_err(Error::io("write", &path))
}
