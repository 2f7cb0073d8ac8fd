//! Waits for other programs, such as automatic upgrades, to release the package manager's locks.
//!
//! The manager itself is asked again and again. So no lock file is ever read or removed here, and
//! none can be taken between a look at it and the command.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::Host;

/// The environment variable that sets how many seconds a run waits, in all.
const PATIENCE_VARIABLE: &str = "RIVET_PACKAGE_LOCK_SECS";
const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_secs(1);

/// How apt, dpkg, dnf and rpm say that another process has a lock.
const HELD: [&str; 7] = [
    "Could not get lock",
    "lock was locked by another process",
    "is locked by another process",
    "already locked by",
    "Failed to obtain the transaction lock",
    "Failed to obtain rpm transaction lock",
    "can't create transaction lock",
];

#[derive(Default)]
struct Waiting {
    spent: Cell<Duration>,
    /// The latest command gave up.
    blocked: Cell<bool>,
}

/// Runs a command that must succeed, as soon as it can have its locks.
pub(super) fn run(host: &mut Host<'_>, command: &Command) -> Result<()> {
    let waiting = host.memory(Waiting::default);
    waiting.blocked.set(false);
    loop {
        let started = Instant::now();
        let ended = host.run(command)?;
        let held = ended.tail.lines().find(|line| HELD.iter().any(|words| line.contains(words)));
        // rpm uses the same words for a lock that this user may not take.
        let held = held.filter(|_| ended.code() != Some(0) && host.uid() == 0);
        let Some(held) = held.map(|line| line.trim().trim_start_matches("E: ")) else {
            return ended.success().map(drop);
        };
        let patience = patience()?;
        if waiting.spent.get() >= patience || host.is_stopping() {
            waiting.blocked.set(true);
            let waited = waiting.spent.get().as_secs();
            return Err(ended.failure().within(&format!("gave up after {waited} s: {held}")));
        }
        host.progress(&format!("waiting: {held}"));
        std::thread::sleep(PAUSE);
        waiting.spent.set(waiting.spent.get() + started.elapsed());
    }
}

/// Whether the latest command failed for want of a lock, so that trying another is pointless.
pub(super) fn is_blocked(host: &Host<'_>) -> bool {
    host.memory(Waiting::default).blocked.get()
}

fn patience() -> Result<Duration> {
    let Some(text) = std::env::var_os(PATIENCE_VARIABLE) else { return Ok(DEFAULT_PATIENCE) };
    let seconds = text.to_str().and_then(|text| text.trim().parse().ok());
    seconds.map(Duration::from_secs).ok_or_else(|| {
        Failure::new(format!("{PATIENCE_VARIABLE} must be a whole number of seconds"))
    })
}
