//! Lowering of templates. A short loop over a constant is unrolled, which often leaves little but text to copy.

use hcl_edit::template::{Element, ForTemplateExpr, Template};

use super::{
    Lowerer,
    whitespace::{Form, Token, tokens},
};
use crate::{
    ir::{Expr, Op, Part},
    value::{Marks, Value},
};

/// The longest loop that is unrolled.
const MAX_UNROLLED: usize = 64;

impl Lowerer<'_> {
    pub(super) fn template(&mut self, template: &Template, form: Form) -> Op {
        // `"${x}"` is `x`, whatever its type.
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.op(&only.expr);
        }
        Op::Template(self.body(&mut &tokens(template, self.file.text, form)[..]).0)
    }

    /// Lowers `tokens` up to and over the `Else` or `End` that closes them, and says whether it was an `Else`.
    fn body(&mut self, tokens: &mut &[Token<'_>]) -> (Box<[Part]>, bool) {
        let mut parts = Vec::new();
        while let Some(token) = tokens.split_off_first() {
            match token {
                Token::Else | Token::End => return (parts.into(), matches!(token, Token::Else)),
                Token::Text(text) => push(&mut parts, Part::Text(text.clone())),
                Token::Value(syntax) => {
                    let expr = self.expr(syntax);
                    let text = plain(&expr)
                        .and_then(|value| value.to_text().ok())
                        .filter(|text| self.budget.bytes(text.len() as u64).is_ok());
                    let text = text.map(|text| Part::Text(text.into_owned()));
                    push(&mut parts, text.unwrap_or(Part::Value(String::new(), expr)));
                }
                Token::If(syntax) => {
                    let condition = self.expr(syntax);
                    let (yes, has_else) = self.guarded(|this| this.body(tokens));
                    let no = if has_else {
                        self.guarded(|this| this.body(tokens)).0
                    } else {
                        Box::default()
                    };
                    match plain(&condition).and_then(|value| value.to_bool().ok()) {
                        Some(holds) => (if holds { yes } else { no })
                            .into_iter()
                            .for_each(|part| push(&mut parts, part)),
                        None => parts.push(Part::If(condition, yes, no)),
                    }
                }
                Token::For(syntax) => self.for_directive(syntax, tokens, &mut parts),
            }
        }
        (parts.into(), false)
    }

    fn for_directive(
        &mut self,
        syntax: &ForTemplateExpr,
        tokens: &mut &[Token<'_>],
        parts: &mut Vec<Part>,
    ) {
        let collection = self.expr(&syntax.collection_expr);
        let (names, start) = ((syntax.key_var.as_ref(), &syntax.value_var), *tokens);
        let elements = plain(&collection)
            .and_then(Value::elements)
            .filter(|it| (1..=MAX_UNROLLED.min(self.unrolls)).contains(&it.len()));
        // Each copy of the body takes memory in proportion to its source, which the budget bounds.
        let size = hcl_edit::Span::span(&syntax.template).map_or(0, |range| range.len() as u64);
        let Some(elements) =
            elements.filter(|it| self.budget.bytes(size * 16 * it.len() as u64).is_ok())
        else {
            let (body, _) = self.bound(names, None, |this| this.body(tokens));
            return parts.push(Part::For(collection, body));
        };
        self.unrolls -= elements.len();
        for element in elements {
            *tokens = start;
            self.bound(names, Some(element), |this| this.body(tokens))
                .0
                .into_iter()
                .for_each(|part| push(parts, part));
        }
    }
}

/// The value of a constant that has no marks to pass on.
fn plain(expr: &Expr) -> Option<&Value> {
    expr.constant().filter(|value| value.deep_marks() == Marks::NONE)
}

fn push(parts: &mut Vec<Part>, part: Part) {
    match (parts.last_mut(), part) {
        (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
        (Some(Part::Text(text)), Part::Value(more, expr)) => {
            let before = std::mem::take(text) + &more;
            parts.pop();
            parts.push(Part::Value(before, expr));
        }
        (_, Part::Text(text)) if text.is_empty() => {}
        (_, part) => parts.push(part),
    }
}
