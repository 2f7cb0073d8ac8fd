//! Parses HCL, and says what is wrong with it in an author's terms.

mod explain;
mod tokens;

use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::parser;
use hcl_edit::structure::Body;
use hcl_edit::template::Template;

use crate::{Diagnostic, Source};

pub use tokens::{Token, TokenKind, tokenize};

/// The largest HCL text that is parsed. A syntax tree takes about 70 times its text's memory.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

/// Parses a file of attributes and blocks.
pub fn parse_hcl(source: &Arc<Source>) -> Result<Body, Diagnostic> {
    parse_hcl_up_to(source, MAX_SOURCE_BYTES)
}

/// As [`parse_hcl`], with another limit on the text's size.
pub fn parse_hcl_up_to(source: &Arc<Source>, max_bytes: usize) -> Result<Body, Diagnostic> {
    parse(source, max_bytes, tokenize, parser::parse_body)
}

/// Parses one expression.
pub fn parse_expression(source: &Arc<Source>) -> Result<Expression, Diagnostic> {
    parse(source, MAX_SOURCE_BYTES, tokenize, parser::parse_expr)
}

/// Parses a template file.
pub fn parse_template(source: &Arc<Source>) -> Result<Template, Diagnostic> {
    parse(source, MAX_SOURCE_BYTES, tokens::check_template, parser::parse_template)
}

fn parse<T, U>(
    source: &Arc<Source>,
    max_bytes: usize,
    match_delimiters: fn(&Arc<Source>) -> Result<U, Diagnostic>,
    parser: fn(&str) -> Result<T, parser::Error>,
) -> Result<T, Diagnostic> {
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
    match_delimiters(source)?;
    parser(source.text()).map_err(|error| explain::parse_error(source, &error))
}
