//! The steps that bring files, directories and links to a wanted state.
//!
//! Comparing a file is reading it, so for these types observing the host yields the plan itself.
//! What a dry run shows and what a real run does are then the same list.

mod edit;
mod file;
mod node;
mod purge;
mod tree;

use std::io::Read;
use std::path::{Path, PathBuf};

pub(crate) use self::edit::{Edit, Lines};
pub(crate) use self::file::WantedFile;
pub(crate) use self::tree::{Declared, Member, Shape};
use crate::Difference;
use crate::engine::is_unit_path;
use crate::failure::{Failure, Result};
use crate::host::{Access, Content, Host, Kind, Meta, NewFile};
use crate::resource::{Describe, Resource};

/// A resource type that comes down to files, directories and links.
pub(crate) trait Files {
    /// Its path or name, for reports.
    fn subject(&self) -> &str;

    /// Adds the steps that the host needs, if any.
    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()>;

    /// The paths that it manages, which no purge may remove.
    fn claims(&self, _host: &Host<'_>) -> Vec<PathBuf> {
        vec![self.subject().into()]
    }
}

impl<T: Files> Resource for T {
    type State = Plan;
    type Change = Plan;

    const ONLY_FILES: bool = true;

    fn subject(&self) -> Option<&str> {
        Some(Files::subject(self))
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<Plan> {
        let mut plan = Plan::default();
        self.plan(host, &mut plan)?;
        Ok(plan.about(Files::subject(self).as_ref()))
    }

    fn diff(&self, plan: Plan) -> Result<Option<Plan>> {
        Ok((!plan.is_empty()).then_some(plan))
    }

    fn apply(&self, plan: Plan, host: &mut Host<'_>) -> Result<()> {
        plan.apply(host)
    }

    fn foresee(&self, plan: &Plan, host: &mut Host<'_>) {
        plan.foresee(host);
    }

    fn changes_units(&self, plan: &Plan) -> bool {
        plan.changes_units()
    }

    fn claims(&self, host: &Host<'_>) -> Vec<PathBuf> {
        Files::claims(self, host)
    }
}

/// Steps, in the order in which they are taken.
#[derive(Default)]
pub(crate) struct Plan {
    steps: Vec<Step>,
    /// The path that the report names already.
    subject: PathBuf,
    /// It puts its files where others cannot reach them.
    private: bool,
}

/// One change to one path.
pub(crate) struct Step {
    pub(crate) path: PathBuf,
    action: Action,
    differences: Vec<Difference>,
}

enum Action {
    /// With no content, the file is replaced by a copy of itself.
    Write(NewFile, Option<Content<'static>>),
    MakeDirectory(Access),
    Link {
        target: PathBuf,
        access: Access,
        replaces: Option<Meta>,
    },
    SetAccess {
        seen: Meta,
        access: Access,
    },
    Remove {
        kind: Kind,
        recursive: bool,
    },
}

impl Plan {
    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Leaves `subject` out of its differences, since the report names that already.
    pub(crate) fn about(mut self, subject: &Path) -> Self {
        if !self.is_empty() {
            self.subject = subject.to_owned();
        }
        self
    }

