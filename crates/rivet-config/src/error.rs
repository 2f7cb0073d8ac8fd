//! Mistakes in a configuration file, or in a file that it names.

use std::path::Path;
use std::{fmt, io};

use rivet_diagnostic::{Diagnostic, Diagnostics};

use crate::located::Place;

/// One or more mistakes. It displays as a finished report: for each, a line that starts with
/// `error`, then `file:line:column`, the source line and what to do.
#[derive(Clone)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    /// A mistake with no place. [`Located::error`](crate::Located::error) makes one with a place.
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::error("configuration", message).into()
    }

    /// Says what to do about the latest mistake.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        if let Some(latest) = self.0.last_mut() {
            latest.help.push(help.into());
        }
        self
    }

    /// These mistakes and then the other's.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// `Ok` if there are no errors, and otherwise all of them as one.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        errors.into_iter().reduce(Self::and).map_or(Ok(()), Err)
    }

    /// The mistakes as data, to be rendered in colour or as JSON.
    pub fn diagnostics(&self) -> Diagnostics {
        self.0.iter().cloned().collect()
    }

    pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Self {
        Self::new(format!("cannot read {}: {cause}", path.display()))
    }

    /// Gives `place` to each mistake that has none.
    pub(crate) fn at(self, place: &Place) -> Self {
        let span = place.file.source.span(place.span.clone());
        let placed =
            |one: Diagnostic| if one.span().is_some() { one } else { one.at(span.clone()) };
        Self(self.0.into_iter().map(placed).collect())
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.diagnostics())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.diagnostics())
    }
}

impl std::error::Error for Error {}
