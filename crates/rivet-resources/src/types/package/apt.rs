//! Debian's package manager: apt, over dpkg.

use std::path::Path;

use foldhash::HashMap;
use rivet_catalog::spec::Package;

use super::database::{Database, Entry, State, names_version};
use super::manager::{Family, Manager, Target, Transaction, output, to_the_end};
use super::{accept_providers, lock};
use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::Host;

/// dpkg's journal, which is empty unless dpkg is at work or was cut short.
const JOURNAL: &str = "/var/lib/dpkg/updates";

/// A configuration file that was edited, or was there first, stays as it is.
const KEEP_CONFFILES: [&str; 2] = ["--force-confdef", "--force-confold"];

/// Nothing may ask a question, and needrestart may not restart services that no one declared.
const UNATTENDED: [(&str, &str); 5] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
    ("NEEDRESTART_SUSPEND", "1"),
];

/// Without this, apt reads a name that it does not know as a regular expression.
const NO_REGEX: &str = "-oAPT::Cmd::Pattern-Only=true";

pub(super) struct Apt;

impl Manager for Apt {
    fn read(&self, host: &Host<'_>) -> Result<Database> {
        // The pattern brings in packages that are held but not installed.
        let format =
            "--showformat=${Package}\t${Architecture}\t${Status}\t${Version}\t${Provides}\n";
        let listing =
            output(host, program("dpkg-query").args(["--show", format, "*"]).uninterruptible())?;
        if host.memory(|| Warned(was_interrupted(host).into())).0.take() {
            host.warn(
                "dpkg is at work or was interrupted; `dpkg --configure -a` repairs that".into(),
            );
        }
        Ok(parse_database(&listing))
    }

