//! `rivet fmt`: it keeps a file's syntax tree and comments, and a second run changes nothing.

use std::sync::Arc;

use hcl_edit::expr::{Array, FuncArgs, Object, ObjectKey, ObjectValue};
use hcl_edit::structure::Body;
use hcl_edit::visit_mut::{self, VisitMut};
use rivet_compile::format_source;
use rivet_diagnostic::syntax::{TokenKind, tokenize};
use rivet_diagnostic::{Source, parse_hcl};

use crate::properties::shown;
use crate::{Entry, seeds};

pub(super) fn entries() -> Vec<Entry> {
    let attributes = seeds::expressions().into_iter().map(|it| format!("a = {it} # b\nlong = 1\n"));
    vec![Entry::new("file", seeds::code().into_iter().chain(attributes), file)]
}

fn file(bytes: &[u8]) -> bool {
    let Ok(text) = format_source("main.hcl", bytes).map_err(|mistake| shown(&[mistake])) else {
        return false;
    };
    let again = format_source("main.hcl", text.as_bytes())
        .unwrap_or_else(|mistake| panic!("{text:?} no longer parses: {mistake}"));
    assert_eq!(again, text, "a second run changes the file");

    let [before, after] = [bytes, text.as_bytes()]
        .map(|bytes| Source::from_text_file("main.hcl", bytes).expect("it was formatted"));
    assert!(meaning(&before) == meaning(&after), "{text:?} has another meaning");
    let [before, after] = [before, after].map(|source| {
        let tokens = tokenize(&source).expect("it was formatted").into_iter();
        let comments = tokens.filter(|token| token.kind == TokenKind::Comment);
        comments.map(|token| source.text()[token.range].to_owned()).collect::<Vec<_>>()
    });
    assert_eq!(before, after, "the comments have changed");
    true
}

/// The syntax tree. Two are equal whatever their layout, once the space before each closing bracket
/// is gone.
fn meaning(source: &Arc<Source>) -> Body {
    let mut body = parse_hcl(source).expect("it was formatted");
    Trim.visit_body_mut(&mut body);
    body
}

struct Trim;

impl VisitMut for Trim {
    fn visit_array_mut(&mut self, node: &mut Array) {
        node.set_trailing("");
        visit_mut::visit_array_mut(self, node);
    }

    fn visit_object_mut(&mut self, node: &mut Object) {
        // The visitor cannot change a key, and a key may be any expression.
        *node = Object::from_iter(std::mem::take(node).into_iter().map(|(mut key, value)| {
            if let ObjectKey::Expression(key) = &mut key {
                self.visit_expr_mut(key);
            }
            (key, ObjectValue::new(value.into_expr()))
        }));
        visit_mut::visit_object_mut(self, node);
    }

    fn visit_func_args_mut(&mut self, node: &mut FuncArgs) {
        node.set_trailing("");
        visit_mut::visit_func_args_mut(self, node);
    }
}
