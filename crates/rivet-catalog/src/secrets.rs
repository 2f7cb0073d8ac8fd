//! The secrets folder, as one compile sees it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::schema::is_relative_path;
use crate::{Environment, Extensions, NoExtensions};

/// Kubernetes's limit on a whole `Secret`.
const MAX_SECRET_BYTES: u64 = 1 << 20;

/// Offers `DIR/ENVIRONMENT/NAME` as the secret `NAME`.
///
/// Each file is read at most once, so a compile and the cache key that is made of it agree even if the file is
/// replaced in between. Make a new one for each compile, and ask it for [`fault`](Self::fault) afterwards.
pub struct Secrets {
    dir: Option<PathBuf>,
    environment: Environment,
    grants: Box<dyn Fn(&str) -> bool + Send + Sync>,
    read: Mutex<HashMap<String, Result<Arc<str>, Unavailable>>>,
}

#[derive(Clone)]
enum Unavailable {
    Absent(String),
    /// It may well exist, so a site's default must not take its place.
    Fault(String),
}

impl Secrets {
    /// All the secrets of `environment`; none if there is no `dir`. Reads nothing yet.
    pub fn new(dir: Option<&Path>, environment: &Environment) -> Self {
        Self {
            dir: dir.map(Path::to_owned),
            environment: environment.clone(),
            grants: Box::new(|_| true),
            read: Mutex::default(),
        }
    }

    /// Offers only the names that `grants` accepts. No other file is looked at.
    #[must_use]
    pub fn only(self, grants: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { grants: Box::new(grants), ..self }
    }

    /// Why one of `names` could not be read, unless it was merely absent or not granted.
    ///
    /// `try` cannot tell the two apart. So a compile that asked for such a secret must be refused even if it
    /// succeeded, or a wrong file mode would set a fleet's passwords to their defaults.
    pub fn fault<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let read = self.read();
        names.into_iter().find_map(|name| match read.get(name)? {
            Err(Unavailable::Fault(why)) => Some(why.clone()),
            _ => None,
        })
    }

    /// Whether any secret that was asked for so far has a [`fault`](Self::fault).
    pub fn has_fault(&self) -> bool {
        self.read().values().any(|result| matches!(result, Err(Unavailable::Fault(_))))
    }

    fn read(&self) -> MutexGuard<'_, HashMap<String, Result<Arc<str>, Unavailable>>> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn load(&self, dir: &Path, name: &str) -> Result<Arc<str>, Unavailable> {
        let path = dir.join(self.environment.as_str()).join(name);
        read_file(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                if dir.is_dir() =>
            {
                Unavailable::Absent(format!("there is no file {path:?}"))
            }
            _ => Unavailable::Fault(format!("cannot read the secret {path:?}: {error}")),
        })
    }
}

impl Extensions for Secrets {
    fn secret(&self, name: &str) -> Result<Arc<str>, String> {
        let Some(dir) = &self.dir else { return NoExtensions.secret(name) };
        // A Kubernetes volume also shows every file under `..data/`, which a `*` would match.
        if !is_relative_path(name) || name.split('/').any(|part| part.starts_with("..")) {
            return Err("no part of a secret's name may start with `..`".into());
        }
        if !(self.grants)(name) {
            return Err("no `allow` rule that admitted this node lists it in `secrets`".into());
        }
        let result =
            self.read().entry(name.to_owned()).or_insert_with(|| self.load(dir, name)).clone();
        result.map_err(|(Unavailable::Absent(why) | Unavailable::Fault(why))| why)
    }
}

fn read_file(path: &Path) -> io::Result<Arc<str>> {
    // Before opening it, which for a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SECRET_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_SECRET_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_SECRET_BYTES >> 20)));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::other("it is not UTF-8 text; encode binary data as base64"))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    match text.trim_matches('\n') {
        // As a file is while `>` rewrites it.
        "" => Err(io::Error::other("it is empty")),
        // A password does not include the line end that an editor added.
        line if !line.contains('\n') => Ok(line.into()),
        // A key does: OpenSSH refuses one without it.
        _ => Ok(text.into()),
    }
}
