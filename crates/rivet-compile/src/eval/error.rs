//! How evaluation fails, and how a failure is reported.

use rivet_diagnostic::{Code, Diagnostic, Span};

use super::Evaluator;
use crate::{
    budget::Limit,
    types::Mismatch,
    value::{Marks, Value},
};

pub(super) type Outcome<T = Value> = Result<T, Error>;

pub(super) enum Error {
    /// `try` and `can` catch it.
    Raised(Diagnostic),
    /// Nothing catches it.
    Fatal(Diagnostic),
    /// Nothing catches it, and the compile stops. The diagnostic is made where the place is first known.
    Limit(Box<Limit>, Option<Diagnostic>),
    /// Something that this needs has failed and was reported, or needs a host when there is none.
    Poisoned,
}

impl From<Limit> for Error {
    #[cold]
    fn from(limit: Limit) -> Self {
        Self::Limit(Box::new(limit), None)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Raised(diagnostic)
    }
}

impl Error {
    /// Gives it `span` if it has no place yet.
    #[cold]
    pub(super) fn at(self, span: &Span) -> Self {
        match self {
            Self::Limit(limit, None) => {
                Self::Limit(limit.clone(), Some(exceeded(*limit).at(span.clone())))
            }
            other => other.map(|it| if it.primary.is_some() { it } else { it.at(span.clone()) }),
        }
    }

    /// Adds a step to the chain that led to it.
    #[cold]
    pub(super) fn within(self, description: impl FnOnce() -> String, span: &Span) -> Self {
        self.at(span).map(|it| {
            if it.trace.len() < MAX_FRAMES { it.frame(description(), span.clone()) } else { it }
        })
    }

    fn map(self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        match self {
            Self::Raised(it) => Self::Raised(change(it)),
            Self::Fatal(it) => Self::Fatal(change(it)),
            Self::Limit(limit, it) => Self::Limit(limit, it.map(change)),
            Self::Poisoned => Self::Poisoned,
        }
    }
}

/// A recursion's chain is cut to this length, so that its error stays short.
const MAX_FRAMES: usize = 6;

/// After this many mistakes, more would not help.
const MAX_ERRORS: usize = 100;

/// What it cost to make `error`, though it may never be shown.
pub(super) fn error_steps(error: &Diagnostic) -> u64 {
    20 + 10 * error.trace.len() as u64 + error.message.len() as u64 / 8
}

/// A catchable error at `span`.
#[cold]
pub(super) fn raise(code: Code, message: impl Into<String>, span: &Span) -> Error {
    Error::Raised(Diagnostic::error(code, message).at(span.clone()))
}

/// Makes a failed conversion of `subject`, at `span`, an error.
pub(super) fn wrong_type(subject: &'static str, span: &Span) -> impl FnOnce(String) -> Error {
    move |problem| raise("type-mismatch", format!("{subject} {problem}"), span)
}

/// A key or a name as a message may show it.
pub(super) fn shown(value: &Value) -> String {
    const LONGEST: usize = 120;
    match value.to_text() {
        _ if value.marks.has(Marks::SENSITIVE) => "(sensitive)".into(),
        Ok(text) if text.len() > LONGEST => {
            format!("`{}…`", text[..text.floor_char_boundary(LONGEST)].escape_debug())
        }
        Ok(text) => format!("`{}`", rivet_diagnostic::harmless(&text).replace('\n', "\\n")),
        Err(_) => value.describe().into(),
    }
}

pub(crate) fn exceeded(limit: Limit) -> Diagnostic {
    Diagnostic::error("limit-exceeded", limit.to_string())
}

/// `subject` does not have its declared type.
pub(crate) fn mismatched(subject: &str, mismatch: Mismatch) -> Diagnostic {
    match mismatch {
        Mismatch::Limit(limit) => exceeded(limit),
        Mismatch::Wrong { path, problem, help, .. } => help.into_iter().fold(
            Diagnostic::error("type-mismatch", format!("`{subject}{path}` {problem}")),
            Diagnostic::help,
        ),
    }
}

