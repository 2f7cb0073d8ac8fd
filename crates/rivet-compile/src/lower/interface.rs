//! The names that a module declares, gathered before any expression is lowered.

use std::{collections::BTreeMap, sync::Arc};

use hcl_edit::{
    Span as _,
    structure::{Attribute, Block, Body, Structure},
};
use rivet_catalog::schema::Schema;
use rivet_diagnostic::{Diagnostic, Diagnostics, Source, Span};

use crate::required::Required;

/// Every named thing in a module. Positions here are those of the module's items.
#[derive(Default)]
pub(crate) struct Interface {
    pub(super) folder: String,
    pub(super) entries: Vec<Entry>,
    /// By prefix (`var`, `local`, `module`, `output` or a resource type) and name.
    names: BTreeMap<&'static str, BTreeMap<Arc<str>, usize>>,
    /// One of its files could not be parsed, so a name that seems missing may not be.
    pub(super) partial: bool,
}

pub(super) struct Entry {
    pub(super) name: Arc<str>,
    pub(super) span: Span,
    pub(super) kind: EntryKind,
    pub(super) has_for_each: bool,
}

#[derive(Clone, Copy)]
pub(super) enum EntryKind {
    Variable {
        required: bool,
        sensitive: bool,
    },
    Local,
    Output,
    Resource(&'static Schema),
    /// With the position of the module that it calls, if that was found.
    Module(Option<usize>),
}

impl EntryKind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Variable { .. } => "var",
            Self::Local => "local",
            Self::Output => "output",
            Self::Resource(schema) => schema.name,
            Self::Module(_) => "module",
        }
    }
}

