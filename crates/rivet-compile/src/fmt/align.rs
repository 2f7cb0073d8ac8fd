//! Lines up the `=` of neighbouring attributes, and the comments at the ends of their lines.

use rivet_diagnostic::syntax::TokenKind;
use unicode_segmentation::UnicodeSegmentation;

use super::{Word, net_brackets, spacing};

/// One name longer than this must not push its neighbours off the screen, or pad a file to any size.
const WIDEST_COLUMN: usize = 200;

/// A line as up to three cells.
pub(super) struct Line {
    lead: String,
    /// From the `=` on, if the value's brackets close on this line.
    assignment: Option<String>,
    comment: Option<String>,
}

impl Line {
    pub(super) fn new(level: usize, words: &[Word]) -> Self {
        let (words, comment) = match words {
            [code @ .., last] if last.kind == TokenKind::Comment && !code.is_empty() => {
                (code, Some(last.text.to_owned()))
            }
            _ => (words, None),
        };
        let equals = words.iter().position(|word| word.text == "=");
        let equals = equals.filter(|&at| at > 0 && net_brackets(&words[at..]) == 0);
        let indent = if words.is_empty() { String::new() } else { "  ".repeat(level) };
        Self {
            lead: indent + &spacing::join(&words[..equals.unwrap_or(words.len())]),
            assignment: equals.map(|at| spacing::join(&words[at..])),
            comment,
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.lead.is_empty()
    }
}

/// The text of each line.
pub(super) fn align(mut lines: Vec<Line>) -> impl Iterator<Item = String> {
    append_aligned(&mut lines, |line| line.assignment.take());
    append_aligned(&mut lines, |line| line.comment.take());
    lines.into_iter().map(|line| line.lead)
}

/// Appends a cell to each line that has it, in one column for each run of such lines.
fn append_aligned(lines: &mut [Line], take: fn(&mut Line) -> Option<String>) {
    let mut rows: Vec<_> = lines.iter_mut().map(|line| (take(line), &mut line.lead)).collect();
    for run in rows.chunk_by_mut(|a, b| a.0.is_some() && b.0.is_some()) {
        let widths = run.iter().filter(|(cell, _)| cell.is_some()).map(|(_, lead)| width(lead));
        let column = widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0);
        for (cell, lead) in run {
            if let Some(cell) = cell {
                let padding = column.saturating_sub(width(lead)) + 1;
                lead.extend(std::iter::repeat_n(' ', padding));
                lead.push_str(cell);
            }
        }
    }
}

fn width(text: &str) -> usize {
    let last_line = text.rsplit('\n').next().unwrap_or(text);
    if last_line.is_ascii() { last_line.len() } else { last_line.graphemes(true).count() }
}
