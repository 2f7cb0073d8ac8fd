//! Facts that the operator supplies: JSON and YAML files, and executables that print one.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{fs, io};

use rivet_compile::{decode_json, decode_yaml};
use rivet_config::permissions::check_protected;
use rivet_diagnostic::{Diagnostic, Diagnostics, Source, harmless};
use serde_json::Value;

use super::{BUILT_IN, DEFAULT_FACTS_DIR, Facts};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Far above real use; the service's default limit on a whole request is of this order.
const MAX_BYTES: u64 = 4 << 20;
/// Extensions of what editors and package managers leave behind, and of notes.
const IGNORED: [&str; 12] = [
    "bak",
    "disabled",
    "dpkg-dist",
    "dpkg-new",
    "dpkg-old",
    "dpkg-tmp",
    "md",
    "orig",
    "rpmnew",
    "rpmorig",
    "rpmsave",
    "swp",
];

type Format = fn(&Arc<Source>) -> Result<rivet_compile::Value, Diagnostic>;

/// Why facts could not be gathered.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it and its fields are")]
pub enum FactsError {
    #[error("cannot read facts from {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Unprotected(rivet_config::Error),
    #[error("{0}")]
    Malformed(Diagnostics),
    #[error("{path} does not give a map of names to facts")]
    NotAMap { path: PathBuf },
    #[error("{path} gives more than {} MiB of facts", MAX_BYTES >> 20)]
    TooLarge { path: PathBuf },
    #[error("{path} is not executable, nor named `.json`, `.yaml` or `.yml`")]
    UnknownKind { path: PathBuf },
    #[error("a custom fact failed: {0}")]
    Failed(String),
    #[error("{path} sets `{name}`, which is a built-in fact; choose another name")]
    BuiltIn { path: PathBuf, name: String },
    #[error("{first} and {second} both set `{}`", harmless(.name))]
    Twice { first: PathBuf, second: PathBuf, name: String },
}

impl FactsError {
    /// The mistakes in a file, if that is what this is.
    pub fn diagnostics(&self) -> Option<Diagnostics> {
        match self {
            Self::Unprotected(error) => Some(error.diagnostics()),
            Self::Malformed(diagnostics) => Some(diagnostics.clone()),
            _ => None,
        }
    }
}

pub(super) fn gather(dir: &Path, stop: &AtomicBool) -> Result<Facts, FactsError> {
    let mut facts = Facts::new();
    let mut origins = HashMap::new();
    for path in entries(dir)? {
        for (name, value) in one(&path, stop)? {
            if BUILT_IN.iter().any(|(reserved, _)| *reserved == name) {
                return Err(FactsError::BuiltIn { path, name });
            }
            if let Some(first) = origins.insert(name.clone(), path.clone()) {
                return Err(FactsError::Twice { first, second: path, name });
            }
            facts.insert(name, value);
        }
    }
    Ok(facts)
}

/// Reads a file that stands for all the facts. It is JSON unless its name says YAML.
pub(super) fn read_whole(path: &Path) -> Result<Facts, FactsError> {
    decode(path, &read(path)?, format_of(path).unwrap_or(decode_json))
}

/// The folder's entries that may give facts, in name order.
fn entries(dir: &Path) -> Result<Vec<PathBuf>, FactsError> {
    // Commands run in `/`, so they need a whole path.
    let list = || -> io::Result<Vec<PathBuf>> {
        fs::read_dir(std::path::absolute(dir)?)?.map(|entry| Ok(entry?.path())).collect()
    };
    let mut paths = match list() {
        Err(e) if e.kind() == io::ErrorKind::NotFound && dir == Path::new(DEFAULT_FACTS_DIR) => {
            return Ok(Vec::new());
        }
        paths => paths.map_err(unreadable(dir))?,
    };
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let leftover = name.rsplit_once('.').is_some_and(|(_, ending)| IGNORED.contains(&ending));
        !(leftover || name.starts_with(['.', '#']) || name.ends_with('~') || name == "README")
    });
    paths.sort();
    Ok(paths)
}

fn one(path: &Path, stop: &AtomicBool) -> Result<Facts, FactsError> {
    let metadata = fs::metadata(path).map_err(unreadable(path))?;
    if metadata.is_dir() {
        return Ok(Facts::new());
    }
    // Facts choose what the catalog holds, and an executable here runs as root.
    check_protected(path).map_err(FactsError::Unprotected)?;
    let executable = metadata.permissions().mode() & 0o111 != 0;
    match format_of(path) {
        Some(format) if metadata.is_file() => decode(path, &read(path)?, format),
        None if metadata.is_file() && executable => {
            decode(path, &execute(path, stop)?, decode_either)
        }
        _ => Err(FactsError::UnknownKind { path: path.to_owned() }),
    }
}

fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "json" => Some(decode_json),
        "yaml" | "yml" => Some(decode_yaml),
        _ => None,
    }
}

/// The YAML reader refuses JSON's surrogate pairs, which Python prints for every emoji.
fn decode_either(source: &Arc<Source>) -> Result<rivet_compile::Value, Diagnostic> {
    decode_json(source).or_else(|_| decode_yaml(source))
}

fn read(path: &Path) -> Result<Vec<u8>, FactsError> {
    let mut bytes = Vec::new();
    let file = fs::File::open(path).map_err(unreadable(path))?;
    io::copy(&mut io::Read::take(file, MAX_BYTES + 1), &mut bytes).map_err(unreadable(path))?;
    Ok(bytes)
}

fn execute(path: &Path, stop: &AtomicBool) -> Result<Vec<u8>, FactsError> {
    rivet_resources::capture(path, TIMEOUT, stop).map_err(|failure| {
        let output = failure.output.iter().flat_map(|output| output.lines());
        let text = output.fold(failure.message, |text, line| format!("{text}\n  | {line}"));
        FactsError::Failed(harmless(&text).into_owned())
    })
}

fn decode(path: &Path, bytes: &[u8], format: Format) -> Result<Facts, FactsError> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(FactsError::TooLarge { path: path.to_owned() });
    }
    let value = Source::from_text_file(path.to_string_lossy(), bytes)
        .and_then(|source| format(&source))
        .map_err(|mistake| FactsError::Malformed(mistake.into()))?;
    match serde_json::to_value(&value) {
        Ok(Value::Object(facts)) => Ok(facts),
        // An empty document: this host has none of these facts.
        Ok(Value::Null) => Ok(Facts::new()),
        _ => Err(FactsError::NotAMap { path: path.to_owned() }),
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> FactsError {
    move |cause| FactsError::Read { path: path.to_owned(), cause }
}
