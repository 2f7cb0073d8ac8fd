//! From declared edges, whose ends may be modules or things left out, to arcs between resources.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rivet_diagnostic::{Diagnostic, Span};

use super::{
    graph::{Graph, Role},
    merge::Things,
};
use crate::{
    budget::{Budget, Limit},
    eval::{self, Declared, Edge, Evaluator, Extent, Target, Wanted},
};

pub(super) fn connect<'p>(
    declared: &Declared<'p>,
    things: &Things,
    graph: &mut Graph<'p>,
    evaluator: &mut Evaluator<'p>,
) -> Result<(), Diagnostic> {
    let (wanted, complete) = (std::mem::take(&mut evaluator.identities), !evaluator.incomplete);
    let mut identities = Vec::with_capacity(wanted.len());
    let mut reported = HashSet::default();
    for wanted in &wanted {
        let found = find(wanted, declared, things);
        if found.is_none()
            && complete
            && !wanted.optional
            && !evaluator.spent
            && reported.insert((wanted.span.source.name(), wanted.span.range.start))
        {
            evaluator.report(undeclared(wanted, things), wanted.scope);
        }
        identities.push(found.map_or(0..0, |first| first..first + 1));
    }
    let is_shared = |position: &u32| {
        things.of[*position as usize]
            .is_some_and(|thing| !things.list[thing as usize].others.is_empty())
    };
    let shared = (0..things.of.len() as u32).filter(is_shared).collect();
    let Evaluator { joins, budget, .. } = evaluator;
    let mut connector = Connector {
        declared,
        things,
        graph,
        budget,
        joins,
        identities,
        shared,
        nodes: HashMap::default(),
    };
    let exceeded = |limit, edge: &Edge<'_>| eval::exceeded(limit).at(edge.span.clone());
    declared.edges.iter().try_for_each(|edge| connector.edge(edge).map_err(|it| exceeded(it, edge)))
}

/// The first declaration of what `resource()` named.
fn find(wanted: &Wanted, declared: &Declared<'_>, things: &Things) -> Option<u32> {
    let first =
        things.list[things.find(wanted.schema.identity_space(), &wanted.key)? as usize].first;
    (declared.declarations[first as usize].block.schema == wanted.schema).then_some(first)
}

fn undeclared(wanted: &Wanted, things: &Things) -> Diagnostic {
    let mut known: Vec<_> = things
        .space(wanted.schema.identity_space())
        .into_iter()
        .flat_map(|space| space.keys())
        .filter(|key| **key != wanted.key)
        .collect();
    known.sort_unstable();
    let message =
        format!("nothing declares the {} `{}` for this host", wanted.schema.name, wanted.key);
    Diagnostic::error("undeclared-resource", message)
        .at(wanted.span.clone())
        .suggest(&wanted.key, known)
}

/// A node that stands for one end of an edge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    /// It comes after all of the end's resources.
    Finish,
    /// All of them come after it, in this role.
    Start(Role),
    /// The end has no resources, and this only keeps the order around it.
    Hollow,
}

struct Connector<'a, 'p> {
    declared: &'a Declared<'p>,
    things: &'a Things,
    graph: &'a mut Graph<'p>,
    budget: &'a mut Budget,
    joins: &'a [Vec<Target>],
    identities: Vec<Extent>,
    /// The declarations of things that have several, ascending.
    shared: Vec<u32>,
    /// The nodes made so far, by their end, their side and the things that they skip.
    nodes: HashMap<(Target, Side, Vec<u32>), u32>,
}

