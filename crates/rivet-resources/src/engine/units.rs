//! Has systemd read its unit files again after any of them changes, whether or not the unit is
//! managed. The reload is owed like a refresh, and is made before the next command or service.

use std::path::Path;

use super::debts::Debts;
use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::Host;

pub(super) const KEY: &str = "systemd daemon-reload";

/// Where the system manager finds the units and drop-ins that people write (systemd.unit(5)).
pub(crate) const UNIT_DIRECTORIES: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

/// Whether systemd reads `path` at a reload.
pub(crate) fn is_unit_path(path: &Path) -> bool {
    UNIT_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
}

pub(super) enum Units {
    Current,
    Stale,
    /// The reload failed, and is not tried again until another file changes.
    Stuck(Failure),
}

impl Units {
    pub(super) fn new(debts: &Debts<'_>) -> Self {
        if debts.is_key_inherited(KEY) { Self::Stale } else { Self::Current }
    }

    /// Records the reload, before a unit file changes.
    pub(super) fn owe(&mut self, debts: &mut Debts<'_>, host: &Host<'_>) -> Result<()> {
        if matches!(self, Self::Current) {
            if !can_reload(host) {
                return Ok(());
            }
            debts.owe_keys(&[KEY])?;
        }
        *self = Self::Stale;
        Ok(())
    }

    /// Makes the reload if it is owed.
    pub(super) fn reload(&mut self, debts: &mut Debts<'_>, host: &Host<'_>) -> Result<()> {
        if matches!(self, Self::Stale) && can_reload(host) {
            let reload = Command::new("systemctl").arg("daemon-reload").public().uninterruptible();
            *self = match host.query(&reload).and_then(|ended| ended.success()) {
                Ok(_) => {
                    debts.settle_key(KEY, host);
                    host.forget();
                    Self::Current
                }
                Err(failure) => Self::Stuck(failure.within("systemd cannot reload its units")),
            };
        }
        match self {
            Self::Stuck(failure) => Err(failure.clone()),
            _ => Ok(()),
        }
    }
}

/// Whether systemd runs the host, by the test of sd_booted(3).
pub(crate) fn is_booted() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

fn can_reload(host: &Host<'_>) -> bool {
    host.uid() == 0 && is_booted()
}
