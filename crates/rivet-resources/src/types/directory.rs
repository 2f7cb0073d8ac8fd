//! `directory`: a directory, which may be filled from the site and purged of all else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rivet_catalog::spec::{Directory, Ensure};
use rivet_catalog::{Asset, FolderEntry};

use crate::failure::Result;
use crate::host::{Access, Content, DIRECTORY_MODE, FILE_MODE, Host, Kind};
use crate::plan::{Files, Member, Plan, Shape, in_the_way};

impl Files for Directory<'_> {
    fn subject(&self) -> &str {
        self.path
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let path = Path::new(self.path);
        if self.ensure == Ensure::Absent {
            return plan.absent(host, path, Kind::Directory, self.force);
        }
        let access = host.access(self.owner, self.group, self.mode)?;
        let exists = plan.directory(host, path, access)?;
        if self.purge
            && host.look(path, Kind::Directory)?.is_some_and(|it| it.meta.kind == Kind::Link)
        {
            let advice = "declare the path that it leads to";
            return Err(in_the_way(path, Kind::Link, Kind::Directory, advice));
        }
        if self.source.is_some() {
            plan.tree(host, path, members(path, entries(self)), Access { mode: None, ..access })?;
        }
        if self.purge && exists {
            plan.purge(host, path)?;
        }
        Ok(())
    }

    fn claims(&self, _: &Host<'_>) -> Vec<PathBuf> {
        let root = Path::new(self.path);
        entries(self).iter().map(|entry| root.join(&entry.path)).chain([root.into()]).collect()
    }
}

fn entries<'a>(directory: &Directory<'a>) -> &'a [FolderEntry] {
    match directory.source {
        Some(Asset::Folder(entries)) => entries,
        _ => &[],
    }
}

/// A folder's files, each after the directories that it needs.
fn members<'a>(root: &Path, entries: &'a [FolderEntry]) -> impl Iterator<Item = Member<'a>> {
    let mut tree = BTreeMap::new();
    for entry in entries {
        let path = Path::new(&entry.path);
        tree.extend(path.ancestors().skip(1).map(|directory| (directory, None)));
        tree.insert(path, Some(entry));
    }
    tree.remove(Path::new(""));
    tree.into_iter().map(move |(path, entry)| {
        let (shape, mode) = match entry {
            None => (Shape::Directory, DIRECTORY_MODE),
            Some(FolderEntry { blob, executable, .. }) => {
                let content = Content::Asset { digest: blob.digest, size: Some(blob.size) };
                (Shape::File(content), FILE_MODE | if *executable { 0o111 } else { 0 })
            }
        };
        Member { path: root.join(path), shape, mode, exact_mode: false, upgraded: false }
    })
}
