//! Plugins: which are approved, and their processes.
//!
//! A [`Lock`] pins each plugin by its digest and keeps its definition. [`Approved`] offers those to
//! the compiler, whose requests go to confined processes, and to a host, which gets a [`Session`].

mod approved;
mod image;
mod lock;
mod process;
mod protocol;
mod pure;
mod sandbox;
mod session;
mod spawn;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use approved::{Approved, Installed};
pub use lock::{DEFAULT_LOCK_FILE, Entry, Limits, Lock};
pub use session::Session;

/// Nothing that a panic could leave half done is ever behind these locks.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
