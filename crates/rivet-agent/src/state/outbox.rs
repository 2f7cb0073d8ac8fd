//! Reports that wait for the service, as numbered files.

use std::path::PathBuf;
use std::{fs, io};

use jiff::Timestamp;
use rivet_protocol::Report;
use serde::{Deserialize, Serialize};

use super::{State, files};

/// Two days of runs at the usual interval. Past either limit, the oldest are dropped.
const MOST_REPORTS: usize = 100;
const MOST_BYTES: u64 = 8 << 20;

/// A report, with what is needed to send it later.
#[derive(Serialize, Deserialize)]
pub(crate) struct Letter {
    /// The service that it is for. No other gets it.
    pub(crate) url: String,
    pub(crate) finished_at: Timestamp,
    pub(crate) report: Report,
}

pub(crate) struct Outbox(PathBuf);

impl State {
    pub(crate) fn outbox(&self) -> Outbox {
        Outbox(self.dir.join("reports"))
    }
}

impl Outbox {
    /// The numbers of the letters that wait, the oldest first.
    pub(crate) fn numbers(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let number = |name: &str| name.strip_suffix(".json")?.parse().ok();
        let mut numbers: Vec<u64> =
            entries.filter_map(|entry| number(entry.file_name().to_str()?)).collect();
        numbers.sort_unstable();
        numbers
    }

    /// `None` if it is damaged.
    pub(crate) fn read(&self, number: u64) -> Option<Letter> {
        serde_json::from_slice(&fs::read(self.path(number)).ok()?).ok()
    }

    /// If a power cut brings it back, the service knows the report by its id.
    pub(crate) fn remove(&self, number: u64) -> io::Result<()> {
        fs::remove_file(self.path(number))
    }

    pub(crate) fn add(&self, letter: &Letter) -> io::Result<()> {
        files::create_dir(&self.0)?;
        files::sweep(&self.0, std::time::Duration::ZERO);
        let json = serde_json::to_vec(letter).expect("reports have only string keys");
        let (older, mut bytes) = (self.numbers(), json.len() as u64);
        for (newer, &number) in (1..).zip(older.iter().rev()) {
            bytes += fs::metadata(self.path(number))?.len();
            if newer >= MOST_REPORTS || bytes > MOST_BYTES {
                self.remove(number)?;
            }
        }
        let next = older.last().map_or(0, |last| last.saturating_add(1));
        files::replace(&self.path(next), &[&json]).map(drop)
    }

    fn path(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number}.json"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_oldest_make_way_by_count_and_by_size() {
        let folder = tempfile::tempdir().unwrap();
        let outbox = Outbox(folder.path().join("reports"));
        let add = |bytes: usize| {
            let summary = json!({"changed": 0, "unchanged": 0, "failed": 0, "skipped": 0});
            let report = json!({"id": 1, "environment": "production", "summary": summary,
                "errors": ["x".repeat(bytes)]});
            let report = serde_json::from_value(report).unwrap();
            outbox
                .add(&Letter { url: String::new(), finished_at: Timestamp::now(), report })
                .unwrap();
        };
        (0..103).for_each(|_| add(1));
        assert_eq!(outbox.numbers(), (3..103).collect::<Vec<_>>());
        (0..3).for_each(|_| add(3 << 20));
        assert_eq!(outbox.numbers(), [104, 105]);
    }
}