/// The syntax of an [`Entry`], or of a block that has no name.
#[derive(Clone, Copy)]
pub(super) enum Syntax<'a> {
    Local(&'a Attribute),
    Named(&'a Block),
    Assert(&'a Block),
    Settings(&'a Block),
}

/// The arguments that resources and modules share, and that therefore cannot name a variable.
pub(super) const META: [&str; 8] =
    ["for_each", "when", "depends_on", "before", "notifies", "subscribes", "noop", "tags"];

/// The declarations of one file, in order. What is not one is passed to `refuse`.
pub(super) fn declarations<'a>(
    required: &Required,
    source: &Arc<Source>,
    body: &'a Body,
    mut refuse: impl FnMut(Diagnostic),
) -> Vec<Syntax<'a>> {
    const BLOCKS: [&str; 6] = ["variable", "output", "module", "locals", "assert", "rivet"];
    let mut found = Vec::new();
    for structure in body {
        let block = match structure {
            Structure::Block(block) => block,
            Structure::Attribute(attribute) => {
                let message = format!("`{}` stands outside any block", attribute.key.as_str());
                refuse(
                    Diagnostic::error("unknown-attribute", message)
                        .at(source.span_of(&attribute.key))
                        .help("to name a value, put it in `locals { … }`"),
                );
                continue;
            }
        };
        let kind = block.ident.as_str();
        let named = BLOCKS[..3].contains(&kind) || required.schema(kind).is_some();
        let misnamed =
            |message: String| Diagnostic::error("block-labels", message).at(header(source, block));
        match (kind, &block.labels[..]) {
            (_, [label]) if named && is_name(label.as_str()) => found.push(Syntax::Named(block)),
            (_, [_]) if named => refuse(
                misnamed("a block's name is letters, digits, `_` and `-`, and starts with a letter or `_`".into())
                    .help("give the block a plain name, and put this text in its `name` or `path`"),
            ),
            _ if named => refuse(misnamed(format!("`{kind}` takes one name")).help(format!("write `{kind} \"NAME\" {{ … }}`"))),
            ("locals", []) => {
                found.extend(block.body.attributes().map(Syntax::Local));
                block.body.blocks().for_each(|inner| refuse(unexpected_block(source, inner, "`locals`")));
            }
            ("assert", []) => found.push(Syntax::Assert(block)),
            ("rivet", []) => found.push(Syntax::Settings(block)),
            ("locals" | "assert" | "rivet", _) => refuse(misnamed(format!("`{kind}` takes no name"))),
            _ if required.is_unmet_type(kind) => {}
            _ => {
                let unknown = Diagnostic::error("unknown-block", format!("there is no block or resource type `{kind}`")).at(source.span_of(&block.ident));
                refuse(match kind {
                    "resource" => unknown.help("a resource's block starts with its type, as in `file \"motd\" { … }`"),
                    "test" => unknown.help("tests go in `tests/*.hcl`"),
                    _ => unknown.suggest(kind, required.schemas().map(|schema| schema.name).chain(BLOCKS)),
                });
            }
        }
    }
    found
}

fn is_name(label: &str) -> bool {
    hcl_edit::Ident::try_new(label).is_ok()
}

/// A block's type and labels.
pub(super) fn header(source: &Arc<Source>, block: &Block) -> Span {
    let ident = block.ident.span().unwrap_or_default();
    source
        .span(ident.start..block.labels.last().and_then(|label| label.span()).unwrap_or(ident).end)
}

pub(super) fn unexpected_block(source: &Arc<Source>, block: &Block, within: &str) -> Diagnostic {
    let name = block.ident.as_str();
    Diagnostic::error("unknown-block", format!("{within} takes no `{name}` block"))
        .at(source.span_of(&block.ident))
        .help(format!("for a map, write `{name} = {{ … }}`"))
}

/// Whether the block has `sensitive` set to anything but `false`.
pub(super) fn is_marked_sensitive(block: &Block) -> bool {
    block.body.get_attribute("sensitive").is_some_and(|it| it.value.as_bool() != Some(false))
}

impl Interface {
    /// Adds the entry for `syntax`, if it has a name. `call` finds the module that a `module` block names.
    pub(super) fn declare(
        &mut self,
        required: &Required,
        source: &Arc<Source>,
        syntax: Syntax<'_>,
        errors: &mut Diagnostics,
        call: impl FnOnce(&Block, &mut Diagnostics) -> Option<usize>,
    ) {
        let entry = match syntax {
            Syntax::Assert(_) | Syntax::Settings(_) => return,
            Syntax::Local(local) => Entry {
                name: local.key.as_str().into(),
                span: source.span_of(&local.key),
                kind: EntryKind::Local,
                has_for_each: false,
            },
            Syntax::Named(block) => {
                let kind = match (block.ident.as_str(), required.schema(block.ident.as_str())) {
                    (_, Some(schema)) => EntryKind::Resource(schema),
                    ("variable", _) => EntryKind::Variable {
                        required: !block.body.has_attribute("default"),
                        sensitive: is_marked_sensitive(block),
                    },
                    ("module", _) => EntryKind::Module(call(block, errors)),
                    _ => EntryKind::Output,
                };
                Entry {
                    name: block.labels[0].as_str().into(),
                    span: header(source, block),
                    kind,
                    has_for_each: block.body.has_attribute("for_each"),
                }
            }
        };
        let (prefix, name) = (entry.kind.prefix(), &entry.name);
        if prefix == "var" && (&**name == "source" || META.contains(&&**name)) {
            let message = format!(
                "a variable cannot be called `{name}`, which has a meaning of its own in a `module` block"
            );
            errors.push(Diagnostic::error("reserved-name", message).at(entry.span.clone()));
        }
        let first = *self
            .names
            .entry(prefix)
            .or_default()
            .entry(name.clone())
            .or_insert(self.entries.len());
        if let Some(earlier) = self.entries.get(first) {
            errors.push(
                Diagnostic::error("duplicate-name", format!("`{prefix}.{name}` is declared twice"))
                    .label(entry.span.clone(), "again here")
                    .secondary(earlier.span.clone(), "first here"),
            );
        }
        self.entries.push(entry);
    }

    pub(super) fn position(&self, prefix: &str, name: &str) -> Option<usize> {
        self.names.get(prefix)?.get(name).copied()
    }

    /// The names under `prefix`, sorted, with their positions.
    pub(super) fn under(&self, prefix: &str) -> impl Iterator<Item = (&Arc<str>, usize)> + use<'_> {
        self.names.get(prefix).into_iter().flatten().map(|(name, position)| (name, *position))
    }

    pub(super) fn names(&self, prefix: &str) -> impl Iterator<Item = &Arc<str>> + use<'_> {
        self.under(prefix).map(|(name, _)| name)
    }
}
