//! Keeps literals that a site declares sensitive out of the source lines that diagnostics show.

use std::{ops::Range, sync::Arc};

use hcl_edit::{
    Span as _,
    expr::{Expression, FuncCall, ObjectKey},
    structure::{Block, Body},
    template::Element,
    visit::{self, Visit},
};
use rivet_diagnostic::Source;

use super::interface::{EntryKind, Interface, META, is_marked_sensitive};
use crate::required::Required;

/// `source` with the same positions, and `*` for each byte of a sensitive literal.
pub(super) fn sensitive_literals(
    required: &Required,
    source: &Arc<Source>,
    body: &Body,
    module: &Interface,
    interfaces: &[Interface],
) -> Arc<Source> {
    starred(source, body, |block, attribute| {
        is_sensitive(required, block, attribute, module, interfaces)
    })
}

/// The same for a file of tests.
pub(crate) fn test_secrets(source: &Arc<Source>, body: &Body) -> Arc<Source> {
    starred(source, body, |_, attribute| attribute == "secrets")
}

/// Masks what `sensitive` is called on, and the attributes of blocks that `is_sensitive` picks.
fn starred(
    source: &Arc<Source>,
    body: &Body,
    is_sensitive: impl Fn(&Block, &str) -> bool,
) -> Arc<Source> {
    let mut finder = Finder { inside: false, found: Vec::new() };
    body.attributes().for_each(|attribute| finder.visit_expr(&attribute.value));
    for block in body.blocks() {
        for attribute in block.body.attributes() {
            finder.inside = is_sensitive(block, attribute.key.as_str());
            finder.visit_expr(&attribute.value);
        }
        finder.inside = false;
        block.body.blocks().for_each(|inner| finder.visit_body(&inner.body));
    }
    if finder.found.is_empty() {
        return source.clone();
    }
    source.starred(finder.found)
}

fn is_sensitive(
    required: &Required,
    block: &Block,
    attribute: &str,
    module: &Interface,
    interfaces: &[Interface],
) -> bool {
    match (block.ident.as_str(), attribute) {
        ("variable", "default") | ("output", "value") => is_marked_sensitive(block),
        ("module", _) => {
            let call =
                block.labels.first().and_then(|label| module.position("module", label.as_str()));
            let Some(EntryKind::Module(Some(callee))) =
                call.map(|position| module.entries[position].kind)
            else {
                return false;
            };
            let variable = interfaces[callee]
                .position("var", attribute)
                .map(|position| interfaces[callee].entries[position].kind);
            let is_secret = |kind| matches!(kind, EntryKind::Variable { sensitive: true, .. });
            // An unknown argument may be a misspelling, or have its variable in a file that does not parse.
            variable.map_or_else(
                || {
                    let callee = &interfaces[callee];
                    attribute != "source"
                        && !META.contains(&attribute)
                        && (callee.partial || callee.entries.iter().any(|it| is_secret(it.kind)))
                },
                is_secret,
            )
        }
        (kind, _) => match required
            .schema(kind)
            .map(|schema| schema.attributes.iter().find(|it| it.name == attribute))
        {
            Some(Some(known)) => {
                known.always_sensitive || (known.content && is_marked_sensitive(block))
            }
            // It may be a misspelling of one that holds content.
            Some(None) => is_marked_sensitive(block),
            // Without its definition, any attribute of a plugin's type may be a secret.
            None => required.is_unmet_type(kind),
        },
    }
}

struct Finder {
    inside: bool,
    found: Vec<Range<usize>>,
}

impl Visit for Finder {
    fn visit_func_call(&mut self, call: &FuncCall) {
        let outer = self.inside;
        self.inside |= call.name.name.as_str() == "sensitive";
        visit::visit_func_call(self, call);
        self.inside = outer;
    }

    fn visit_object_key(&mut self, _: &ObjectKey) {}

    fn visit_expr(&mut self, expr: &Expression) {
        match (expr, expr.span().filter(|_| self.inside)) {
            (Expression::String(_), Some(quoted)) => {
                self.found.push(quoted.start + 1..quoted.end - 1)
            }
            (Expression::Number(_), Some(digits)) => self.found.push(digits),
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_element(&mut self, element: &Element) {
        match element {
            Element::Literal(text) if self.inside => self.found.extend(text.span()),
            _ => visit::visit_element(self, element),
        }
    }
}
