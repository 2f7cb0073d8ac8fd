//! Merging of the declarations of one thing, and joining of fragments into their files.

use std::{collections::hash_map::Entry, sync::Arc};

use foldhash::{HashMap, HashSet};
use rivet_catalog::{
    Attributes, Data, Spec,
    schema::{Identity, IdentityRule},
    spec,
};
use rivet_diagnostic::{Diagnostic, Span};

use crate::{
    eval::{self, Declaration, Declared, Evaluator},
    ir::ResourceBlock,
};

/// The resources of the catalog to be, in the order of their first declarations.
#[derive(Default)]
pub(super) struct Things {
    pub(super) list: Vec<Thing>,
    /// For each declaration, the thing that it is or is part of.
    pub(super) of: Vec<Option<u32>>,
    /// For each identity space, its things by key.
    spaces: Vec<(&'static str, HashMap<Arc<str>, u32>)>,
}

pub(super) struct Thing {
    /// Its first declaration, which gives its address and holds the united tags and `noop`.
    pub(super) first: u32,
    /// Its other declarations and its fragments.
    pub(super) others: Vec<u32>,
    /// `None` after a mistake.
    pub(super) attributes: Option<Attributes>,
}

impl Things {
    pub(super) fn space(&self, name: &str) -> Option<&HashMap<Arc<str>, u32>> {
        self.spaces.iter().find(|(space, _)| *space == name).map(|(_, things)| things)
    }

    pub(super) fn find(&self, space: &str, key: &str) -> Option<u32> {
        self.space(space)?.get(key).copied()
    }

