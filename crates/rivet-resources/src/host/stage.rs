//! Makes new files and links visible in batches: write each under a temporary name, flush them
//! all at once, then rename them in order.
//!
//! A staged object is never observed as missing. Whatever would see it (a look at its path, a
//! listing of its directory, any command) commits the batch first.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rivet_catalog::Digest;
use rustix::fs::{self, AtFlags};
use rustix::io::Errno;

use super::walk::Dir;
use super::{Host, Meta};
use crate::failure::{Doing, Failure, Result};

/// Up to this many files are flushed one by one. Flushing a whole file system is cheaper for more,
/// but also waits for every other program's writes.
const FLUSHED_SINGLY: usize = 16;

/// Bounds the directory handles that a batch keeps open.
const MAX_DIRECTORIES: usize = 400;

/// Bounds the disk space that holds two versions at once, but for a single larger file.
const MAX_BYTES: u64 = 64 << 20;

/// Bounds the work that an interruption throws away.
const MAX_OBJECTS: usize = 4096;

/// What must be at a path for its replacement to go ahead.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expect {
    /// The new object owes nothing to the old one.
    Anything,
    /// It was made from what was there, or from there being nothing, and another program's write
    /// since then must not be lost.
    Unchanged(Option<Meta>),
}

/// An object under a temporary name. Dropping it removes that name.
pub(super) struct Temporary {
    pub(super) dir: Rc<Dir>,
    pub(super) name: OsString,
    renamed: bool,
}

impl Temporary {
    /// Makes the stand-in for `name` with `create`, which must fail if its argument exists.
    ///
    /// Its name is hidden and ends in `~`, which programs that read whole directories ignore,
    /// unless it must keep its `extension`. It is the same in every run, so that the run which
    /// redoes a killed one's work also clears its leftovers.
    pub(super) fn create<T>(
        dir: &Rc<Dir>,
        name: &OsStr,
        extension: Option<&OsStr>,
        create: impl Fn(&OsStr) -> rustix::io::Result<T>,
    ) -> rustix::io::Result<(Self, T)> {
        let named = |tag: &str| {
            let mut name = OsString::from(format!(".rivet-{tag}"));
            name.push(if extension.is_some() { "." } else { "~" });
            name.push(extension.unwrap_or_default());
            name
        };
        let mut name = named(&Digest::of(name.as_bytes()).hex()[..16]);
        let made = match create(&name) {
            Err(Errno::EXIST) => {
                if fs::unlinkat(&dir.fd, &name, AtFlags::empty()).is_err() {
                    // Someone is squatting on the name.
                    name = named(&format!("{:016x}", fastrand::u64(..)));
                }
                create(&name)
            }
            made => made,
        }?;
        Ok((Self { dir: dir.clone(), name, renamed: false }, made))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.renamed {
            // The failure that led here is the one to report.
            let _ = fs::unlinkat(&self.dir.fd, &self.name, AtFlags::empty());
        }
    }
}

/// A finished object that waits for its name.
pub(super) struct Staged {
    pub(super) temporary: Temporary,
    /// Its status when it was finished.
    pub(super) meta: Meta,
    pub(super) name: OsString,
    pub(super) path: PathBuf,
    pub(super) expect: Expect,
    pub(super) is_new: bool,
    /// The index of the resource that it belongs to.
    pub(super) resource: usize,
}

impl Staged {
    fn rename(&mut self) -> Result<()> {
        let (dir, path) = (&self.temporary.dir, &self.path);
        let ours = dir.stat(&self.temporary.name).doing("inspect the new", path)?;
        if ours.is_none_or(|meta| (meta.id, meta.size) != (self.meta.id, self.meta.size)) {
            return Err(Failure::new(format!(
                "another program tampered with the new {} before it was in place",
                path.display()
            )));
        }
        // Its other names may come and go, by this very batch too.
        let alone = |meta| Meta { links: 1, ..meta };
        if let Expect::Unchanged(before) = self.expect
            && dir.stat(&self.name).doing("inspect", path)?.map(alone) != before.map(alone)
        {
            return Err(Failure::new(format!(
                "another program changed {} meanwhile, so it was left alone; run again",
                path.display()
            )));
        }
        match fs::renameat(&dir.fd, &self.temporary.name, &dir.fd, &self.name) {
            Err(Errno::BUSY) => return Err(super::mount_point(path)),
            renamed => renamed.doing("replace", path)?,
        }
        self.temporary.renamed = true;
        Ok(())
    }
}

