//! Turns the names of users and groups into numbers, and back.
//!
//! The local files are read first and directly, so that no name cache can hide an account that was
//! just made. Any other name goes to the system's name service.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use nix::errno::Errno;
use nix::unistd::{Gid, Group, Uid, User};

use super::{Access, Host};
use crate::failure::{Doing, Failure, Result};

/// In a preview, accounts that do not exist yet are numbered from here.
const FIRST_PENDING_ID: u32 = 0xffff_0000;

/// A user.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) comment: String,
    pub(crate) home: PathBuf,
    pub(crate) shell: PathBuf,
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self {
            name: user.name,
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
            comment: user.gecos.to_string_lossy().into_owned(),
            home: user.dir,
            shell: user.shell,
        }
    }
}

/// A line of `/etc/group`.
#[derive(Clone, Debug)]
pub(crate) struct LocalGroup {
    pub(crate) name: String,
    pub(crate) gid: u32,
    pub(crate) members: Vec<String>,
}

/// The local users and groups, and what the name service has said of others.
#[derive(Default)]
pub(crate) struct Accounts {
    pub(crate) users: Vec<Account>,
    pub(crate) groups: Vec<LocalGroup>,
    user_positions: HashMap<String, usize>,
    group_positions: HashMap<String, usize>,
    remote_users: RefCell<HashMap<String, Option<Account>>>,
    remote_groups: RefCell<HashMap<String, Option<u32>>>,
}

impl Accounts {
    fn load() -> Result<Self> {
        let mut accounts = Self::default();
        for line in read_database("/etc/passwd")?.lines() {
            if let [name, _, uid, gid, comment, home, shell] = fields(line)[..]
                && let (Ok(uid), Ok(gid)) = (uid.parse(), gid.parse())
            {
                accounts.user_positions.entry(name.into()).or_insert(accounts.users.len());
                let (name, comment) = (name.into(), comment.into());
                let (home, shell) = (home.into(), shell.into());
                accounts.users.push(Account { name, uid, gid, comment, home, shell });
            }
        }
        for line in read_database("/etc/group")?.lines() {
            if let [name, _, gid, members] = fields(line)[..]
                && let Ok(gid) = gid.parse()
            {
                accounts.group_positions.entry(name.into()).or_insert(accounts.groups.len());
                let members = members.split_terminator(',').map(str::to_owned).collect();
                accounts.groups.push(LocalGroup { name: name.into(), gid, members });
            }
        }
        Ok(accounts)
    }

    pub(crate) fn local_user(&self, name: &str) -> Option<&Account> {
        self.user_positions.get(name).map(|position| &self.users[*position])
    }

    pub(crate) fn local_group(&self, name: &str) -> Option<&LocalGroup> {
        self.group_positions.get(name).map(|position| &self.groups[*position])
    }

    /// The user with this name, local or not.
    pub(crate) fn user(&self, name: &str) -> Result<Option<Account>> {
        match self.local_user(name) {
            Some(user) => Ok(Some(user.clone())),
            None => ask(&self.remote_users, name, || Ok(User::from_name(name)?.map(Account::from))),
        }
    }

    /// The number of the group with this name, local or not.
    pub(crate) fn gid(&self, name: &str) -> Result<Option<u32>> {
        let remote = || Ok(Group::from_name(name)?.map(|group| group.gid.as_raw()));
        match self.local_group(name) {
            Some(group) => Ok(Some(group.gid)),
            None => ask(&self.remote_groups, name, remote),
        }
    }
}

fn fields(line: &str) -> Vec<&str> {
    line.split(':').collect()
}

/// A minimal container may have no such file.
fn read_database(path: &str) -> Result<String> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => Ok(String::from_utf8_lossy(&read.doing("read", Path::new(path))?).into_owned()),
    }
}

fn ask<T: Clone>(
    answers: &RefCell<HashMap<String, Option<T>>>,
    name: &str,
    service: impl FnOnce() -> nix::Result<Option<T>>,
) -> Result<Option<T>> {
    if let Some(answer) = answers.borrow().get(name) {
        return Ok(answer.clone());
    }
    let answer = match service() {
        // getpwnam(3) lists these as ways of saying "not found".
        Err(Errno::ENOENT | Errno::ESRCH | Errno::EBADF | Errno::EPERM) => None,
        answer => {
            answer.map_err(|error| Failure::new(format!("cannot look up {name}: {error}")))?
        }
    };
    answers.borrow_mut().insert(name.to_owned(), answer.clone());
    Ok(answer)
}

