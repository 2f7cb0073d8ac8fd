//! All that the programs said, kept to be searched for secrets and read after a failure.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::sandbox::Sandbox;

/// A folder with a file for each speaker. Hosts have theirs in `hosts/`.
#[derive(Clone)]
pub(super) struct Transcript(PathBuf);

impl Transcript {
    pub(super) fn new(sandbox: &Sandbox) -> Self {
        fs::create_dir(sandbox.output.join("hosts")).unwrap();
        Self(sandbox.output.clone())
    }

    pub(super) fn add(&self, speaker: &str, text: &str) {
        let file = File::options().create(true).append(true).open(self.0.join(speaker));
        let entry = format!("=== {}\n{text}\n", jiff::Timestamp::now());
        file.and_then(|mut file| file.write_all(entry.as_bytes())).unwrap();
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0
    }
}
