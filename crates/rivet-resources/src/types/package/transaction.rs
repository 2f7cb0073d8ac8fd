//! Applies the changes of neighbouring packages in one transaction, and finds out which of them is
//! to blame when that fails.

use foldhash::HashSet;
use rivet_catalog::spec::Package;

use super::database::Database;
use super::manager::{Target, Transaction, manager};
use super::{Change, Step, as_package, index, is_unwanted, lock};
use crate::failure::{Failure, Result};
use crate::host::Host;

struct Member<'a> {
    package: &'a Package<'a>,
    change: &'a Change,
    /// Set for an installation that can go ahead.
    target: Option<Target>,
    failure: Option<Failure>,
}

/// Gives a result for each package, or a failure that is everyone's.
pub(super) fn apply(
    batch: &[(&Package<'_>, Change)],
    host: &mut Host<'_>,
) -> Result<Vec<Result<()>>> {
    let mut members: Vec<_> = batch
        .iter()
        .map(|(package, change)| Member { package, change, target: None, failure: None })
        .collect();
    let manager = manager(host)?;
    let arrives = |member: &Member<'_>| matches!(member.change.step, Some(Step::Install(_)));
    // One broken repository does not hold up what the others offer.
    let unrefreshed = match members.iter().any(arrives).then(|| index::refresh(host)) {
        Some(Err(failure)) if is_hopeless(host) => return Err(failure),
        refreshed => refreshed.and_then(Result::err),
    };
    let leaving = names(&members, |member| is_unwanted(member.package));
    if members.iter().any(|member| member.change.step.is_some()) {
        let repaired = manager.repair(host, &leaving);
        // The transaction may replace the package at fault, and reports what it cannot get past.
        repaired.or_else(|failure| if is_hopeless(host) { Err(failure) } else { Ok(()) })?;
    }
    resolve(&mut members, host)?;

    let in_the_way = names(&members, |Member { package, change, failure, .. }| {
        change.held && failure.is_none() && (change.moves || package.hold == Some(false))
    });
    if !in_the_way.is_empty() {
        manager.hold(host, &in_the_way, false)?;
    }
    let transacted = transact(&mut members, host);
    // Whatever became of the transaction, the holds that made way for it come back.
    restore_holds(&mut members, host)?;
    transacted?;

    let results = members.into_iter().map(|member| match (member.failure, &unrefreshed) {
        // A repository that could not be read is the likelier cause.
        (Some(failure), Some(cause)) if !is_unwanted(member.package) => {
            Err(cause.clone().within(failure.message()))
        }
        (failure, _) => failure.map_or(Ok(()), Err),
    });
    let results: Vec<_> = results.collect();
    if let Some(cause) = unrefreshed.filter(|_| results.iter().all(Result::is_ok)) {
        host.warn(format!("{}; packages came from what it holds", cause.message()));
    }
    Ok(results)
}

/// Finds what to install.
fn resolve(members: &mut [Member<'_>], host: &Host<'_>) -> Result<()> {
    let (arriving, wanted): (Vec<_>, Vec<_>) = members
        .iter_mut()
        .filter_map(|member| match &member.change.step {
            Some(Step::Install(version)) => {
                let wanted = (member.package, version.as_deref());
                Some((member, wanted))
            }
            _ => None,
        })
        .unzip();
    if wanted.is_empty() {
        return Ok(());
    }
    for (member, target) in arriving.into_iter().zip(manager(host)?.resolve(host, &wanted)?) {
        match target {
            Ok(target) => member.target = Some(target),
            Err(failure) => member.failure = Some(failure),
        }
    }
    Ok(())
}

/// Tries all together, then each that is left by itself. Each is judged by what the database then
/// says: a manager can fail over another package, and succeed without doing as it was asked.
fn transact(members: &mut [Member<'_>], host: &mut Host<'_>) -> Result<()> {
    // A repair, or whoever had the lock, may have left nothing to do but an unwanted upgrade.
    let database = Database::of(host)?;
    let mut due: Vec<_> =
        members.iter_mut().filter(|it| it.failure.is_none() && !it.is_done(&database)).collect();
    if due.is_empty() {
        return Ok(());
    }
    let together = attempt(due.iter().map(|member| &**member), host);
    let retry = together.is_err() && due.len() > 1;
    for member in &mut due {
        let mut result = together.clone();
        if retry && !is_hopeless(host) && !member.is_done(&*Database::of(host)?) {
            result = attempt([&**member], host);
        }
        let database = Database::of(host)?;
        if !member.is_done(&database) {
            member.failure = Some(result.err().unwrap_or_else(|| member.unmoved(&database)));
        }
    }
    if let Err(failure) = together
        && due.iter().all(|member| member.failure.is_none())
    {
        host.warn(format!("the packages are as declared, although {}", failure.message()));
    }
    Ok(())
}

fn attempt<'a>(
    members: impl IntoIterator<Item = &'a Member<'a>>,
    host: &mut Host<'_>,
) -> Result<()> {
    let mut transaction = Transaction::default();
    for member in members {
        match member.change.step {
            Some(Step::Remove) => transaction.remove.push(member.package.name),
            Some(Step::Purge) => transaction.purge.push(member.package.name),
            _ => transaction.install.extend(&member.target),
        }
    }
    let manager = manager(host)?;
    let casualties = manager.casualties(host, &transaction)?;
    spare(host, &*Database::of(host)?, &casualties)?;
    host.check_stop()?;
    manager.transact(host, &transaction, !casualties.is_empty())
}

/// Fails if any of `casualties` is not declared absent.
pub(super) fn spare(host: &Host<'_>, database: &Database, casualties: &[String]) -> Result<()> {
    let unwanted: HashSet<_> = (host.catalog().resources().iter())
        .filter(|resource| !resource.noop)
        .filter_map(as_package)
        .filter(is_unwanted)
        .map(|package| database.find(package.name).name.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    let mut innocent: Vec<_> = casualties.iter().map(String::as_str).collect();
    innocent.retain(|name| !unwanted.contains(database.find(name).name.as_str()));
    if innocent.is_empty() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "this would also remove {}; declare what may go with `ensure = \"absent\"`",
        innocent.join(", ")
    )))
}

fn restore_holds(members: &mut [Member<'_>], host: &mut Host<'_>) -> Result<()> {
    let database = Database::of(host)?;
    let is_due = |Member { package, change, failure, .. }: &Member<'_>| {
        let wanted = match failure {
            None => package.hold.unwrap_or(change.held),
            Some(_) => change.held,
        };
        wanted && !database.find(package.name).held
    };
    let due = names(members, is_due);
    if !due.is_empty()
        && let Err(failure) = manager(host)?.hold(host, &due, true)
    {
        for member in members.iter_mut().filter(|member| is_due(member)) {
            member.failure.get_or_insert_with(|| failure.clone().within("cannot set the hold"));
        }
    }
    Ok(())
}

/// Whether there is no point in another command.
fn is_hopeless(host: &Host<'_>) -> bool {
    lock::is_blocked(host) || host.is_stopping()
}

fn names<'a>(members: &[Member<'a>], chosen: impl Fn(&Member<'a>) -> bool) -> Vec<&'a str> {
    members.iter().filter(|member| chosen(member)).map(|member| member.package.name).collect()
}

impl Member<'_> {
    fn is_done(&self, database: &Database) -> bool {
        let name = self.package.name;
        let Some(step) = &self.change.step else { return true };
        let provided = self.target.as_ref().is_some_and(|target| target.may_be_provided)
            && !database.providers(name).is_empty();
        provided || step.is_done(name, database)
    }

    /// The manager reported success, and the database disagrees.
    fn unmoved(&self, database: &Database) -> Failure {
        let (name, entry) = (self.package.name, database.find(self.package.name));
        let found = format!("{} {}", entry.state, entry.versions.join(", "));
        Failure::new(format!("the package manager succeeded, but left {name} {}", found.trim_end()))
    }
}
