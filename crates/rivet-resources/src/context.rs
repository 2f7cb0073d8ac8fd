//! What the caller of a run provides: its options, and the parts that outlive it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use rivet_catalog::Digest;
use rivet_plugin::Approved;

use crate::Outcome;

/// Whether a run changes the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    /// Make the changes.
    Apply,
    /// Report what would change. Guards run; nothing else does, and nothing is written.
    #[default]
    DryRun,
}

/// What the operator asked of a run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether to change the host.
    pub mode: RunMode,
    /// If not empty, only resources with one of these tags take part.
    pub tags: Vec<String>,
    /// Resources with one of these tags take no part.
    pub skip_tags: Vec<String>,
}

impl Options {
    /// Whether the tag filters let `resource` take part.
    pub fn selects(&self, resource: &rivet_catalog::Resource) -> bool {
        let has = |wanted: &String| resource.tags.iter().any(|tag| **tag == **wanted);
        (self.tags.is_empty() || self.tags.iter().any(has)) && !self.skip_tags.iter().any(has)
    }
}

/// The parts of a run that belong to its caller.
pub struct Context<'a> {
    /// The catalog's assets, already fetched.
    pub assets: &'a dyn Assets,
    /// The plugins that are approved on this host.
    pub plugins: &'a Approved,
    /// The refreshes that are owed. A dry run only reads it.
    pub journal: &'a mut dyn Journal,
    /// Where progress goes.
    pub events: &'a dyn Events,
    /// Set by a signal handler to end the run at the next safe point.
    pub stop: &'a AtomicBool,
    /// A private folder that outlives the run. The lists of what archives extracted are kept in
    /// `archives/` under it, which is made when first needed.
    pub state_dir: &'a Path,
}

/// Opens the assets of the catalog being applied.
pub trait Assets {
    /// Opens the asset with this digest, positioned at its start.
    ///
    /// A run opens an asset only to write it or to show a diff, and checks the bytes that it
    /// writes against the digest once more.
    fn open(&self, digest: &Digest) -> io::Result<File>;
}

/// Remembers owed refreshes across failures and crashes. Keys are opaque text.
pub trait Journal {
    /// Every key that is owed.
    fn owed(&self) -> Vec<String>;

    /// Records that these keys are owed. They must be on disk when this returns: the change that
    /// causes them comes next.
    fn owe(&mut self, keys: &[&str]) -> io::Result<()>;

    /// Records that a key is no longer owed.
    fn settle(&mut self, key: &str) -> io::Result<()>;
}

/// Receives a run's progress.
pub trait Events {
    /// Called on the run's thread, which waits for it.
    fn event(&self, event: Event<'_>);
}

/// Discards every event.
impl Events for () {
    fn event(&self, _: Event<'_>) {}
}

/// A step of a run. No event holds a sensitive value.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A change is about to be made, and may take long. Never sent for a resource that is in order.
    Applying {
        /// The resource's address.
        address: &'a str,
    },
    /// What a long piece of work is doing now, in one line.
    Progress {
        /// The resource's address.
        address: &'a str,
        /// The activity, such as the last line that a command printed.
        message: &'a str,
    },
    /// A resource's final outcome, in its local form. Sent once for each, in the catalog's order.
    Finished(&'a Outcome),
}
