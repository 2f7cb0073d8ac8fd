//! Functions on strings. A character is what a reader sees as one: a grapheme cluster.

use unicode_segmentation::UnicodeSegmentation;

use super::{
    Function, Outcome,
    arguments::{Arguments, allocated, built, copied, wrong},
    function,
};
use crate::{budget::Budget, formats::Output, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "chomp(string)",
        "The string without the line ends at its end.",
        r#"chomp("text\n")"#,
        |budget, args| copied(budget, args.text(0)?.trim_end_matches(['\n', '\r'])),
    ),
    function(
        "endswith(string, suffix)",
        "Whether the string ends with the suffix.",
        r#"endswith("a.conf", ".conf")"#,
        |_, args| Ok(args.text(0)?.ends_with(&*args.text(1)?).into()),
    ),
    function(
        "indent(spaces, string)",
        "The string with every line but the first indented.",
        r#"indent(2, "a\nb")"#,
        indent,
    ),
    function(
        "join(separator, list, lists...)",
        "The strings of the lists, with the separator between them.",
        r#"join(", ", ["a", "b"])"#,
        join,
    ),
    function("lower(string)", "The string in lower case.", r#"lower("Web-01")"#, |budget, args| {
        recase(budget, &args.text(0)?, lowercase)
    }),
    function(
        "shellquote(string)",
        "The string as one word of a POSIX shell command, whatever it holds.",
        r#"shellquote("my file")"#,
        shellquote,
    ),
    function(
        "split(separator, string)",
        "The parts of the string between the separators.",
        r#"split(",", "a,b")"#,
        split,
    ),
    function(
        "startswith(string, prefix)",
        "Whether the string starts with the prefix.",
        r#"startswith("eth0", "eth")"#,
        |_, args| Ok(args.text(0)?.starts_with(&*args.text(1)?).into()),
    ),
    function(
        "strcontains(string, part)",
        "Whether the part is in the string.",
        r#"strcontains("linux-amd64", "amd")"#,
        |_, args| Ok(args.text(0)?.contains(&*args.text(1)?).into()),
    ),
    function(
        "strrev(string)",
        "The characters in reverse order.",
        r#"strrev("abc")"#,
        |budget, args| {
            let text = args.text(0)?;
            built(budget, text.len(), || text.graphemes(true).rev().collect())
        },
    ),
    function(
        "substr(string, offset, length)",
        "`length` characters from `offset`. A negative offset counts from the end, and a negative length takes the rest.",
        r#"substr("abcdef", 1, 3)"#,
        substr,
    ),
    function(
        "title(string)",
        "The string with each word's first letter in upper case.",
        r#"title("web server")"#,
        title,
    ),
    function(
        "trim(string, characters)",
        "The string without these characters at either end.",
        r#"trim("--a-b--", "-")"#,
        |budget, args| {
            let characters: std::collections::BTreeSet<char> = args.text(1)?.chars().collect();
            copied(budget, args.text(0)?.trim_matches(|c| characters.contains(&c)))
        },
    ),
    function(
        "trimprefix(string, prefix)",
        "The string without the prefix, if it has it.",
        r#"trimprefix("v1.2", "v")"#,
        |budget, args| {
            let text = args.text(0)?;
            copied(budget, text.strip_prefix(&*args.text(1)?).unwrap_or(&text))
        },
    ),
    function(
        "trimspace(string)",
        "The string without white space at either end.",
        r#"trimspace(" a\n")"#,
        |budget, args| copied(budget, args.text(0)?.trim()),
    ),
    function(
        "trimsuffix(string, suffix)",
        "The string without the suffix, if it has it.",
        r#"trimsuffix("ssh.service", ".service")"#,
        |budget, args| {
            let text = args.text(0)?;
            copied(budget, text.strip_suffix(&*args.text(1)?).unwrap_or(&text))
        },
    ),
    function("upper(string)", "The string in upper case.", r#"upper("eth0")"#, |budget, args| {
        recase(budget, &args.text(0)?, uppercase)
    }),
];

/// How many characters `text` has.
pub(super) fn characters(text: &str) -> usize {
    if is_simple(text) { text.len() } else { text.graphemes(true).count() }
}

/// The first `count` characters of `text`, and the rest.
pub(super) fn split_characters(text: &str, count: usize) -> (&str, &str) {
    if is_simple(text) {
        return text.split_at(count.min(text.len()));
    }
    text.split_at(text.grapheme_indices(true).nth(count).map_or(text.len(), |(at, _)| at))
}

/// Whether each byte is a character. CRLF is one character of two.
fn is_simple(text: &str) -> bool {
    text.is_ascii() && !text.contains('\r')
}

fn indent(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (spaces, text) = (args.count(0)?, args.text(1)?);
    let mut out = Output::new(budget);
    for line in text.split_inclusive('\n') {
        out.push(line)?;
        if line.ends_with('\n') {
            out.repeat(' ', spaces)?;
        }
    }
    Ok(out.into())
}

fn join(budget: &mut Budget, args: &[Value]) -> Outcome {
    let separator = args.text(0)?;
    let mut out = Output::new(budget);
    let mut before = "";
    for index in 1..args.len() {
        for text in args.elements(index, Value::to_text)? {
            out.push(std::mem::replace(&mut before, &separator))?;
            out.push(&text)?;
        }
    }
    Ok(out.into())
}

fn shellquote(budget: &mut Budget, args: &[Value]) -> Outcome {
    let text = args.text(0)?;
    if text.contains('\0') {
        return Err(wrong(0, "holds a NUL character, which no command can be given"));
    }
    let bytes = text.len() + 3 * text.matches('\'').count() + 2;
    built(budget, bytes, || format!("'{}'", text.replace('\'', r"'\''")))
}

fn split(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (separator, text) = (args.text(0)?, args.text(1)?);
    budget.bytes(text.len() as u64)?;
    let parts = text.split(&*separator).filter(|part| !separator.is_empty() || !part.is_empty());
    allocated(budget, Budget::TEXT_HEADER_BYTES, parts.map(Value::from))
}

fn substr(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (text, offset, length) = (args.text(0)?, args.int(1)?, args.int(2)?);
    let distance = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
    let start = if offset < 0 { characters(&text).saturating_sub(distance) } else { distance };
    let (_, rest) = split_characters(&text, start);
    copied(budget, usize::try_from(length).map_or(rest, |length| split_characters(rest, length).0))
}

fn title(budget: &mut Budget, args: &[Value]) -> Outcome {
    let mut starts_word = true;
    recase(budget, &args.text(0)?, |c| {
        let separates =
            if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
        match c {
            _ if !std::mem::replace(&mut starts_word, separates) => c,
            'Ǆ'..='ǆ' => 'ǅ',
            'Ǉ'..='ǉ' => 'ǈ',
            'Ǌ'..='ǌ' => 'ǋ',
            'Ǳ'..='ǳ' => 'ǲ',
            _ => uppercase(c),
        }
    })
}

fn recase(budget: &mut Budget, text: &str, change: impl FnMut(char) -> char) -> Outcome {
    built(budget, text.len() * 3 / 2, || text.chars().map(change).collect())
}

/// OpenTofu maps one character to one, so `ß` stays, where Rust would give `SS`.
fn uppercase(c: char) -> char {
    let mut upper = c.to_uppercase();
    match c {
        _ if upper.len() == 1 => upper.next(),
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(c) + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(c) + 9),
        _ => None,
    }
    .unwrap_or(c)
}

/// Only `İ` has a longer lower case, and its one-character form is the first of those.
fn lowercase(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}
