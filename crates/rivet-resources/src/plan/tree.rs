//! Plans a whole tree, from a folder of the site or from an archive.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rivet_catalog::Spec;
use rivet_catalog::spec::Ensure;

use super::{Plan, WantedFile};
use crate::failure::Result;
use crate::host::{Access, Content, DIRECTORY_MODE, Host, Kind};

/// One object of a tree.
pub(crate) struct Member<'a> {
    /// Its absolute path.
    pub(crate) path: PathBuf,
    pub(crate) shape: Shape<'a>,
    /// Its mode when it is made.
    pub(crate) mode: u32,
    /// A file keeps exactly that mode afterwards. Otherwise, only whether it is executable.
    pub(crate) exact_mode: bool,
    /// It is a new version, which replaces even a file that other resources edit.
    pub(crate) upgraded: bool,
}

pub(crate) enum Shape<'a> {
    File(Content<'a>),
    Directory,
    Link(&'a Path),
}

impl Plan {
    /// Adds what it takes to have these `members` of `root`, each listed after its directory, and all with
    /// the `owners`. What another resource declares of a member is left to that resource.
    pub(crate) fn tree<'a>(
        &mut self,
        host: &Host<'_>,
        root: &Path,
        members: impl IntoIterator<Item = Member<'a>>,
        owners: Access,
    ) -> Result<()> {
        let declared = Declared::of(host);
        // What will be gone, or new and empty, by the time that the steps here are taken.
        let mut fresh: HashSet<PathBuf> =
            self.steps.iter().filter(|it| it.is_removal()).map(|it| it.path.clone()).collect();
        for Member { path, shape, mode, exact_mode, upgraded } in members {
            host.check_stop()?;
            if declared.takes_over(root, &path) {
                continue;
            }
            let elsewhere = declared.file(&path);
            let kind = match shape {
                Shape::File(_) => Kind::File,
                Shape::Directory => Kind::Directory,
                Shape::Link(_) => Kind::Link,
            };
            let is_fresh =
                fresh.contains(&path) || path.parent().is_some_and(|it| fresh.contains(it));
            let found = if is_fresh { None } else { host.look(&path, kind)? };
            let is_secret = kind == Kind::File && host.is_sensitive();
            let mode = if is_secret { mode & 0o700 } else { mode };
            let old = found.as_ref().filter(|it| kind == Kind::File && it.meta.kind == kind);
            let kept = old.map(|old| match old.meta.mode {
                _ if exact_mode || is_secret => mode,
                old if (old ^ mode) & 0o100 == 0 => old,
                old if mode & 0o100 == 0 => old & !0o111,
                // Whoever may read it may run it.
                old => old | 0o100 | (old & 0o044) >> 2,
            });
            let access = elsewhere.leaves(Access { mode: kept, ..owners });
            match shape {
                Shape::File(content) => {
                    let wanted = WantedFile {
                        access,
                        defaults: Access { mode: Some(mode), ..owners },
                        replace: !elsewhere.edited || upgraded,
                        sensitive: is_secret,
                        ..WantedFile::new(&path, Some(content))
                    };
                    self.file_over(host, &wanted, found.as_ref())?;
                }
                Shape::Link(target) => {
                    self.link_over(host, &path, target, owners, found.as_ref(), true)?;
                }
                Shape::Directory if found.is_some() => {
                    self.directory_over(host, &path, access, found.as_ref())?;
                }
                Shape::Directory => {
                    // The default mode also takes the setgid bit from its parent.
                    let mode = (mode != DIRECTORY_MODE).then_some(mode);
                    self.directory_over(host, &path, Access { mode, ..owners }, None)?;
                    fresh.insert(path);
                }
            }
        }
        Ok(())
    }
}

/// What the catalog's own `file`, `directory`, `link`, `line` and `block` resources say of paths.
pub(crate) struct Declared(HashMap<PathBuf, Declaration>);

/// Which aspects of a path are declared.
#[derive(Clone, Copy, Default)]
pub(crate) struct Declaration {
    /// All of it: its content, its target or its absence.
    whole: bool,
    /// A `file` puts its content back whenever it differs.
    pub(super) rewritten: bool,
    edited: bool,
    pub(super) owner: bool,
    group: bool,
    pub(super) mode: bool,
}

impl Declaration {
    /// The part of `access` that this does not declare.
    pub(crate) fn leaves(self, access: Access) -> Access {
        Access {
            uid: access.uid.filter(|_| !self.owner),
            gid: access.gid.filter(|_| !self.group),
            mode: access.mode.filter(|_| !self.mode),
        }
    }
}

impl Declared {
    pub(crate) fn of(host: &Host<'_>) -> Rc<Self> {
        host.memory(|| {
            let mut paths = HashMap::<PathBuf, Declaration>::default();
            for resource in host.catalog().resources() {
                let (path, whole, edited) = match resource.spec() {
                    Spec::File(file) => {
                        let content = file.content.is_some() || file.source.is_some();
                        (file.path, content || file.ensure == Ensure::Absent, false)
                    }
                    Spec::Directory(it) => (it.path, it.ensure == Ensure::Absent, false),
                    Spec::Link(link) => (link.path, true, false),
                    Spec::Line(line) => (line.path, false, true),
                    Spec::Block(block) => (block.path, false, true),
                    _ => continue,
                };
                let has = |attribute| resource.attributes.named(attribute).is_some();
                let declaration = paths.entry(path.into()).or_default();
                declaration.whole |= whole;
                declaration.rewritten |=
                    matches!(resource.spec(), Spec::File(it) if whole && it.replace);
                declaration.edited |= edited;
                declaration.owner |= has("owner");
                declaration.group |= has("group");
                declaration.mode |= has("mode");
            }
            Self(paths)
        })
    }

    pub(crate) fn mentions(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub(crate) fn file(&self, path: &Path) -> Declaration {
        self.0.get(path).copied().unwrap_or_default()
    }

    /// Whether another resource declares all of `path`, or of a directory between it and `root`.
    fn takes_over(&self, root: &Path, path: &Path) -> bool {
        path.ancestors().take_while(|above| *above != root).any(|above| self.file(above).whole)
    }
}
