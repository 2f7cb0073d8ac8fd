//! `package`: a package of apt or dnf, with its version and its hold.

mod apt;
mod database;
mod dnf;
mod index;
mod lock;
mod manager;
mod transaction;

use std::rc::Rc;

use foldhash::HashMap;
use rivet_catalog::Spec;
use rivet_catalog::spec::{Ensure, Package};

use self::database::{Database, State};
pub(super) use self::manager::Family;
use self::manager::{Transaction, manager};
use crate::Difference;
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::resource::{Describe, Resource};

/// What the host has of one package.
pub(crate) struct Found {
    database: Rc<Database>,
    /// The version that the index would install. Asked for only where it decides something.
    candidate: Option<String>,
}

/// What is to be done to one package.
pub(crate) struct Change {
    step: Option<Step>,
    /// Whether it is on hold now.
    held: bool,
    /// Whether the step changes its version or removes it, which a hold forbids.
    moves: bool,
    differences: Vec<Difference>,
}

#[derive(Clone, PartialEq, Eq)]
enum Step {
    /// Installs it, finishes installing it, or moves it to this version.
    Install(Option<String>),
    Remove,
    Purge,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        self.differences.clone()
    }
}

impl Resource for Package<'_> {
    type State = Found;
    type Change = Change;

    const BATCHES: bool = true;

    fn subject(&self) -> Option<&str> {
        Some(self.name)
    }

    /// Only a recent index can say whether there is an upgrade.
    fn prepare(&self, host: &mut Host<'_>) -> Result<()> {
        if follows_index(self, &*Database::of(host)?) && index::is_stale(host)? {
            index::refresh(host)?;
        }
        Ok(())
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<Found> {
        let database = Database::of(host)?;
        if follows_index(self, &database) && index::is_stale(host)? {
            host.doubt("the package index is due for a refresh");
        }
        let mut candidate = None;
        if needs_candidate(self, host, &database)? {
            candidate = candidates(host, &database)?.0.get(self.name).cloned();
        }
        let entry = database.find(self.name);
        if is_unwanted(self) {
            host.doubt_if_uncertain("may install or remove it first");
            if entry.is_present() && !entry.held {
                foresee_casualties(self, host, &database)?;
            }
        } else if entry.state != State::Installed {
            host.doubt_if_uncertain("may install it first");
        }
        Ok(Found { database, candidate })
    }

    fn diff(&self, found: Found) -> Result<Option<Change>> {
        let entry = found.database.find(self.name);
        let (step, mut differences): (_, Vec<_>) = match step(self, &found)? {
            Some((step, differences)) => (Some(step), differences),
            None => Default::default(),
        };
        // Finishing what is there moves it nowhere, so no hold stands in the way.
        let moves =
            step.as_ref().is_some_and(|step| *step != Step::Install(None) || !entry.is_present());
        if moves && entry.held && self.hold.is_none() {
            return Err(Failure::new(format!(
                "{} is on hold ({}), so it was left alone; declare `hold` to override that",
                self.name, differences[0],
            )));
        }
        if let Some(hold) = self.hold.filter(|hold| *hold != entry.held) {
            differences.push(Difference::new("hold", entry.held, hold));
        }
        Ok((!differences.is_empty()).then_some(Change {
            step,
            held: entry.held,
            moves,
            differences,
        }))
    }

    fn apply(&self, change: Change, host: &mut Host<'_>) -> Result<()> {
        Self::apply_together(vec![(self, change)], host).remove(0)
    }

    fn apply_together(batch: Vec<(&Self, Change)>, host: &mut Host<'_>) -> Vec<Result<()>> {
        transaction::apply(&batch, host).unwrap_or_else(|failure| vec![Err(failure); batch.len()])
    }
}