    pub(crate) fn changes_units(&self) -> bool {
        self.steps.iter().any(|step| is_unit_path(&step.path))
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    fn push(&mut self, path: &Path, action: Action, differences: Vec<Difference>) {
        self.steps.push(Step { path: path.to_owned(), action, differences });
    }

    /// Takes the steps. A removal that fails does not hold up the other steps.
    pub(crate) fn apply(self, host: &mut Host<'_>) -> Result<()> {
        let (mut done, mut left) = (Vec::new(), Vec::new());
        for step in &self.steps {
            match host.check_stop().and_then(|()| step.apply(host)) {
                // What is only staged is dropped if a later step fails.
                Ok(()) if matches!(step.action, Action::Write(..) | Action::Link { .. }) => {}
                Ok(()) => done.push(step),
                Err(failure) if step.is_removal() && !host.is_stopping() => left.push(failure),
                Err(failure) => return Err(failure.after(self.differences(done))),
            }
        }
        Failure::of_leftovers(&left).map_err(|failure| failure.after(self.differences(done)))
    }

    /// Records what the steps would leave, for the rest of a dry run to see.
    pub(crate) fn foresee(&self, host: &mut Host<'_>) {
        for Step { path, action, .. } in &self.steps {
            match action {
                Action::Write(new, Some(content)) => host.foresee_file(path, new.access, content),
                Action::Write(NewFile { access, .. }, None) | Action::SetAccess { access, .. } => {
                    host.foresee_access(path, *access);
                }
                Action::MakeDirectory(access) => host.foresee_directory(path, *access),
                Action::Link { target, access, .. } => host.foresee_link(path, *access, target),
                Action::Remove { .. } => host.foresee_removal(path),
            }
        }
    }

    fn differences<'s>(&self, steps: impl IntoIterator<Item = &'s Step>) -> Vec<Difference> {
        let mut all = Vec::new();
        for Step { path, differences, .. } in steps {
            let place = |it: Difference| if *path == self.subject { it } else { it.at(path) };
            all.extend(differences.iter().cloned().map(place));
        }
        all
    }
}

impl Describe for Plan {
    fn describe(&self) -> Vec<Difference> {
        self.differences(&self.steps)
    }
}

impl Step {
    pub(crate) fn is_removal(&self) -> bool {
        matches!(self.action, Action::Remove { .. })
    }

    /// The content, if it writes a file.
    pub(crate) fn content(&self) -> Option<&Content<'static>> {
        match &self.action {
            Action::Write(_, content) => content.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn apply(&self, host: &mut Host<'_>) -> Result<()> {
        let path = &self.path;
        match &self.action {
            Action::Write(_, Some(content)) => {
                self.write_from(host, &mut host.open(content)?, None)
            }
            Action::Write(_, None) => self.write_from(host, &mut host.open_file(path)?, None),
            Action::MakeDirectory(access) => host.make_directory(path, *access).map(drop),
            Action::Link { target, access, replaces } => {
                host.write_link(path, target, *access, *replaces)
            }
            Action::SetAccess { seen, access } => host.set_access(path, seen, *access),
            Action::Remove { kind, recursive } => host.remove(path, *kind, *recursive),
        }
    }

    /// Takes the step, with its content, if it has any, read from `source` and dated `modified`.
    pub(crate) fn write_from(
        &self,
        host: &mut Host<'_>,
        source: &mut dyn Read,
        modified: Option<u64>,
    ) -> Result<()> {
        match &self.action {
            Action::Write(new, content) => {
                let new = NewFile { modified, ..new.clone() };
                host.write_file(
                    &self.path,
                    &new,
                    source,
                    content.as_ref().and_then(Content::checksum),
                )
            }
            _ => self.apply(host),
        }
    }
}

/// Something of another kind is where a `wanted` is declared.
pub(crate) fn in_the_way(path: &Path, found: Kind, wanted: Kind, advice: &str) -> Failure {
    let path = path.display();
    Failure::new(format!("{path} is a {found}, not a {wanted}, so it was left alone; {advice}"))
}

/// How an owner, group and mode differ from those of `old`, or from nothing.
fn access_differences(host: &Host<'_>, old: Option<&Meta>, new: Access) -> Vec<Difference> {
    let differ = |attribute, old: Option<u32>, new: Option<u32>, show: &dyn Fn(u32) -> String| {
        let new = new.filter(|new| Some(*new) != old)?;
        Some(Difference { from: old.map(show), ..Difference::set(attribute, show(new)) })
    };
    let owner = differ("owner", old.map(|old| old.uid), new.uid, &|uid| host.user_name(uid));
    let group = differ("group", old.map(|old| old.gid), new.gid, &|gid| host.group_name(gid));
    let mode = differ("mode", old.map(|old| old.mode), new.mode, &|mode| format!("{mode:04o}"));
    [owner, group, mode].into_iter().flatten().collect()
}

/// The differences of an object of this `kind` that takes the place of `old`, or of nothing.
fn creation(host: &Host<'_>, old: Option<&Meta>, kind: Kind, access: Access) -> Vec<Difference> {
    let ensure = match old {
        Some(old) => Difference::new("ensure", old.kind, kind),
        None => Difference::new("ensure", "absent", "present"),
    };
    std::iter::once(ensure).chain(access_differences(host, None, access)).collect()
}
