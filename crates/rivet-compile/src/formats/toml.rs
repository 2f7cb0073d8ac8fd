//! TOML.

use std::sync::Arc;

use rivet_diagnostic::{Diagnostic, Source};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{EncodeError, cannot_hold, invalid};
use crate::{
    budget::{Budget, MAX_NESTING},
    value::{Kind, Map, Number, Value},
};

/// Dates and times become strings.
pub(crate) fn decode(source: &Arc<Source>) -> Result<Value, Diagnostic> {
    let table = DeTable::parse(source.text()).map_err(|error| {
        let too_deep = error.message().contains("recursion");
        let message =
            if too_deep { "this is nested past the limit of the parser" } else { error.message() };
        invalid(source, error.span().unwrap_or(0..0), message)
    })?;
    read(source, &Spanned::new(table.span(), DeValue::Table(table.into_inner())), 0)
}

fn read(source: &Arc<Source>, node: &Spanned<DeValue>, depth: u16) -> Result<Value, Diagnostic> {
    if depth > MAX_NESTING {
        return Err(invalid(
            source,
            node.span(),
            format!("this is nested past the limit of {MAX_NESTING} levels"),
        ));
    }
    let number = |number: Option<Number>| {
        number.ok_or_else(|| invalid(source, node.span(), "this number is out of range"))
    };
    Ok(match node.get_ref() {
        DeValue::String(text) => Value::from(&**text),
        DeValue::Integer(whole) => {
            number(i128::from_str_radix(whole.as_str(), whole.radix()).ok().map(Number::from_i128))?
                .into()
        }
        DeValue::Float(float) => number(Number::parse(float.as_str()))?.into(),
        DeValue::Boolean(value) => (*value).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items
            .iter()
            .map(|item| read(source, item, depth + 1))
            .collect::<Result<Vec<_>, _>>()?
            .into(),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, item)| {
                Ok((Arc::from(&**key.get_ref()), read(source, item, depth + 1)?))
            });
            entries.collect::<Result<Map, Diagnostic>>()?.into()
        }
    })
}

/// A key whose value is null is left out.
pub(crate) fn encode(budget: &mut Budget, value: &Value) -> Result<String, EncodeError> {
    value.to_map().map_err(EncodeError::Unfit)?;
    let table = convert(budget, value, 0)?;
    toml::to_string(&table)
        .map_err(|error| EncodeError::Unfit(format!("cannot be written as TOML: {error}")))
}

/// Charges for the text too, in which an escape takes six bytes and each table's header repeats the `path` to it.
fn convert(budget: &mut Budget, value: &Value, path: u64) -> Result<toml::Value, EncodeError> {
    let written = |text: &str| {
        (2 * text.len() + 5 * text.bytes().filter(u8::is_ascii_control).count()) as u64
    };
    budget.elements(4)?;
    Ok(match &value.kind {
        Kind::Bool(value) => (*value).into(),
        Kind::Number(Number::Int(whole)) => (*whole).into(),
        Kind::Number(Number::Float(float)) => (*float).into(),
        Kind::Number(Number::Big(_)) => {
            return Err(EncodeError::Unfit("holds an integer too large for TOML".into()));
        }
        Kind::String(text) => {
            budget.bytes(written(text))?;
            (**text).into()
        }
        Kind::List(list) => toml::Value::Array(
            list.iter().map(|item| convert(budget, item, path)).collect::<Result<_, _>>()?,
        ),
        Kind::Map(map) => {
            // A table is a B-tree, whose smallest node has room for eleven members.
            budget.bytes(path + 640)?;
            let mut table = toml::Table::new();
            for (key, item) in map.iter().filter(|(_, item)| !item.is_null()) {
                budget.bytes(written(key))?;
                table.insert(key.to_string(), convert(budget, item, path + written(key) + 3)?);
            }
            table.into()
        }
        _ => return Err(cannot_hold("TOML", value)),
    })
}
