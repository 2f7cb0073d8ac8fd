//! What a run tells whoever watches it.

use std::time::Duration;

use rivet_resources::Events;

use crate::Error;

/// Receives a run's progress: the engine's events, and the agent's own.
pub trait Observer: Events {
    /// Called on the run's thread, which waits for it.
    fn notice(&self, notice: Notice<'_>);
}

/// Discards everything.
impl Observer for () {
    fn notice(&self, _: Notice<'_>) {}
}

/// A step of a run outside the engine. None holds a secret.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// Another run holds the lock, and this one waits.
    WaitingForLock {
        /// The longest that it will wait.
        limit: Duration,
    },
    /// A request failed and will be sent again.
    Retrying {
        /// The failure.
        error: &'a Error,
        /// The wait before the next attempt.
        delay: Duration,
    },
    /// Assets are being downloaded.
    Downloading {
        /// How many are not yet whole.
        remaining: usize,
        /// The bytes received so far.
        bytes: u64,
    },
    /// Trouble that does not fail the run.
    Warning(&'a str),
}
