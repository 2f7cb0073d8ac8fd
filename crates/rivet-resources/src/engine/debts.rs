//! Keeps the journal in step with a run: a refresh is owed before its cause happens, and until it
//! has been made.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rivet_catalog::{Catalog, Link};

use super::units;
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::{Journal, types};

/// The most refreshes that stay owed to resources outside the catalog. They are not dropped at
/// once, since another site or environment may share the journal, or a release be rolled back.
const MAX_STRAYS: usize = 1000;

pub(super) struct Debts<'a> {
    catalog: &'a Catalog,
    journal: &'a mut dyn Journal,
    /// The keys that earlier runs left.
    inherited: HashSet<String>,
    /// The resources whose keys this run has recorded and not settled.
    recorded: BTreeSet<usize>,
    /// Built at the first change, so a quiet run never pays for it.
    listeners: Option<HashMap<Link, Vec<Link>>>,
    /// The groups whose subscribers are all recorded.
    covered: HashSet<Link>,
}

impl<'a> Debts<'a> {
    pub(super) fn new(catalog: &'a Catalog, journal: &'a mut dyn Journal) -> Self {
        Self {
            catalog,
            inherited: journal.owed().into_iter().collect(),
            journal,
            recorded: BTreeSet::new(),
            listeners: None,
            covered: HashSet::default(),
        }
    }

    /// Whether an earlier run left this resource's refresh undone.
    pub(super) fn is_inherited(&self, resource: usize) -> bool {
        !self.inherited.is_empty() && self.is_key_inherited(&self.key(resource))
    }

    pub(super) fn is_key_inherited(&self, key: &str) -> bool {
        self.inherited.contains(key)
    }

    pub(super) fn recorded(&self) -> Vec<usize> {
        self.recorded.iter().copied().collect()
    }

    /// Records a refresh for everything that subscribes to `source`, which is about to change.
    pub(super) fn owe_subscribers_of(&mut self, source: usize) -> Result<()> {
        let listeners = self.listeners.get_or_insert_with(|| listeners(self.catalog));
        let mut pending = vec![Link::Resource(source as u32)];
        let mut groups = HashSet::default();
        let mut subscribers = BTreeSet::new();
        while let Some(link) = pending.pop() {
            for &listener in listeners.get(&link).into_iter().flatten() {
                if let Link::Resource(subscriber) = listener {
                    subscribers.insert(subscriber as usize);
                } else if !self.covered.contains(&listener) && groups.insert(listener) {
                    pending.push(listener);
                }
            }
        }
        subscribers.retain(|it| !self.recorded.contains(it) && !self.is_inherited(*it));
        if !subscribers.is_empty() {
            let keys: Vec<_> = subscribers.iter().map(|subscriber| self.key(*subscriber)).collect();
            self.owe_keys(&keys.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        self.recorded.extend(subscribers);
        self.covered.extend(groups);
        Ok(())
    }

    pub(super) fn owe_keys(&mut self, keys: &[&str]) -> Result<()> {
        self.journal.owe(keys).map_err(|error| {
            Failure::new(format!("cannot record the refresh that this change calls for: {error}"))
        })
    }

    pub(super) fn settle(&mut self, resource: usize, host: &Host<'_>) {
        self.recorded.remove(&resource);
        self.settle_key(&self.key(resource), host);
    }

    pub(super) fn settle_key(&mut self, key: &str, host: &Host<'_>) {
        if let Err(error) = self.journal.settle(key) {
            host.warn(format!("cannot record that `{key}` is done, so it will be redone: {error}"));
        }
    }

    /// Bounds the journal, by giving up on the refreshes that exceed [`MAX_STRAYS`].
    pub(super) fn drop_excess_strays(&mut self, host: &Host<'_>) {
        if self.inherited.len() <= MAX_STRAYS {
            return;
        }
        let mut strays: BTreeSet<_> = self.inherited.iter().cloned().collect();
        strays.remove(units::KEY);
        for resource in 0..self.catalog.resources().len() {
            strays.remove(&self.key(resource));
        }
        for key in strays.iter().skip(MAX_STRAYS) {
            host.warn(format!(
                "the refresh of `{key}` is no longer owed: over {MAX_STRAYS} were owed to \
                 resources that have left the catalog"
            ));
            self.settle_key(key, host);
        }
    }

    /// By identity where there is one, so that a debt outlives a move of the declaration.
    fn key(&self, resource: usize) -> String {
        let resource = &self.catalog.resources()[resource];
        match resource.identity() {
            Some(identity) => format!("{} {}", identity.space, identity.key),
            None => format!("{} {}", resource.type_name(), resource.address),
        }
    }
}

/// For each resource or group, the groups that hold it and the resources that it refreshes.
fn listeners(catalog: &Catalog) -> HashMap<Link, Vec<Link>> {
    let mut listeners = HashMap::<_, Vec<_>>::default();
    for (position, resource) in (0..).zip(catalog.resources()) {
        if !resource.subscribes.is_empty() && types::refreshes(resource) {
            for source in &resource.subscribes {
                listeners.entry(*source).or_default().push(Link::Resource(position));
            }
        }
    }
    for (position, members) in (0..).zip(catalog.groups()) {
        for member in members {
            listeners.entry(*member).or_default().push(Link::Group(position));
        }
    }
    listeners
}
