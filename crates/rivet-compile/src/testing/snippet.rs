//! The expressions of a test file.

use std::sync::Arc;

use hcl_edit::expr::Expression;
use rivet_diagnostic::{Diagnostics, Source, Span};

use crate::{ir::Template, lower, site::Site};

/// The names in a test file, in the order in which they come into scope.
pub(super) const PARAMETERS: [&str; 4] = ["local", "each", "catalog", "output"];

/// Which of the [`PARAMETERS`] an expression sees.
#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    pub(super) each: bool,
    pub(super) catalog: bool,
}

impl Scope {
    /// Those of `all`, one for each parameter, that are in scope.
    pub(super) fn select<T>(self, all: [T; 4]) -> Vec<T> {
        let seen = [true, self.each, self.catalog, self.catalog];
        all.into_iter().zip(seen).filter_map(|(item, seen)| seen.then_some(item)).collect()
    }
}

/// A lowered expression. Its syntax is kept, to take it apart when it is a condition that fails.
pub(super) struct Snippet {
    pub(super) syntax: Expression,
    pub(super) lowered: Template,
    pub(super) scope: Scope,
}

impl Snippet {
    pub(super) fn new(
        site: &Site,
        source: &Arc<Source>,
        syntax: &Expression,
        scope: Scope,
    ) -> Result<Self, Diagnostics> {
        let lowered = lower::snippet(site, source, syntax, None, &scope.select(PARAMETERS))?;
        Ok(Self { syntax: syntax.clone(), lowered, scope })
    }

    pub(super) fn span(&self) -> &Span {
        &self.lowered.body.span
    }
}