/// What the package manager must do, if anything, and how that reads.
fn step(package: &Package<'_>, found: &Found) -> Result<Option<(Step, Vec<Difference>)>> {
    let entry = found.database.find(package.name);
    let ensure = |to| Difference::new("ensure", &entry.state, to);
    let version = |to: &str| match entry.versions.join(", ") {
        from if entry.is_present() => Difference::new("version", from, to),
        _ => Difference::set("version", to),
    };
    Ok(match package.ensure {
        Ensure::Absent => entry.is_present().then(|| (Step::Remove, vec![ensure("absent")])),
        Ensure::Purged => {
            (entry.state != State::Absent).then(|| (Step::Purge, vec![ensure("purged")]))
        }
        _ if entry.state == State::Installed => {
            let wanted = package.version.or(found.candidate.as_deref());
            wanted
                .filter(|wanted| !found.database.has_version(entry, wanted))
                .map(|wanted| (Step::Install(Some(wanted.to_owned())), vec![version(wanted)]))
        }
        _ => {
            let providers = found.database.providers(package.name);
            if !entry.is_present() && !providers.is_empty() && found.candidate.is_none() {
                return accept_providers(package, providers).map(|()| None);
            }
            let mut differences = vec![ensure("present")];
            differences.extend(package.version.map(version));
            Some((Step::Install(package.version.map(str::to_owned)), differences))
        }
    })
}

/// A name that is only provided by other packages has no version or hold of its own.
fn accept_providers(package: &Package<'_>, providers: &[String]) -> Result<()> {
    if package.ensure == Ensure::Present && package.version.is_none() && package.hold != Some(true)
    {
        return Ok(());
    }
    Err(Failure::new(format!(
        "{} is a virtual package, with no version of its own; declare what provides it: {}",
        package.name,
        providers.join(", "),
    )))
}

/// Fails early, in a dry run too, if removing `package` would take others with it.
fn foresee_casualties(package: &Package<'_>, host: &Host<'_>, database: &Database) -> Result<()> {
    let removal = Transaction { remove: vec![package.name], ..Transaction::default() };
    // Whatever keeps the manager from answering is for the real removal to repair or report.
    let Ok(casualties) = manager(host)?.casualties(host, &removal) else { return Ok(()) };
    let Err(failure) = transaction::spare(host, database, &casualties) else { return Ok(()) };
    // One mail server can take the place of another, for instance.
    let arrives =
        |other: Package<'_>| !is_unwanted(&other) && !database.find(other.name).is_present();
    if declared(host).any(arrives) {
        host.doubt(format!("unless a new package takes its place, {}", failure.message()));
        return Ok(());
    }
    Err(failure)
}

fn is_unwanted(package: &Package<'_>) -> bool {
    matches!(package.ensure, Ensure::Absent | Ensure::Purged)
}

fn follows_index(package: &Package<'_>, database: &Database) -> bool {
    package.ensure == Ensure::Latest && database.find(package.name).state == State::Installed
}

/// Whether the index must say if it has an upgrade, or a real package behind a provided name.
fn needs_candidate(package: &Package<'_>, host: &Host<'_>, database: &Database) -> Result<bool> {
    let only_provided = !is_unwanted(package)
        && !database.find(package.name).is_present()
        && !database.providers(package.name).is_empty();
    Ok(follows_index(package, database)
        || (only_provided && manager(host)?.prefers_real_packages()))
}

struct Candidates(HashMap<String, String>);

/// Asks the index once, for every package of the catalog that needs it.
fn candidates(host: &Host<'_>, database: &Database) -> Result<Rc<Candidates>> {
    host.cached(|| {
        let mut names = Vec::new();
        for package in declared(host) {
            if needs_candidate(&package, host, database)? {
                names.push(package.name);
            }
        }
        manager(host)?.candidates(host, &names).map(Candidates)
    })
}

fn declared<'a>(host: &Host<'a>) -> impl Iterator<Item = Package<'a>> + use<'a> {
    host.catalog().resources().iter().filter_map(as_package)
}

fn as_package(resource: &rivet_catalog::Resource) -> Option<Package<'_>> {
    match resource.spec() {
        Spec::Package(package) => Some(package),
        _ => None,
    }
}

impl Step {
    /// Whether the host is as this step should leave it.
    fn is_done(&self, name: &str, database: &Database) -> bool {
        let entry = database.find(name);
        match self {
            Self::Install(version) => {
                entry.state == State::Installed
                    && version.as_ref().is_none_or(|version| database.has_version(entry, version))
            }
            Self::Remove => !entry.is_present(),
            Self::Purge => entry.state == State::Absent,
        }
    }
}
