//! When the package index is downloaded: before a run's first installation, and again only if its
//! repositories change. For `latest`, also when it is an hour old.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rivet_catalog::{Digest, Spec};

use super::manager::manager;
use crate::failure::Result;
use crate::host::{Host, Kind};
use crate::resource::Resource;

const MAX_AGE: Duration = Duration::from_secs(3600);

/// In the state folder. It holds the latest good refresh's fingerprint, and its age is the index's.
const STAMP: &str = "package-index";
const STAMP_FORMAT: u32 = 1;

/// This run's latest refresh: the fingerprint that it was made for, and how it went.
#[derive(Default)]
struct Latest(RefCell<Option<(String, Result<()>)>>);

/// Refreshes the index, unless this run has tried that for the repositories as they are.
pub(super) fn refresh(host: &mut Host<'_>) -> Result<()> {
    let (latest, fingerprint) = (host.memory(Latest::default), fingerprint(host)?);
    if let Some((_, result)) = latest.0.borrow().as_ref().filter(|(seen, _)| *seen == fingerprint) {
        return result.clone();
    }
    let result = manager(host)?.refresh(host);
    let result = result.map_err(|failure| failure.within("cannot refresh the package index"));
    let stamp = host.state_dir().join(STAMP);
    if result.is_ok()
        && let Err(error) = fs::write(&stamp, &fingerprint)
    {
        host.warn(format!("cannot write {}: {error}", stamp.display()));
    }
    latest.0.replace(Some((fingerprint, result.clone())));
    result
}

/// Whether the index is too old to say what is latest, or was made for other repositories.
pub(super) fn is_stale(host: &Host<'_>) -> Result<bool> {
    let fingerprint = fingerprint(host)?;
    if let Some((seen, result)) = &*host.memory(Latest::default).0.borrow() {
        return Ok(*seen != fingerprint || result.is_err());
    }
    // A stamp that is missing, torn or from the future only costs a refresh.
    let stamp = host.state_dir().join(STAMP);
    let age = fs::metadata(&stamp).ok().and_then(|stamp| stamp.modified().ok()?.elapsed().ok());
    let recent = age.is_some_and(|age| age < MAX_AGE);
    Ok(!recent || !fs::read_to_string(&stamp).is_ok_and(|seen| seen == fingerprint))
}

/// Text that changes whenever a repository or a key does.
fn fingerprint(host: &Host<'_>) -> Result<String> {
    let mut paths: BTreeSet<PathBuf> = host.memory(|| Declared::of(host)).0.clone();
    for source in manager(host)?.sources().iter().map(Path::new) {
        if source.is_dir() {
            paths.extend(host.list(source)?.iter().map(|name| source.join(name)));
        } else {
            paths.insert(source.to_owned());
        }
    }
    let mut states = String::new();
    for path in paths {
        if let Some(found) = host.look(&path, Kind::Link)? {
            states += &format!("{path:?} {} {:?}\n", found.meta.size, found.meta.modified);
        }
    }
    Ok(format!("{STAMP_FORMAT} {}\n", Digest::of(states.as_bytes())))
}

/// The files of the catalog's repositories, which in a dry run no listing shows yet.
struct Declared(BTreeSet<PathBuf>);

impl Declared {
    fn of(host: &Host<'_>) -> Self {
        let claims = host.catalog().resources().iter().flat_map(|resource| match resource.spec() {
            Spec::Repository(repository) => repository.claims(host),
            _ => Vec::new(),
        });
        Self(claims.collect())
    }
}