/// Each of `members` needs the next, and the last needs the first.
pub(crate) fn cycle(members: Vec<(String, Span)>) -> Diagnostic {
    const SHOWN: usize = 12;
    let mut names: Vec<_> = members.iter().take(SHOWN).map(|(name, _)| name.clone()).collect();
    if members.len() > SHOWN {
        names.push(format!("… ({} more)", members.len() - SHOWN));
    }
    names.extend(names.first().cloned());
    let mut diagnostic = Diagnostic::error("cycle", format!("a cycle: {}", names.join(" -> ")));
    for (position, (name, span)) in members.iter().enumerate().take(SHOWN) {
        let text = format!("{name} needs {}", members[(position + 1) % members.len()].0);
        diagnostic = if position == 0 {
            diagnostic.label(span.clone(), text)
        } else {
            diagnostic.secondary(span.clone(), text)
        };
    }
    diagnostic
}

impl Evaluator<'_> {
    /// Reports a failure at `span`, or nearer if it has a place, and leaves poison in its stead.
    #[inline]
    pub(super) fn settle<T>(&mut self, outcome: Outcome<T>, scope: u32, span: &Span) -> Outcome<T> {
        outcome.map_err(|error| self.fail(error, scope, span))
    }

    #[cold]
    pub(super) fn fail(&mut self, error: Error, scope: u32, span: &Span) -> Error {
        self.incomplete = true;
        if let Error::Raised(it) | Error::Fatal(it) | Error::Limit(_, Some(it)) = error.at(span) {
            self.report(it, scope);
        }
        Error::Poisoned
    }

    /// Reports a mistake in the module instance `scope`, unless another instance has made it already.
    pub(crate) fn report(&mut self, mut diagnostic: Diagnostic, scope: u32) {
        self.incomplete = true;
        // A module's mention of `trusted` is the name alone, and its use is the whole traversal.
        let start = |it: &Diagnostic| {
            it.span().map(|span| span.source.span(span.range.start..span.range.start))
        };
        let is_same = |known: &Diagnostic| {
            known.code == diagnostic.code
                && (known.span() == diagnostic.span()
                    || known.code == "trusted-unavailable" && start(known) == start(&diagnostic))
        };
        if self.spent || self.diagnostics.iter().any(is_same) {
            // The mistake is reported, so there is no need to name the limit that repeating it reaches.
            self.spent |= self.budget.steps(2 * error_steps(&diagnostic)).is_err();
            return;
        }
        self.spent = ["limit-exceeded", super::plugin::FAILED].contains(&diagnostic.code)
            || self.diagnostics.len() + 1 >= MAX_ERRORS;
        for (name, span) in
            self.callers(scope).take(MAX_FRAMES.saturating_sub(diagnostic.trace.len()))
        {
            diagnostic = diagnostic.frame(format!("in {name}"), span.clone());
        }
        self.diagnostics.push(diagnostic);
    }

    /// Whether an error at `span` would be shown, being neither caught nor a repeat. Only then is a near miss worth its
    /// search.
    pub(super) fn is_news(&self, span: &Span) -> bool {
        self.trying == 0 && !self.diagnostics.iter().any(|known| known.span() == Some(span))
    }

    /// Adds the near miss of `name` among `known`, unless the error will not be shown or would show a secret.
    pub(super) fn suggest<S: AsRef<str>>(
        &self,
        diagnostic: Diagnostic,
        name: &Value,
        known: impl IntoIterator<Item = S>,
    ) -> Diagnostic {
        match name.as_str() {
            Some(name_text)
                if !name.is_sensitive() && diagnostic.span().is_some_and(|it| self.is_news(it)) =>
            {
                diagnostic.suggest(name_text, known)
            }
            _ => diagnostic,
        }
    }
}
