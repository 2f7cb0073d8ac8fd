//! INI files and systemd units.
//!
//! Readers of INI agree on no way to escape, so text that would start a new line, key or section is refused.

use super::{EncodeError, Output};
use crate::{
    budget::Budget,
    value::{Map, Value},
};

/// The plain values of a map, then a section for each map in it.
pub(crate) fn encode(budget: &mut Budget, value: &Value) -> Result<String, EncodeError> {
    let map = value.to_map().map_err(EncodeError::Unfit)?;
    let mut out = Output::new(budget);
    for (key, value) in map.iter().filter(|(_, value)| value.as_map().is_none()) {
        write_setting(&mut out, key, value)?;
    }
    for (name, section) in map.iter().filter_map(|(name, value)| Some((name, value.as_map()?))) {
        write_section(&mut out, name, section)?;
    }
    Ok(out.finish())
}

fn write_section(out: &mut Output, name: &str, section: &Map) -> Result<(), EncodeError> {
    if name.is_empty() || name.contains(['[', ']']) || name.contains(char::is_control) {
        return Err(EncodeError::Unfit(format!(
            "has the key {name:?}, which cannot name a section"
        )));
    }
    let opening = if out.is_empty() { "[" } else { "\n[" };
    [opening, name, "]\n"].into_iter().try_for_each(|part| out.push(part))?;
    section.iter().try_for_each(|(key, value)| write_setting(out, key, value))
}

fn write_setting(out: &mut Output, key: &str, value: &Value) -> Result<(), EncodeError> {
    if key.is_empty()
        || key.trim() != key
        || key.starts_with(['[', '#', ';'])
        || key.contains(|c: char| c == '=' || c.is_control())
    {
        return Err(EncodeError::Unfit(format!(
            "has the key {key:?}, which cannot name a setting"
        )));
    }
    let items: &[Value] = value.as_list().map_or(std::slice::from_ref(value), |list| list);
    for item in items.iter().filter(|item| !item.is_null()) {
        let unfit = |why: &str| EncodeError::Unfit(format!("has a value for `{key}` that {why}"));
        let text = item.to_text().map_err(|why| unfit(&why))?;
        if text.contains(['\n', '\r', '\0']) || text.trim_end().ends_with('\\') {
            return Err(unfit(
                "holds a line break or a NUL, or ends in a backslash, and so would not stay on its line",
            ));
        }
        [key, "=", &text, "\n"].into_iter().try_for_each(|part| out.push(part))?;
    }
    Ok(())
}
