//! Turns the parser's list of expected characters into a cause and a cure.

use std::sync::Arc;

use hcl_edit::parser::Error;

use crate::{Diagnostic, Source};

/// `error` is about the text from `start` on.
pub(super) fn parse_error(source: &Arc<Source>, start: usize, error: &Error) -> Diagnostic {
    let text = source.text();
    let at = text.floor_char_boundary(start + error.location().offset());
    let (before, rest) = text.split_at(at);
    let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').next();
    let word = word.unwrap_or_default();
    let here = source.span(at..at + word.len().max(1));
    let found = match rest.chars().next() {
        None => "the end of the text".to_owned(),
        Some('\n') => "the end of the line".to_owned(),
        Some(_) if !word.is_empty() => format!("`{word}`"),
        Some(c) if c.is_ascii_graphic() => format!("`{c}`"),
        Some(c) => format!("`{c}` (U+{:04X})", u32::from(c)),
    };
    let expected = |what: &str| {
        Diagnostic::error("syntax", format!("expected {what}, found {found}")).at(here.clone())
    };
    let line = before.rsplit('\n').next().unwrap_or_default().trim();
    let said = error.message();

    if said.contains("redefined attribute") {
        return Diagnostic::error("duplicate-attribute", format!("`{word}` is set twice"))
            .label(here, "set again here")
            .help("remove one of the two");
    }
    if said.contains("expected at most") {
        return Diagnostic::error("too-deep", "this is nested past the limit of the parser")
            .at(here)
            .note("the limits are 64 levels of brackets and blocks, and 128 of operators")
            .help("name the inner parts in `locals`");
    }
    if said.contains("escape sequence") || said.contains("hex code") {
        return Diagnostic::error("syntax", "this is not an escape sequence")
            .at(source.span(before.rfind('\\').map_or(at..at + 1, |start| start..start + 2)))
            .note(r#"the escapes are \n, \r, \t, \", \\, \uNNNN and \UNNNNNNNN"#)
            .help(r"write a backslash as `\\`, or use a heredoc, which has no escapes");
    }
    if said.contains("duplicate") || said.contains("redefined") {
        return Diagnostic::error("duplicate-key", "this key is set twice")
            .label(here, "set again here")
            .help("remove one of the two");
    }

    let (what, help) = if said.starts_with("invalid expression") {
        (
            "a value",
            "a value starts on the line of its `=`; put one that spans lines in parentheses",
        )
    } else if said.starts_with("invalid structure") || said.starts_with("invalid attribute") {
        (
            "`=` or `{`",
            "write an attribute as `name = value` and a block as `type \"label\" { ... }`",
        )
    } else if said.starts_with("invalid block body") {
        if line.contains('=') && !line.contains('{') || line.is_empty() {
            (
                "an attribute, a block or `}`",
                "write an attribute as `name = value`, its name unquoted",
            )
        } else {
            ("`}`", "a block on one line holds one attribute at most; give each a line of its own")
        }
    } else if said.starts_with("invalid object value assignment") {
        ("`=`", "write an entry as `key = value`, and quote a key that is not a plain name")
    } else if said.starts_with("invalid object item") {
        ("`,`, `}` or a new line", "separate entries with commas or new lines")
    } else if said.starts_with("invalid traversal operator") {
        ("a name after `.`", "write a key that is not a plain name as `[\"key\"]`")
    } else if said.starts_with("invalid binary operation") {
        ("a value after the operator", "put an expression that spans lines in parentheses")
    } else if said == "expected newline or eof" {
        (
            "the end of the line",
            "give each attribute a line of its own, and put text in double quotes",
        )
    } else if said == "expected `]`" || said.starts_with("expected `)`") {
        let what = if said == "expected `]`" { "`,` or `]`" } else { "`,` or `)`" };
        (what, "separate items with commas, even when each has its own line")
    } else if said == "expected `{`" {
        ("`{`", "open a block on the line of its name, or write an attribute as `name = value`")
    } else if let Some(what) = said.strip_prefix("expected ") {
        (what, "check this line and the end of the one before it")
    } else if line.is_empty() {
        ("an attribute or a block", "write an attribute as `name = value`, its name unquoted")
    } else {
        ("the end of the expression", "check for a missing operator, comma or quote")
    };
    let interpolating = line.rfind("${").is_some_and(|start| !line[start..].contains('}'));
    if interpolating {
        return expected(what).help("`${` starts an expression; for the text `${`, write `$${`");
    }
    expected(what).help(habit(line, rest).unwrap_or(help))
}

/// The cure for a habit from another language, if the text at the error shows one.
fn habit(line: &str, rest: &str) -> Option<&'static str> {
    Some(match rest.chars().next()? {
        '\'' | '“' | '”' | '‘' | '’' | '`' => "put text in plain double quotes: \"text\"",
        '>' if line.ends_with('=') => "write `name = value`, not `name => value`",
        ':' if !line.contains('=') => "write `name = value`, not `name: value`",
        ',' | ';' if !line.contains('{') && !line.contains('[') && !line.contains('(') => {
            "end an attribute with a new line alone"
        }
        '$' => "`${...}` is only for use inside a string; elsewhere write the bare expression",
        '\u{a0}' | '\u{200b}' | '\u{feff}' => {
            "remove this invisible character, or type a plain space"
        }
        _ => return None,
    })
}
