//! The `locals` of a test file, which may come in any order.

use hcl_edit::{
    expr::{Expression, Traversal, TraversalOperator},
    visit::{self, Visit},
};
use rivet_diagnostic::{Diagnostics, Span};

use super::{names::Names, snippet::Snippet};
use crate::{Limits, Value, budget::Limit, eval, site::Site, value::Map};

pub(super) struct Local {
    pub(super) name: String,
    pub(super) span: Span,
    pub(super) value: Snippet,
}

/// The names that the file's tests start from.
pub(super) fn evaluate<'a>(site: &'a Site, locals: &[Local]) -> Result<Names<'a>, Diagnostics> {
    let most = Limits::default().depth;
    if let Some(extra) = locals.get(most as usize) {
        return Err(eval::exceeded(Limit::Depth(most))
            .at(extra.span.clone())
            .help("split this file's locals")
            .into());
    }
    let position = |name: &String| locals.iter().position(|local| local.name == *name);
    let needs: Vec<Vec<usize>> = locals
        .iter()
        .map(|local| mentions(&local.value.syntax).iter().filter_map(position).collect())
        .collect();
    let mut values: Vec<Option<Value>> = vec![None; locals.len()];
    let names = |values: &[Option<Value>]| {
        let known = locals
            .iter()
            .zip(values)
            .filter_map(|(local, value)| Some((local.name.as_str().into(), value.clone()?)));
        Names::new(site, known.collect::<Map>().into())
    };
    for first in 0..locals.len() {
        let mut pending = vec![first];
        while let Some(&current) = pending.last().filter(|_| values[first].is_none()) {
            match needs[current].iter().find(|&&needed| values[needed].is_none()) {
                Some(needed) if pending.contains(needed) => {
                    let members = pending
                        .iter()
                        .skip_while(|member| *member != needed)
                        .map(|&member| &locals[member]);
                    return Err(eval::cycle(
                        members
                            .map(|local| (format!("local.{}", local.name), local.span.clone()))
                            .collect(),
                    )
                    .into());
                }
                Some(&needed) => pending.push(needed),
                None => {
                    values[current] = Some(names(&values).evaluate(&locals[current].value)?);
                    pending.pop();
                }
            }
        }
    }
    Ok(names(&values))
}

/// The `NAME` of each `local.NAME` in an expression.
fn mentions(expression: &Expression) -> Vec<String> {
    struct Mentions(Vec<String>);

    impl Visit for Mentions {
        fn visit_traversal(&mut self, traversal: &Traversal) {
            if let (Expression::Variable(base), Some(TraversalOperator::GetAttr(name))) =
                (&traversal.expr, traversal.operators.first().map(|it| &**it))
                && base.as_str() == "local"
            {
                self.0.push(name.as_str().into());
            }
            visit::visit_traversal(self, traversal);
        }
    }

    let mut found = Mentions(Vec::new());
    found.visit_expr(expression);
    found.0
}
