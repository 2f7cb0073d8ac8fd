//! What a compile may ask of its surroundings beyond the site.

use std::sync::Arc;

/// The things that a site uses but its release does not hold. Whoever compiles decides what is on offer.
pub trait Extensions: Sync {
    /// The secret called `name`, or a sentence saying why this compile cannot have it.
    ///
    /// `name` is relative and has no empty, `.` or `..` segment.
    fn secret(&self, name: &str) -> Result<Arc<str>, String>;
}

/// Offers nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoExtensions;

impl Extensions for NoExtensions {
    fn secret(&self, _: &str) -> Result<Arc<str>, String> {
        Err("no secrets folder is configured".into())
    }
}
