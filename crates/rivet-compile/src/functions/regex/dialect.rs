//! Rewrites a pattern from RE2's syntax, which OpenTofu takes, to the `regex` crate's.
//!
//! The two differ in small ways that change what matches: in RE2, `\d`, `\s`, `\w` and `\b` are
//! ASCII, classes do not nest, and `\<`, `&&` and a stray `{` are literal.

/// The same pattern for the `regex` crate. A malformed one is passed on for the crate to refuse.
pub(super) fn translate(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len() + 8);
    let mut rest = pattern;
    while let Some(c) = take(&mut rest) {
        match c {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&regex::escape(quoted));
                rest = after;
            }
            '\\' => escape(&mut rest, &mut out),
            '[' => class(&mut rest, &mut out),
            '{' if !is_repetition(rest) => out.push_str(r"\{"),
            c => out.push(c),
        }
    }
    out
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

/// Whether what follows a `{` is `n}`, `n,}` or `n,m}`.
fn is_repetition(rest: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    let after_least = rest.trim_start_matches(digit);
    let after_most = after_least.strip_prefix(',').map(|most| most.trim_start_matches(digit));
    after_least.len() < rest.len() && after_most.unwrap_or(after_least).starts_with('}')
}

/// Translates what follows a backslash.
fn escape(rest: &mut &str, out: &mut String) {
    let octal = rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    // A single digit other than 0 would be a back-reference, which neither syntax has.
    if octal > 1 || rest.starts_with('0') {
        let code =
            rest.bytes().take(octal).fold(0, |code, digit| code * 8 + u32::from(digit - b'0'));
        out.push_str(&format!("\\x{{{code:x}}}"));
        *rest = &rest[octal..];
        return;
    }
    match take(rest) {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some('B') => out.push_str(r"(?-u:\B)"),
        Some(c @ ('<' | '>')) => out.push(c),
        Some(letter @ ('p' | 'P' | 'x')) if rest.starts_with('{') => {
            let (name, after) = rest.split_at(rest.find('}').map_or(rest.len(), |end| end + 1));
            match (letter, name.strip_prefix("{^")) {
                ('p', Some(name)) => out.push_str(&format!("\\P{{{name}")),
                ('P', Some(name)) => out.push_str(&format!("\\p{{{name}")),
                _ => out.push_str(&format!("\\{letter}{name}")),
            }
            *rest = after;
        }
        other => {
            out.push('\\');
            out.extend(other);
        }
    }
}

/// Translates what follows a `[`.
fn class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        *rest = after;
    }
    let mut first = true;
    while !rest.is_empty() {
        if !std::mem::take(&mut first) && rest.starts_with(']') {
            out.extend(take(rest));
            return;
        }
        let can_start_range = class_item(rest, out);
        if can_start_range && rest.starts_with('-') && !rest.starts_with("-]") {
            out.extend(take(rest));
            class_item(rest, out);
        }
    }
}

/// Translates one member of a class, and says whether it is a single character.
fn class_item(rest: &mut &str, out: &mut String) -> bool {
    if let Some(named) = rest.strip_prefix("[:") {
        let after = named.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^');
        if let Some(after) = after.strip_prefix(":]") {
            out.push_str(&rest[..rest.len() - after.len()]);
            *rest = after;
            return false;
        }
    }
    match take(rest) {
        Some('\\') => {
            let is_set = rest.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']);
            escape(rest, out);
            return !is_set;
        }
        Some(c @ ('[' | ']' | '&' | '~' | '-')) => out.extend(['\\', c]),
        other => out.extend(other),
    }
    true
}
