//! `user`: a local user, changed through the shadow tools.

mod password;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rivet_catalog::spec::{Ensure, User};

use super::ssh_key;
use crate::Difference;
use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::{Account, Host};
use crate::plan::Plan;
use crate::resource::{Describe, Resource};

/// A user as it is, and the declared groups as they resolve.
#[derive(Default)]
pub(crate) struct State {
    account: Option<Account>,
    /// The name of its primary group.
    group: String,
    /// The other groups that it is in.
    groups: BTreeMap<u32, String>,
    /// Its field of `/etc/shadow`, if anything is declared of that.
    password: Option<String>,
    wanted_gid: Option<u32>,
    wanted_groups: BTreeMap<u32, String>,
    /// A group has its name already.
    has_namesake: bool,
    keys: Plan,
    /// Why its keys cannot be purged. The user can bring that about, so it holds up nothing else.
    keys_failure: Option<Failure>,
}

#[derive(Default)]
pub(crate) struct Change {
    differences: Vec<Difference>,
    commands: Vec<Command>,
    keys: Plan,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        self.differences.iter().cloned().chain(self.keys.describe()).collect()
    }
}

impl Resource for User<'_> {
    type State = State;
    type Change = Change;

    fn subject(&self) -> Option<&str> {
        Some(self.name)
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<State> {
        let accounts = host.accounts()?;
        let mut state =
            State { account: accounts.local_user(self.name).cloned(), ..State::default() };
        if state.account.is_none() && accounts.user(self.name)?.is_some() {
            return Err(not_local("user", self.name));
        }
        if state.account.is_none() {
            host.doubt_if_uncertain("may create it first");
        }
        if self.ensure == Ensure::Absent {
            return Ok(state);
        }
        state.wanted_gid = self.group.map(|group| host.group_id(group)).transpose()?;
        state.has_namesake = accounts.local_group(self.name).is_some();
        let primary = state.wanted_gid.or(state.account.as_ref().map(|account| account.gid));
        // A new user gets a group of its own name, which does not exist before it does.
        let is_own = |name: &str| primary.is_none() && name == self.name;
        for &name in self.groups.iter().flatten().filter(|name| !is_own(name)) {
            let gid = host.group_id(name)?;
            if Some(gid) != primary {
                if accounts.local_group(name).is_none() && accounts.gid(name)?.is_some() {
                    return Err(not_local("group", name));
                }
                state.wanted_groups.insert(gid, name.to_owned());
            }
        }
        let has_password = self.password_hash.is_some() || self.locked.is_some();
        let Some(account) = &state.account else {
            state.password = has_password.then(|| password::UNSET.to_owned());
            return Ok(state);
        };
        state.group = host.group_name(account.gid);
        state.groups = (accounts.groups.iter())
            .filter(|it| Some(it.gid) != primary && it.members.iter().any(|it| it == self.name))
            .map(|group| (group.gid, group.name.clone()))
            .collect();
        state.password = has_password.then(|| password::read(host, self.name)).transpose()?;
        if self.purge_ssh_keys {
            state.keys_failure = ssh_key::purge(host, account, &mut state.keys).err();
        }
        Ok(state)
    }

    fn diff(&self, state: State) -> Result<Option<Change>> {
        let mut change = Change::default();
        match (self.ensure, &state.account) {
            (Ensure::Absent, None) => {}
            (Ensure::Absent, Some(Account { uid: 0, name, .. })) if name == "root" => {
                return Err(Failure::new("root is never removed"));
            }
            (Ensure::Absent, Some(_)) => {
                change.differences.push(Difference::new("ensure", "present", "absent"));
                change.commands.push(shadow_tool("userdel").args(["--", self.name]));
            }
            _ => diff_account(self, &state, &mut change),
        }
        if let Some(field) = &state.password {
            password::diff(self, field, &mut change);
        }
        if let Some(failure) = state.keys_failure.filter(|_| change.commands.is_empty()) {
            return Err(failure);
        }
        change.keys = state.keys;
        Ok((!change.commands.is_empty() || !change.keys.is_empty()).then_some(change))
    }

    fn apply(&self, change: Change, host: &mut Host<'_>) -> Result<()> {
        if change.commands.is_empty() {
            return change.keys.apply(host);
        }
        for command in &change.commands {
            host.run(command)?.success()?;
        }
        if !self.purge_ssh_keys || self.ensure == Ensure::Absent {
            return Ok(());
        }
        // Planned anew: the file's owner or place may have changed, and a new home can hold keys.
        let mut keys = Plan::default();
        let planned = ssh_key::purge(host, &host.account(self.name)?, &mut keys);
        planned.and_then(|()| keys.apply(host)).map_err(|failure| failure.after(change.differences))
    }

    fn foresee(&self, change: &Change, host: &mut Host<'_>) {
        change.keys.foresee(host);
    }

    /// An absent user's home too, since it is kept.
    fn claims(&self, host: &Host<'_>) -> Vec<PathBuf> {
        let current = host.find_account(self.name).ok().flatten().map(|account| account.home);
        current
            .into_iter()
            .chain(self.home.map(PathBuf::from))
            .filter(|it| it.is_absolute())
            .collect()
    }
}

