//! Parses HCL, and says what is wrong with it in an author's terms.

mod explain;
mod tokens;

use std::ops::Range;
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::parser;
use hcl_edit::structure::Body;
use hcl_edit::template::Template;

use crate::{Diagnostic, Source};

use tokens::{Scanned, scan, scan_template};
pub use tokens::{Token, TokenKind, tokenize};

/// The largest HCL text that is parsed. A syntax tree takes about 70 times its text's memory.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

/// A part of a long file ends at the first place that it can after this much.
const PART_BYTES: usize = 64 << 10;

/// Parses a file of attributes and blocks.
pub fn parse_hcl(source: &Arc<Source>) -> Result<Body, Diagnostic> {
    parse(source, scan, parser::parse_body)
}

/// Parses a file of up to `max_bytes` a few attributes and blocks at a time, so that its whole
/// syntax tree is never in memory.
///
/// `take` gets each part, and the offset in the file from which its spans count. An attribute that
/// two parts set is the caller's to refuse.
pub fn parse_hcl_in_parts(
    source: &Arc<Source>,
    max_bytes: usize,
    mut take: impl FnMut(&Body, usize),
) -> Result<(), Diagnostic> {
    check_size(source, max_bytes)?;
    let (mut ends, mut depth) = (Vec::new(), 0_usize);
    let Scanned { tokens, for_parser } = scan(source)?;
    for Token { kind, range } in tokens {
        match kind {
            TokenKind::Open => depth += 1,
            TokenKind::Close => depth -= 1,
            TokenKind::Newline
                if depth == 0 && range.end >= ends.last().unwrap_or(&0) + PART_BYTES =>
            {
                ends.push(range.end);
            }
            _ => {}
        }
    }
    let mut start = 0;
    for end in ends.into_iter().chain([source.text().len()]) {
        take(&parse_range(source, &for_parser, start..end, parser::parse_body)?, start);
        start = end;
    }
    Ok(())
}

/// Parses one expression.
pub fn parse_expression(source: &Arc<Source>) -> Result<Expression, Diagnostic> {
    parse(source, scan, parser::parse_expr)
}

/// Parses a template file.
pub fn parse_template(source: &Arc<Source>) -> Result<Template, Diagnostic> {
    parse(source, scan_template, parser::parse_template)
}

fn parse<T>(
    source: &Arc<Source>,
    match_delimiters: fn(&Arc<Source>) -> Result<Scanned<'_>, Diagnostic>,
    parser: fn(&str) -> Result<T, parser::Error>,
) -> Result<T, Diagnostic> {
    check_size(source, MAX_SOURCE_BYTES)?;
    let text = match_delimiters(source)?.for_parser;
    parse_range(source, &text, 0..text.len(), parser)
}

fn parse_range<T>(
    source: &Arc<Source>,
    text: &str,
    range: Range<usize>,
    parser: fn(&str) -> Result<T, parser::Error>,
) -> Result<T, Diagnostic> {
    let start = range.start;
    parser(&text[range]).map_err(|error| explain::parse_error(source, start, &error))
}

fn check_size(source: &Source, max_bytes: usize) -> Result<(), Diagnostic> {
    if source.text().len() > max_bytes {
        let message = format!(
            "`{}` is over the limit of {} MiB for HCL and templates",
            source.name(),
            max_bytes >> 20
        );
        return Err(
            Diagnostic::error("file-too-large", message).help("split it into several files")
        );
    }
    Ok(())
}
