//! What a dry run has passed over so far, so that later resources see the host as they would in a
//! real run.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::look::{Body, Found};
use super::walk::{MAX_LINKS, split};
use super::write::DIRECTORY_MODE;
use super::{Access, Content, Host, Kind, Meta};
use crate::failure::Result;

/// The changes that would have been made by now, each under its path as [`Host::ahead`] gives it.
#[derive(Default)]
pub(crate) struct Forecast {
    paths: HashMap<PathBuf, Foreseen>,
    /// Directories that are known to be reached through no link, each with all those above it.
    direct: RefCell<HashSet<OsString>>,
    /// The position of the latest resource that would change anything.
    pub(crate) any: Option<usize>,
    /// That of the latest one whose effects cannot be foreseen, as with a package.
    pub(crate) opaque: Option<usize>,
}

enum Foreseen {
    Removed,
    File(Meta, Rc<Content<'static>>),
    /// A new directory, which holds nothing from the disk.
    Directory(Meta),
    Link(Meta, PathBuf),
    /// What is on disk, with another owner or mode.
    Access(Access),
}

impl Forecast {
    pub(super) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Whether a directory above `path` would be closed to others.
    pub(super) fn closes(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|above| match self.paths.get(above) {
            Some(Foreseen::Directory(Meta { mode, .. }))
            | Some(Foreseen::Access(Access { mode: Some(mode), .. })) => mode & 0o001 == 0,
            _ => false,
        })
    }

    fn is_direct(&self, directory: &Path) -> bool {
        self.direct.borrow().contains(directory.as_os_str()) || split(directory).0 == directory
    }

    fn exists(&self, path: &Path) -> Option<bool> {
        path.ancestors().find_map(|above| match self.paths.get(above)? {
            Foreseen::Access(_) => None,
            Foreseen::Removed => Some(false),
            _ => Some(above == path),
        })
    }
}

impl Host<'_> {
    /// `path` with the links above it followed, as they would be by now. `/lib/x` and `/usr/lib/x`
    /// may be one file.
    pub(super) fn ahead(&self, path: &Path) -> PathBuf {
        let (parent, name) = split(path);
        self.directory_ahead(parent, &mut 0).join(name)
    }

    pub(super) fn directory_ahead(&self, path: &Path, links: &mut usize) -> PathBuf {
        if self.forecast.is_direct(path) {
            return path.to_owned();
        }
        let (parent, name) = split(path);
        let parent = self.directory_ahead(parent, links);
        let path = parent.join(name);
        let target = match self.forecast.paths.get(&path) {
            Some(Foreseen::Link(_, target)) => Some(target.clone()),
            _ if self.forecast.exists(&path).is_some() => None,
            _ => match self.directory(&path) {
                Ok(Some(dir)) if dir.real == path => None,
                Ok(_) => std::fs::read_link(&path).ok(),
                // A link that may not be followed stays in the path, to fail whoever uses it.
                Err(_) => None,
            },
        };
        if target.is_none() && self.forecast.is_direct(&parent) {
            self.forecast.direct.borrow_mut().insert(path.clone().into());
        }
        match target.filter(|_| *links < MAX_LINKS) {
            Some(target) => {
                *links += 1;
                self.directory_ahead(&normalize(&parent.join(target)), links)
            }
            None => path,
        }
    }

    /// As [`Host::ahead`], at no cost when nothing is foreseen.
    pub(super) fn as_foreseen<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        if self.forecast.is_empty() { path.into() } else { self.ahead(path).into() }
    }

    /// Whether something would be at `path`, if that is not for the disk to say.
    pub(super) fn would_exist(&self, path: &Path) -> Option<bool> {
        if self.forecast.is_empty() { None } else { self.forecast.exists(&self.ahead(path)) }
    }

    fn foresee(&mut self, path: &Path, foreseen: Foreseen) {
        let path = self.ahead(path);
        // Only a change to one of them can put a link on the way to any.
        if self.forecast.is_direct(&path) {
            self.forecast.direct.take();
        }
        self.forecast.paths.insert(path, foreseen);
    }

    pub(super) fn look_ahead(&self, path: &Path, expected: Kind) -> Result<Option<Found>> {
        let path = &self.ahead(path);
        if self.forecast.exists(path) == Some(false) {
            return Ok(None);
        }
        let (meta, body) = match self.forecast.paths.get(path) {
            None | Some(Foreseen::Removed) => return self.look_on_disk(path, expected),
            Some(Foreseen::Access(access)) => {
                let found = self.look_on_disk(path, expected)?;
                return Ok(found.map(|found| Found { meta: access.onto(found.meta), ..found }));
            }
            Some(Foreseen::File(meta, content)) => (*meta, Body::Foreseen(content.clone())),
            Some(Foreseen::Directory(meta)) => (*meta, Body::Unread),
            Some(Foreseen::Link(meta, target)) => (*meta, Body::Target(target.clone())),
        };
        Ok(Some(Found { meta, body, exposed: false }))
    }

    /// Records a file that would be written.
    pub(crate) fn foresee_file(&mut self, path: &Path, access: Access, content: &Content<'_>) {
        let asset_size = || Some(self.open_asset(&content.digest()).ok()?.metadata().ok()?.len());
        let size = content.size().or_else(asset_size).unwrap_or_default();
        let meta = Meta { size, ..self.foresee_parents(path, Kind::File, access) };
        let file = Foreseen::File(meta, Rc::new(content.to_owned()));
        self.foresee(path, file);
    }

    /// Records a directory that would be made.
    pub(crate) fn foresee_directory(&mut self, path: &Path, access: Access) {
        let meta = self.foresee_parents(path, Kind::Directory, access);
        self.foresee(path, Foreseen::Directory(meta));
    }

    /// Records a link that would be made.
    pub(crate) fn foresee_link(&mut self, path: &Path, access: Access, target: &Path) {
        let meta = self.foresee_parents(path, Kind::Link, access);
        self.foresee(path, Foreseen::Link(meta, target.to_owned()));
    }

    /// Records an owner or mode that would be set.
    pub(crate) fn foresee_access(&mut self, path: &Path, access: Access) {
        let path = &self.ahead(path);
        match self.forecast.paths.get_mut(path) {
            Some(Foreseen::File(meta, _) | Foreseen::Directory(meta) | Foreseen::Link(meta, _)) => {
                *meta = access.onto(*meta);
            }
            _ => self.foresee(path, Foreseen::Access(access)),
        }
    }

    /// Records an object that would be removed.
    pub(crate) fn foresee_removal(&mut self, path: &Path) {
        self.foresee(path, Foreseen::Removed);
    }

    /// Records the parents that a new object needs, and gives the status that it would have.
    fn foresee_parents(&mut self, path: &Path, kind: Kind, access: Access) -> Meta {
        let path = self.ahead(path);
        let parent = split(&path).0;
        if matches!(self.look(parent, Kind::Directory), Ok(None)) {
            self.foresee_directory(parent, Access::default());
        }
        let parent = self.look(parent, Kind::Directory).ok().flatten().map(|found| found.meta);
        let setgid = parent.filter(|parent| parent.mode & 0o2000 != 0);
        access.onto(Meta {
            kind,
            uid: self.uid,
            gid: setgid.map_or(self.gid, |parent| parent.gid),
            mode: DIRECTORY_MODE | setgid.map_or(0, |_| 0o2000),
            size: 0,
            links: 1,
            id: (0, 0),
            modified: (0, 0),
        })
    }
}

/// Resolves `.` and `..` in an absolute path by name.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == std::path::Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}
