//! `mount`: a file system in `/etc/fstab`, and mounted.

mod table;

use std::path::{Path, PathBuf};

use rivet_catalog::spec::{Ensure, Mount};

use self::table::{Entry, Mounted};
use crate::Difference;
use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::{Access, Host, Kind};
use crate::plan::{Edit, Plan};
use crate::resource::{Describe, Resource};

const FSTAB: &str = "/etc/fstab";

pub(crate) struct State {
    /// The mount point, with links resolved.
    point: PathBuf,
    old: Option<Entry>,
    new: Option<Entry>,
    fstab: Plan,
    live: Option<Live>,
}

/// What is mounted there now.
struct Live {
    source: String,
    options: String,
    is_old: bool,
    is_new: bool,
    contradicts_options: bool,
}

pub(crate) struct Change {
    point: PathBuf,
    unmount: bool,
    mount: Option<(Entry, How)>,
    differences: Vec<Difference>,
    fstab: Plan,
}

#[derive(PartialEq, Eq)]
enum How {
    Mount,
    Remount,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        self.differences.iter().cloned().chain(self.fstab.describe()).collect()
    }
}

impl Resource for Mount<'_> {
    type State = State;
    type Change = Change;

    fn subject(&self) -> Option<&str> {
        Some(self.path)
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<State> {
        let path = Path::new(self.path);
        let (mut old, mut new, mut fstab) = (None, None, Plan::default());
        let edit = Edit { path: FSTAB.as_ref(), create: Some(Access::default()), sensitive: false };
        fstab.edit(host, &edit, |lines| {
            let mut ours = lines.find(|line| Entry::parse(line).is_some_and(|it| it.path == path));
            old = ours.first().and_then(|first| Entry::parse(&lines.get(*first)));
            new = (self.ensure != Ensure::Absent).then(|| entry(self, old.as_ref()));
            match &new {
                Some(new) if ours.is_empty() => lines.push(&new.to_line()),
                Some(new) => {
                    let first = ours.remove(0);
                    if old.as_ref() != Some(new) {
                        lines.set(first, &new.to_line());
                    }
                }
                None => {}
            }
            lines.remove(&ours);
            Ok(())
        })?;

        let table = host.cached(Mounted::all)?;
        let on = |point: &Path| table.iter().rfind(|mounted| mounted.is_on(point));
        let mut point = host.real_path(path);
        if on(&point).is_none()
            && host.look(path, Kind::Link)?.is_some_and(|found| found.meta.kind == Kind::Link)
        {
            point = host.directory(path)?.map_or(point, |dir| dir.real.clone());
        }
        let live = on(&point).map(|mounted| Live {
            source: mounted.source.clone(),
            options: mounted.options.clone(),
            is_old: old.as_ref().is_some_and(|old| mounted.is(old)),
            is_new: new.as_ref().is_some_and(|new| mounted.is(new)),
            contradicts_options: new.as_ref().is_some_and(|new| mounted.contradicts(&new.options)),
        });
        Ok(State { point, old, new, fstab, live })
    }

    fn diff(&self, State { point, old, new, fstab, live }: State) -> Result<Option<Change>> {
        let mut change = Change { point, unmount: false, mount: None, differences: vec![], fstab };
        match (self.ensure, new, live) {
            (Ensure::Absent, _, Some(_)) => {
                change.differences.push(Difference::new("ensure", "mounted", "absent"));
                change.unmount = true;
            }
            (Ensure::Mounted, Some(new), None) => {
                change.differences.push(Difference::new("ensure", "unmounted", "mounted"));
                change.mount = Some((new, How::Mount));
            }
            (Ensure::Mounted, Some(new), Some(live)) if live.is_new => {
                let declared = old.map(|old| old.options).filter(|old| *old != new.options);
                if let Some(from) = declared.or(live.contradicts_options.then_some(live.options)) {
                    change.differences.push(Difference::new("options", from, &new.options));
                    change.mount = Some((new, How::Remount));
                }
            }
            (Ensure::Mounted, Some(new), Some(live)) if live.is_old => {
                let from = old.map_or(live.source, |old| old.device);
                change.differences.push(Difference::new("device", from, &new.device));
                change.unmount = true;
                change.mount = Some((new, How::Mount));
            }
            (Ensure::Mounted, _, Some(live)) => {
                return Err(Failure::new(format!(
                    "{} is mounted on {}, and neither {FSTAB} nor this resource says so; unmount \
                     it first",
                    live.source, self.path
                )));
            }
            _ => {}
        }
        // `umount /` does not fail: it makes the root read-only.
        if change.unmount && change.point == Path::new("/") {
            return Err(Failure::new("the root file system is never unmounted"));
        }
        Ok((!change.differences.is_empty() || !change.fstab.is_empty()).then_some(change))
    }

    /// Mounting goes first, so that a line which would fail the next boot is never written.
    fn apply(&self, change: Change, host: &mut Host<'_>) -> Result<()> {
        if change.unmount {
            let umount = Command::new("umount").args(["--no-canonicalize", "--"]);
            host.run(&umount.arg(&change.point))?.success()?;
        }
        if let Some((entry, how)) = &change.mount {
            mount(host, entry, how, &change.point)?;
        }
        change.fstab.apply(host).map_err(|failure| failure.after(change.differences))
    }

    fn foresee(&self, change: &Change, host: &mut Host<'_>) {
        change.fstab.foresee(host);
    }

    /// systemd makes units of the lines of fstab.
    fn changes_units(&self, change: &Change) -> bool {
        !change.fstab.is_empty()
    }

    fn claims(&self, _: &Host<'_>) -> Vec<PathBuf> {
        vec![self.path.into(), FSTAB.into()]
    }
}

/// The declared line. What is not declared stays as it is in the `old` one.
fn entry(mount: &Mount<'_>, old: Option<&Entry>) -> Entry {
    let declared = mount.options.as_ref().map(|options| options.join(","));
    let options = declared.or_else(|| Some(old?.options.clone())).filter(|it| !it.is_empty());
    Entry {
        device: mount.device.unwrap_or_default().to_owned(),
        path: mount.path.into(),
        fstype: mount.fstype.unwrap_or_default().to_owned(),
        options: options.unwrap_or_else(|| "defaults".to_owned()),
        rest: old.map_or("0 0", |old| &old.rest).to_owned(),
    }
}

fn mount(host: &mut Host<'_>, entry: &Entry, how: &How, point: &Path) -> Result<()> {
    let remount = if *how == How::Remount { "remount," } else { "" };
    // With both a source and a target, mount(8) does not read the old line from fstab.
    let mut command = Command::new("mount").args([
        "-t",
        &entry.fstype,
        "-o",
        &format!("{remount}{}", entry.options),
    ]);
    let mut target = point.to_owned();
    let mut held = None;
    if *how == How::Mount {
        let file = host.look(point, Kind::Link)?.filter(|found| found.meta.kind == Kind::File);
        if !(entry.is_bind() && file.is_some_and(|file| !file.exposed)) {
            let dir = held.insert(host.ensure_directory(point)?);
            if let Some(pinned) = dir.pinned_path() {
                command = command.arg("--no-canonicalize");
                target = pinned;
            }
        }
    }
    host.run(&command.args(["--source", &entry.device, "--target"]).arg(target))?.success()?;
    // With `nofail`, mount(8) succeeds without the device.
    if !Mounted::all()?.iter().any(|mounted| mounted.is_on(point)) {
        let (device, point) = (&entry.device, point.display());
        return Err(Failure::new(format!(
            "{device} is still not mounted on {point}; is it there?"
        )));
    }
    Ok(())
}
