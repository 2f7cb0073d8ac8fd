//! Lists and maps. Each keeps a summary of all that is in it, so that limits and marks cost no walk.

use std::{
    hash::{Hash, Hasher},
    ops::Deref,
    sync::{Arc, LazyLock},
};

use super::{Marks, Value};

/// A list.
pub(crate) type List = Collection<Value>;

/// A map, sorted bytewise by key.
pub(crate) type Map = Collection<(Arc<str>, Value)>;

/// A shared slice with its [`Summary`].
#[derive(Clone)]
pub(crate) struct Collection<T>(Arc<(Summary, Items<T>)>);

enum Items<T> {
    Built(Vec<T>),
    /// They are built when they are first looked at.
    Deferred(Box<LazyLock<Collection<T>, Builder<T>>>),
}

type Builder<T> = Box<dyn FnOnce() -> Collection<T> + Send>;

/// What holds for a collection's contents at every depth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub(crate) weight: u64,
    pub(crate) nesting: u16,
    pub(crate) marks: Marks,
}

impl Summary {
    pub(super) const EMPTY: Self = Self { weight: 0, nesting: 1, marks: Marks::NONE };

    #[inline]
    fn with(self, key_bytes: usize, value: &Value) -> Self {
        let (weight, nesting, marks) = (value.weight(), value.nesting(), value.deep_marks());
        self.holding(key_bytes, Self { weight, nesting, marks })
    }

    /// With one more member, of which `member` is the measure.
    #[inline]
    pub(super) fn holding(self, key_bytes: usize, member: Self) -> Self {
        Self {
            weight: self.weight.saturating_add(key_bytes as u64).saturating_add(member.weight),
            nesting: self.nesting.max(member.nesting.saturating_add(1)),
            marks: self.marks | member.marks,
        }
    }
}

impl<T> Collection<T> {
    /// Stands for what `build` gives, which must have this `summary`.
    pub(super) fn deferred(
        summary: Summary,
        build: impl FnOnce() -> Self + Send + 'static,
    ) -> Self {
        Self(Arc::new((summary, Items::Deferred(Box::new(LazyLock::new(Box::new(build)))))))
    }

    #[inline]
    pub(crate) fn summary(&self) -> Summary {
        self.0.0
    }

    /// The contents, for a change that leaves the summary true; or nothing, if they are shared.
    pub(super) fn unshared(&mut self) -> &mut [T] {
        match Arc::get_mut(&mut self.0) {
            Some((_, Items::Built(items))) => items,
            _ => &mut [],
        }
    }
}

impl Map {
    /// From entries whose keys are already distinct and ascending.
    pub(crate) fn from_sorted(entries: Vec<(Arc<str>, Value)>) -> Self {
        debug_assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
        let summary = entries
            .iter()
            .fold(Summary::EMPTY, |summary, (key, value)| summary.with(key.len(), value));
        Self(Arc::new((summary, Items::Built(entries))))
    }

    /// From entries in any order; the error is a key that is there twice.
    pub(crate) fn from_distinct(mut entries: Vec<(Arc<str>, Value)>) -> Result<Self, Arc<str>> {
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(pair[0].0.clone()),
            None => Ok(Self::from_sorted(entries)),
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        position_of(self, key).map(|position| &self[position].1)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.iter().map(|(key, _)| key)
    }
}

/// Where `key` is among `entries`, whose keys ascend.
#[inline]
pub(crate) fn position_of<T>(entries: &[(Arc<str>, T)], key: &str) -> Option<usize> {
    // Comparing for equality looks at the lengths first, which beats a search while there are few.
    if entries.len() <= 8 {
        return entries.iter().position(|(probe, _)| **probe == *key);
    }
    entries.binary_search_by(|(probe, _)| (**probe).cmp(key)).ok()
}

/// Of entries with one key, the last is kept.
impl FromIterator<(Arc<str>, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, Value)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                std::mem::swap(later, kept);
            }
            same
        });
        Self::from_sorted(entries)
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        let summary = items.iter().fold(Summary::EMPTY, |summary, item| summary.with(0, item));
        Self(Arc::new((summary, Items::Built(items))))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T> Deref for Collection<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        #[cold]
        fn force<T>(deferred: &LazyLock<Collection<T>, Builder<T>>) -> &[T] {
            deferred
        }
        match &self.0.1 {
            Items::Built(items) => items,
            Items::Deferred(deferred) => force(deferred),
        }
    }
}

impl<T: PartialEq> PartialEq for Collection<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.summary().weight == other.summary().weight && **self == **other)
    }
}

impl<T: Eq> Eq for Collection<T> {}

impl<T: Hash> Hash for Collection<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}
