//! The plugins of one reading of the lock file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rivet_catalog::plugin::{Answer, Definition, Fault, Plugin, Plugins, Request};
use rivet_config::Error;

use crate::image::Image;
use crate::process::Process;
use crate::pure::Pure;
use crate::{DEFAULT_LOCK_FILE, Entry, Lock, locked};

type ByName = BTreeMap<String, Arc<Installed>>;

/// The approved plugins. Their processes end when it and the programs that use them are dropped.
pub struct Approved {
    path: Option<PathBuf>,
    plugins: OnceLock<Result<ByName, Error>>,
}

impl Approved {
    /// Those of the lock file at `path`, or else of the default one. The file is not read until a
    /// plugin is asked for, so a site without plugins pays nothing.
    pub fn lazy(path: Option<&Path>) -> Arc<Self> {
        Arc::new(Self { path: path.map(Path::to_owned), plugins: OnceLock::new() })
    }

    /// As [`lazy`](Self::lazy), but reads the file now.
    pub fn load(path: Option<&Path>) -> Result<Arc<Self>, Error> {
        let approved = Self::lazy(path);
        approved.by_name().map_err(Error::clone)?;
        Ok(approved)
    }

    /// Every plugin, in the order of their names.
    pub fn all(&self) -> Result<impl Iterator<Item = &Arc<Installed>>, Error> {
        self.by_name().map(BTreeMap::values).map_err(Error::clone)
    }

    /// Whether both approve the same files on the same terms.
    pub fn is_same(&self, other: &Self) -> bool {
        let (Ok(ours), Ok(theirs)) = (self.all(), other.all()) else { return false };
        ours.map(|it| &it.entry).eq(theirs.map(|it| &it.entry))
    }

    /// The plugin called `name`.
    pub fn get(&self, name: &str) -> Result<&Arc<Installed>, Fault> {
        let plugins = self.by_name().map_err(|error| {
            let found = error.diagnostics();
            let words = found.errors().flat_map(|it| std::iter::once(&it.message).chain(&it.help));
            Fault::new(name, "cannot be looked up in the lock file")
                .help(words.cloned().collect::<Vec<_>>().join("; "))
        })?;
        plugins.get(name).ok_or_else(|| {
            let lock = self.file().display();
            Fault::new(name, "is not approved here")
                .help(format!("`rivet plugin approve PATH` adds it to {lock}"))
        })
    }

    fn file(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(DEFAULT_LOCK_FILE))
    }

    fn by_name(&self) -> Result<&ByName, &Error> {
        let read = || {
            let folder = self.file().parent().unwrap_or(Path::new(""));
            let install = |(name, mut entry): (String, Entry)| {
                for path in std::iter::once(&mut entry.path).chain(&mut entry.limits.read) {
                    *path = folder.join(&path);
                }
                let (image, pure) = (Mutex::default(), OnceLock::new());
                (name, Arc::new(Installed { entry, image, pure }))
            };
            Ok(Lock::read(self.path.as_deref())?.plugins.into_iter().map(install).collect())
        };
        self.plugins.get_or_init(read).as_ref()
    }
}

impl Plugins for Approved {
    fn find(&self, name: &str) -> Result<Arc<dyn Plugin>, Fault> {
        Ok(self.get(name)?.clone())
    }
}

/// One approved plugin.
pub struct Installed {
    entry: Entry,
    /// Kept once it is good. A bad file is looked at again, since it may have been put right.
    image: Mutex<Option<Arc<Image>>>,
    pure: OnceLock<Pure>,
}

impl Installed {
    /// What the lock file says of it.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// Checks that its file is, at this moment, the approved one.
    pub fn verify(&self) -> Result<(), Fault> {
        self.read().map(drop)
    }

    /// Takes the verified copy that its processes will run, whatever then becomes of the file.
    pub fn pin(&self) -> Result<(), Fault> {
        self.image().map(drop)
    }

    pub(crate) fn name(&self) -> &str {
        &self.entry.definition.name
    }

    pub(crate) fn start(&self, confined: bool) -> Result<Process, Fault> {
        Process::start(self.name(), &*self.image()?, confined.then_some(&self.entry.limits))
    }

    fn image(&self) -> Result<Arc<Image>, Fault> {
        let mut kept = locked(&self.image);
        match &*kept {
            Some(image) => Ok(Arc::clone(image)),
            None => Ok(Arc::clone(kept.insert(Arc::new(self.read()?)))),
        }
    }

    fn read(&self) -> Result<Image, Fault> {
        let image = Image::read(self.name(), &self.entry.path)?;
        if image.digest == self.entry.digest {
            return Ok(image);
        }
        Err(Fault::new(self.name(), "was altered after it was approved").help(format!(
            "{} has the digest {}, not {}; restore it, or approve it again",
            self.entry.path.display(),
            image.digest,
            self.entry.digest
        )))
    }
}

impl Plugin for Installed {
    fn definition(&self) -> &Definition {
        &self.entry.definition
    }

    fn ask(&self, request: &Request<'_>, sensitive: bool) -> Result<Answer, Fault> {
        self.pure.get_or_init(Pure::new).ask(self, request, sensitive)
    }
}
