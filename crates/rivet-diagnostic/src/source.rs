//! Named texts and places in them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Diagnostic;

/// A text and the name under which it is reported.
pub struct Source {
    name: String,
    text: String,
    /// Built on first use: most sources never have a mistake reported in them.
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Holds `text` exactly as given.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    /// Reads a file whose meaning must not depend on the editor that saved it: a byte-order mark
    /// is dropped and CRLF becomes LF.
    pub fn from_text_file(name: impl Into<String>, bytes: &[u8]) -> Result<Arc<Self>, Diagnostic> {
        let name = name.into();
        let text = decode(&name, bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes))?;
        Ok(Self::new(name, text.replace("\r\n", "\n")))
    }

    /// Reads a file whose every byte counts, such as a template.
    pub fn verbatim(name: impl Into<String>, bytes: &[u8]) -> Result<Arc<Self>, Diagnostic> {
        let name = name.into();
        let text = decode(&name, bytes)?;
        Ok(Self::new(name, text))
    }

    /// The name shown before `:line:column`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text that spans index into.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The span of these bytes, widened to whole characters and kept inside the text.
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        Span { source: Arc::clone(self), range: self.clamp(&range) }
    }

    /// The span of a node that was parsed from this source.
    pub fn span_of(self: &Arc<Self>, node: &impl hcl_edit::Span) -> Span {
        self.span(node.span().unwrap_or(0..0))
    }

    /// A copy with the same positions, and `*` for each byte in `ranges`: what to show of a text
    /// that holds secrets.
    pub fn starred(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Arc<Self> {
        let mut text = self.text.clone().into_bytes();
        for range in ranges {
            let hidden = text[self.clamp(&range)].iter_mut().filter(|byte| **byte != b'\n');
            hidden.for_each(|byte| *byte = b'*');
        }
        Self::new(&self.name, String::from_utf8_lossy(&text))
    }

    /// The line and column of a byte offset.
    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts().partition_point(|&start| start <= offset);
        let column = self.text[self.line_range(line).start..offset].chars().count() + 1;
        Position { line, column }
    }

    /// The bytes of a line, counted from 1, without its line feed.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let starts = self.line_starts();
        let start = starts.get(line.saturating_sub(1)).copied().unwrap_or(self.text.len());
        start..starts.get(line.max(1)).map_or(self.text.len(), |next| next - 1)
    }

    pub(crate) fn clamp(&self, range: &Range<usize>) -> Range<usize> {
        let start = self.text.floor_char_boundary(range.start);
        start..self.text.ceil_char_boundary(range.end.min(self.text.len())).max(start)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }
}

/// Shows the name alone: the text may be large, and may hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

fn decode<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a str, Diagnostic> {
    std::str::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let shown = Source::new(name, String::from_utf8_lossy(bytes));
        let help = match bytes {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "it was saved as UTF-16; save it as UTF-8",
            _ => "save the file as UTF-8",
        };
        Diagnostic::error("invalid-utf8", format!("`{name}` is not UTF-8 text"))
            .label(shown.span(at..at + 1), format!("byte 0x{:02X} is not valid here", bytes[at]))
            .help(help)
    })
}

/// A line and a column, both counted from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The character within the line.
    pub column: usize,
}

/// A stretch of a source. It displays as `file:line:column`.
#[derive(Clone)]
pub struct Span {
    /// The text that it lies in.
    pub source: Arc<Source>,
    /// Byte offsets into that text.
    pub range: Range<usize>,
}

impl Span {
    /// Where it begins.
    pub fn start(&self) -> Position {
        self.source.position(self.range.start)
    }

    /// The position just past its last character.
    pub fn end(&self) -> Position {
        self.source.position(self.range.end)
    }

    /// The text that it covers.
    pub fn text(&self) -> &str {
        &self.source.text[self.source.clamp(&self.range)]
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.range == other.range && self.source.name == other.source.name
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.source.name, &self.range).hash(state);
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.start();
        write!(f, "{}:{line}:{column}", crate::harmless(&self.source.name))
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
