//! `group`: a local group, changed through the shadow tools.

use rivet_catalog::spec::{Ensure, Group};

use super::user::{not_local, shadow_tool};
use crate::Difference;
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::resource::{Describe, Resource};

pub(crate) enum Change {
    Add { gid: Option<u32> },
    Renumber { from: u32, to: u32 },
    Remove,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        match self {
            Self::Add { gid } => [Difference::new("ensure", "absent", "present")]
                .into_iter()
                .chain(gid.map(|gid| Difference::set("gid", gid)))
                .collect(),
            Self::Renumber { from, to } => vec![Difference::new("gid", from, to)],
            Self::Remove => vec![Difference::new("ensure", "present", "absent")],
        }
    }
}

impl Resource for Group<'_> {
    /// Its number, if it exists.
    type State = Option<u32>;
    type Change = Change;

    fn subject(&self) -> Option<&str> {
        Some(self.name)
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<Option<u32>> {
        let accounts = host.accounts()?;
        let local = accounts.local_group(self.name).map(|group| group.gid);
        if local.is_none() && accounts.gid(self.name)?.is_some() {
            return Err(not_local("group", self.name));
        }
        if local.is_none() {
            host.doubt_if_uncertain("may create it first");
        }
        Ok(local)
    }

    fn diff(&self, gid: Option<u32>) -> Result<Option<Change>> {
        Ok(match (self.ensure, gid) {
            (Ensure::Absent, Some(0)) => return Err(Failure::new("group 0 is never removed")),
            (Ensure::Absent, found) => found.map(|_| Change::Remove),
            (_, None) => Some(Change::Add { gid: self.gid }),
            (_, Some(from)) => {
                self.gid.filter(|to| *to != from).map(|to| Change::Renumber { from, to })
            }
        })
    }

    fn apply(&self, change: Change, host: &mut Host<'_>) -> Result<()> {
        let gid = self.gid.map(|gid| format!("--gid={gid}"));
        let command = match change {
            Change::Add { .. } => {
                shadow_tool("groupadd").args(gid).args(self.system.then_some("--system"))
            }
            Change::Renumber { .. } => shadow_tool("groupmod").args(gid),
            Change::Remove => shadow_tool("groupdel"),
        };
        host.run(&command.args(["--", self.name]))?.success().map(drop)
    }
}
