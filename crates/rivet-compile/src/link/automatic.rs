//! The edges that follow from what resources are: a path needs its parent, and an owner needs its user.

use rivet_catalog::{
    Attributes, Data,
    schema::{Kind, Syntax},
    spec,
};
use rivet_diagnostic::Diagnostic;

use super::{
    graph::{Graph, Role},
    merge::Things,
};
use crate::{
    budget::Limit,
    eval::{Declared, Evaluator},
};

pub(super) fn connect(
    declared: &Declared<'_>,
    things: &Things,
    graph: &mut Graph<'_>,
    evaluator: &mut Evaluator<'_>,
) -> Result<(), Limit> {
    let places: Vec<_> =
        ["path", "mount", "archive"].into_iter().filter_map(|name| things.space(name)).collect();
    let mut needed = Vec::new();
    for (node, attributes) in things
        .list
        .iter()
        .enumerate()
        .filter_map(|(node, thing)| Some((node as u32, thing.attributes.as_ref()?)))
    {
        let schema = attributes.schema();
        for (position, value) in attributes.iter() {
            let attribute = &schema.attributes[position];
            match (attribute.kind, value.as_str()) {
                (Kind::Text(Syntax::Path), Some(path))
                    if matches!(attribute.name, "path" | "cwd" | "home") =>
                {
                    // A directory sets the owner and mode of what is mounted on it, so it follows the mount.
                    let here: &[_] = match schema.name {
                        "directory" => &["mount"],
                        "line" | "block" => &["path"],
                        "archive" | "exec" => &["path", "mount", "archive"],
                        _ => &[],
                    };
                    needed.extend(here.iter().filter_map(|space| things.find(space, path)));
                    for parent in path.rmatch_indices('/').map(|(at, _)| &path[..at.max(1)]) {
                        evaluator.budget.steps(1 + parent.len() as u64 / 128)?;
                        let count = needed.len();
                        needed.extend(places.iter().filter_map(|space| space.get(parent)));
                        if needed.len() > count {
                            break;
                        }
                    }
                }
                (Kind::Text(Syntax::User), Some(name)) => needed.extend(things.find("user", name)),
                (Kind::Text(Syntax::Group), Some(name)) if schema != &spec::GROUP => {
                    needed.extend(group(things, name))
                }
                (Kind::Set(Kind::Text(Syntax::Group)), _) => needed
                    .extend(value.items().iter().filter_map(|name| group(things, name.as_str()?))),
                _ => {}
            }
        }
        for other in needed.drain(..).filter(|other| *other != node) {
            let Some(theirs) = &things.list[other as usize].attributes else { continue };
            if let Some(reason) = contradiction(attributes, theirs) {
                let [ours, theirs] = [node, other].map(|thing| {
                    &declared.declarations[things.list[thing as usize].first as usize]
                });
                let error = Diagnostic::error("conflict", format!("`{}` {reason}", ours.address))
                    .at(ours.span.clone());
                evaluator
                    .report(error.secondary(theirs.span.clone(), &*theirs.address), ours.scope);
            }
            if is_absent(theirs) {
                graph.add_soft(node, other, Role::After)
            } else {
                graph.add_soft(other, node, Role::After)
            }
        }
    }
    Ok(())
}

/// The group `name`, or else the user whose own group `useradd` gives that name.
fn group(things: &Things, name: &str) -> Option<u32> {
    things.find("group", name).or_else(|| things.find("user", name))
}

fn is_absent(attributes: &Attributes) -> bool {
    attributes.named("ensure").and_then(Data::as_str) == Some("absent")
}

/// Why a host could never have both `ours` and `theirs`, which is at or above its path: each run would undo the last.
fn contradiction(ours: &Attributes, theirs: &Attributes) -> Option<&'static str> {
    let edits = ours.schema() == &spec::LINE || ours.schema() == &spec::BLOCK;
    if theirs.schema() == &spec::DIRECTORY {
        let inside =
            is_absent(theirs) && ours.schema().attributes[0].name == "path" && !is_absent(ours);
        return inside.then_some("is inside a directory that is declared absent");
    }
    let rivet_catalog::Spec::File(file) = theirs.spec() else { return None };
    let whole = file.ensure == spec::Ensure::Present
        && file.replace
        && (file.content.is_some() || file.source.is_some());
    (edits && whole && ours.get(0) == theirs.get(0)).then_some("edits a file whose whole content is declared; use `fragment`s, or `replace = false` on the file")
}
