//! `ssh_key`: a key in a user's `~/.ssh/authorized_keys`, in the format of sshd(8).

use std::path::PathBuf;

use rivet_catalog::Spec;
use rivet_catalog::spec::{Ensure, SshKey};

use crate::failure::{Failure, Result};
use crate::host::{Access, Account, Host, Kind, Meta};
use crate::plan::{Edit, Files, Plan};

impl Files for SshKey<'_> {
    fn subject(&self) -> &str {
        self.user
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let present = self.ensure != Ensure::Absent;
        if !present && host.find_account(self.user)?.is_none() {
            return Ok(());
        }
        let account = host.account(self.user)?;
        let path = keys_path(&account)?;
        let owned =
            |mode| Access { uid: Some(account.uid), gid: Some(account.gid), mode: Some(mode) };
        let folder = path.parent().expect("it is in .ssh");
        // Root's and empty is how a run leaves it that was killed while making it.
        let is_unmade = match host.look(folder, Kind::Directory)?.map(|found| found.meta) {
            Some(Meta { kind: Kind::Directory, uid: 0, .. }) => host.list(folder)?.is_empty(),
            found => found.is_none(),
        };
        if present && is_unmade {
            if host.look(&account.home, Kind::Directory)?.is_none() {
                let (user, home) = (self.user, account.home.display());
                return Err(Failure::missing(format!("{user}'s home, {home}, does not exist")));
            }
            plan.directory(host, folder, owned(0o700))?;
        }
        let options = self.options.as_ref().map(|options| options.join(","));
        if let Some(options) = &options
            && split_options(&format!("{options} key")).0 != options
        {
            return Err(Failure::new("`options` has an unclosed quote, or a space outside quotes"));
        }
        let sensitive = present && host.is_sensitive();
        plan.edit(host, &Edit { path: &path, create: Some(owned(0o600)), sensitive }, |lines| {
            let mut ours = lines.find(|line| options_of(line, self.key).is_some());
            if present {
                let first = (!ours.is_empty()).then(|| ours.remove(0));
                // Left out, they are left alone: dropping a restriction must be asked for.
                let kept = || Some(options_of(&lines.get(first?), self.key)?.to_owned());
                let options = options.or_else(kept).unwrap_or_default();
                let line = format!("{options} {}", self.key);
                match first {
                    Some(first) => lines.set(first, line.trim_start()),
                    None => lines.push(line.trim_start()),
                }
            }
            lines.remove(&ours);
            Ok(())
        })
    }

    fn claims(&self, host: &Host<'_>) -> Vec<PathBuf> {
        host.account(self.user).and_then(|account| keys_path(&account)).into_iter().collect()
    }
}

/// Adds the removal of those of `account`'s keys that no `ssh_key` of the whole catalog declares.
pub(super) fn purge(host: &Host<'_>, account: &Account, plan: &mut Plan) -> Result<()> {
    let path = keys_path(account)?;
    let mut declared = Vec::new();
    for resource in host.catalog().resources().iter().filter(|it| it.type_name() == "ssh_key") {
        // By home, which two users can share. An absent key is its own resource's to remove.
        if let Spec::SshKey(key) = resource.spec()
            && host.find_account(key.user)?.is_some_and(|user| user.home == account.home)
        {
            declared.push(key.key);
        }
    }
    plan.edit(host, &Edit { path: &path, create: None, sensitive: false }, |lines| {
        let is_declared = |line: &str| declared.iter().any(|key| options_of(line, key).is_some());
        lines.remove(&lines.find(|line| !is_comment(line) && !is_declared(line)));
        Ok(())
    })
}

fn keys_path(account: &Account) -> Result<PathBuf> {
    let path = format!("{}/.ssh/authorized_keys", account.home.display());
    match rivet_catalog::schema::normalize_path(&path) {
        Some(path) if account.home.is_absolute() => Ok(PathBuf::from(&*path)),
        _ => Err(Failure::new(format!("{} has no usable home directory", account.name))),
    }
}

fn is_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// The options on `line`, if it holds the same type and blob as `key`.
fn options_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let is_key =
        |text: &str| text.split_ascii_whitespace().take(2).eq(key.split_ascii_whitespace().take(2));
    if is_comment(line) {
        return None;
    }
    if is_key(line) {
        return Some("");
    }
    let (options, rest) = split_options(line.trim_start());
    is_key(rest).then_some(options)
}

/// Splits at the first blank outside double quotes. As in sshd, `\"` is the only escape.
fn split_options(line: &str) -> (&str, &str) {
    let (mut quoted, mut previous) = (false, ' ');
    for (position, c) in line.char_indices() {
        match c {
            '"' if previous != '\\' => quoted = !quoted,
            ' ' | '\t' if !quoted => return line.split_at(position),
            _ => {}
        }
        previous = c;
    }
    (line, "")
}
