//! Remembers compiles by what they read. It holds no errors, tickets or URLs.
//!
//! Catalogs are large and few fit; digests are small, and answer the commonest request of all,
//! from a host whose catalog has not changed.

use std::sync::{Arc, Weak};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use rivet_catalog::Digest;
use rivet_compile::Input;

use super::shapes::Shape;
use super::{Answer, Encoded};
use crate::config::Limits;
use crate::library::Site;

/// Sizes the cache's memory of what it has evicted.
const TYPICAL_CATALOG_BYTES: u64 = 64 << 10;
/// Once the cache is this fraction full, it takes a catalog only when it is compiled a second time.
/// In most fleets each host's is its own, and keeping those would spend memory on no hits.
const UNPROVEN_SHARE: u64 = 8;

pub(super) struct CompileCache {
    catalogs: Cache<Digest, Arc<Encoded>, ByBytes>,
    /// The [`pair`]s of each compile's key and its catalog's digest.
    digests: Cache<[u8; 16], ()>,
    /// From the start of a catalog's digest to the shape that last gave it, so that an unchanged
    /// host is found however many shapes there are. A wrong hint costs only time.
    hints: Cache<u64, Weak<Shape>>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Digest, Arc<Encoded>> for ByBytes {
    fn weight(&self, _: &Digest, catalog: &Arc<Encoded>) -> u64 {
        (2 * size_of::<Encoded>() + catalog.json.len() + catalog.assets.weight()) as u64
    }
}

impl CompileCache {
    pub(super) fn new(limits: &Limits) -> Self {
        let options = OptionsBuilder::new()
            // A catalog must fit in its shard, and may be a large part of the whole.
            .shards(1)
            .weight_capacity(limits.catalog_cache_bytes)
            .estimated_items_capacity((limits.catalog_cache_bytes / TYPICAL_CATALOG_BYTES) as usize)
            .build()
            .expect("both capacities are set");
        let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
        Self {
            catalogs: Cache::with_options(options, ByBytes, hasher, lifecycle),
            digests: Cache::new(limits.digest_cache_entries),
            hints: Cache::new(limits.digest_cache_entries),
        }
    }

    /// What compiling `input` would answer a host that holds `known`, if that is remembered.
    pub(super) fn get(
        &self,
        site: &Site,
        input: &Input<'_>,
        known: Option<Digest>,
    ) -> Option<Answer> {
        let try_shape = |shape: Arc<Shape>| {
            let key = shape.key(input);
            let answer = match known {
                Some(known) if self.digests.get(&pair(key, known)).is_some() => {
                    Answer::Unchanged(known)
                }
                _ => Answer::new(self.catalogs.get(&key)?, known),
            };
            site.shapes.promote(&shape);
            Some(answer)
        };
        let hinted = known.and_then(|known| self.hints.get(&hint_key(known))?.upgrade());
        let hinted = hinted.filter(|shape| shape.release == site.release.digest());
        hinted.and_then(try_shape).or_else(|| site.shapes.recent().into_iter().find_map(try_shape))
    }

    pub(super) fn insert(&self, shape: &Arc<Shape>, input: &Input<'_>, catalog: &Arc<Encoded>) {
        let key = shape.key(input);
        let pair = pair(key, catalog.digest);
        let wanted_before = self.digests.contains_key(&pair);
        if wanted_before || self.catalogs.weight() < self.catalogs.capacity() / UNPROVEN_SHARE {
            self.catalogs.insert(key, Arc::clone(catalog));
        }
        self.digests.insert(pair, ());
        self.hints.insert(hint_key(catalog.digest), Arc::downgrade(shape));
    }
}

/// Stands for "this key gives this catalog", in a quarter of the room, since each host has one.
/// To make another host's check-in pass for unchanged would take a second preimage of 128 bits.
fn pair(key: Digest, catalog: Digest) -> [u8; 16] {
    let both = Digest::of([*key.as_bytes(), *catalog.as_bytes()].as_flattened());
    *both.as_bytes().first_chunk().expect("a digest has 32 bytes")
}

fn hint_key(catalog: Digest) -> u64 {
    u64::from_le_bytes(*catalog.as_bytes().first_chunk().expect("a digest has 32 bytes"))
}
