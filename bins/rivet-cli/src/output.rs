//! The two streams: data goes to stdout and all else to stderr, in colour only on a terminal.
//!
//! A reader that has gone (`rivet apply | head`) is no error, and never cuts a run short.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use serde::Serialize;

/// The colours of the whole command.
pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const ERROR: Style = AnsiColor::Red.on_default().bold();
    pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
    pub(crate) const SUCCESS: Style = AnsiColor::Green.on_default().bold();
    pub(crate) const HELP: Style = AnsiColor::Cyan.on_default().bold();
}

/// Writes a line, or several, for a person to stdout. Styles are dropped unless it is a terminal.
pub(crate) fn print(text: impl Display) -> anyhow::Result<()> {
    static COLOUR: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stdout()));
    raw(&line(text, *COLOUR))
}

/// Writes one JSON document to stdout.
pub(crate) fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    raw(&bytes)
}

/// Writes bytes to stdout exactly as they are.
pub(crate) fn raw(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a line that is not data to stderr.
pub(crate) fn status(text: impl Display) {
    static COLOUR: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stderr()));
    // There is nowhere to report that stderr failed.
    let _ = io::stderr().write_all(&line(text, *COLOUR));
}

/// Writes a warning to stderr.
pub(crate) fn warn(text: impl Display) {
    status(format_args!("{0}warning:{0:#} {text}", style::WARNING));
}

/// A count with the word that fits it.
pub(crate) fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// The bytes of `text` and a line end, whole, so that they take one system call.
fn line(text: impl Display, colour: ColorChoice) -> Vec<u8> {
    let text = format!("{text}\n");
    match colour {
        ColorChoice::Never => strip_str(&text).collect::<String>().into_bytes(),
        _ => text.into_bytes(),
    }
}
