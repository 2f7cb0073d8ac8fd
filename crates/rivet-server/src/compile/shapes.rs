//! The different sets of facts, claims and secrets that compiles of one release have read.
//!
//! What a compile reads is known only once it has run. A fleet has few such sets, about one for
//! each kind of host, so a request is tried against those seen lately.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rivet_catalog::{Digest, Hasher};
use rivet_compile::{Input, Reads};

use crate::lock;

/// A site that looks facts up by a host's own names has a set for each host.
const MOST_KEPT: usize = 512;
/// Bounds what a request that matches none spends on finding that out.
const MOST_TRIED: usize = 16;

/// What one compile of one release read.
pub(super) struct Shape {
    /// Never repeated in this process, so that it stands for the release as well.
    serial: u64,
    pub(super) release: Digest,
    reads: Reads,
}

impl Shape {
    /// Equal for two inputs only if they agree on all that this shape reads. A compile is pure, so
    /// if one of them read just that, the other would take the same steps to the same catalog.
    pub(super) fn key(&self, input: &Input<'_>) -> Digest {
        let mut key = Hasher::new();
        key.update(self.serial.to_le_bytes());
        key.update(self.reads.fingerprint(input).as_bytes());
        key.finish()
    }
}

/// Most recently useful first.
#[derive(Default)]
pub(crate) struct Shapes(Mutex<VecDeque<Arc<Shape>>>);

impl Shapes {
    pub(super) fn recent(&self) -> Vec<Arc<Shape>> {
        lock(&self.0).iter().take(MOST_TRIED).cloned().collect()
    }

    /// Moves a shape that has answered a request to the front.
    pub(super) fn promote(&self, shape: &Arc<Shape>) {
        let mut all = lock(&self.0);
        if let Some(position) = all.iter().position(|other| Arc::ptr_eq(other, shape)) {
            all.make_contiguous()[..=position].rotate_right(1);
        }
    }

    /// The shape of a compile that has just run.
    pub(super) fn intern(&self, release: Digest, reads: Reads) -> Arc<Shape> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let mut all = lock(&self.0);
        let known = all.iter().position(|shape| shape.reads == reads);
        let shape = known.and_then(|position| all.remove(position)).unwrap_or_else(|| {
            Arc::new(Shape { serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed), release, reads })
        });
        all.truncate(MOST_KEPT - 1);
        all.push_front(Arc::clone(&shape));
        shape
    }
}
