//! Facts that the operator supplies.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{BUILT_IN, DEFAULT_FACTS_DIR, Facts};

/// Why facts could not be gathered.
#[derive(Debug, thiserror::Error)]
pub enum FactsError {
    /// A file or folder could not be read.
    #[error("cannot read facts from {path}: {cause}")]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file does not hold a map of facts.
    #[error("{path} does not give a map of facts: {reason}")]
    Malformed {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        reason: String,
    },
    /// A custom fact has a built-in fact's name.
    #[error("{path} sets `{name}`, which is a built-in fact; choose another name")]
    BuiltIn {
        /// The file.
        path: PathBuf,
        /// The fact.
        name: String,
    },
}

pub(super) fn gather(dir: &Path) -> Result<Facts, FactsError> {
    let unreadable = |cause| FactsError::Read { path: dir.to_owned(), cause };
    let entries = match fs::read_dir(dir) {
        Err(e) if e.kind() == io::ErrorKind::NotFound && dir == Path::new(DEFAULT_FACTS_DIR) => {
            return Ok(Facts::new());
        }
        entries => entries.map_err(unreadable)?,
    };
    let mut facts = Facts::new();
    for entry in entries {
        let path = entry.map_err(unreadable)?.path();
        for (name, value) in read_whole(&path)? {
            if BUILT_IN.contains(&name.as_str()) {
                return Err(FactsError::BuiltIn { path, name });
            }
            facts.insert(name, value);
        }
    }
    Ok(facts)
}

pub(super) fn read_whole(path: &Path) -> Result<Facts, FactsError> {
    let text = fs::read_to_string(path)
        .map_err(|cause| FactsError::Read { path: path.to_owned(), cause })?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| FactsError::Malformed { path: path.to_owned(), reason: error.to_string() })
}
