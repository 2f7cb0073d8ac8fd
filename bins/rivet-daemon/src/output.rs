//! The two streams: data goes to stdout and all else to stderr.

use std::fmt::Display;
use std::io::{self, Write};

use rivet_config::Error;
use rivet_diagnostic::Style;
use serde::Serialize;

/// Writes a line, or several, to stdout. A reader that has gone is no error.
pub(crate) fn print(text: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes one JSON document to stdout.
pub(crate) fn json(value: &impl Serialize) -> Result<(), Error> {
    print(serde_json::to_string_pretty(value).map_err(|error| Error::new(error.to_string()))?)
}

/// Writes a line that is not data to stderr, in colour only on a terminal.
pub(crate) fn status(text: impl Display) {
    // There is nowhere to report that stderr failed.
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub(crate) fn error(error: &Error) {
    status(error.diagnostics().render(Style::Colored));
}
