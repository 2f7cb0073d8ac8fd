//! The values of variables: a caller's argument, the command line's or the default, brought to the declared type.

use rivet_diagnostic::{Diagnostic, Source, Span};

use super::{Evaluator, Outcome, mismatched};
use crate::{
    ir::{Expr, Item, Variable},
    lower,
    types::Type,
    value::Value,
};

/// A required variable has no value. `call` is the `module` block that should give one; the root module has none.
pub(crate) fn unset_variable(name: &str, call: Option<&Span>, declared: &Span) -> Diagnostic {
    let unset =
        Diagnostic::error("missing-variable", format!("the variable `{name}` needs a value"));
    match call {
        Some(call) => unset
            .label(call.clone(), format!("`{name}` is missing or null here"))
            .secondary(declared.clone(), "it has no default"),
        None => unset
            .at(declared.clone())
            .help(format!("give it a `default`, or pass `--var {name}=VALUE`")),
    }
}

impl<'p> Evaluator<'p> {
    pub(super) fn conform(
        &mut self,
        item: &Item,
        constraint: &Type,
        value: &Value,
        span: &Span,
    ) -> Outcome {
        let converted = constraint.convert(value, &mut self.budget).map_err(|mismatch| {
            let origin = mismatch.origin();
            self.blame(mismatched(&item.path(), mismatch).at(span.clone()).into(), origin)
        })?;
        self.built(converted)
    }

    /// The expression that the calling `module` block gives for the variable at `position`.
    pub(super) fn argument(&self, scope: u32, position: usize) -> Option<&'p Expr> {
        let arguments = &self.scopes[scope as usize].call.as_ref()?.block.arguments;
        arguments
            .binary_search_by_key(&position, |(at, _)| *at)
            .ok()
            .map(|found| &arguments[found].1)
    }

    pub(super) fn variable(
        &mut self,
        scope: u32,
        position: usize,
        item: &'p Item,
        variable: &'p Variable,
    ) -> Outcome {
        let call = self.scopes[scope as usize].call.clone();
        let given = match (&call, self.argument(scope, position)) {
            (Some(call), Some(expr)) => {
                let outcome = self.eval(expr, self.frame(call.scope, call.each.as_ref()));
                Some((self.settle(outcome, call.scope, &expr.span)?, &expr.span))
            }
            (Some(_), None) => None,
            (None, _) => self.root_variable(item, variable)?.map(|value| (value, &item.span)),
        };
        let (value, span) = match (given.filter(|(value, _)| !value.is_null()), &variable.default) {
            (Some(given), _) => given,
            (None, Some(default)) => (self.eval(default, self.frame(scope, None))?, &default.span),
            (None, None) => {
                return Err(unset_variable(
                    &item.name,
                    call.map(|call| &call.item.span),
                    &item.span,
                )
                .into());
            }
        };
        self.conform(item, &variable.constraint, &value.sensitive_if(variable.sensitive), span)
    }

    /// The value that whoever compiles gave to a variable of the root module.
    fn root_variable(&mut self, item: &Item, variable: &Variable) -> Outcome<Option<Value>> {
        let Some((_, text)) = self.input()?.variables.iter().rfind(|(name, _)| *name == *item.name)
        else {
            return Ok(None);
        };
        if matches!(variable.constraint, Type::Any | Type::String | Type::Number | Type::Bool) {
            return Ok(Some(text.as_str().into()));
        }
        let source = Source::new(format!("--var {}", item.name), text.as_str());
        let syntax = rivet_diagnostic::parse_expression(&source).ok();
        let lowered =
            syntax.and_then(|syntax| lower::snippet(self.site, &source, &syntax, None, &[]).ok());
        let value =
            lowered.and_then(|snippet| snippet.body.constant().cloned()).ok_or_else(|| {
                let wrong = Diagnostic::error(
                    "invalid-value",
                    format!("the value given for `{}` is not a constant expression", item.path()),
                );
                wrong.help("write a list as '[\"a\", \"b\"]', and a map as '{ a = 1 }'")
            })?;
        Ok(Some(value))
    }
}
