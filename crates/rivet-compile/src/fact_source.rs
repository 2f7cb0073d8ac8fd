//! Where a compile finds a host's facts.

use crate::Value;

/// What a host says of itself. A [`Value`] that is a map is one; a host that compiles for itself can instead gather
/// each fact when the site first names it. A fact must be the same each time that it is given.
pub trait FactSource: Sync {
    /// The map of all facts.
    fn all(&self) -> &Value;

    /// A map that has the top-level fact `name` if the host does, and may leave out any other.
    fn holding(&self, _name: &str) -> &Value {
        self.all()
    }
}

impl FactSource for Value {
    fn all(&self) -> &Value {
        self
    }
}
