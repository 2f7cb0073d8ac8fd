//! A test spells out the secrets that it expects, so the lines that its failures show are masked.

use std::ops::Range;

use rivet_diagnostic::{
    Diagnostics, Source, Span,
    syntax::{TokenKind, tokenize},
};

/// `span` in a copy of its source in which its strings are starred out, except those that index.
pub(super) fn literals(span: &Span) -> Span {
    let text = span.source.text();
    let tokens = tokenize(&span.source).unwrap_or_default().into_iter();
    let strings = tokens
        .filter(|token| token.kind == TokenKind::Text && span.range.contains(&token.range.start))
        .map(|token| token.range);
    let is_index = |range: &Range<usize>| {
        text[..range.start]
            .strip_suffix('[')
            .is_some_and(|before| before.ends_with(char::is_alphanumeric))
    };
    span.source
        .starred(
            strings.filter(|range| !is_index(range)).map(|range| range.start + 1..range.end - 1),
        )
        .span(span.range.clone())
}

/// `failures` with each of `secrets` starred out of what they show of the test's `file`.
pub(super) fn secrets<'a>(
    failures: Diagnostics,
    file: &Source,
    secrets: impl Iterator<Item = &'a str>,
) -> Diagnostics {
    let found = secrets
        .filter(|secret| !secret.is_empty())
        .flat_map(|secret| file.text().match_indices(secret));
    let ranges: Vec<_> = found.map(|(at, secret)| at..at + secret.len()).collect();
    let mask = |mut failure: rivet_diagnostic::Diagnostic| {
        let details = &mut *failure;
        for label in details
            .primary
            .iter_mut()
            .chain(&mut details.secondary)
            .filter(|label| label.span.source.name() == file.name())
        {
            label.span.source = label.span.source.starred(ranges.iter().cloned());
        }
        failure
    };
    failures.into_iter().map(mask).collect()
}
