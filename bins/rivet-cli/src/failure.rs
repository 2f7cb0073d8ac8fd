//! How every command reports that it failed: one `error:` line with its causes, then what to do.

use std::error::Error;
use std::fmt;

use crate::exit::Exit;
use crate::output::{self, style};

/// Diagnostics that bring their own `error:` lines and source excerpts, printed as they are.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Rendered(pub(crate) String);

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
        output::status(format_args!("{0}help:{0:#} {hint}", style::HELP));
        return exit;
    }
    match error.downcast_ref() {
        Some(Rendered(text)) => output::status(text.trim_end()),
        None => output::status(format_args!("{0}error:{0:#} {error:#}", style::ERROR)),
    }
    if error.is::<Usage>() { Exit::Usage } else { Exit::Failure }
}
