//! Plans one directory, one link or one removal.

use std::path::Path;

use super::{Action, Plan, access_differences, creation, in_the_way};
use crate::Difference;
use crate::failure::{Failure, Result};
use crate::host::{Access, Found, Host, Kind, Meta, mount_point};

impl Plan {
    /// Adds what it takes to have this directory. Says whether it exists already.
    pub(crate) fn directory(
        &mut self,
        host: &Host<'_>,
        path: &Path,
        access: Access,
    ) -> Result<bool> {
        let found = host.look_to_create(path, Kind::Directory)?;
        // With nothing to set through it, a link that may be followed serves as well.
        if found.as_ref().is_some_and(|found| found.meta.kind == Kind::Link)
            && access == Access::default()
            && host.leads_to_directory(path)?
        {
            return Ok(true);
        }
        self.directory_over(host, path, access, found.as_ref())?;
        self.private |= access.mode.is_some_and(|mode| mode & 0o001 == 0);
        Ok(found.is_some())
    }

    pub(super) fn directory_over(
        &mut self,
        host: &Host<'_>,
        path: &Path,
        access: Access,
        found: Option<&Found>,
    ) -> Result<()> {
        match found.map(|found| found.meta) {
            None => {
                host.doubt_if_uncertain("may create it first");
                let differences = creation(host, None, Kind::Directory, access);
                self.push(path, Action::MakeDirectory(access), differences);
            }
            Some(meta @ Meta { kind: Kind::Directory, .. }) => self.set(host, path, meta, access),
            Some(Meta { kind: Kind::Link, .. }) => {
                let advice = "declare the path that it leads to";
                return Err(in_the_way(path, Kind::Link, Kind::Directory, advice));
            }
            Some(meta) => {
                return Err(in_the_way(path, meta.kind, Kind::Directory, "remove it first"));
            }
        }
        Ok(())
    }

    /// Adds what it takes to have this link in place of what was `found`. With `force`, that may
    /// be anything but a directory.
    pub(crate) fn link_over(
        &mut self,
        host: &Host<'_>,
        path: &Path,
        target: &Path,
        access: Access,
        found: Option<&Found>,
        force: bool,
    ) -> Result<()> {
        let replaces = found.map(|found| found.meta);
        let shown = target.to_string_lossy();
        let (access, differences) = match (replaces, found.and_then(Found::target)) {
            (Some(old), Some(old_target)) => {
                // Not as paths, which would take `a/` and `a` for the same.
                let moved = old_target.as_os_str() != target.as_os_str();
                if !moved && (access.onto(old) == old || !old.is_hard_linked()) {
                    self.set(host, path, old, access);
                    return Ok(());
                }
                let mut differences = access_differences(host, Some(&old), access);
                let retarget = || Difference::new("target", old_target.to_string_lossy(), &shown);
                differences.extend(moved.then(retarget));
                let new = access.onto(old);
                // Only root can give a link away, and a link's owner grants nothing.
                let kept = Access { uid: Some(new.uid), gid: Some(new.gid), mode: None };
                (if host.uid() == 0 { kept } else { access }, differences)
            }
            (Some(Meta { kind: Kind::Directory, .. }), _) => {
                return Err(in_the_way(path, Kind::Directory, Kind::Link, "remove it first"));
            }
            (Some(old), _) if !force => {
                return Err(in_the_way(path, old.kind, Kind::Link, "`force = true` replaces it"));
            }
            (Some(old), _) if host.is_mount(path, &old)? => return Err(mount_point(path)),
            _ => {
                host.doubt_if_uncertain("may create it first");
                let mut differences = creation(host, replaces.as_ref(), Kind::Link, access);
                differences.push(Difference::set("target", &shown));
                (access, differences)
            }
        };
        self.push(path, Action::Link { target: target.to_owned(), access, replaces }, differences);
        Ok(())
    }

    fn set(&mut self, host: &Host<'_>, path: &Path, seen: Meta, access: Access) {
        if access.onto(seen) != seen {
            let differences = access_differences(host, Some(&seen), access);
            self.push(path, Action::SetAccess { seen, access }, differences);
        }
    }

    /// Adds what it takes for the `declared` kind of object to be gone from `path`.
    ///
    /// With `force`, a directory need not be empty, and a link may turn out to be a file.
    pub(crate) fn absent(
        &mut self,
        host: &Host<'_>,
        path: &Path,
        declared: Kind,
        force: bool,
    ) -> Result<()> {
        let Some(Found { meta, .. }) = host.look_to_remove(path)? else {
            host.doubt_if_uncertain("may create it first");
            return Ok(());
        };
        match (declared, meta.kind) {
            (Kind::Directory, Kind::Directory) | (Kind::File | Kind::Link, Kind::Link) => {}
            (Kind::File, Kind::File) => {}
            (_, Kind::Directory) => {
                let advice = "declare an absent `directory` to remove it";
                return Err(in_the_way(path, meta.kind, declared, advice));
            }
            (Kind::Link, _) | (Kind::Directory, Kind::Link) if force => {}
            (Kind::Link, _) | (Kind::Directory, Kind::Link) => {
                return Err(in_the_way(path, meta.kind, declared, "`force = true` removes it"));
            }
            _ => return Err(in_the_way(path, meta.kind, declared, "remove it by hand")),
        }
        if host.is_mount(path, &meta)? {
            return Err(mount_point(path));
        }
        if meta.kind == Kind::Directory && !force && !host.list(path)?.is_empty() {
            return Err(Failure::new(format!(
                "{} is not empty, so it was left alone; `force = true` removes it with all it holds",
                path.display()
            )));
        }
        let remove = Action::Remove { kind: meta.kind, recursive: force };
        self.push(path, remove, vec![Difference::new("ensure", "present", "absent")]);
        Ok(())
    }

    /// Adds the removal of something inside the resource's directory.
    pub(crate) fn remove(&mut self, path: &Path, kind: Kind, recursive: bool) {
        self.push(path, Action::Remove { kind, recursive }, vec![Difference::action("remove")]);
    }
}
