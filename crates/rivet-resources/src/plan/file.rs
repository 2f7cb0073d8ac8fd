//! Plans one regular file.

use std::io::Read;
use std::path::Path;

use super::{Action, Plan, access_differences, creation, in_the_way};
use crate::Difference;
use crate::failure::{Failure, Result};
use crate::host::{
    Access, Content, Expect, FILE_MODE, Found, Host, Kind, Meta, NewFile, mount_point,
};
use crate::text::{MAX_DIFFED_BYTES, unified_diff};

/// What is left of the default mode of a new file with sensitive content.
const SENSITIVE_BITS: u32 = 0o700;

/// A file as it should be.
pub(crate) struct WantedFile<'a> {
    pub(crate) path: &'a Path,
    /// With `None`, an existing file keeps its bytes and a new one is empty.
    pub(crate) content: Option<Content<'a>>,
    /// What is declared.
    pub(crate) access: Access,
    /// What a new file gets where nothing is declared.
    pub(crate) defaults: Access,
    /// Whether an existing file gets the content too.
    pub(crate) replace: bool,
    /// The content was made from the file's own.
    pub(crate) edited: bool,
    /// The content must not go where others can read it, unless a declared mode says so.
    pub(crate) sensitive: bool,
    pub(crate) validate: &'a [&'a str],
}

impl<'a> WantedFile<'a> {
    /// A file with this content, and nothing else declared.
    pub(crate) fn new(path: &'a Path, content: Option<Content<'a>>) -> Self {
        Self {
            path,
            content,
            access: Access::default(),
            defaults: Access::default(),
            replace: true,
            edited: false,
            sensitive: false,
            validate: &[],
        }
    }

    /// The content, if it takes the place of whatever is there.
    fn replacement(&self) -> Option<&Content<'a>> {
        self.content.as_ref().filter(|_| self.replace)
    }

    fn new_file(&self, access: Access, replaces: Option<Meta>, found: Option<Meta>) -> NewFile {
        let independent = self.replacement().is_some() && !self.edited;
        NewFile {
            access,
            replaces,
            modified: None,
            expect: if independent { Expect::Anything } else { Expect::Unchanged(found) },
            validate: self.validate.iter().map(|word| (*word).to_owned()).collect(),
        }
    }
}

impl Plan {
    /// Adds what it takes to have this file.
    pub(crate) fn file(&mut self, host: &Host<'_>, wanted: &WantedFile<'_>) -> Result<()> {
        self.file_over(host, wanted, host.look_to_create(wanted.path, Kind::File)?.as_ref())
    }

    /// As [`Plan::file`], when it is known what is there.
    pub(crate) fn file_over(
        &mut self,
        host: &Host<'_>,
        wanted: &WantedFile<'_>,
        found: Option<&Found>,
    ) -> Result<()> {
        let replaces_whole = wanted.replacement().is_some() && !wanted.edited;
        match found.map(|found| (found, found.meta.kind)) {
            Some((found, Kind::File)) => return self.update_file(host, wanted, found),
            None => self.create_file(host, wanted, None),
            Some((found, Kind::Link)) if replaces_whole => {
                self.create_file(host, wanted, Some(found.meta));
            }
            Some((_, Kind::Link)) => {
                let advice = "declare the path that it leads to";
                return Err(in_the_way(wanted.path, Kind::Link, Kind::File, advice));
            }
            Some((_, kind)) => {
                return Err(in_the_way(wanted.path, kind, Kind::File, "remove it first"));
            }
        }
        Ok(())
    }

    /// A file that takes nothing from the `old` object.
    fn create_file(&mut self, host: &Host<'_>, wanted: &WantedFile<'_>, old: Option<Meta>) {
        if wanted.replacement().is_none() || wanted.edited {
            host.doubt_if_uncertain("may create it first");
        }
        let (declared, defaults) = (wanted.access, wanted.defaults);
        let limit = if wanted.sensitive { SENSITIVE_BITS } else { 0o7777 };
        let mode = declared.mode.unwrap_or(defaults.mode.unwrap_or(FILE_MODE) & limit);
        let access = Access {
            uid: declared.uid.or(defaults.uid),
            gid: declared.gid.or(defaults.gid),
            mode: Some(mode),
        };
        let mut differences = creation(host, old.as_ref(), Kind::File, access);
        if let Some(content) = &wanted.content {
            differences.push(self.content_difference(host, wanted.path, None, content, mode));
        }
        let content = wanted.content.as_ref().map(Content::to_owned);
        let content = content.unwrap_or(Content::Bytes(Vec::new().into()));
        let write = Action::Write(wanted.new_file(access, None, old), Some(content));
        self.push(wanted.path, write, differences);
    }

