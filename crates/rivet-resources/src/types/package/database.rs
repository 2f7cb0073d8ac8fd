//! What is installed, read once for all of a run's packages.

use std::fmt;
use std::rc::Rc;

use foldhash::HashMap;

use super::manager::{Family, manager};
use crate::failure::Result;
use crate::host::Host;

/// The host's packages.
pub(super) struct Database {
    family: Family,
    /// By every name that a package may be declared with.
    entries: HashMap<String, Entry>,
    /// For each provided name, the installed packages that provide it.
    providers: HashMap<String, Vec<String>>,
}

/// One package.
#[derive(Clone)]
pub(super) struct Entry {
    /// The one name that all its spellings share.
    pub(super) name: String,
    pub(super) state: State,
    /// In full. rpm can have several at once, as it does of kernels.
    pub(super) versions: Vec<String>,
    pub(super) held: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum State {
    Absent,
    /// Removed, but for its configuration files.
    Residue,
    /// Between two steps of dpkg's, which has this word for it.
    Unfinished(String),
    Installed,
}

static ABSENT: Entry =
    Entry { name: String::new(), state: State::Absent, versions: Vec::new(), held: false };

impl Database {
    /// The database as it is now; it is read again only after a command has run.
    pub(super) fn of(host: &Host<'_>) -> Result<Rc<Self>> {
        host.cached(|| manager(host)?.read(host))
    }

    pub(super) fn new(family: Family) -> Self {
        Self { family, entries: HashMap::default(), providers: HashMap::default() }
    }

    /// Files `entry` under each of `names`.
    pub(super) fn add<'a>(
        &mut self,
        names: impl IntoIterator<Item = String>,
        entry: &Entry,
        provides: impl Iterator<Item = &'a str>,
    ) {
        for name in names {
            self.entries
                .entry(name)
                .and_modify(|known| known.versions.extend_from_slice(&entry.versions))
                .or_insert_with(|| entry.clone());
        }
        for provided in
            provides.filter(|name| entry.state == State::Installed && *name != entry.name)
        {
            self.providers.entry(provided.to_owned()).or_default().push(entry.name.clone());
        }
    }

    pub(super) fn find(&self, name: &str) -> &Entry {
        self.entries.get(name).unwrap_or(&ABSENT)
    }

    pub(super) fn providers(&self, name: &str) -> &[String] {
        self.providers.get(name).map_or(&[], Vec::as_slice)
    }

    /// The names of the packages that dpkg has not finished with.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = &str> {
        let unfinished =
            self.entries.values().filter(|it| matches!(it.state, State::Unfinished(_)));
        unfinished.map(|entry| entry.name.as_str())
    }

    pub(super) fn has_version(&self, entry: &Entry, declared: &str) -> bool {
        entry.versions.iter().any(|full| names_version(self.family, declared, full))
    }
}

impl Entry {
    /// Whether any of its programs or data are on the host.
    pub(super) fn is_present(&self) -> bool {
        matches!(self.state, State::Installed | State::Unfinished(_))
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Absent => "absent",
            Self::Residue => "config-files",
            Self::Unfinished(word) => word,
            Self::Installed => "present",
        })
    }
}

/// Whether `declared` names the version `full`. It may leave out the epoch and, as on dnf's
/// command line, an rpm's release. Versions are never ordered here: the manager does that.
pub(super) fn names_version(family: Family, declared: &str, full: &str) -> bool {
    let (epoch, rest) = full.split_once(':').unwrap_or(("0", full));
    let (declared_epoch, declared) = declared.split_once(':').unwrap_or((epoch, declared));
    let without_release = rest.rsplit_once('-').filter(|_| family == Family::Dnf);
    declared_epoch == epoch
        && (declared == rest || without_release.is_some_and(|(version, _)| declared == version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_may_leave_out_only_what_its_manager_does_not_need() {
        for (declared, full, apt, dnf) in [
            ("2.0-3", "1:2.0-3", true, true),
            ("1:2.0-3", "1:2.0-3", true, true),
            ("0:2.0-3", "2.0-3", true, true),
            ("2:2.0-3", "1:2.0-3", false, false),
            ("1:2.0-3", "2.0-3", false, false),
            ("2.0", "1:2.0-3", false, true),
            ("2", "2.0-3", false, false),
            ("1.0", "1.0~rc1-1", false, false),
        ] {
            let found =
                [Family::Apt, Family::Dnf].map(|family| names_version(family, declared, full));
            assert_eq!(found, [apt, dnf], "{declared} and {full}");
        }
    }
}
