//! The state folder: all that the agent keeps between runs.
//!
//! | Entry | Holds |
//! | --- | --- |
//! | `format` | The version of this layout |
//! | `lock` | Nothing; a run holds the kernel's lock on it |
//! | `journal` | Owed refreshes; absent when there are none |
//! | `disabled.json` | Why runs are held |
//! | `last-run.json` | A small record of the latest run |
//! | `last-report.json` | The report of the latest run that had something to tell |
//! | `reports/` | Reports that the service has not taken yet |
//! | `identity/` | An attested node's key and its latest certificate |
//! | `catalogs/` | The last catalog of each server and environment |
//! | `assets/` | Those catalogs' assets, by digest |
//! | `sources/` | In source mode, the release's source files |

mod catalogs;
pub(crate) mod files;
mod hold;
mod journal;
mod lock;
mod outbox;
mod record;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::process::geteuid;

pub(crate) use self::catalogs::{Saved, Slot};
pub use self::hold::Hold;
pub use self::journal::FileJournal;
pub(crate) use self::lock::Lock;
pub(crate) use self::outbox::{Letter, Outbox};
use crate::Error;

/// The state folder of a host's own agent.
pub const SYSTEM_STATE_DIR: &str = "/var/lib/rivet";

const FORMAT: &str = "1";

/// The state folder for a user who names none: the system's for root, and otherwise the user's
/// own, as the XDG base directory specification places it. `None` for a user with no home.
pub fn default_state_dir() -> Option<PathBuf> {
    if geteuid().is_root() {
        return Some(SYSTEM_STATE_DIR.into());
    }
    let absolute = |path: &PathBuf| path.is_absolute();
    let base = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(absolute);
    Some(
        base.or_else(|| Some(env::home_dir().filter(absolute)?.join(".local/state")))?
            .join("rivet"),
    )
}

/// A state folder.
#[derive(Debug)]
pub struct State {
    dir: PathBuf,
}

impl State {
    /// Opens the folder to be trusted and written, and makes it if this is the first run.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let state = Self::at(dir)?;
        let is_new = state.is_new()?;
        if is_new {
            state.create().map_err(Error::io("create the state folder", dir))?;
        }
        state.check_protected()?;
        if is_new {
            let format = state.dir.join("format");
            files::replace(&format, &[FORMAT.as_bytes(), b"\n"])
                .map_err(Error::io("write", &format))?;
        }
        Ok(state)
    }

    /// Opens the folder for a preview. It need not exist, and is not made.
    pub fn peek(dir: &Path) -> Result<Self, Error> {
        let state = Self::at(dir)?;
        state.is_new().map(|_| state)
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn at(dir: &Path) -> Result<Self, Error> {
        Ok(Self { dir: std::path::absolute(dir).map_err(Error::io("find", dir))? })
    }

    /// Whether the folder has never been used. One of another format is an error.
    fn is_new(&self) -> Result<bool, Error> {
        let path = self.dir.join("format");
        match files::read(&path)? {
            None => Ok(true),
            Some(format) if format.trim_ascii() == FORMAT.as_bytes() => Ok(false),
            Some(_) => Err(Error::BadState {
                path,
                reason: format!("this version of Rivet reads only state of format {FORMAT}"),
                hint: "upgrade Rivet, or use another state folder",
            }),
        }
    }

    fn create(&self) -> io::Result<()> {
        files::create_dir(&self.dir)?;
        // A folder that is shared or has other things in it is not Rivet's to close. What Rivet
        // adds is private in any case.
        let metadata = fs::symlink_metadata(&self.dir)?;
        let is_own = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o002 == 0;
        if is_own && fs::read_dir(&self.dir)?.next().is_none() {
            fs::set_permissions(&self.dir, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    /// Whoever can write here chooses what an offline run applies.
    fn check_protected(&self) -> Result<(), Error> {
        let user = geteuid();
        // An ordinary user's folders are often writable by a group that holds only that user.
        if user.is_root() {
            rivet_config::permissions::check_protected(&self.dir)?;
        }
        let metadata = fs::metadata(&self.dir).map_err(Error::io("read", &self.dir))?;
        if metadata.mode() & 0o022 == 0 && metadata.uid() == user.as_raw() {
            return Ok(());
        }
        Err(Error::BadState {
            path: self.dir.clone(),
            reason: "others can write to it".to_owned(),
            hint: "give Rivet a state folder that belongs to this user, with mode 0700",
        })
    }
}
