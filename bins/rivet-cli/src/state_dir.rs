//! Finds the state folder when the command line names none. Commands that share a host must agree
//! on it, since the lock, the hold and the owed refreshes are there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rivet_agent::{Config, DEFAULT_CONFIG_FILE, state};
use rustix::process::geteuid;

use crate::failure::Hint;

/// That of the host's agent, or this user's if no agent is configured.
pub(crate) fn of_agent() -> anyhow::Result<PathBuf> {
    let file = Path::new(DEFAULT_CONFIG_FILE);
    // One that cannot be seen may exist, and to hold some other folder would hold nothing.
    if file.try_exists().is_ok_and(|exists| !exists) {
        return of_user();
    }
    (Config::load(file).map(|config| config.state_dir))
        .hint("this file says where the agent's lock and hold are; mend it, or pass `--state-dir`")
}

/// For a local site: the agent's for root and for that folder's owner, and else this user's.
pub(crate) fn of_local_run() -> anyhow::Result<PathBuf> {
    let user = geteuid();
    let is_own = |dir: &Path| dir.metadata().is_ok_and(|found| found.uid() == user.as_raw());
    match of_agent() {
        found if user.is_root() => found,
        Ok(dir) if is_own(&dir) => Ok(dir),
        _ => of_user(),
    }
}

fn of_user() -> anyhow::Result<PathBuf> {
    state::default_state_dir()
        .context("this user has no home folder to keep state in")
        .hint("name a folder with `--state-dir`")
}
