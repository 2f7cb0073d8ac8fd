//! How every command reports that it failed: one `error:` line with its causes, then what to do.

use std::error::Error;
use std::fmt;

use rivet_agent::facts::FactsError;
use rivet_diagnostic::{Diagnostics, Style};

use crate::exit::Exit;
use crate::output::{self, style};

/// A mistake on the command line that the parser cannot see. It exits with [`Exit::Usage`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// Adds advice to an error. Add it last, after any context.
pub(crate) trait Hint<T> {
    /// Prints `help: HINT` under the error.
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| Hinted { error: error.into(), hint: hint.into() }.into())
    }
}

#[derive(Debug)]
struct Hinted {
    error: anyhow::Error,
    hint: String,
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.error)
    }
}

impl Error for Hinted {}

/// Prints `error` on stderr, and says how the process should exit.
pub(crate) fn report(error: &anyhow::Error) -> Exit {
    if let Some(Hinted { error, hint }) = error.downcast_ref() {
        let exit = report(error);
        help(hint);
        return exit;
    }
    match diagnostics(error) {
        Some(diagnostics) => output::status(diagnostics.render(Style::Colored)),
        None => output::status(format_args!("{0}error:{0:#} {error:#}", style::ERROR)),
    }
    if let Some(hint) = error.downcast_ref().and_then(rivet_agent::Error::hint) {
        help(hint);
    }
    if error.is::<Usage>() { Exit::Usage } else { Exit::Failure }
}

/// With `json`, gives a program that reads stdout the mistakes that `result` failed with.
pub(crate) fn also_as_json<T>(json: bool, result: anyhow::Result<T>) -> anyhow::Result<T> {
    if let Some(found) = result.as_ref().err().filter(|_| json).and_then(diagnostics) {
        output::json(&serde_json::json!({ "diagnostics": found.to_json() }))?;
    }
    result
}

/// Mistakes in a file, which bring their own `error` lines, excerpts and advice.
fn diagnostics(error: &anyhow::Error) -> Option<Diagnostics> {
    (error.downcast_ref::<Diagnostics>().cloned())
        .or_else(|| error.downcast_ref().map(rivet_config::Error::diagnostics))
        .or_else(|| error.downcast_ref().and_then(FactsError::diagnostics))
        .or_else(|| error.downcast_ref().and_then(rivet_agent::Error::diagnostics))
}

fn help(hint: &str) {
    output::status(format_args!("{0}help:{0:#} {hint}", style::HELP));
}
