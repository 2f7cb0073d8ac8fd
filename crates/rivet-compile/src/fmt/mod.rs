//! Lays out HCL as `tofu fmt` does: two-space indents, single spaces, aligned `=` and comments.
//!
//! Only the space between tokens changes. Strings, heredocs and comments are copied, and so are
//! the file's byte-order mark and its kind of line end.

mod align;
mod spacing;

use std::sync::Arc;

use rivet_diagnostic::syntax::{TokenKind, tokenize};
use rivet_diagnostic::{Diagnostic, Source};

use align::Line;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The formatted text of the file called `name`, or its syntax error.
///
/// ```
/// let text = rivet_compile::format_source("main.hcl", b"locals {\nport=80\nhostname=\"a\"\n}")?;
/// assert_eq!(text, "locals {\n  port     = 80\n  hostname = \"a\"\n}\n");
/// # Ok::<(), rivet_diagnostic::Diagnostic>(())
/// ```
pub fn format_source(name: &str, bytes: &[u8]) -> Result<String, Diagnostic> {
    crate::lower::parse(Source::from_text_file(name, bytes))?;
    let unmarked = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes());
    let source = Source::verbatim(name, unmarked.unwrap_or(bytes))?;
    let first_line = source.text().split('\n').next().unwrap_or_default();
    let line_end = if first_line.ends_with('\r') { "\r\n" } else { "\n" };

    let words = words(&source)?;
    let mut indents = Indents::default();
    let mut lines: Vec<Line> = words
        .split(|word| word.kind == TokenKind::Newline)
        .skip_while(|words| words.is_empty())
        .map(|words| Line::new(indents.enter(words), words))
        .collect();
    while lines.pop_if(|line| line.is_blank()).is_some() {}

    let mut text = String::from(if unmarked.is_some() { BYTE_ORDER_MARK } else { "" });
    for line in align::align(lines) {
        text.push_str(&line);
        text.push_str(line_end);
    }
    Ok(text)
}

/// A token with its text.
#[derive(Clone, Copy)]
struct Word<'a> {
    kind: TokenKind,
    text: &'a str,
    /// Whether space came before it in the original.
    spaced: bool,
}

fn words(source: &Arc<Source>) -> Result<Vec<Word<'_>>, Diagnostic> {
    let mut previous_end = 0;
    let words = tokenize(source)?.into_iter().map(|token| Word {
        kind: token.kind,
        spaced: std::mem::replace(&mut previous_end, token.range.end) < token.range.start,
        text: &source.text()[token.range],
    });
    Ok(words.collect())
}

/// How many more brackets `words` open than they close.
fn net_brackets(words: &[Word]) -> isize {
    let change = |word: &Word| match word.kind {
        TokenKind::Open => 1,
        TokenKind::Close => -1,
        _ => 0,
    };
    words.iter().map(change).sum()
}

/// A line that leaves brackets open indents what follows by one level, however many they are.
#[derive(Default)]
struct Indents {
    /// For each level, the brackets that must close to leave it.
    levels: Vec<isize>,
}

impl Indents {
    /// The level of the next line.
    fn enter(&mut self, words: &[Word]) -> usize {
        let mut net = net_brackets(words);
        if net > 0 {
            self.levels.push(net);
            return self.levels.len() - 1;
        }
        while net < 0
            && let Some(open) = self.levels.pop()
        {
            net += open;
            if net > 0 {
                self.levels.push(net);
            }
        }
        self.levels.len()
    }
}
