//! The lock file. Whoever can change it can run code on the service or the host that reads it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rivet_catalog::Digest;
use rivet_catalog::plugin::{Definition, Fault, PROTOCOL, Request};
use rivet_config::{Error, FilePath, permissions};
use serde::{Deserialize, Serialize};

use crate::image::Image;
use crate::process::{Patience, Process};
use crate::protocol;

/// Where the lock file is, unless another is named.
pub const DEFAULT_LOCK_FILE: &str = "/etc/rivet/plugins.lock.json";

const FORMAT: u32 = 1;

/// The approved plugins.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    format: u32,
    /// By name.
    pub plugins: BTreeMap<String, Entry>,
}

/// One approved plugin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Its file. A relative path starts at the lock file's folder.
    pub path: PathBuf,
    /// The digest of that file.
    pub digest: Digest,
    /// What it may use in a compile.
    pub limits: Limits,
    /// Its name and version, and what it offers.
    pub definition: Definition,
}

/// What a plugin's process may use in a compile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// The longest wait for one answer.
    pub timeout_secs: NonZeroU32,
    /// The most memory that it may allocate.
    pub memory_mib: NonZeroU32,
    /// What it may read and run besides the system's programs and libraries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<PathBuf>,
}

impl Limits {
    /// Half of the time for which an agent waits for its catalog.
    pub const TIMEOUT_SECS: NonZeroU32 = NonZeroU32::new(10).unwrap();
    /// Room for any common interpreter.
    pub const MEMORY_MIB: NonZeroU32 = NonZeroU32::new(512).unwrap();

    pub(crate) fn patience(&self) -> Patience<'static> {
        Patience { timeout: Duration::from_secs(self.timeout_secs.get().into()), stop: None }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout_secs: Self::TIMEOUT_SECS, memory_mib: Self::MEMORY_MIB, read: Vec::new() }
    }
}

impl Entry {
    /// Hashes the program at `path`, which is absolute, and asks it, confined, what it offers.
    pub fn inspect(path: PathBuf, limits: Limits) -> Result<Self, Fault> {
        let name = path.to_string_lossy().into_owned();
        let image = Image::read(&name, &path)?;
        if !image.is_program() {
            return Err(Fault::new(&name, "is not a program")
                .help("it must be a binary, or start with `#!` and no byte-order mark"));
        }
        if image.has_carriage_return() {
            return Err(Fault::new(&name, "has a carriage return in its `#!` line")
                .help("save it with Unix line endings"));
        }
        let request = protocol::encode(&Request::Describe { protocol: PROTOCOL });
        // Nothing waits on an approval, so a short limit on calls does not cut it short.
        let timeout_secs = limits.timeout_secs.max(Limits::TIMEOUT_SECS);
        let patience = Limits { timeout_secs, ..Limits::default() }.patience();
        let (answer, line) =
            Process::start(&name, &image, Some(&limits))?.exchange(&request, patience)?;
        answer.map_err(|it| Fault::new(&name, "does not describe itself").output(it.message))?;
        let definition = protocol::definition(&line)
            .map_err(|why| Fault::new(&name, format_args!("describes itself wrongly: {why}")))?;
        Ok(Self { path, digest: image.digest, limits, definition })
    }
}

impl Lock {
    /// Reads the file at `path`, or else the default one, which alone may be absent.
    pub fn read(path: Option<&Path>) -> Result<Self, Error> {
        match path {
            Some(path) => Self::parse(path),
            None => Self::read_or_empty(Path::new(DEFAULT_LOCK_FILE)),
        }
    }

    /// Changes the file at `path`, which is made if it is absent. Changes made at once take turns,
    /// and a reader sees the file whole, before or after.
    pub fn update<T>(
        path: &Path,
        change: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let unwritable = |error: io::Error| {
            let error = Error::new(format!("cannot write {}: {error}", path.display()));
            error.help("run as the file's owner, or name another file with `--plugin-lock`")
        };
        // A link to the file stays a link.
        let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
        let real = real.map_err(unwritable)?;
        let folder = real.parent().unwrap_or(&real);
        fs::DirBuilder::new().recursive(true).mode(0o755).create(folder).map_err(unwritable)?;
        permissions::check_protected(folder)?;
        let turn = File::open(folder).map_err(unwritable)?;
        turn.lock().map_err(unwritable)?;

        let mut lock = Self::read_or_empty(path)?;
        let result = change(&mut lock)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all((serde_json::to_string_pretty(&lock)? + "\n").as_bytes())?;
            // The service reads it as a user of its own, and it holds no secret.
            file.as_file().set_permissions(Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist(&real)?;
            turn.sync_all()
        };
        write().map(|()| result).map_err(unwritable)
    }

    fn read_or_empty(path: &Path) -> Result<Self, Error> {
        match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Ok(Self { format: FORMAT, plugins: BTreeMap::new() })
            }
            _ => Self::parse(path),
        }
    }

    fn parse(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let text = FilePath::from(path.to_owned()).read_protected_text()?;
        let (text, path) = (text.trim_start_matches('\u{feff}'), path.display());
        let invalid = |why: String| {
            Error::new(format!("{path} is not a plugin lock file: {why}"))
                .help("restore it, or remove it and run `rivet plugin approve` for each plugin")
        };
        let malformed = |error: serde_json::Error| invalid(error.to_string());
        let Versioned { format } = serde_json::from_str(text).map_err(malformed)?;
        if format != FORMAT {
            return Err(Error::new(format!(
                "{path} has format {format}, and this version of Rivet reads format {FORMAT}"
            )));
        }
        let lock: Self = serde_json::from_str(text).map_err(malformed)?;
        for (name, Entry { definition, .. }) in &lock.plugins {
            let at = |why: &str| invalid(format!("in `{}`, {why}", name.escape_debug()));
            definition.check().map_err(|why| at(&why))?;
            if definition.name != *name {
                return Err(at(&format!("the definition is that of `{}`", definition.name)));
            }
        }
        Ok(lock)
    }
}