    fn sources(&self) -> &'static [&'static str] {
        &[
            "/etc/apt/sources.list",
            "/etc/apt/sources.list.d",
            "/etc/apt/keyrings",
            "/etc/apt/trusted.gpg.d",
        ]
    }

    fn refresh(&self, host: &mut Host<'_>) -> Result<()> {
        // Otherwise a repository that cannot be reached is only a warning.
        lock::run(host, &apt_get().args(["-oAPT::Update::Error-Mode=any", "update"]))
    }

    fn prefers_real_packages(&self) -> bool {
        true
    }

    fn candidates(&self, host: &Host<'_>, names: &[&str]) -> Result<HashMap<String, String>> {
        let offers = Offers::of(host, names)?;
        let candidate =
            |name: &&str| Some((name.to_string(), offers.find(name)?.candidate.clone()?));
        Ok(names.iter().filter_map(candidate).collect())
    }

    fn resolve(
        &self,
        host: &Host<'_>,
        wanted: &[(&Package<'_>, Option<&str>)],
    ) -> Result<Vec<Result<Target>>> {
        let names: Vec<_> = wanted.iter().map(|(package, _)| package.name).collect();
        let offers = Offers::of(host, &names)?;
        Ok(wanted.iter().map(|(package, version)| offers.target(host, package, *version)).collect())
    }

    fn repair(&self, host: &mut Host<'_>, leaving: &[&str]) -> Result<()> {
        // apt refuses to do anything else until this is done.
        if was_interrupted(host) {
            let configure = program("dpkg").args(KEEP_CONFFILES).args(["--configure", "--pending"]);
            let configured = lock::run(host, &to_the_end(configure));
            if lock::is_blocked(host) {
                return configured;
            }
        }
        let database = Database::of(host)?;
        let is_leaving = |name| leaving.iter().any(|leaver| database.find(leaver).name == name);
        if database.unfinished().next().is_none() || database.unfinished().any(is_leaving) {
            return Ok(());
        }
        // What was unpacked may still lack its dependencies.
        lock::run(host, &to_the_end(apt_get().args(["--fix-broken", "--no-remove", "install"])))
    }

    fn casualties(&self, host: &Host<'_>, transaction: &Transaction<'_>) -> Result<Vec<String>> {
        let simulation = install(transaction).arg("--simulate");
        let ended = host.query(&simulation.capture())?;
        let text = String::from_utf8_lossy(&ended.stdout).into_owned();
        if ended.code() != Some(0) {
            // apt explains unmet dependencies on standard output.
            let unmet = text.split_once("unmet dependencies:").map(|(_, unmet)| unmet);
            let unmet = unmet.map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "));
            return Err(ended
                .failure()
                .within(&unmet.unwrap_or_else(|| "apt finds no way".into())));
        }
        let removed = text
            .lines()
            .filter_map(|line| line.strip_prefix("Remv ").or(line.strip_prefix("Purg ")));
        Ok(removed.filter_map(|rest| rest.split(' ').next()).map(str::to_owned).collect())
    }

    fn transact(
        &self,
        host: &mut Host<'_>,
        transaction: &Transaction<'_>,
        removes: bool,
    ) -> Result<()> {
        let command = install(transaction).args((!removes).then_some("--no-remove"));
        lock::run(host, &to_the_end(command))?;
        if transaction.purge.is_empty() {
            return Ok(());
        }
        // apt's own `--purge` would also take the configuration of those that are only removed.
        lock::run(host, &to_the_end(program("dpkg").arg("--purge").args(&transaction.purge)))
    }

    fn hold(&self, host: &mut Host<'_>, names: &[&str], hold: bool) -> Result<()> {
        let verb = if hold { "hold" } else { "unhold" };
        lock::run(host, &to_the_end(program("apt-mark").args([NO_REGEX, verb]).args(names)))
    }
}

/// Whether the operator has yet to be told of an interruption that the run began with.
struct Warned(std::cell::Cell<bool>);

fn was_interrupted(host: &Host<'_>) -> bool {
    let is_record =
        |name: &std::ffi::OsString| name.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    host.list(Path::new(JOURNAL)).is_ok_and(|names| names.iter().any(is_record))
}

fn program(name: &str) -> Command {
    let command = Command::new(name).public();
    UNATTENDED.iter().fold(command, |command, (name, value)| command.env(name, value))
}

fn apt_get() -> Command {
    let keep = KEEP_CONFFILES.map(|option| format!("-oDPkg::Options::={option}"));
    program("apt-get").args(["-qy", NO_REGEX, "-oAPT::Get::AutomaticRemove=false"]).args(keep)
}

/// One command for installations and removals, so that one package can take another's place.
fn install(transaction: &Transaction<'_>) -> Command {
    let arriving = transaction.install.iter().map(|Target { name, version, .. }| match version {
        Some(version) => format!("{name}={version}"),
        None => name.clone(),
    });
    let leaving =
        transaction.remove.iter().chain(&transaction.purge).map(|name| format!("{name}-"));
    let pinned = transaction.install.iter().any(|target| target.version.is_some());
    apt_get()
        .args(pinned.then_some("--allow-downgrades"))
        .arg("install")
        .args(arriving)
        .args(leaving)
}

fn parse_database(listing: &str) -> Database {
    let rows = listing
        .lines()
        .filter_map(|line| <[&str; 5]>::try_from(line.split('\t').collect::<Vec<_>>()).ok());
    let rows: Vec<_> = rows.collect();
    let native = rows.iter().find(|[name, ..]| *name == "dpkg").map_or("", |row| row[1]);
    let mut database = Database::new(Family::Apt);
    for [name, architecture, status, version, provides] in rows {
        // dpkg-query(1): the selection, an error flag, and the state.
        let held = status.starts_with("hold ");
        let state = match status.rsplit(' ').next().unwrap_or_default() {
            "not-installed" if !held => continue,
            "not-installed" => State::Absent,
            "config-files" => State::Residue,
            "installed" => State::Installed,
            other => State::Unfinished(other.to_owned()),
        };
        let is_native = [native, "all", ""].contains(&architecture);
        let qualified = format!("{name}:{}", if is_native { native } else { architecture });
        let names: Vec<_> =
            is_native.then(|| name.to_owned()).into_iter().chain([qualified]).collect();
        let entry =
            Entry { name: names[0].clone(), state, versions: vec![version.to_owned()], held };
        let provided =
            provides.split(',').filter_map(|provided| provided.split_whitespace().next());
        database.add(names, &entry, provided.filter(|_| is_native));
    }
    database
}

/// What `apt-cache policy` says of some names. It leaves out those that it has never heard of.
struct Offers(HashMap<String, Offer>);

#[derive(Default)]
struct Offer {
    candidate: Option<String>,
    /// Newest first.
    versions: Vec<String>,
}

impl Offers {
    fn of(host: &Host<'_>, names: &[&str]) -> Result<Self> {
        let text = output(host, program("apt-cache").args([NO_REGEX, "policy"]).args(names))?;
        let mut offers: Vec<(String, Offer)> = Vec::new();
        for line in text.lines() {
            if let Some(name) = line.strip_suffix(':').filter(|name| !name.starts_with(' ')) {
                offers.push((name.to_owned(), Offer::default()));
            } else if let Some((_, offer)) = offers.last_mut() {
                let row = line.strip_prefix("     ").or(line.strip_prefix(" *** "));
                if let Some(candidate) = line.strip_prefix("  Candidate: ") {
                    offer.candidate = (candidate != "(none)").then(|| candidate.to_owned());
                } else if let Some(row) = row.filter(|row| !row.starts_with(' ')) {
                    offer.versions.extend(row.split(' ').next().map(str::to_owned));
                }
            }
        }
        Ok(Self(offers.into_iter().collect()))
    }

    /// apt leaves the host's own architecture out of its answers.
    fn find(&self, name: &str) -> Option<&Offer> {
        self.0.get(name).or_else(|| self.0.get(name.split_once(':')?.0))
    }

    fn target(
        &self,
        host: &Host<'_>,
        package: &Package<'_>,
        version: Option<&str>,
    ) -> Result<Target> {
        let name = package.name;
        let Some(offer) = self.find(name) else {
            let foreign = self.0.keys().find(|known| known.split(':').next() == Some(name));
            let advice =
                foreign.map(|foreign| format!("; declare it as {foreign}")).unwrap_or_default();
            return Err(Failure::new(format!("no repository has a package named {name}{advice}")));
        };
        let target =
            |name: &str, version| Target { name: name.to_owned(), version, may_be_provided: false };
        if let Some(declared) = version.filter(|_| !offer.versions.is_empty()) {
            let full =
                offer.versions.iter().find(|full| names_version(Family::Apt, declared, full));
            return full.map(|full| target(name, Some(full.clone()))).ok_or_else(|| {
                let versions = offer.versions.join(", ");
                Failure::new(format!("no repository has {name} {declared}; there is {versions}"))
            });
        }
        if offer.candidate.is_some() {
            return Ok(target(name, None));
        }
        match &providers(host, name)?[..] {
            [] => Err(Failure::new(format!("no repository has a version of {name} to install"))),
            providers @ [only] => accept_providers(package, providers)
                .map(|()| Target { may_be_provided: true, ..target(only, None) }),
            providers => Err(Failure::new(format!(
                "{name} is a virtual package; declare one of those that provide it: {}",
                providers.join(", ")
            ))),
        }
    }
}

/// The packages of the index that provide `name`, for the host's own architecture.
fn providers(host: &Host<'_>, name: &str) -> Result<Vec<String>> {
    let text = output(host, program("apt-cache").args([NO_REGEX, "showpkg", name]))?;
    let rows = text.split_once("Reverse Provides:").map_or("", |(_, rows)| rows).lines();
    let names = rows.filter_map(|row| row.split_whitespace().next()).filter(|it| !it.contains(':'));
    let names: std::collections::BTreeSet<_> = names.map(str::to_owned).collect();
    Ok(names.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_means_the_native_architecture() {
        let database = parse_database(
            "dpkg\tamd64\tinstall ok installed\t1.21\t\n\
             libz\ti386\thold ok installed\t1:1.2\tlibz1 (= 1.2)\n\
             tzdata\tall\tinstall ok installed\t2025b\ttzdata-bookworm, zones (= 1)\n",
        );
        assert!(!database.find("libz").is_present());
        assert!(database.find("libz:i386").held);
        assert!(database.providers("libz1").is_empty());
        assert_eq!(database.find("tzdata:amd64").name, "tzdata");
        assert_eq!(database.providers("zones"), ["tzdata"]);
    }
}
