//! What a package manager must do, and which one a host has.

use std::path::Path;
use std::time::Duration;

use foldhash::HashMap;
use rivet_catalog::spec::Package;

use super::apt::Apt;
use super::database::Database;
use super::dnf::Dnf;
use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::Host;

/// Long enough for any honest transaction; a package's script can hang for ever.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// The kinds of package manager.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Apt,
    Dnf,
}

impl Family {
    /// The host's own. Each family can install the other's programs, so those alone do not tell.
    pub(crate) fn of(host: &Host<'_>) -> Result<Self> {
        let exists = |path| Path::new(path).exists();
        let found = host.memory(|| {
            let apt = exists("/etc/debian_version").then_some(Self::Apt);
            apt.or_else(|| exists("/usr/bin/dnf").then_some(Self::Dnf))
        });
        found.ok_or_else(|| Failure::new("this host uses neither apt nor dnf"))
    }
}

pub(super) fn manager(host: &Host<'_>) -> Result<&'static dyn Manager> {
    Ok(match Family::of(host)? {
        Family::Apt => &Apt,
        Family::Dnf => &Dnf,
    })
}

/// Changes that are made together.
#[derive(Default)]
pub(super) struct Transaction<'a> {
    pub(super) install: Vec<&'a Target>,
    pub(super) remove: Vec<&'a str>,
    pub(super) purge: Vec<&'a str>,
}

/// A package to install, as its manager takes it.
pub(super) struct Target {
    pub(super) name: String,
    pub(super) version: Option<String>,
    /// Any package that provides the declared name will do.
    pub(super) may_be_provided: bool,
}

/// A package manager. Methods that take `&Host` change nothing.
pub(super) trait Manager {
    /// Reads what is installed, even in a run that is stopping: a transaction is judged by it.
    fn read(&self, host: &Host<'_>) -> Result<Database>;

    /// The files and folders that decide what the index holds.
    fn sources(&self) -> &'static [&'static str];

    /// Downloads the index. It fails if any repository does.
    fn refresh(&self, host: &mut Host<'_>) -> Result<()>;

    /// Whether a package is installed under its own name even if another provides that name.
    fn prefers_real_packages(&self) -> bool;

    /// For those of `names` that it has one for, the version that the index would move to.
    fn candidates(&self, host: &Host<'_>, names: &[&str]) -> Result<HashMap<String, String>>;

    /// What to install for each package at its version, or why nothing can be.
    fn resolve(
        &self,
        host: &Host<'_>,
        wanted: &[(&Package<'_>, Option<&str>)],
    ) -> Result<Vec<Result<Target>>>;

    /// Finishes what an earlier transaction left undone, unless that is about to be removed.
    fn repair(&self, host: &mut Host<'_>, leaving: &[&str]) -> Result<()>;

    /// The installed packages that would go, the named ones included.
    fn casualties(&self, host: &Host<'_>, transaction: &Transaction<'_>) -> Result<Vec<String>>;

    /// Makes the changes. It `removes` packages only if that was foreseen.
    fn transact(
        &self,
        host: &mut Host<'_>,
        transaction: &Transaction<'_>,
        removes: bool,
    ) -> Result<()>;

    /// Sets or releases the holds of `names`.
    fn hold(&self, host: &mut Host<'_>, names: &[&str], hold: bool) -> Result<()>;
}

/// Makes `command` run to its end, whatever happens to Rivet or to its unit.
pub(super) fn to_the_end(command: Command) -> Command {
    command.uninterruptible().outside_own_unit().timeout(TRANSACTION_TIMEOUT)
}

/// The standard output of a command that only reads, and must succeed.
pub(super) fn output(host: &Host<'_>, command: Command) -> Result<String> {
    let ended = host.query(&command.capture())?.success()?;
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}
