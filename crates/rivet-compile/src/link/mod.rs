//! From what a site declares to a catalog: duplicates merged, fragments joined, edges resolved and the order settled.

mod automatic;
mod edges;
mod graph;
mod merge;

use std::mem::take;

use graph::{Graph, Role};
use merge::Things;
use rivet_catalog::{Catalog, Link, Resource};
use rivet_diagnostic::Diagnostic;

use crate::eval::{self, Declared, Evaluator};

/// Evaluates the site and links it. With `None`, the mistakes are in the evaluator's diagnostics.
pub(crate) fn compile(evaluator: &mut Evaluator<'_>) -> Option<Catalog> {
    let mut declared = evaluator.walk();
    if evaluator.spent {
        return None;
    }
    let things = merge::merge(&mut declared, evaluator);
    if evaluator.spent {
        return None;
    }
    let mut graph = Graph::new(things.list.len());
    let connected = edges::connect(&declared, &things, &mut graph, evaluator).and_then(|()| {
        automatic::connect(&declared, &things, &mut graph, evaluator).map_err(eval::exceeded)
    });
    if let Err(exceeded) = connected {
        evaluator.report(exceeded, 0);
        return None;
    }
    match graph.order(&mut evaluator.budget) {
        Ok(order) if !evaluator.incomplete => return assemble(declared, things, &graph, &order),
        Ok(_) => {}
        Err(graph::Failure::Limit(limit)) => evaluator.report(eval::exceeded(limit), 0),
        Err(graph::Failure::Cycles(cycles)) => {
            cycles.iter().for_each(|arcs| evaluator.report(cycle(arcs, &declared, &things), 0))
        }
    }
    None
}

/// The error for a cycle of `arcs`, each of which leads to what needs its start.
fn cycle(arcs: &[graph::Arc<'_>], declared: &Declared<'_>, things: &Things) -> Diagnostic {
    let members = arcs.iter().filter_map(|arc| {
        let first = &declared.declarations[things.list.get(arc.to as usize)?.first as usize];
        Some((first.address.to_string(), arc.span.unwrap_or(first.span).clone()))
    });
    eval::cycle(members.collect()).note("`depends_on`, `before`, `notifies` and `subscribes` make edges, and so does reading another resource's attribute")
}

fn assemble(
    mut declared: Declared<'_>,
    mut things: Things,
    graph: &Graph<'_>,
    order: &[u32],
) -> Option<Catalog> {
    let (mut resources, mut groups) = (Vec::with_capacity(things.list.len()), Vec::new());
    // What stands for each node in the catalog; a join with nothing before it has nothing.
    let mut links: Vec<Option<Link>> = vec![None; order.len()];
    for &node in order {
        let before = |role: Role| {
            let mut found: Vec<_> = graph
                .arcs_into(node)
                .filter(|arc| arc.role == role)
                .filter_map(|arc| links[arc.from as usize])
                .collect();
            found.sort_unstable();
            found.dedup();
            found
        };
        let (mut after, subscribes) = (before(Role::After), before(Role::Notify));
        links[node as usize] = match things.list.get_mut(node as usize) {
            Some(thing) => {
                after.retain(|link| subscribes.binary_search(link).is_err());
                let first = &mut declared.declarations[thing.first as usize];
                let (address, tags) = (take(&mut first.address), take(&mut first.tags));
                resources.push(Resource {
                    address,
                    attributes: thing.attributes.take()?,
                    after,
                    subscribes,
                    tags,
                    noop: first.noop,
                });
                Some(Link::Resource(resources.len() as u32 - 1))
            }
            None if after.len() < 2 => after.pop(),
            None => {
                groups.push(after);
                Some(Link::Group(groups.len() as u32 - 1))
            }
        };
    }
    Some(Catalog::new(resources, groups, declared.outputs).expect("the order is topological"))
}