    fn update_file(
        &mut self,
        host: &Host<'_>,
        wanted: &WantedFile<'_>,
        found: &Found,
    ) -> Result<()> {
        let (path, old) = (wanted.path, found.meta);
        let new_content = match wanted.replacement() {
            Some(content) if !host.holds(path, found, content)? => Some(content),
            _ => None,
        };
        let new = kept(host, &old, wanted.access);
        if new_content.is_none() && new == old {
            return Ok(());
        }
        let access = Access { uid: Some(new.uid), gid: Some(new.gid), mode: Some(new.mode) };
        let mut differences = access_differences(host, Some(&old), access);
        if new_content.is_none() && !old.is_hard_linked() {
            self.push(path, Action::SetAccess { seen: old, access }, differences);
            return Ok(());
        }
        if old.is_hard_linked() && found.exposed {
            // It may be any file on this file system, put here to borrow its bytes or its mode.
            if wanted.edited || wanted.replacement().is_none() {
                return Err(Failure::new(format!(
                    "{} has other hard links, in a directory that another user can write to, so \
                     it was left alone",
                    path.display()
                )));
            }
            self.create_file(host, wanted, Some(old));
            return Ok(());
        }
        if host.is_mount(path, &old)? {
            return Err(mount_point(path).within("cannot replace the file atomically"));
        }
        if let Some(content) = new_content {
            if wanted.sensitive {
                check_secrecy(host, wanted, &old)?;
            }
            differences.push(self.content_difference(host, path, Some(found), content, new.mode));
        }
        // Even for a mode alone, a file with other names is replaced, so that they keep theirs.
        let new_file = wanted.new_file(access, Some(old), Some(old));
        let content = wanted.replacement().map(Content::to_owned);
        self.push(path, Action::Write(new_file, content), differences);
        Ok(())
    }

    fn content_difference(
        &self,
        host: &Host<'_>,
        path: &Path,
        old: Option<&Found>,
        new: &Content<'_>,
        mode: u32,
    ) -> Difference {
        let diff = || {
            let mut new_bytes = Vec::new();
            host.open(new).ok()?.take(MAX_DIFFED_BYTES + 1).read_to_end(&mut new_bytes).ok()?;
            let old_size = old.map_or(0, |old| old.meta.size);
            if old_size.max(new_bytes.len() as u64) > MAX_DIFFED_BYTES {
                return None;
            }
            let old_bytes = old.map_or(Ok(Vec::new()), |old| host.bytes(path, old)).ok()?;
            unified_diff(&old_bytes, &new_bytes)
        };
        let size = |bytes: u64| format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" });
        Difference {
            from: old.map(|old| size(old.meta.size)),
            diff: diff(),
            private: self.private
                || mode & 0o004 == 0
                || old.is_some_and(|old| !old.meta.is_world_readable())
                || host.is_private(path),
            ..Difference::set("content", new.size().map_or_else(|| new.digest().to_string(), size))
        }
    }
}

/// The status of a file that keeps all that is not `declared`.
fn kept(host: &Host<'_>, old: &Meta, declared: Access) -> Meta {
    let mut new = declared.onto(*old);
    // Or a user could plant a setuid program, and wait for it to be handed to root.
    if declared.mode.is_none() && !host.trusts(old.uid) {
        new.mode &= !(if new.uid == old.uid { 0 } else { 0o4000 });
        new.mode &= !(if new.gid == old.gid { 0 } else { 0o2000 });
    }
    new
}

/// Refuses to put sensitive content into a file that nothing declares open to its readers.
fn check_secrecy(host: &Host<'_>, wanted: &WantedFile<'_>, old: &Meta) -> Result<()> {
    let path = wanted.path.display();
    let declared = super::Declared::of(host).file(wanted.path);
    if old.is_world_readable() && wanted.access.mode.is_none() && !declared.mode {
        return Err(Failure::new(format!(
            "every user can read {path} (mode {:04o}), so sensitive content was not put in it; \
             declare the file's `mode`",
            old.mode
        )));
    }
    let parent = host.directory(wanted.path.parent().unwrap_or(wanted.path))?;
    let anyone_could_make_it = parent.is_some_and(|parent| parent.meta.mode & 0o002 != 0);
    if anyone_could_make_it
        && !host.trusts(old.uid)
        && wanted.access.uid.is_none()
        && !declared.owner
    {
        return Err(Failure::new(format!(
            "{path} belongs to {}, in a directory where anyone can create it, so sensitive \
             content was not put in it; declare the file's `owner`",
            host.user_name(old.uid)
        )));
    }
    Ok(())
}