    /// The thing with `identity`, which becomes `new` if there is none.
    fn claim(&mut self, identity: Identity, new: u32) -> u32 {
        let position =
            self.spaces.iter().position(|(space, _)| *space == identity.space).unwrap_or_else(
                || {
                    let expected = if identity.space == "path" { self.of.len() } else { 0 };
                    self.spaces.push((
                        identity.space,
                        HashMap::with_capacity_and_hasher(expected, Default::default()),
                    ));
                    self.spaces.len() - 1
                },
            );
        *self.spaces[position].1.entry(identity.key).or_insert(new)
    }
}

/// What tells apart the declarations of a type that has no identity on the host.
type Origin = (*const ResourceBlock, Vec<(usize, Data)>);

pub(super) fn merge(declared: &mut Declared<'_>, evaluator: &mut Evaluator<'_>) -> Things {
    let declarations = &mut declared.declarations[..];
    let mut things = Things {
        of: vec![None; declarations.len()],
        list: Vec::with_capacity(declarations.len()),
        ..Things::default()
    };
    let mut origins: HashMap<Origin, u32> = HashMap::default();
    let (mut fragments, mut disagreed) = (Vec::new(), HashSet::default());
    for position in 0..declarations.len() {
        let (new, block) = (things.list.len() as u32, declarations[position].block);
        let attributes = declarations[position].attributes.take();
        if block.schema == &spec::FRAGMENT {
            fragments.extend(attributes.map(|attributes| (position, attributes)));
            continue;
        }
        let thing = match attributes.as_ref().map(|it| (it, it.identity())) {
            Some((_, Some(identity))) => things.claim(identity, new),
            Some((attributes, None)) if block.schema.identity == IdentityRule::Origin => {
                *origins.entry(origin(block, attributes)).or_insert(new)
            }
            _ => new,
        };
        things.of[position] = Some(thing);
        let Some(known) = things.list.get_mut(thing as usize) else {
            things.list.push(Thing { first: position as u32, others: Vec::new(), attributes });
            continue;
        };
        if let Some((ours, theirs)) = known.attributes.as_mut().zip(attributes)
            && let Err(at) = if ours.schema() == theirs.schema() {
                ours.merge(&theirs).map_err(Some)
            } else {
                Err(None)
            }
            && !evaluator.spent
            && disagreed.insert((std::ptr::from_ref(block), at))
        {
            let conflict = conflict(declarations, known, position, &theirs, at);
            evaluator.report(conflict, declarations[position].scope);
        }
        known.others.push(position as u32);
        unite(declarations, known.first as usize, position);
    }
    for thing in &mut things.list {
        let first = &declarations[thing.first as usize];
        // Another declaration, which could not be evaluated, may have had what is missing.
        if let Some(violation) =
            thing.attributes.as_ref().and_then(|it| it.schema().check(it).err())
        {
            let mut error = eval::violated(violation, first.block, first.span);
            for other in thing.others.iter().take(3) {
                error = error.secondary(
                    declarations[*other as usize].span.clone(),
                    "merged with this declaration",
                );
            }
            if evaluator.has_host() || error.code != "missing-attribute" {
                evaluator.report(error, first.scope);
            }
            (thing.attributes, evaluator.incomplete) = (None, true);
        } else if let Some(attributes) =
            thing.attributes.as_ref().filter(|it| it.schema().plugin.is_some())
        {
            evaluator.validate(first.block, first.span, first.scope, attributes);
        }
    }
    join_fragments(fragments, declarations, &mut things, evaluator);
    for thing in things.list.iter().filter(|thing| !thing.others.is_empty()) {
        let tags = &mut declarations[thing.first as usize].tags;
        tags.sort_unstable();
        tags.dedup();
    }
    things
}

fn origin(block: &ResourceBlock, attributes: &Attributes) -> Origin {
    (block, attributes.iter().map(|(position, value)| (position, value.clone())).collect())
}

fn unite(declarations: &mut [Declaration<'_>], first: usize, other: usize) {
    let (tags, noop) = (std::mem::take(&mut declarations[other].tags), declarations[other].noop);
    declarations[first].tags.extend(tags);
    declarations[first].noop |= noop;
}

/// The declaration `later` has `theirs`, which disagree with `known` at the attribute `at`, or in their type.
fn conflict(
    declarations: &[Declaration<'_>],
    known: &Thing,
    later: usize,
    theirs: &Attributes,
    at: Option<usize>,
) -> Diagnostic {
    let (first, later) = (&declarations[known.first as usize], &declarations[later]);
    let identity = theirs.get(0).and_then(Data::as_str).unwrap_or_default();
    let (Some(at), Some(ours)) = (at, &known.attributes) else {
        let message = format!(
            "`{identity}` is declared as both a {} and a {}",
            first.block.schema.name, later.block.schema.name
        );
        return Diagnostic::error("conflict", message)
            .label(later.span.clone(), &*later.address)
            .secondary(first.span.clone(), &*first.address);
    };
    let mut earlier = std::iter::once(&known.first)
        .chain(&known.others)
        .map(|position| &declarations[*position as usize]);
    let earlier = earlier.find(|it| it.block.attribute(at).is_some()).unwrap_or(first);
    let hidden = ours.is_sensitive(at) || theirs.is_sensitive(at);
    let label = |declaration: &Declaration<'_>, attributes: &Attributes| -> (Span, String) {
        let span = declaration
            .block
            .attribute(at)
            .filter(|_| !hidden)
            .map_or(declaration.span, |expr| &expr.span);
        let value = serde_json::to_string(&attributes.get(at))
            .ok()
            .filter(|text| !hidden && text.len() <= 60);
        (
            span.clone(),
            value.map_or(declaration.address.to_string(), |value| {
                format!("{value} in {}", declaration.address)
            }),
        )
    };
    let ((here, ours_text), (there, theirs_text)) = (label(later, theirs), label(earlier, ours));
    let schema = theirs.schema();
    let message = format!(
        "two declarations of the {} `{identity}` disagree about `{}`",
        schema.name, schema.attributes[at].name
    );
    Diagnostic::error("conflict", message).label(here, ours_text).secondary(there, theirs_text)
}

/// Makes each fragment a part of its file, whose `content` the fragments become.
fn join_fragments(
    fragments: Vec<(usize, Attributes)>,
    declarations: &mut [Declaration<'_>],
    things: &mut Things,
    evaluator: &mut Evaluator<'_>,
) {
    let position = |schema: &rivet_catalog::schema::Schema, name| {
        schema.position(name).expect("the schema has it")
    };
    let (content, flag, piece) = (
        position(&spec::FILE, "content"),
        position(&spec::FILE, "fragments"),
        position(&spec::FRAGMENT, "content"),
    );
    let takes_fragments = |thing: &Thing| {
        thing
            .attributes
            .as_ref()
            .is_some_and(|it| it.schema() == &spec::FILE && it.get(flag) == Some(&Data::Bool(true)))
    };
    let mut pieces: HashMap<u32, Vec<(i64, &str)>> = HashMap::default();
    let mut seen: HashMap<Origin, ()> = HashMap::default();
    for (position, attributes) in &fragments {
        let Declaration { block, span, scope, .. } = declarations[*position];
        if let Err(violation) = spec::FRAGMENT.check(attributes) {
            evaluator.report(eval::violated(violation, block, span), scope);
            continue;
        }
        let Spec::Fragment(fragment @ spec::Fragment { ensure: spec::Ensure::Present, .. }) =
            attributes.spec()
        else {
            continue;
        };
        let Some(file) = things
            .find("path", fragment.path)
            .filter(|file| takes_fragments(&things.list[*file as usize]))
        else {
            if !evaluator.incomplete {
                let message =
                    format!("no `file` with `fragments = true` is declared at `{}`", fragment.path);
                evaluator.report(
                    Diagnostic::error("orphan-fragment", message)
                        .at(block.attribute(0).map_or(span, |path| &path.span).clone()),
                    scope,
                );
            }
            continue;
        };
        if let Entry::Vacant(first) = seen.entry(origin(block, attributes)) {
            first.insert(());
            pieces.entry(file).or_default().push((fragment.order, fragment.content));
        }
        let thing = &mut things.list[file as usize];
        things.of[*position] = Some(file);
        thing.others.push(*position as u32);
        unite(declarations, thing.first as usize, *position);
        thing
            .attributes
            .iter_mut()
            .filter(|_| attributes.is_sensitive(piece))
            .for_each(|file| file.mark_sensitive(content));
    }
    for (file, thing) in
        things.list.iter_mut().enumerate().filter(|(_, thing)| takes_fragments(thing))
    {
        let mut pieces = pieces.remove(&(file as u32)).unwrap_or_default();
        pieces.sort_by_key(|(order, _)| *order);
        let text: String = pieces.into_iter().map(|(_, text)| text).collect();
        if let Some(attributes) = &mut thing.attributes {
            attributes.remove(flag);
            attributes.set(content, text.as_str().into()).expect("`content` takes any string");
        }
    }
}
