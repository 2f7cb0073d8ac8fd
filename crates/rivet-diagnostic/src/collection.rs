//! All the mistakes of one pass.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use crate::{Code, Diagnostic, Source, Span, Style};

/// Past this many, a reader has stopped reading; JSON output holds them all.
const MOST_RENDERED: usize = 50;

/// Mistakes in the order found, each once.
///
/// A module used a hundred times makes its mistake a hundred times. Two diagnostics with the same
/// code, place and message are one, whatever way led there.
#[derive(Clone, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    #[expect(clippy::box_collection, reason = "keeps `Result<_, Diagnostics>` small")]
    seen: Option<Box<HashSet<Identity>>>,
}

type Identity = (Code, Option<Span>, String);

impl Diagnostics {
    /// No mistakes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a mistake, unless it is already here.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let identity = (diagnostic.code, diagnostic.span().cloned(), diagnostic.message.clone());
        if self.seen.get_or_insert_default().insert(identity) {
            self.list.push(diagnostic);
        }
    }

    /// Keeps the mistake, if there is one, so that the caller can go on to find the next.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Takes the lines that they show from these [`starred`](Source::starred) copies of their files.
    pub fn show_from(&mut self, copies: &[Arc<Source>]) {
        let copies: HashMap<_, _> = copies.iter().map(|copy| (copy.name(), copy)).collect();
        self.list.iter_mut().for_each(|one| one.show_from(|name| copies.get(name).copied()));
    }

    /// Orders the mistakes by file and position.
    pub fn sort(&mut self) {
        fn place(diagnostic: &Diagnostic) -> Option<(&str, usize)> {
            diagnostic.span().map(|span| (span.source.name(), span.range.start))
        }
        self.list.sort_by(|a, b| place(a).cmp(&place(b)));
    }

    /// Whether any of them stops the work.
    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    /// Those that stop the work.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.list.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// `value` if there is no error, dropping any warnings.
    pub fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.has_errors() { Err(self) } else { Ok(value) }
    }

    /// All of them for a person to read, a blank line between two and no line end after the last.
    pub fn render(&self, style: Style) -> String {
        let mut parts: Vec<_> =
            self.list.iter().take(MOST_RENDERED).map(|one| one.render(style)).collect();
        if self.list.len() > MOST_RENDERED {
            parts.push(format!("... and {} more", self.list.len() - MOST_RENDERED));
        }
        parts.join("\n\n")
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.list
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::from_iter([diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        let mut all = Self::new();
        all.extend(diagnostics);
        all
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

impl<'a> IntoIterator for &'a Diagnostics {
    type Item = &'a Diagnostic;
    type IntoIter = std::slice::Iter<'a, Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::Plain))
    }
}

/// The same as `Display`, so that an `unwrap` or a `?` in `main` is readable.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Diagnostics {}
