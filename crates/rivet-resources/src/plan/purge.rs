//! Plans the removal of what is in a directory and not in the catalog.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashSet;

use super::Plan;
use crate::failure::Result;
use crate::host::{Host, Kind, MAX_DEPTH, Meta};
use crate::types;

impl Plan {
    /// Adds the removal of everything under `path` that no resource claims.
    pub(crate) fn purge(&mut self, host: &Host<'_>, path: &Path) -> Result<()> {
        host.doubt_if_uncertain("may add to it first");
        self.purge_under(host, path)
    }

    fn purge_under(&mut self, host: &Host<'_>, directory: &Path) -> Result<()> {
        let names = host.list(directory)?;
        if names.is_empty() {
            return Ok(());
        }
        let claims = Claims::of(host);
        for name in names {
            let path = directory.join(name);
            let real = host.real_path(&path);
            if claims.paths.contains(&real) {
                continue;
            }
            let Some(found) = host.look(&path, Kind::Link)? else { continue };
            if !claims.parents.contains(&real) {
                let mut strays = Vec::new();
                survey(host, path, &found.meta, 0, &mut strays)?;
                strays.iter().for_each(|(path, kind)| self.remove(path, *kind, true));
            } else if found.meta.kind == Kind::Directory && !is_mount(host, &path, &found.meta)? {
                self.purge_under(host, &path)?;
            }
        }
        Ok(())
    }
}

fn is_mount(host: &Host<'_>, path: &Path, meta: &Meta) -> Result<bool> {
    let is_mount = host.is_mount(path, meta)?;
    if is_mount {
        host.note(format!("left {}, which is a mount point", path.display()));
    }
    Ok(is_mount)
}

/// Adds `path` to `strays` or, if it holds a mount point, all in it that does not. Says whether it
/// can go whole.
fn survey(
    host: &Host<'_>,
    path: PathBuf,
    meta: &Meta,
    depth: usize,
    strays: &mut Vec<(PathBuf, Kind)>,
) -> Result<bool> {
    host.check_stop()?;
    if is_mount(host, &path, meta)? {
        return Ok(false);
    }
    let before = strays.len();
    let mut whole = true;
    if meta.kind == Kind::Directory && depth < MAX_DEPTH {
        // What cannot be read cannot be removed either, and the removal will say so.
        for name in host.list(&path).unwrap_or_default() {
            let inner = path.join(name);
            if let Ok(Some(found)) = host.look(&inner, Kind::Link) {
                whole &= survey(host, inner, &found.meta, depth + 1, strays)?;
            }
        }
    }
    if whole {
        strays.truncate(before);
        strays.push((path, meta.kind));
    }
    Ok(whole)
}

/// What the whole catalog manages, by real path: `/lib/x` and `/usr/lib/x` may be one file.
#[derive(Default)]
struct Claims {
    layout: u64,
    paths: HashSet<PathBuf>,
    /// The directories and links on the way to those.
    parents: HashSet<PathBuf>,
}

impl Claims {
    fn of(host: &Host<'_>) -> Rc<Self> {
        let latest = host.memory(RefCell::<Option<Rc<Self>>>::default);
        let mut latest = latest.borrow_mut();
        latest.take_if(|claims| claims.layout != host.layout());
        latest.get_or_insert_with(|| Rc::new(Self::gather(host))).clone()
    }

    fn gather(host: &Host<'_>) -> Self {
        let mut claims = Self { layout: host.layout(), ..Self::default() };
        let declared = host.catalog().resources().iter().flat_map(|it| types::claims(it, host));
        let mut seen = HashSet::default();
        for path in declared.chain(std::path::absolute(host.state_dir())) {
            let real = host.real_path(&path);
            for parent in [&path, &real].into_iter().flat_map(|path| path.ancestors().skip(1)) {
                if !seen.contains(parent) {
                    seen.insert(parent.to_owned());
                    claims.parents.insert(host.real_path(parent));
                }
            }
            claims.paths.insert(real);
        }
        claims
    }
}
