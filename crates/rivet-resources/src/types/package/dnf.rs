//! The package manager of Fedora and its relatives: dnf, over rpm.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use rivet_catalog::spec::{Ensure, Package};

use super::database::{Database, Entry, State};
use super::lock;
use super::manager::{Family, Manager, Target, Transaction, output, to_the_end};
use crate::command::Command;
use crate::failure::Result;
use crate::host::{Host, Kind};

/// Where dnf 4's versionlock plugin keeps holds, one `NAME-EPOCH:VERSION-RELEASE.*` a line.
const HOLDS: &str = "/etc/dnf/plugins/versionlock.list";

/// Where dnf 5 keeps them, each with a line `name = "NAME"`.
const HOLDS_5: &str = "/etc/dnf/versionlock.toml";

/// What may follow a package's name, after a dot.
const ARCHITECTURES: [&str; 7] =
    ["noarch", "x86_64", "i686", "aarch64", "ppc64le", "s390x", "riscv64"];

pub(super) struct Dnf;

impl Manager for Dnf {
    fn read(&self, host: &Host<'_>) -> Result<Database> {
        let format = "%{NAME} %{ARCH} %{EVR}[ %{PROVIDENAME}]\n";
        let query = rpm().args([
            "--query",
            "--all",
            "--nodigest",
            "--nosignature",
            "--queryformat",
            format,
        ]);
        let (listing, holds) = (output(host, query.uninterruptible())?, holds(host)?);
        let mut database = Database::new(Family::Dnf);
        for mut words in listing.lines().map(|line| line.split(' ')) {
            let (Some(name), Some(architecture), Some(version)) =
                (words.next(), words.next(), words.next())
            else {
                continue;
            };
            let entry = Entry {
                name: name.to_owned(),
                state: State::Installed,
                versions: vec![version.to_owned()],
                held: holds.contains(name),
            };
            // Most of what is provided is libraries and files, which no `package` can name.
            let provided = words.filter(|provided| !provided.contains(['(', '/']));
            database.add([name.to_owned(), format!("{name}.{architecture}")], &entry, provided);
        }
        Ok(database)
    }

