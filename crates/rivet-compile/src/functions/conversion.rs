//! Explicit conversions. Each gives null for null.

use super::{
    Fault, Flow, Function, Outcome,
    arguments::{Arguments, wrong},
    function,
    set::into_set,
};
use crate::{
    budget::Budget,
    value::{Kind, Map, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "tobool(value)",
        "A bool, from a bool or from a string that spells one.",
        r#"tobool("true")"#,
        |_, args| unless_null(args, || Ok(args.read(0, Value::to_bool)?.into())),
    ),
    function(
        "tolist(value)",
        "A list whose elements are of one type.",
        r#"tolist([1, "a"])"#,
        |budget, args| unless_null(args, || Ok(unify(budget, args.list(0)?)?.into())),
    )
    .with(Flow::Moves),
    function(
        "tomap(value)",
        "A map whose values are of one type.",
        r#"tomap({ a = 1, b = "x" })"#,
        |budget, args| {
            unless_null(args, || {
                let map = args.map(0)?;
                budget.elements(map.len() as u64)?;
                let values: Vec<_> = map.iter().map(|(_, value)| value.clone()).collect();
                Ok(Map::from_sorted(map.keys().cloned().zip(unify(budget, &values)?).collect())
                    .into())
            })
        },
    )
    .with(Flow::Moves),
    function(
        "tonumber(value)",
        "A number, from a number or from a string that spells one.",
        r#"tonumber("42")"#,
        |_, args| unless_null(args, || Ok(args.number(0)?.into())),
    ),
    function(
        "toset(value)",
        "The list sorted and without repeats.",
        r#"toset(["b", "a", "b"])"#,
        |budget, args| {
            unless_null(args, || {
                let items = unify(budget, args.list(0)?)?;
                into_set(budget, items)
            })
        },
    ),
    function(
        "tostring(value)",
        "A string, from a string, a number or a bool.",
        "tostring(12)",
        |budget, args| unless_null(args, || as_string(budget, &args[0])),
    ),
];

fn unless_null(args: &[Value], convert: impl FnOnce() -> Outcome) -> Outcome {
    if args[0].is_null() { Ok(Value::NULL) } else { convert() }
}

fn as_string(budget: &mut Budget, value: &Value) -> Outcome {
    let text = value.to_shared_text().map_err(|why| wrong(0, why))?;
    if value.as_str().is_none() {
        budget.bytes(Budget::TEXT_HEADER_BYTES + text.len() as u64)?;
    }
    Ok(Value::from(text).marked(value.marks))
}

/// `items` as one type: beside a string, numbers and bools become strings. A fault is the first argument's.
pub(super) fn unify(budget: &mut Budget, items: &[Value]) -> Result<Vec<Value>, Fault> {
    budget.elements(items.len() as u64)?;
    let has_string = items.iter().any(|item| item.as_str().is_some());
    let convert = |item: &Value| match item.kind {
        Kind::Number(_) | Kind::Bool(_) if has_string => as_string(budget, item),
        _ => Ok(item.clone()),
    };
    let items = items.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
    let mut present = items.iter().filter(|item| !item.is_null());
    if let Some(first) = present.next()
        && let Some(other) = present
            .find(|item| std::mem::discriminant(&item.kind) != std::mem::discriminant(&first.kind))
    {
        return Err(wrong(
            0,
            format!("must hold one type, but has {} and {}", first.describe(), other.describe()),
        ));
    }
    Ok(items)
}
