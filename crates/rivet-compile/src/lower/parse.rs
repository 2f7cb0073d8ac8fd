//! Parsing of a site's code, with errors that show no secret.
//!
//! Only a file that parses says which of its literals are sensitive. In one that does not, and that might hold such a
//! literal, all of them are masked, by rules that do not rely on its quotes or brackets being right.

use std::{ops::Range, sync::Arc};

use hcl_edit::structure::Body;
use rivet_catalog::schema::Schema;
use rivet_diagnostic::{Diagnostic, Source, parse_hcl};

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

/// The syntax tree and text of a file that has just been read.
pub(crate) fn parse(
    source: Result<Arc<Source>, Diagnostic>,
) -> Result<(Body, Arc<Source>), Diagnostic> {
    source.and_then(|source| Ok((parse_hcl(&source)?, source))).map_err(masked)
}

fn masked(mut error: Diagnostic) -> Diagnostic {
    let Some(span) = error.span().filter(|span| may_hold_secrets(span.source.text())).cloned()
    else {
        return error;
    };
    let shown = span.source.starred(literals(span.source.text()));
    let [written, starred] =
        [span.text(), shown.span(span.range.clone()).text()].map(|text| format!("found `{text}`"));
    error.message = error.message.replace(&written, &starred);
    error.show_from(|name| (name == shown.name()).then_some(&shown));
    error
}

fn may_hold_secrets(text: &str) -> bool {
    let attributes = Schema::all().iter().flat_map(|schema| schema.attributes);
    let always = attributes.filter(|it| it.always_sensitive).map(|it| it.name);
    always.chain(["sensitive", "secrets"]).any(|word| text.contains(word))
        || text.lines().any(opens_foreign_block)
}

/// Which arguments of a module or of a plugin's resource are sensitive is declared elsewhere.
fn opens_foreign_block(line: &str) -> bool {
    line.trim_start().split_once(" \"").is_some_and(|(kind, rest)| {
        rest.contains('{')
            && !kind.contains([' ', '='])
            && !matches!(kind, "variable" | "output" | "test")
            && Schema::named(kind).is_none()
    })
}

/// Whatever in `text` could be a string or a number, except the labels of blocks.
fn literals(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut heredoc, mut start) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        let mut hide = |range: Range<usize>| found.push(start + range.start..start + range.end);
        match heredoc {
            Some(delimiter) if line.trim() == delimiter => heredoc = None,
            Some(_) => hide(line.len() - line.trim_start().len()..line.len()),
            None if line.trim_end().ends_with('{') && !line.contains(['=', ':', '(']) => {}
            None => {
                quoted(line).into_iter().chain(numbers(line)).for_each(hide);
                heredoc = line.rsplit_once("<<").and_then(|(before, after)| {
                    let name = after.trim_matches(|c: char| !c.is_alphanumeric() && c != '_');
                    (before.matches('"').count() % 2 == 0 && !name.is_empty()).then_some(name)
                });
            }
        }
        start += line.len();
    }
    found
}

/// What follows each quote in `line`, up to the next, unless it is only the punctuation after a string.
fn quoted(line: &str) -> Vec<Range<usize>> {
    let quotes: Vec<_> = line.match_indices(QUOTES).collect();
    let ends = quotes.iter().skip(1).map(|(at, _)| *at).chain([line.len()]);
    let is_punctuation = |text: &str| text.chars().all(|c| " \t\n,:=()[]{}".contains(c));
    let pieces = quotes.iter().zip(ends).map(|((at, quote), end)| at + quote.len()..end);
    pieces.filter(|piece| !is_punctuation(&line[piece.clone()])).collect()
}

fn numbers(line: &str) -> impl Iterator<Item = Range<usize>> {
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(|word| {
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        start..start + word.len()
    })
}
