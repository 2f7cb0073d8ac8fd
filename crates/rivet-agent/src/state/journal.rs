//! The refreshes that are owed, kept across failures and crashes.
//!
//! The file is a line of JSON for each entry, and each is on disk before the next is written. So
//! only the last can be torn, and then the change that it announced was never made.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use rivet_resources::Journal;
use serde::{Deserialize, Serialize};

use super::{State, files};
use crate::Error;

/// The journal of a state folder. Only a run that holds the lock may write to it.
#[derive(Debug)]
pub struct FileJournal {
    path: PathBuf,
    owed: BTreeSet<String>,
    /// The file, while its end is known to be whole.
    open: Option<File>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Owe(BTreeSet<String>),
    Settle(String),
}

impl State {
    /// Reads the journal.
    pub fn journal(&self) -> Result<FileJournal, Error> {
        let path = self.dir.join("journal");
        let bytes = files::read(&path)?.unwrap_or_default();
        let mut owed = BTreeSet::new();
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').zip(1..).peekable();
        while let Some((line, number)) = lines.next() {
            match serde_json::from_slice(line) {
                Ok(Entry::Owe(keys)) => owed.extend(keys),
                Ok(Entry::Settle(key)) => drop(owed.remove(&key)),
                // The first line arrives by a rename, so it is never torn.
                Err(_) if number > 1 && lines.peek().is_none() => {}
                Err(_) => {
                    return Err(Error::BadState {
                        path,
                        reason: format!("line {number} is damaged"),
                        hint: "it lists restarts that are still owed; make them by hand and remove it",
                    });
                }
            }
        }
        Ok(FileJournal { path, owed, open: None })
    }
}

impl FileJournal {
    /// Puts on disk an entry that `self.owed` already reflects.
    fn record(&mut self, entry: &Entry) -> io::Result<()> {
        let written = match self.open.take() {
            _ if self.owed.is_empty() => files::remove(&self.path).map(|_| None),
            Some(mut file) => {
                file.write_all(&line(entry)).and_then(|()| file.sync_data()).map(|()| Some(file))
            }
            // A run's first entry starts the file afresh, which also keeps it small.
            None => files::replace(&self.path, &[&line(&Entry::Owe(self.owed.clone()))]).map(Some),
        };
        self.open = written.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
        })?;
        Ok(())
    }
}

impl Journal for FileJournal {
    fn owed(&self) -> Vec<String> {
        self.owed.iter().cloned().collect()
    }

    fn owe(&mut self, keys: &[&str]) -> io::Result<()> {
        let new: BTreeSet<_> = keys
            .iter()
            .map(|&key| key.to_owned())
            .filter(|key| self.owed.insert(key.clone()))
            .collect();
        if new.is_empty() {
            return Ok(());
        }
        // What did not reach the disk is not owed, or the next call would skip it.
        self.record(&Entry::Owe(new.clone()))
            .inspect_err(|_| self.owed.retain(|key| !new.contains(key)))
    }

    fn settle(&mut self, key: &str) -> io::Result<()> {
        self.owed.take(key).map_or(Ok(()), |key| self.record(&Entry::Settle(key)))
    }
}

fn line(entry: &Entry) -> Vec<u8> {
    let mut line = serde_json::to_vec(entry).expect("an entry is plain text");
    line.push(b'\n');
    line
}
