//! The compile service. It verifies who a host is, checks that the host may use an environment,
//! compiles that environment's release for it, and hands out the catalog's assets. It never
//! changes a host.
//!
//! A request passes through `net` (TLS and connections), `api` (routes, authentication,
//! authorization) and `compile` (cache and threads), on the release that `library` has loaded.
//! All that comes from the configuration file is one `State`, which a reload replaces whole.

mod api;
mod attestation;
mod check_ins;
mod compile;
mod config;
mod delivery;
mod expiry;
pub mod fleet;
pub mod init;
mod library;
mod monitoring;
mod net;
mod registry;
mod server;
mod state;
mod tickets;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use attestation::join_token_verifier;
pub use compile::describe;
pub use registry::open_registry;
pub use server::{Control, Server, check};

/// Every section that holds one of this crate's locks leaves its data whole at each step, so one
/// request's panic need not fail all that follow.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
