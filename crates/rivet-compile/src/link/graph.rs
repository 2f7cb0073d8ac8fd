//! The graph of what comes before what, and its order.
//!
//! The first nodes are the resources, in the order of declaration. The others are joins, which stand for sets of them.

use std::{cmp::Reverse, collections::BinaryHeap};

use rivet_diagnostic::Span;

use crate::budget::{Budget, Limit};

pub(super) struct Graph<'p> {
    resources: u32,
    nodes: u32,
    arcs: Vec<Arc<'p>>,
    /// The positions in `arcs` of those into each node, once the order is settled.
    into: Index,
}

/// `from` comes before `to`.
#[derive(Clone, Copy)]
pub(super) struct Arc<'p> {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) role: Role,
    /// Where it is declared. An arc that is not declared gives way rather than close a cycle.
    pub(super) span: Option<&'p Span>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// A failure of the earlier skips the later.
    After,
    /// And a change to it refreshes the later.
    Notify,
    /// It settles the order and means nothing to a host.
    Order,
}

pub(super) enum Failure<'p> {
    /// Cycles of declared arcs; in each, an arc's `from` is the next one's `to`.
    Cycles(Vec<Vec<Arc<'p>>>),
    Limit(Limit),
}

/// For each node, a run of positions of arcs.
#[derive(Default)]
struct Index {
    starts: Vec<u32>,
    arcs: Vec<u32>,
}

impl Index {
    fn new(
        nodes: u32,
        ends: impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone,
    ) -> Self {
        let mut starts = vec![0; nodes as usize + 1];
        ends.clone().for_each(|node| starts[node as usize] += 1);
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut arcs = vec![0; ends.len()];
        for (position, node) in ends.enumerate().rev() {
            starts[node as usize] -= 1;
            arcs[starts[node as usize] as usize] = position as u32;
        }
        Self { starts, arcs }
    }

    fn of(&self, node: u32) -> &[u32] {
        &self.arcs[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

impl<'p> Graph<'p> {
    pub(super) fn new(resources: usize) -> Self {
        Self {
            resources: resources as u32,
            nodes: resources as u32,
            arcs: Vec::with_capacity(2 * resources),
            into: Index::default(),
        }
    }

    pub(super) fn is_resource(&self, node: u32) -> bool {
        node < self.resources
    }

    pub(super) fn add_join(&mut self) -> u32 {
        self.nodes += 1;
        self.nodes - 1
    }

    pub(super) fn add(&mut self, from: u32, to: u32, role: Role, span: &'p Span) {
        self.arcs.push(Arc { from, to, role, span: Some(span) });
    }

    pub(super) fn add_soft(&mut self, from: u32, to: u32, role: Role) {
        self.arcs.push(Arc { from, to, role, span: None });
    }

    pub(super) fn arcs_into(&self, node: u32) -> impl Iterator<Item = &Arc<'p>> {
        self.into.of(node).iter().map(|position| &self.arcs[*position as usize])
    }

    /// Every node, each after all that it needs. Of the resources that could come next, the first declared does.
    pub(super) fn order(&mut self, budget: &mut Budget) -> Result<Vec<u32>, Failure<'p>> {
        match self.sort() {
            order if order.len() == self.nodes as usize => Ok(order),
            _ => self.break_cycles(budget).map(|()| self.sort()),
        }
    }

    /// Kahn's algorithm. It leaves out what is on or after a cycle.
    fn sort(&mut self) -> Vec<u32> {
        self.into = Index::new(self.nodes, self.arcs.iter().map(|arc| arc.to));
        let out_of = Index::new(self.nodes, self.arcs.iter().map(|arc| arc.from));
        let mut waits: Vec<_> = (0..self.nodes).map(|node| self.into.of(node).len()).collect();
        let mut order = Vec::with_capacity(self.nodes as usize);
        // Most resources are ready when the scan reaches them. Joins, and resources that it has passed, queue here.
        let mut ready: BinaryHeap<_> = (self.resources..self.nodes)
            .filter(|node| waits[*node as usize] == 0)
            .map(|node| Reverse((false, node)))
            .collect();
        let mut scan = 0..self.resources;
        while let Some(node) = ready
            .pop()
            .map(|Reverse((_, node))| node)
            .or_else(|| scan.find(|node| waits[*node as usize] == 0))
        {
            order.push(node);
            for later in out_of.of(node).iter().map(|position| self.arcs[*position as usize].to) {
                waits[later as usize] -= 1;
                if waits[later as usize] == 0 && !scan.contains(&later) {
                    ready.push(Reverse((self.is_resource(later), later)));
                }
            }
        }
        order
    }

    /// Searches depth first against the arcs, dropping a soft arc from each cycle that has one.
    fn break_cycles(&mut self, budget: &mut Budget) -> Result<(), Failure<'p>> {
        #[derive(Clone, Copy)]
        enum Mark {
            New,
            /// At this depth of the path.
            Open(usize),
            Closed,
        }
        const MAX_CYCLES: usize = 10;
        let mut marks = vec![Mark::New; self.nodes as usize];
        let (mut dropped, mut cycles) = (vec![false; self.arcs.len()], Vec::new());
        // For each node, how many of the arcs into it have been dealt with.
        let mut done = vec![0; self.nodes as usize];
        for root in 0..self.nodes {
            let mut path =
                if matches!(marks[root as usize], Mark::New) { vec![root] } else { continue };
            while let Some(&node) = path.last() {
                budget.steps(1).map_err(Failure::Limit)?;
                marks[node as usize] = Mark::Open(path.len() - 1);
                let current = |node: u32| {
                    self.into.of(node).get(done[node as usize]).map(|position| *position as usize)
                };
                let Some(position) = current(node) else {
                    marks[node as usize] = Mark::Closed;
                    path.pop();
                    continue;
                };
                let from = self.arcs[position].from;
                match marks[from as usize] {
                    Mark::Closed => done[node as usize] += 1,
                    Mark::New => path.push(from),
                    Mark::Open(depth) => {
                        budget.steps((path.len() - depth) as u64).map_err(Failure::Limit)?;
                        let arcs: Vec<_> =
                            path[depth..].iter().filter_map(|node| current(*node)).collect();
                        let soft =
                            arcs.iter().rposition(|position| self.arcs[*position].span.is_none());
                        if soft.is_none() && cycles.len() < MAX_CYCLES {
                            cycles.push(arcs.iter().map(|position| self.arcs[*position]).collect());
                        }
                        let cut = soft.unwrap_or(arcs.len() - 1);
                        dropped[arcs[cut]] = true;
                        done[path[depth + cut] as usize] += 1;
                        path.drain(depth + cut + 1..)
                            .for_each(|node| marks[node as usize] = Mark::New);
                    }
                }
            }
        }
        let mut dropped = dropped.into_iter();
        self.arcs.retain(|_| dropped.next() == Some(false));
        if cycles.is_empty() { Ok(()) } else { Err(Failure::Cycles(cycles)) }
    }
}
