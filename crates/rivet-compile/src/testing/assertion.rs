//! Judges an `assert`, and shows the values that made it fail.

use hcl_edit::expr::{BinaryOperator, Expression};
use rivet_diagnostic::{Diagnostic, Diagnostics};

use super::{mask, names::Names, snippet::Snippet};
use crate::Value;

/// The most bytes of a value that are shown.
const LONGEST_VALUE: usize = 600;

pub(super) struct Assertion {
    pub(super) condition: Snippet,
    pub(super) message: Snippet,
}

impl Assertion {
    pub(super) fn judge(&self, names: &Names<'_>) -> Result<(), Diagnostics> {
        let (holds, sensitive) =
            names.read(&self.condition, |value| Ok((value.to_bool()?, value.is_sensitive())))?;
        if holds {
            return Ok(());
        }
        let message = names.read(&self.message, |value| match value.is_sensitive() {
            true => Ok("(the message is sensitive)".into()),
            false => value.to_shared_text(),
        })?;
        let failure = Diagnostic::error("test-failed", message.trim());
        let span = self.condition.span();
        if sensitive {
            return Err(failure
                .label(mask::literals(span), "this is false")
                .note("it reads a sensitive value, so its text is not shown")
                .into());
        }
        let culprit = self.first_false(&self.condition.syntax, names);
        let mut failure = failure.label(span.source.span_of(culprit), "this is false");
        for operand in operands(culprit) {
            if let Some(value) = self.part(operand, names).filter(|value| value.weight() < 1 << 20)
            {
                let (text, value) = (span.source.span_of(operand), format!("{value:?}"));
                let cut = if value.len() > LONGEST_VALUE { "..." } else { "" };
                failure = failure.note(format!(
                    "`{}` is {}{cut}",
                    text.text(),
                    &value[..value.floor_char_boundary(LONGEST_VALUE)]
                ));
            }
        }
        Err(failure.into())
    }

    /// The value of a part of the condition, unless it is plain to see or has none.
    fn part(&self, syntax: &Expression, names: &Names<'_>) -> Option<Value> {
        let snippet =
            Snippet::new(names.site, &self.condition.span().source, syntax, self.condition.scope)
                .ok()?;
        snippet.lowered.body.constant().is_none().then(|| names.evaluate(&snippet).ok())?
    }

    /// The narrowest part of a false chain of `&&` that is itself false.
    fn first_false<'a>(&self, mut syntax: &'a Expression, names: &Names<'_>) -> &'a Expression {
        loop {
            syntax = match syntax {
                Expression::Parenthesis(inner) => inner.inner(),
                Expression::BinaryOp(both) if *both.operator == BinaryOperator::And => {
                    match self.part(&both.lhs_expr, names).and_then(|value| value.to_bool().ok()) {
                        Some(true) => &both.rhs_expr,
                        Some(false) => &both.lhs_expr,
                        None => return syntax,
                    }
                }
                _ => return syntax,
            }
        }
    }
}

fn operands(syntax: &Expression) -> Vec<&Expression> {
    match syntax {
        Expression::BinaryOp(both) => vec![&both.lhs_expr, &both.rhs_expr],
        Expression::FuncCall(call) => call.args.iter().collect(),
        Expression::UnaryOp(negated) => operands(&negated.expr),
        _ => Vec::new(),
    }
}