/// Adds the one `useradd` or `usermod` that the fields of `/etc/passwd` and the groups need.
fn diff_account(user: &User<'_>, state: &State, change: &mut Change) {
    let old = state.account.as_ref();
    let mut flags = Vec::new();
    if old.is_none() {
        change.differences.push(Difference::new("ensure", "absent", "present"));
        let home = user.create_home.unwrap_or(!user.system);
        flags.push(if home { "--create-home" } else { "--no-create-home" }.to_owned());
        flags.extend(user.system.then(|| "--system".to_owned()));
        if user.group.is_none() {
            // `useradd` refuses to make a user's group that exists.
            let own =
                if state.has_namesake { &format!("--gid={}", user.name) } else { "--user-group" };
            flags.push(own.to_owned());
        }
    }
    let mut set = |attribute, flag: &str, from: Option<String>, to: Option<String>| {
        if let Some(to) = to.filter(|to| Some(to) != from.as_ref()) {
            flags.extend([flag.to_owned(), to.clone()]);
            change.differences.push(Difference { from, ..Difference::set(attribute, to) });
        }
    };
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let group = user.group.filter(|_| state.wanted_gid != old.map(|old| old.gid));
    let home = user.home.filter(|home| old.is_none_or(|old| old.home != Path::new(home)));
    set("uid", "-u", old.map(|old| old.uid.to_string()), user.uid.map(|uid| uid.to_string()));
    set("group", "-g", old.map(|_| state.group.clone()), group.map(Into::into));
    set("home", "-d", old.map(|old| text(&old.home)), home.map(Into::into));
    set("shell", "-s", old.map(|old| text(&old.shell)), user.shell.map(Into::into));
    set("comment", "-c", old.map(|old| old.comment.clone()), user.comment.map(Into::into));

    let mut groups = state.wanted_groups.clone();
    if !user.exact_groups {
        groups.extend(state.groups.clone());
    }
    if !groups.keys().eq(state.groups.keys()) {
        let list = |groups: &BTreeMap<u32, String>| {
            let mut names: Vec<_> = groups.values().map(String::as_str).collect();
            names.sort_unstable();
            names.join(",")
        };
        let show = |groups| format!("[{}]", list(groups));
        let from = old.map(|_| show(&state.groups));
        change.differences.push(Difference { from, ..Difference::set("groups", show(&groups)) });
        if old.is_some() && !user.exact_groups {
            flags.extend(["--append".to_owned(), "-G".to_owned(), list(&state.wanted_groups)]);
        } else {
            flags.extend(["-G".to_owned(), list(&groups)]);
        }
    }
    if !flags.is_empty() {
        let tool = shadow_tool(if old.is_none() { "useradd" } else { "usermod" });
        change.commands.push(tool.args(flags).args(["--", user.name]));
    }
}

/// Each rewrites several files, so it is left to finish. None is given a secret.
pub(super) fn shadow_tool(name: &str) -> Command {
    Command::new(name).uninterruptible().public()
}

pub(super) fn not_local(kind: &str, name: &str) -> Failure {
    Failure::new(format!(
        "the {kind} {name} is not local: it comes from a name service such as LDAP, and must be \
         changed there"
    ))
}