    fn sources(&self) -> &'static [&'static str] {
        &["/etc/yum.repos.d", "/etc/dnf/dnf.conf"]
    }

    fn refresh(&self, host: &mut Host<'_>) -> Result<()> {
        lock::run(host, &dnf().args(["--refresh", "makecache"]))
    }

    /// There, `curl-minimal` is meant to stand in for `curl`, which conflicts with it.
    fn prefers_real_packages(&self) -> bool {
        false
    }

    fn candidates(&self, host: &Host<'_>, names: &[&str]) -> Result<HashMap<String, String>> {
        let query = ["--quiet", "repoquery", "--upgrades", "--latest-limit=1"];
        let format = ["--queryformat", "%{name} %{arch} %{evr}\n"];
        let text = output(host, Command::new("dnf").public().args(query).args(format).args(names))?;
        let mut candidates = HashMap::default();
        for line in text.lines() {
            if let [name, architecture, version] = line.split(' ').collect::<Vec<_>>()[..] {
                candidates.insert(name.to_owned(), version.to_owned());
                candidates.insert(format!("{name}.{architecture}"), version.to_owned());
            }
        }
        Ok(candidates)
    }

    /// dnf takes names, provided names and partial versions as they are, and names what it lacks.
    fn resolve(
        &self,
        _: &Host<'_>,
        wanted: &[(&Package<'_>, Option<&str>)],
    ) -> Result<Vec<Result<Target>>> {
        let target = |(package, version): &(&Package<'_>, Option<&str>)| {
            Ok(Target {
                name: package.name.to_owned(),
                version: version.map(str::to_owned),
                may_be_provided: package.ensure == Ensure::Present && version.is_none(),
            })
        };
        Ok(wanted.iter().map(target).collect())
    }

    /// rpm has no half-way state that blocks a later transaction.
    fn repair(&self, _: &mut Host<'_>, _: &[&str]) -> Result<()> {
        Ok(())
    }

    /// dnf never erases a package to install another unless told to, so only removals count.
    fn casualties(&self, host: &Host<'_>, transaction: &Transaction<'_>) -> Result<Vec<String>> {
        let mut going: Vec<_> = leaving(transaction).map(str::to_owned).collect();
        while !going.is_empty() {
            let test = rpm().args(["--erase", "--test", "--allmatches"]).args(&going);
            let ended = host.query(&test)?;
            if ended.code() == Some(0) {
                break;
            }
            let known = going.len();
            let needers =
                ended.tail.lines().filter_map(|line| line.split_once("is needed by (installed) "));
            for name in needers.filter_map(|(_, needer)| name_of(needer)) {
                if !going.iter().any(|known| known == name) {
                    going.push(name.to_owned());
                }
            }
            if going.len() == known {
                return Err(ended.failure());
            }
        }
        Ok(going)
    }

    fn transact(
        &self,
        host: &mut Host<'_>,
        transaction: &Transaction<'_>,
        removes: bool,
    ) -> Result<()> {
        if removes {
            // By default dnf would also take whatever only these needed.
            let remove = dnf().args(["--setopt=clean_requirements_on_remove=False", "remove"]);
            lock::run(host, &to_the_end(remove.args(leaving(transaction))))?;
        }
        if transaction.install.is_empty() {
            return Ok(());
        }
        let arriving = transaction.install.iter().map(|target| argument(target));
        lock::run(host, &to_the_end(dnf().arg("install").args(arriving)))
    }

    fn hold(&self, host: &mut Host<'_>, names: &[&str], hold: bool) -> Result<()> {
        let verb = if hold { "add" } else { "delete" };
        let names = names.iter().map(|name| split_architecture(name).0);
        lock::run(host, &to_the_end(dnf().args(["versionlock", verb]).args(names)))
    }
}

fn rpm() -> Command {
    Command::new("rpm").public()
}

fn dnf() -> Command {
    // Otherwise it waits for a lock for ever.
    Command::new("dnf").public().args(["--assumeyes", "--setopt=exit_on_lock=True"])
}

/// rpm keeps no configuration of a removed package, so a purge is a removal.
fn leaving<'a>(transaction: &'a Transaction<'_>) -> impl Iterator<Item = &'a str> {
    transaction.remove.iter().chain(&transaction.purge).copied()
}

fn argument(target: &Target) -> String {
    let (name, architecture) = split_architecture(&target.name);
    match &target.version {
        Some(version) => format!("{name}-{version}{architecture}"),
        None => target.name.clone(),
    }
}

/// A declared name without, and then, its `.ARCH`.
fn split_architecture(name: &str) -> (&str, &str) {
    let dot = name.rfind('.').filter(|dot| ARCHITECTURES.contains(&&name[dot + 1..]));
    name.split_at(dot.unwrap_or(name.len()))
}

/// The name in `NAME-VERSION-RELEASE.ARCH`, which may have an epoch before its name or version.
fn name_of(full: &str) -> Option<&str> {
    full.rsplitn(3, '-').nth(2)?.rsplit(':').next()
}

fn holds(host: &Host<'_>) -> Result<HashSet<String>> {
    let read = |path| -> Result<_> {
        let path = Path::new(path);
        let bytes =
            host.look(path, Kind::File)?.map(|found| host.bytes(path, &found)).transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    };
    let (list, toml) = (read(HOLDS)?, read(HOLDS_5)?);
    // A `!` excludes one version, and holds nothing.
    let listed = list
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', '!']))
        .filter_map(name_of);
    let named =
        toml.lines().filter_map(|line| line.trim().strip_prefix("name = \"")?.strip_suffix('"'));
    Ok(listed.chain(named).map(str::to_owned).collect())
}