/// The objects that wait for the next commit.
#[derive(Default)]
pub(super) struct Batch {
    objects: Vec<Staged>,
    /// The staged names in each directory.
    names: HashMap<(u64, u64), HashSet<OsString>>,
    /// Each file and its device while there are few, and then one for each device.
    files: Vec<(u64, File)>,
    file_count: usize,
    directory_count: usize,
    bytes: u64,
}

impl Batch {
    fn push(&mut self, object: Staged, file: Option<File>) {
        let dir = &object.temporary.dir;
        if !self.objects.last().is_some_and(|last| Rc::ptr_eq(&last.temporary.dir, dir)) {
            self.directory_count += 1;
        }
        self.names.entry(dir.meta.id).or_default().insert(object.name.clone());
        if let Some(file) = file {
            let device = dir.meta.id.0;
            self.file_count += 1;
            self.bytes += object.meta.size;
            if self.file_count <= FLUSHED_SINGLY || self.files.iter().all(|kept| kept.0 != device) {
                self.files.push((device, file));
            }
        }
        self.objects.push(object);
    }

    fn is_full(&self) -> bool {
        self.directory_count >= MAX_DIRECTORIES
            || self.bytes >= MAX_BYTES
            || self.objects.len() >= MAX_OBJECTS
    }

    /// Puts every file's bytes on disk, and says how that went on each device.
    fn flush(&self) -> HashMap<u64, rustix::io::Result<()>> {
        let mut devices = HashMap::default();
        for (device, file) in &self.files {
            if self.file_count > FLUSHED_SINGLY {
                devices.entry(*device).or_insert_with(|| fs::syncfs(file));
            } else if let Err(error) = fs::fsync(file) {
                devices.insert(*device, Err(error));
            }
        }
        devices
    }
}

impl Host<'_> {
    pub(super) fn stage(&mut self, object: Staged, file: Option<File>) {
        let batch = self.batch.get_mut();
        batch.push(object, file);
        if batch.is_full() {
            self.commit();
        }
    }

    pub(super) fn commit_if_staged(&self, dir: &Dir, name: &OsStr) {
        if self.batch.borrow().names.get(&dir.meta.id).is_some_and(|names| names.contains(name)) {
            self.commit();
        }
    }

    pub(super) fn commit_if_staging_in(&self, dir: &Dir) {
        if self.batch.borrow().names.contains_key(&dir.meta.id) {
            self.commit();
        }
    }

    /// The first resource that has something staged.
    pub(crate) fn first_staged(&self) -> Option<usize> {
        self.batch.borrow().objects.first().map(|object| object.resource)
    }

    /// Whether `resource` has something staged.
    pub(crate) fn has_staged(&self, resource: usize) -> bool {
        let objects = &self.batch.borrow().objects;
        objects.binary_search_by_key(&resource, |object| object.resource).is_ok()
    }

    /// Drops what `resource` has staged.
    pub(crate) fn discard(&mut self, resource: usize) {
        let batch = self.batch.get_mut();
        batch.objects.retain(|object| object.resource != resource);
        if batch.objects.is_empty() {
            *batch = Batch::default();
        }
    }

    /// Puts everything that is staged in place. Failures wait in [`Host::take_late_failures`].
    pub(crate) fn commit(&self) {
        if self.batch.borrow().objects.is_empty() {
            return;
        }
        let batch = self.batch.take();
        let devices = batch.flush();
        let mut failed = None;
        let mut created = Vec::new();
        for mut object in batch.objects {
            if failed == Some(object.resource) {
                continue;
            }
            let flushed = devices.get(&object.temporary.dir.meta.id.0).copied().unwrap_or(Ok(()));
            match flushed.doing("write", &object.path).and_then(|()| object.rename()) {
                Ok(()) => {
                    self.touched.borrow_mut().insert(object.resource);
                    created.extend(object.is_new.then_some(object.path));
                }
                Err(failure) => {
                    failed = Some(object.resource);
                    self.late_failures.borrow_mut().push((object.resource, failure));
                }
            }
        }
        self.forget();
        self.label(&created);
    }

    /// Commits now, for a resource whose next step needs its files in place.
    pub(crate) fn commit_own(&mut self) -> Result<()> {
        self.commit();
        let failures = self.late_failures.get_mut();
        match failures.iter().position(|(resource, _)| *resource == self.current) {
            Some(position) => Err(failures.remove(position).1),
            None => Ok(()),
        }
    }

    /// The resources whose staged objects could not be put in place, and why.
    pub(crate) fn take_late_failures(&mut self) -> Vec<(usize, Failure)> {
        std::mem::take(self.late_failures.get_mut())
    }
}
