//! What the engine asks of a resource type.

use std::path::PathBuf;

use crate::Difference;
use crate::failure::Result;
use crate::host::Host;

/// A resource type, implemented on its typed view.
///
/// A dry run stops after [`diff`](Self::diff). No method needs to think of `noop`, of who is
/// notified, or of hiding sensitive values from its differences and its commands' output.
pub(crate) trait Resource: Sized {
    /// What it finds on the host.
    type State;
    /// What it would do about that.
    type Change: Describe;

    /// It changes nothing but the paths that [`foresee`](Self::foresee) records. Any other type
    /// finds every earlier file in place, and makes what follows it in a dry run uncertain.
    const ONLY_FILES: bool = false;
    /// A notification means something to it.
    const REFRESHES: bool = false;
    /// Neighbours with no edge between them go to [`apply_together`](Self::apply_together).
    const BATCHES: bool = false;
    /// It must not act while systemd has yet to read a changed unit file.
    const NEEDS_CURRENT_UNITS: bool = false;

    /// Its path or name, for reports.
    fn subject(&self) -> Option<&str>;

    /// In a real run, readies what [`observe`](Self::observe) reads, such as a package index. It
    /// changes nothing that a catalog can declare.
    fn prepare(&self, _host: &mut Host<'_>) -> Result<()> {
        Ok(())
    }

    /// Reads the host, through a reference that cannot change it. `refresh` says whether a
    /// notification is due.
    fn observe(&self, host: &Host<'_>, refresh: bool) -> Result<Self::State>;

    /// Compares, without I/O. `None` means that the host has converged.
    fn diff(&self, state: Self::State) -> Result<Option<Self::Change>>;

    /// Makes the change.
    fn apply(&self, change: Self::Change, host: &mut Host<'_>) -> Result<()>;

    /// Makes the changes of neighbours, and gives a result for each, in their order.
    fn apply_together(batch: Vec<(&Self, Self::Change)>, host: &mut Host<'_>) -> Vec<Result<()>> {
        batch.into_iter().map(|(resource, change)| resource.apply(change, host)).collect()
    }

    /// In a dry run, records the files that the change would leave, for later resources to see.
    fn foresee(&self, _change: &Self::Change, _host: &mut Host<'_>) {}

    /// Whether systemd must read its unit files again after the change.
    fn changes_units(&self, _change: &Self::Change) -> bool {
        false
    }

    /// The paths that it manages, which no purge may remove.
    fn claims(&self, _host: &Host<'_>) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// A change that can be shown to the operator.
pub(crate) trait Describe {
    /// What differs. Name each by its attribute, so that the engine can tell which are sensitive.
    fn describe(&self) -> Vec<Difference>;
}
