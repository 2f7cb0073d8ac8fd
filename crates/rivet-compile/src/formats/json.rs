//! JSON.

use std::sync::Arc;

use rivet_diagnostic::{Diagnostic, Source, without_position};

use super::{EncodeError, Output, cannot_hold, invalid, yaml};
use crate::{
    budget::Budget,
    value::{Kind, Value},
};

/// Reads JSON. A repeated key is an error.
pub fn decode(source: &Arc<Source>) -> Result<Value, Diagnostic> {
    Value::from_json(source.text().as_bytes()).map_err(|error| {
        // serde reports a repeat at the end of its object. JSON is YAML too, whose reader can show both keys.
        let repeat = error.is_data().then(|| yaml::decode(source).err()).flatten();
        repeat
            .filter(|repeat| repeat.code == "duplicate-key")
            .unwrap_or_else(|| explain(source, &error))
    })
}

/// Keeps the last of a repeated key, as OpenTofu's `jsondecode` does.
pub(crate) fn decode_keeping_last(source: &Arc<Source>) -> Result<Value, Diagnostic> {
    let json: serde_json::Value =
        serde_json::from_str(source.text()).map_err(|error| explain(source, &error))?;
    Ok(Value::from(&json))
}

fn explain(source: &Arc<Source>, error: &serde_json::Error) -> Diagnostic {
    let at = source.line_range(error.line()).start + error.column().saturating_sub(1);
    let text = error.to_string();
    let message = match without_position(&text) {
        "recursion limit exceeded" => "this is nested past the limit of 128 levels",
        message => message,
    };
    invalid(source, at..at + 1, message)
}

/// On one line, with Go's escapes, so that the bytes are OpenTofu's.
pub(crate) fn encode(budget: &mut Budget, value: &Value) -> Result<String, EncodeError> {
    let mut out = Output::new(budget);
    write(&mut out, value)?;
    Ok(out.finish())
}

fn write(out: &mut Output, value: &Value) -> Result<(), EncodeError> {
    let special = |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}');
    out.budget().steps(1)?;
    match &value.kind {
        Kind::Null => out.push("null")?,
        Kind::String(text) => out.quote(text, special)?,
        Kind::List(list) => {
            out.push("[")?;
            for (position, item) in list.iter().enumerate() {
                out.push(if position == 0 { "" } else { "," })?;
                write(out, item)?;
            }
            out.push("]")?;
        }
        Kind::Map(map) => {
            out.push("{")?;
            for (position, (key, item)) in map.iter().enumerate() {
                out.push(if position == 0 { "" } else { "," })?;
                out.quote(key, special)?;
                out.push(":")?;
                write(out, item)?;
            }
            out.push("}")?;
        }
        _ => out.push(&value.to_text().map_err(|_| cannot_hold("JSON", value))?)?,
    }
    Ok(())
}
