//! Block-style YAML, laid out as OpenTofu's `yamlencode` does.

use super::super::{EncodeError, Output, cannot_hold};
use crate::{
    budget::{Budget, Limit},
    value::{Kind, Value},
};

/// A key may take 1,024 characters without a `?` before it, and an escape takes six.
const LONGEST_SIMPLE_KEY: usize = 160;

/// Every string is quoted or a literal block, so none can be taken for a number, a date or a bool.
pub(crate) fn encode(budget: &mut Budget, value: &Value) -> Result<String, EncodeError> {
    let mut out = Output::new(budget);
    write(&mut out, value, 0)?;
    Ok(out.finish())
}

/// Writes from the current position, which is where the value starts, through its last line end. Its further lines
/// are indented by `indent`.
fn write(out: &mut Output, value: &Value, indent: usize) -> Result<(), EncodeError> {
    match &value.kind {
        Kind::List(list) if !list.is_empty() => {
            for (position, item) in list.iter().enumerate() {
                out.repeat(' ', if position == 0 { 0 } else { indent })?;
                out.push("- ")?;
                write(out, item, indent + 2)?;
            }
            return Ok(());
        }
        Kind::Map(map) if !map.is_empty() => {
            for (position, (key, item)) in map.iter().enumerate() {
                out.repeat(' ', if position == 0 { 0 } else { indent })?;
                write_entry(out, key, item, indent)?;
            }
            return Ok(());
        }
        Kind::String(text) if suits_block(text) => {
            return Ok(write_block(out, text, indent.max(2))?);
        }
        Kind::String(text) => out.quote(text, is_special)?,
        Kind::List(_) => out.push("[]")?,
        Kind::Map(_) => out.push("{}")?,
        Kind::Null => out.push("null")?,
        _ => out.push(&value.to_text().map_err(|_| cannot_hold("YAML", value))?)?,
    }
    Ok(out.push("\n")?)
}

fn write_entry(
    out: &mut Output,
    key: &str,
    value: &Value,
    indent: usize,
) -> Result<(), EncodeError> {
    if key.len() > LONGEST_SIMPLE_KEY {
        out.push("? ")?;
        out.quote(key, is_special)?;
        out.push("\n")?;
        out.repeat(' ', indent)?;
    } else {
        out.quote(key, is_special)?;
    }
    let own_lines = match &value.kind {
        Kind::List(list) if !list.is_empty() => Some(indent),
        Kind::Map(map) if !map.is_empty() => Some(indent + 2),
        _ => None,
    };
    out.push(if own_lines.is_some() { ":\n" } else { ": " })?;
    out.repeat(' ', own_lines.unwrap_or(0))?;
    write(out, value, own_lines.unwrap_or(indent + 2))
}

/// Characters that YAML cannot print, or that 1.1 takes for a line break.
fn is_special(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether `text` has several lines, and a literal block holds it with no indicator but `-`.
fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with(' ')
        && !text.ends_with("\n\n")
        && !text.contains(" \n")
        && !text.contains(|c| c != '\n' && is_special(c))
}

fn write_block(out: &mut Output, text: &str, indent: usize) -> Result<(), Limit> {
    out.push(if text.ends_with('\n') { "|\n" } else { "|-\n" })?;
    for line in text.lines() {
        out.repeat(' ', if line.is_empty() { 0 } else { indent })?;
        out.push(line)?;
        out.push("\n")?;
    }
    Ok(())
}
