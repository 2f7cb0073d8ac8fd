//! Reduces HCL syntax to literal values, refusing everything that would need evaluating.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::template::Element;
use hcl_edit::{Number, Span};
use rivet_diagnostic::parse_hcl_in_parts;

use crate::Error;
use crate::file_path::MAX_FILE_BYTES;
use crate::located::{File, Place};

/// A value and where it is. A block's span is that of its first word.
pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<Node>),
    /// An object literal, or the inside of a block or of the file.
    Table(Vec<Entry>),
    /// A block with labels: those, then its table.
    Labelled(Vec<Node>, Box<Node>),
    /// All the blocks of one name in one body. Never empty.
    Blocks(Vec<Node>),
}

pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) key_span: Range<usize>,
    pub(crate) value: Node,
}

pub(crate) fn parse(file: &Arc<File>) -> Result<Node, Error> {
    let mut reducer = Reducer { file, offset: 0, errors: Vec::new() };
    let mut table = Table::default();
    parse_hcl_in_parts(&file.source, MAX_FILE_BYTES as usize, |part, offset| {
        reducer.offset = offset;
        reducer.add(&mut table, part);
    })?;
    Error::all(reducer.errors).map(|()| Node { span: 0..0, kind: table.finish() })
}

/// The entries of a body so far.
#[derive(Default)]
struct Table {
    entries: Vec<Entry>,
    positions: HashMap<String, usize>,
    /// The type and label of each block that has one label.
    names: HashSet<(String, String)>,
}

impl Table {
    fn finish(mut self) -> Kind {
        self.entries.shrink_to_fit();
        Kind::Table(self.entries)
    }
}

struct Reducer<'a> {
    file: &'a Arc<File>,
    /// Where in the file the part being reduced starts.
    offset: usize,
    errors: Vec<Error>,
}

impl Reducer<'_> {
    fn add(&mut self, Table { entries, positions, names }: &mut Table, body: &Body) {
        for structure in body {
            let (key, value) = match structure {
                Structure::Attribute(attribute) => (&attribute.key, self.value(&attribute.value)),
                Structure::Block(block) => {
                    if let [label] = block.labels.as_slice()
                        && !names.insert((block.ident.as_str().into(), label.as_str().into()))
                    {
                        let (kind, name) = (block.ident.as_str(), label.as_str());
                        let message = format!("there is already a block `{kind} {name:?}`");
                        self.refuse(
                            &self.span_of(label),
                            message,
                            "give each one a name of its own",
                        );
                    }
                    let kind = Kind::Blocks(vec![self.block(block)]);
                    (&block.ident, Node { span: self.span_of(&block.ident), kind })
                }
            };
            let (key, key_span) = (key.as_str(), self.span_of(key));
            let Some(&position) = positions.get(key) else {
                positions.insert(key.to_owned(), entries.len());
                entries.push(Entry { key: key.to_owned(), key_span, value });
                continue;
            };
            match (&mut entries[position].value.kind, value.kind) {
                (Kind::Blocks(earlier), Kind::Blocks(later)) => earlier.extend(later),
                _ => self.refuse_repeat(key, &key_span),
            }
        }
    }

    fn block(&mut self, block: &Block) -> Node {
        let span = self.span_of(&block.ident);
        let mut table = Table::default();
        self.add(&mut table, &block.body);
        let table = Node { span: span.clone(), kind: table.finish() };
        if block.labels.is_empty() {
            return table;
        }
        let labels = block.labels.iter().map(|label| Node {
            span: self.span_of(label),
            kind: Kind::String(label.as_str().to_owned()),
        });
        Node { span, kind: Kind::Labelled(labels.collect(), Box::new(table)) }
    }

    fn value(&mut self, expression: &Expression) -> Node {
        let span = self.span_of(expression);
        let kind = match expression {
            Expression::Null(_) => Some(Kind::Null),
            Expression::Bool(value) => Some(Kind::Bool(**value)),
            Expression::Number(value) => Some(Kind::Number(**value)),
            Expression::String(value) => Some(Kind::String(value.as_str().to_owned())),
            Expression::StringTemplate(template) => literal_text(template.iter()),
            Expression::HeredocTemplate(heredoc) => literal_text(heredoc.template.iter()),
            Expression::Array(items) => {
                Some(Kind::List(items.iter().map(|item| self.value(item)).collect()))
            }
            Expression::Object(object) => Some(self.object(object)),
            _ => None,
        };
        let kind = kind.unwrap_or_else(|| {
            let help = match expression {
                Expression::Variable(word) => {
                    format!("to mean the text, write \"{}\"", word.as_str())
                }
                Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                    "there is no interpolation here; write `$${` for a literal `${`".to_owned()
                }
                _ => "references, functions and operators are not available here".to_owned(),
            };
            self.refuse(&span, "a configuration file takes only literal values".to_owned(), &help);
            Kind::Null
        });
        Node { span, kind }
    }

    fn object(&mut self, object: &Object) -> Kind {
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        for (key, value) in object.iter() {
            let key_span = self.span_of(key);
            let key = match key {
                ObjectKey::Ident(name) => name.as_str(),
                ObjectKey::Expression(Expression::String(name)) => name.as_str(),
                ObjectKey::Expression(_) => {
                    let message = "a key must be a name or a quoted string".to_owned();
                    self.refuse(&key_span, message, "put it in double quotes");
                    continue;
                }
            };
            if !seen.insert(key) {
                self.refuse_repeat(key, &key_span);
            }
            entries.push(Entry { key: key.to_owned(), key_span, value: self.value(value.expr()) });
        }
        Kind::Table(entries)
    }

    fn span_of(&self, syntax: &impl Span) -> Range<usize> {
        let Range { start, end } = syntax.span().unwrap_or_default();
        self.offset + start..self.offset + end
    }

    fn refuse_repeat(&mut self, key: &str, span: &Range<usize>) {
        self.refuse(span, format!("`{key}` is set twice"), "remove one of them");
    }

    fn refuse(&mut self, span: &Range<usize>, message: String, help: &str) {
        self.errors.push(Error::new(message).help(help).at(&Place::new(self.file, span)));
    }
}

fn literal_text<'a>(elements: impl Iterator<Item = &'a Element>) -> Option<Kind> {
    let parts = elements.map(|element| element.as_literal().map(|text| text.as_str()));
    parts.collect::<Option<String>>().map(Kind::String)
}