impl<'p> Connector<'_, 'p> {
    fn edge(&mut self, edge: &Edge<'p>) -> Result<(), Limit> {
        let role = if edge.notifies { Role::Notify } else { Role::After };
        // A set of resources that were read may hold another declaration of the reader, which must be told apart.
        if matches!(edge.from, Target::Join(_)) && !self.shared_in(&self.extent(edge.to)).is_empty()
        {
            return self
                .flatten(edge.from)?
                .into_iter()
                .try_for_each(|from| self.connect(from, edge.to, role, edge.span));
        }
        self.connect(edge.from, edge.to, role, edge.span)
    }

    fn connect(
        &mut self,
        from: Target,
        to: Target,
        role: Role,
        span: &'p Span,
    ) -> Result<(), Limit> {
        self.budget.elements(2)?;
        let skipped = self.in_both(self.extent(from), self.extent(to))?;
        let (start, from_hollow) = self.node(from, Side::Finish, &skipped, span)?;
        let (end, to_hollow) = self.node(to, Side::Start(role), &skipped, span)?;
        match (from_hollow || to_hollow, self.graph.is_resource(end)) {
            (true, _) => self.graph.add_soft(start, end, Role::Order),
            (false, true) => self.graph.add(start, end, role, span),
            (false, false) => self.graph.add(start, end, Role::After, span),
        }
        Ok(())
    }

    fn extent(&self, target: Target) -> Extent {
        match target {
            Target::Identity(position) => self.identities[position as usize].clone(),
            other => self.declared.extent(other),
        }
    }

    fn shared_in(&self, extent: &Extent) -> &[u32] {
        let rest = &self.shared[self.shared.partition_point(|position| *position < extent.start)..];
        &rest[..rest.partition_point(|position| *position < extent.end)]
    }

    /// The things that both ends declare, each by a declaration of its own, ascending.
    fn in_both(&mut self, from: Extent, to: Extent) -> Result<Vec<u32>, Limit> {
        if self.shared_in(&from).is_empty() || self.shared_in(&to).is_empty() || from == to {
            return Ok(Vec::new());
        }
        self.budget.steps((self.shared_in(&from).len() + self.shared_in(&to).len()) as u64)?;
        let things = |extent| {
            self.shared_in(extent)
                .iter()
                .filter_map(|position| self.things.of[*position as usize])
                .collect::<BTreeSet<_>>()
        };
        Ok(things(&from).intersection(&things(&to)).copied().collect())
    }

    /// The resources that a set names, itself or through earlier sets.
    fn flatten(&mut self, set: Target) -> Result<Vec<Target>, Limit> {
        let (mut pending, mut seen) = (vec![set], BTreeSet::new());
        while let Some(target) = pending.pop() {
            self.budget.steps(4)?;
            if let (true, Target::Join(position)) = (seen.insert(target), target) {
                pending.extend(&self.joins[position as usize]);
            }
        }
        Ok(seen.into_iter().filter(|target| !matches!(target, Target::Join(_))).collect())
    }

    /// The node for one side of `target` without the things `skipped`, and whether it is hollow.
    fn node(
        &mut self,
        target: Target,
        side: Side,
        skipped: &[u32],
        span: &'p Span,
    ) -> Result<(u32, bool), Limit> {
        let (extent, of) = (self.extent(target), &self.things.of);
        let is_member = |position: &u32| {
            of[*position as usize].is_some_and(|thing| skipped.binary_search(&thing).is_err())
        };
        let first = extent.clone().find(is_member).unwrap_or(extent.end);
        self.budget.steps(u64::from(first - extent.start) / 8)?;
        let mut members = (first..extent.end)
            .filter_map(|position| of[position as usize])
            .filter(|thing| skipped.binary_search(thing).is_err())
            .peekable();
        let side = match members.peek() {
            _ if matches!(target, Target::Join(_)) => side,
            Some(only) if extent.len() == 1 => return Ok((*only, false)),
            Some(_) => side,
            None => Side::Hollow,
        };
        let key = (target, side, skipped.to_vec());
        if let Some(node) = self.nodes.get(&key) {
            return Ok((*node, side == Side::Hollow));
        }
        let node = self.graph.add_join();
        self.nodes.insert(key, node);
        self.budget.elements(extent.len() as u64)?;
        match (target, side) {
            (Target::Join(position), _) => {
                for member in &self.joins[position as usize] {
                    let (start, _) =
                        crate::stack::with_room(|| self.node(*member, Side::Finish, &[], span))?;
                    self.graph.add(start, node, Role::After, span);
                }
            }
            (_, Side::Finish) => {
                members.for_each(|member| self.graph.add(member, node, Role::After, span))
            }
            (_, Side::Start(role)) => {
                members.for_each(|member| self.graph.add(node, member, role, span))
            }
            (_, Side::Hollow) => {}
        }
        Ok((node, side == Side::Hollow))
    }
}
