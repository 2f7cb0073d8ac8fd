//! `archive`: the members of a tar or zip file, kept in a directory.
//!
//! An archive is a tree like any other: each run compares every file with the list of its members.
//! That one rule repairs drift, finishes an extraction that was cut short, and goes back to an
//! older version.

mod format;
mod listing;
mod record;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rivet_catalog::spec::{Archive, Ensure};
use rivet_catalog::{Asset, Digest};

use self::record::{Entry, Item, Name, Record};
use crate::Difference;
use crate::failure::Result;
use crate::host::{Access, Content, Host, Kind};
use crate::plan::{Declared, Member, Plan, Shape, Step};
use crate::resource::{Describe, Resource};

pub(crate) struct Extraction {
    /// The archive that was recorded before.
    previous: Option<(Digest, u32)>,
    /// The record to keep while the steps are taken.
    record: Record,
    is_recorded: bool,
    /// The members, after whatever old ones are in their way.
    members: Plan,
    /// The other old members, which go last.
    cleanup: Plan,
}

impl Describe for Extraction {
    fn describe(&self) -> Vec<Difference> {
        let name = |source: Option<(Digest, u32)>| source.map(|(digest, _)| digest.short());
        let mut differences = match (name(self.previous), name(self.record.source)) {
            (_, None) => vec![Difference::new("ensure", "present", "absent")],
            _ if self.is_recorded => self.members.describe(),
            (from, Some(to)) => {
                let files = self.members.steps().iter().filter_map(Step::content).count();
                let files = format!("{files} file{}", if files == 1 { "" } else { "s" });
                let source = Difference { from, ..Difference::set("source", to) };
                vec![source, Difference::set("extract", files)]
            }
        };
        differences.extend(self.cleanup.describe());
        differences
    }
}

impl Resource for Archive<'_> {
    type State = Extraction;
    type Change = Extraction;

    const ONLY_FILES: bool = true;

    fn subject(&self) -> Option<&str> {
        Some(self.path)
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<Extraction> {
        let root = Path::new(self.path);
        let digest = self.source.filter(|_| self.ensure != Ensure::Absent).and_then(Asset::digest);
        let source = digest.map(|digest| (digest, self.strip_components));
        let mut record = Record::load(host, self.path)?;
        let previous = std::mem::replace(&mut record.source, source);
        if previous != source {
            let scan = |digest| listing::scan(host, &digest, self.strip_components as usize);
            let entries = digest.map(scan).transpose()?.unwrap_or_default();
            record.former.append(&mut std::mem::replace(&mut record.entries, entries));
        }
        let is_recorded = previous == source && record.former.is_empty();
        let (mut members, mut cleanup) = (Plan::default(), Plan::default());
        if !is_recorded {
            remove_former(host, root, &record, &mut members, &mut cleanup)?;
        }
        if source.is_some() {
            let owners = host.access(self.owner, self.group, None)?;
            extract(host, root, owners, &mut record, &mut members)?;
        }
        Ok(Extraction { previous, record, is_recorded, members, cleanup })
    }

    fn diff(&self, extraction: Extraction) -> Result<Option<Extraction>> {
        Ok((!extraction.is_recorded || !extraction.members.is_empty()).then_some(extraction))
    }

    fn apply(&self, extraction: Extraction, host: &mut Host<'_>) -> Result<()> {
        let Extraction { mut record, members, cleanup, .. } = extraction;
        // Only an extraction adds a record, so a run with nothing to do need not look.
        record::sweep(host);
        // First, so that whatever an interrupted run leaves is known to be the archive's.
        record.save(host, self.path)?;
        let mut writes = HashMap::default();
        for step in members.steps() {
            host.check_stop()?;
            if step.content().is_some() {
                writes.insert(&*step.path, step);
            } else {
                step.apply(host)?;
            }
        }
        write_files(host, self.path.as_ref(), &record, &writes)?;
        cleanup.apply(host)?;
        host.commit_own()?;
        if !record.former.is_empty() {
            record.former.clear();
            let current: HashSet<_> = record.entries.iter().map(|entry| &entry.path.0).collect();
            let is_root = |name: &Name| record.source.is_some() && *name == Name::default();
            record.made.retain(|name| current.contains(&name.0) || is_root(name));
            record.save(host, self.path)?;
        }
        Ok(())
    }

    fn foresee(&self, extraction: &Extraction, host: &mut Host<'_>) {
        extraction.members.foresee(host);
        extraction.cleanup.foresee(host);
    }

    fn changes_units(&self, extraction: &Extraction) -> bool {
        extraction.members.changes_units() || extraction.cleanup.changes_units()
    }

    fn claims(&self, host: &Host<'_>) -> Vec<PathBuf> {
        // The members too, for a purge of the destination itself.
        let root = Path::new(self.path);
        let digest = self.source.and_then(Asset::digest);
        let Record { source, mut entries, .. } = Record::load(host, self.path).unwrap_or_default();
        if let Some(digest) = digest.filter(|it| source != Some((*it, self.strip_components))) {
            let strip = self.strip_components as usize;
            entries.extend(listing::scan(host, &digest, strip).unwrap_or_default());
        }
        entries.iter().map(|entry| root.join(&entry.path.0)).chain([root.into()]).collect()
    }
}