/// The names behind the numbers from [`FIRST_PENDING_ID`].
#[derive(Default)]
struct Pending(RefCell<Vec<String>>);

fn number(name: &str) -> Option<u32> {
    name.parse().ok().filter(|id| *id != u32::MAX)
}

impl Host<'_> {
    pub(crate) fn accounts(&self) -> Result<Rc<Accounts>> {
        self.cached(Accounts::load)
    }

    /// The user with this name or number, if there is one.
    pub(crate) fn find_account(&self, user: &str) -> Result<Option<Account>> {
        match number(user) {
            Some(uid) => self.account_by_id(uid),
            None => self.accounts()?.user(user),
        }
    }

    /// The user with this name or number.
    pub(crate) fn account(&self, user: &str) -> Result<Account> {
        self.find_account(user)?.ok_or_else(|| Failure::missing(format!("there is no user {user}")))
    }

    pub(crate) fn account_by_id(&self, uid: u32) -> Result<Option<Account>> {
        let local = self.accounts()?.users.iter().find(|user| user.uid == uid).cloned();
        Ok(local.or_else(|| User::from_uid(Uid::from_raw(uid)).ok()?.map(Account::from)))
    }

    /// Resolves a declared owner, group and mode.
    pub(crate) fn access(
        &self,
        owner: Option<&str>,
        group: Option<&str>,
        mode: Option<rivet_catalog::spec::Mode>,
    ) -> Result<Access> {
        let uid = |name| self.id("user", name, |all| Ok(all.user(name)?.map(|user| user.uid)));
        Ok(Access {
            uid: owner.map(uid).transpose()?,
            gid: group.map(|name| self.group_id(name)).transpose()?,
            mode: mode.map(|mode| mode.0),
        })
    }

    /// The number of the group with this name or number.
    pub(crate) fn group_id(&self, group: &str) -> Result<u32> {
        self.id("group", group, |all| all.gid(group))
    }

    fn id(
        &self,
        kind: &str,
        name: &str,
        find: impl Fn(&Accounts) -> Result<Option<u32>>,
    ) -> Result<u32> {
        if let Some(id) = number(name) {
            return Ok(id);
        }
        if let Some(id) = find(&*self.accounts()?)? {
            return Ok(id);
        }
        // A staged edit of the account files may be what adds it.
        self.commit();
        if let Some(id) = find(&*self.accounts()?)? {
            return Ok(id);
        }
        if !self.is_uncertain() {
            return Err(Failure::new(format!("there is no {kind} {name}")));
        }
        self.doubt(format!("the {kind} {name} does not exist yet"));
        let pending = self.memory(Pending::default);
        let mut names = pending.0.borrow_mut();
        let position = names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.to_owned());
            names.len() - 1
        });
        Ok(FIRST_PENDING_ID + position as u32)
    }

    /// A user's name for a report, or else the number.
    pub(crate) fn user_name(&self, uid: u32) -> String {
        let known = || Some(self.account_by_id(uid).ok()??.name);
        self.pending_name(uid).or_else(known).unwrap_or_else(|| uid.to_string())
    }

    /// A group's name for a report, or else the number.
    pub(crate) fn group_name(&self, gid: u32) -> String {
        let local = || {
            let accounts = self.accounts().ok()?;
            accounts.groups.iter().find(|group| group.gid == gid).map(|group| group.name.clone())
        };
        let remote = || Some(Group::from_gid(Gid::from_raw(gid)).ok()??.name);
        self.pending_name(gid).or_else(local).or_else(remote).unwrap_or_else(|| gid.to_string())
    }

    fn pending_name(&self, id: u32) -> Option<String> {
        let position = id.checked_sub(FIRST_PENDING_ID)? as usize;
        let pending = self.memory(Pending::default);
        pending.0.borrow().get(position).map(|name| format!("{name} (pending)"))
    }
}
