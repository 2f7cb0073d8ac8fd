//! Carries failures and changes along a catalog's edges, in time that grows only with their number.

use rivet_catalog::{Catalog, Link, Resource};

use crate::host::Host;

/// What one resource, or any of several, means for those that wait for it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Signal {
    /// The failure that it had, or was skipped for.
    pub(super) failed: Option<usize>,
    /// It changed the host or, in a dry run, would.
    pub(super) changed: bool,
    /// In a dry run: the change whose effects cannot be foreseen.
    pub(super) opaque: Option<usize>,
    /// In a dry run: whether it would change is not known.
    pub(super) unknown: bool,
}

impl Signal {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            failed: self.failed.or(other.failed),
            changed: self.changed || other.changed,
            opaque: self.opaque.or(other.opaque),
            unknown: self.unknown || other.unknown,
        }
    }
}

/// The signals of the resources so far, and of the groups that have been waited for.
pub(super) struct Graph<'a> {
    members: &'a [Vec<Link>],
    /// For each group, the position after its last resource.
    ends: Vec<usize>,
    groups: Vec<Option<Signal>>,
    resources: Vec<Signal>,
}

impl<'a> Graph<'a> {
    pub(super) fn new(catalog: &'a Catalog) -> Self {
        let members = catalog.groups();
        let mut graph = Self {
            members,
            ends: Vec::with_capacity(members.len()),
            groups: vec![None; members.len()],
            resources: Vec::with_capacity(catalog.resources().len()),
        };
        for group in members {
            graph.ends.push(group.iter().map(|link| graph.end(*link)).max().unwrap_or(0));
        }
        graph
    }

    pub(super) fn push(&mut self, signal: Signal) {
        self.resources.push(signal);
    }

    pub(super) fn signal_mut(&mut self, resource: usize) -> &mut Signal {
        &mut self.resources[resource]
    }

    /// Whether `resource` waits for the one at `first`, or for any after that.
    pub(super) fn waits_for_any(&self, resource: &Resource, first: usize) -> bool {
        resource.predecessors().any(|link| self.end(link) > first)
    }

    /// Whether what `link` stands for may have files that are not in place yet.
    pub(super) fn is_staged(&self, link: Link, host: &Host<'_>) -> bool {
        match link {
            Link::Resource(resource) => host.has_staged(resource as usize),
            Link::Group(_) => host.first_staged().is_some_and(|first| first < self.end(link)),
        }
    }

    /// The signal of what `link` stands for, all of which must be final.
    pub(super) fn signal(&mut self, link: Link) -> Signal {
        // Groups can nest as deep as a site is long, so this keeps a stack of its own.
        let mut pending = Vec::new();
        loop {
            match self.known(link) {
                Ok(signal) => return signal,
                Err(group) if pending.is_empty() => pending.push(group),
                Err(_) => {}
            }
            let group = *pending.last().expect("one was just pushed");
            let waiting = pending.len();
            let mut signal = Signal::default();
            for member in self.members[group].iter().filter(|_| self.groups[group].is_none()) {
                match self.known(*member) {
                    Ok(member) => signal = signal.or(member),
                    Err(inner) => pending.push(inner),
                }
            }
            if pending.len() == waiting {
                self.groups[group].get_or_insert(signal);
                pending.pop();
            }
        }
    }

    /// The signal, or else the group that has yet to be summed up.
    fn known(&self, link: Link) -> Result<Signal, usize> {
        match link {
            Link::Resource(resource) => Ok(self.resources[resource as usize]),
            Link::Group(group) => self.groups[group as usize].ok_or(group as usize),
        }
    }

    fn end(&self, link: Link) -> usize {
        match link {
            Link::Resource(resource) => resource as usize + 1,
            Link::Group(group) => self.ends[group as usize],
        }
    }
}
