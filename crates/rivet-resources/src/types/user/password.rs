//! A user's password hash and lock, which share one field of `/etc/shadow`.

use std::path::Path;

use foldhash::HashMap;
use rivet_catalog::spec::User;

use super::{Change, shadow_tool};
use crate::Difference;
use crate::command::Command;
use crate::failure::{Doing, Result};
use crate::host::Host;

/// What `useradd` leaves in the field: no password matches it.
pub(super) const UNSET: &str = "!";

struct Shadow(HashMap<String, String>);

/// The field of the user `name`.
pub(super) fn read(host: &Host<'_>, name: &str) -> Result<String> {
    let shadow = host.cached(|| {
        let path = Path::new("/etc/shadow");
        let bytes = std::fs::read(path).doing("read", path)?;
        let entry = |line: &str| {
            let mut fields = line.split(':').map(str::to_owned);
            Some((fields.next()?, fields.next()?))
        };
        Ok(Shadow(String::from_utf8_lossy(&bytes).lines().rev().filter_map(entry).collect()))
    })?;
    Ok(shadow.0.get(name).map_or(UNSET, String::as_str).to_owned())
}

/// Adds what it takes to turn the `field` into what `user` declares.
pub(super) fn diff(user: &User<'_>, field: &str, change: &mut Change) {
    let (was_locked, old) = split(field);
    let (declared_locked, new) = user.password_hash.map_or((false, old), split);
    // An account that never had a password was not locked on purpose.
    let stays_locked = was_locked && (user.password_hash.is_none() || old.len() > 1);
    // Unlocking a missing password would let anyone in.
    let missing = new.is_empty() && user.password_hash.map_or(was_locked, |_| declared_locked);
    let locked = missing || user.locked.unwrap_or(declared_locked || stays_locked);
    if locked != was_locked && (user.locked.is_some() || new == old) {
        change.differences.push(Difference::new("locked", was_locked, locked));
    }
    if new != old {
        change.differences.push(Difference::action("password_hash"));
    }
    if new != old || (user.password_hash.is_some() && locked != was_locked) {
        // On standard input, since every user can read a command line.
        let line = format!("{}:{}{new}\n", user.name, if locked { "!" } else { "" });
        change.commands.push(Command::new("chpasswd").arg("-e").stdin(line).uninterruptible());
    } else if locked != was_locked {
        let flag = if locked { "--lock" } else { "--unlock" };
        change.commands.push(shadow_tool("usermod").args([flag, "--", user.name]));
    }
}

/// Whether a field is locked, and the hash behind the lock.
fn split(field: &str) -> (bool, &str) {
    (field.starts_with('!'), field.trim_start_matches('!'))
}
