//! The two streams: data goes to stdout and all else to stderr.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use rivet_config::Error;
use rivet_diagnostic::{Style, harmless};
use serde::Serialize;

/// Writes a line, or several, to stdout. Hosts wrote much of what is shown, so whatever a terminal
/// would obey is escaped here. A reader that has gone is no error.
pub(crate) fn print(text: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout(), "{}", harmless(&text.to_string())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes one JSON document to stdout.
pub(crate) fn json(value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(value).map_err(|it| Error::new(it.to_string()))?;
    // JSON leaves DEL, the C1 controls and the marks of direction as they are.
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c >= '\u{7f}' && matches!(harmless(c.encode_utf8(&mut [0; 4])), Cow::Owned(_)) {
            true => safe += &format!("\\u{:04x}", u32::from(c)),
            false => safe.push(c),
        }
    }
    print(safe)
}

/// Writes a line that is not data to stderr, in colour only on a terminal.
pub(crate) fn status(text: impl Display) {
    // There is nowhere to report that stderr failed.
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub(crate) fn error(error: &Error) {
    status(error.diagnostics().render(Style::Colored));
}