/// Plans the record's entries. A directory that extraction did not make keeps its owner and mode.
fn extract(
    host: &Host<'_>,
    root: &Path,
    owners: Access,
    record: &mut Record,
    plan: &mut Plan,
) -> Result<()> {
    if host.look(root, Kind::Directory)?.is_none() {
        record.made.insert(Name::default());
    }
    let is_own = record.made.contains(&Name::default());
    let root_owners = Declared::of(host).file(root).leaves(owners);
    plan.directory(host, root, if is_own { root_owners } else { Access::default() })?;

    let former: HashSet<_> =
        record.former.iter().map(|it| (&it.path.0, it.item.digest())).collect();
    let upgrading = !former.is_empty();
    let mut members = Vec::with_capacity(record.entries.len());
    for Entry { path: name, item } in &record.entries {
        let path = root.join(&name.0);
        let (shape, mode) = match *item {
            Item::File { mode, size, digest, .. } => {
                (Shape::File(Content::Member { digest, size }), mode)
            }
            Item::Link { ref target } => (Shape::Link(&target.0), 0),
            Item::Directory { mode } => {
                let found = host.look(&path, Kind::Directory).ok().flatten();
                if found.is_none_or(|found| found.meta.kind != Kind::Directory) {
                    record.made.insert(name.clone());
                } else if !record.made.contains(name) {
                    continue;
                }
                (Shape::Directory, mode)
            }
        };
        let upgraded = upgrading && !former.contains(&(&name.0, item.digest()));
        members.push(Member { path, shape, mode, exact_mode: true, upgraded });
    }
    plan.tree(host, root, members, owners)
}

/// Plans the removal of what only earlier archives held: in `first` if a new member needs its
/// place, and otherwise in `last`. What anyone has changed or added to since stays.
fn remove_former(
    host: &Host<'_>,
    root: &Path,
    record: &Record,
    first: &mut Plan,
    last: &mut Plan,
) -> Result<()> {
    let current: HashMap<_, _> =
        record.entries.iter().map(|it| (&*it.path.0, it.item.kind())).collect();
    let destination = Item::Directory { mode: 0 };
    let mut stale = BTreeMap::<&Path, Vec<&Item>>::new();
    if record.source.is_none() {
        stale.insert(Path::new(""), vec![&destination]);
    }
    for Entry { path: Name(name), item } in &record.former {
        if current.get(&**name) != Some(&item.kind()) {
            stale.entry(name).or_default().push(item);
        }
    }
    let declared = Declared::of(host);
    let mut removed = HashSet::default();
    for (name, items) in stale.into_iter().rev() {
        let path: PathBuf = root.components().chain(name.components()).collect();
        if declared.mentions(&path) {
            continue;
        }
        let Ok(Some(found)) = host.look(&path, Kind::File) else { continue };
        let mut is_ours = false;
        for item in items.into_iter().filter(|item| item.kind() == found.meta.kind) {
            is_ours |= match *item {
                Item::File { digest, size, .. } => {
                    host.holds(&path, &found, &Content::Member { digest, size })?
                }
                Item::Link { ref target } => found.target() == Some(&target.0),
                Item::Directory { .. } => {
                    record.made.contains(&Name(name.to_owned()))
                        && host.list(&path)?.iter().all(|it| removed.contains(&path.join(it)))
                }
            };
        }
        if is_ours && !host.is_mount(&path, &found.meta)? {
            let is_taken = |above| current.get(above).is_some_and(|kind| *kind != Kind::Directory);
            let in_the_way = current.contains_key(name) || name.ancestors().any(is_taken);
            if in_the_way { &mut *first } else { &mut *last }.remove(&path, found.meta.kind, false);
            removed.insert(path);
        } else if found.meta.kind != Kind::Directory && !current.contains_key(name) {
            host.note(format!("left {}, which has changed since it was extracted", path.display()));
        }
    }
    Ok(())
}

/// Streams the archive once, into the `steps` that write its files.
fn write_files(
    host: &mut Host<'_>,
    root: &Path,
    record: &Record,
    steps: &HashMap<&Path, &Step>,
) -> Result<()> {
    let Some((source, _)) = record.source.filter(|_| !steps.is_empty()) else { return Ok(()) };
    let mut wanted = HashMap::<_, Vec<_>>::default();
    for Entry { path, item } in &record.entries {
        if let (Item::File { position, .. }, Some(step)) = (item, steps.get(&*root.join(&path.0))) {
            wanted.entry(*position).or_default().push(*step);
        }
    }
    let mut copies = Vec::new();
    let mut written = 0;
    format::each_member(host.open_asset(&source)?, &mut |position, header, bytes| {
        let Some((step, others)) = wanted.get(&position).and_then(|it| it.split_first()) else {
            return host.check_stop();
        };
        if written % 500 == 0 {
            host.progress(&format!("extracted {written} of {} files", steps.len()));
        }
        written += 1;
        copies.extend(others.iter().map(|other| (*other, *step, header.modified)));
        step.write_from(host, bytes, header.modified)
    })?;
    // A hard link becomes a copy, so that each path can be checked and replaced by itself.
    for (copy, original, modified) in copies {
        copy.write_from(host, &mut host.open_file(&original.path)?, modified)?;
    }
    Ok(())
}
