//! What a scalar means in the core schema (YAML 1.2.2, section 10.3).

use saphyr_parser::{ScalarStyle, Tag};

use crate::value::{Kind, Number, Value};

/// The scalar's value, or a sentence on why it has none.
pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { plain(text) } else { Ok(text.into()) };
    };
    let name = if tag.is_yaml_core_schema() { tag.suffix.as_str() } else { "" };
    if matches!(name, "str" | "binary" | "timestamp")
        || format!("{}{}", tag.handle, tag.suffix) == "!"
    {
        return Ok(text.into());
    }
    if !matches!(name, "null" | "bool" | "int" | "float") {
        return Err(unknown_tag(tag));
    }
    let value = plain(text)?;
    match (name, &value.kind) {
        ("null", Kind::Null) | ("bool", Kind::Bool(_)) | ("float", Kind::Number(_)) => Ok(value),
        ("int", Kind::Number(number)) if number.as_i128().is_some() => Ok(value),
        _ => Err(format!("this is not what its tag `!!{name}` says")),
    }
}

pub(super) fn unknown_tag(tag: &Tag) -> String {
    let handle = if tag.is_yaml_core_schema() { "!!" } else { &tag.handle };
    format!("the tag `{handle}{}` is not supported; quote text that starts with `!`", tag.suffix)
}

fn plain(text: &str) -> Result<Value, String> {
    let number = match text {
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Value::NULL),
        "true" | "True" | "TRUE" => return Ok(true.into()),
        "false" | "False" | "FALSE" => return Ok(false.into()),
        _ if is_not_finite(text) => None,
        _ if is_decimal(text) => Number::parse(text),
        _ => match prefixed(text, "0x", 16).or_else(|| prefixed(text, "0o", 8)) {
            Some((digits, radix)) => {
                i128::from_str_radix(digits, radix).ok().map(Number::from_i128)
            }
            None => return Ok(text.into()),
        },
    };
    number
        .map(Value::from)
        .ok_or_else(|| "this number is out of range; quote it if it is text".into())
}

fn is_not_finite(text: &str) -> bool {
    matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
}

/// Rust's grammar of floats is the schema's, but for the words `inf`, `infinity` and `nan`.
fn is_decimal(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit() || c == '.') && text.parse::<f64>().is_ok()
}

fn prefixed<'a>(text: &'a str, prefix: &str, radix: u32) -> Option<(&'a str, u32)> {
    let digits = text.strip_prefix(prefix)?;
    (!digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))).then_some((digits, radix))
}
