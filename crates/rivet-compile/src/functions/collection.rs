//! Functions on maps, and on values of several kinds.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Fault, Flow, Function, Outcome,
    arguments::{Arguments, charge_sort, collected, wrong},
    conversion::unify,
    function,
    string::characters,
};
use crate::{
    budget::Budget,
    value::{Kind, Map, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "coalesce(value, values...)",
        "The first that is neither null nor an empty string.",
        r#"coalesce(null, "", "a")"#,
        coalesce,
    ),
    function("keys(map)", "The map's keys, sorted.", "keys({ b = 1, a = 2 })", |budget, args| {
        collected(budget, args.map(0)?.keys().cloned().map(Value::from))
    })
    .with(Flow::Moves),
    function(
        "length(value)",
        "How many elements a list or map has, or how many characters a string has.",
        r#"length(["a", "b"])"#,
        length,
    )
    .with(Flow::Moves),
    function(
        "lookup(map, key, default?)",
        "The map's value for the key, or else the default.",
        r#"lookup({ a = 1 }, "b", 0)"#,
        lookup,
    )
    .with(Flow::Moves),
    function(
        "transpose(map)",
        "For a map of lists of strings, the keys under which each string is listed.",
        r#"transpose({ web = ["a", "b"], db = ["b"] })"#,
        transpose,
    ),
    function(
        "values(map)",
        "The map's values, in the order of their keys.",
        "values({ b = 1, a = 2 })",
        |budget, args| collected(budget, args.map(0)?.iter().map(|(_, value)| value.clone())),
    )
    .with(Flow::Moves),
    function(
        "zipmap(keys, values)",
        "A map from two lists of one length.",
        r#"zipmap(["a", "b"], [1, 2])"#,
        zipmap,
    )
    .with(Flow::Moves),
];

fn coalesce(budget: &mut Budget, args: &[Value]) -> Outcome {
    let values = unify(budget, args).map_err(|fault| match fault {
        Fault::Argument(..) => Fault::Call("all the arguments must be of one type".into()),
        other => other,
    })?;
    let first = values.into_iter().find(|value| !value.is_null() && value.as_str() != Some(""));
    first.ok_or_else(|| Fault::Call("every argument is null or an empty string".into()))
}

fn length(budget: &mut Budget, args: &[Value]) -> Outcome {
    match &args[0].kind {
        Kind::List(list) => Ok(list.len().into()),
        Kind::Map(map) => Ok(map.len().into()),
        Kind::String(text) => {
            budget.scan(text.len() as u64)?;
            Ok(characters(text).into())
        }
        _ => Err(wrong(0, args[0].mismatch("a list, a map or a string"))),
    }
}

fn lookup(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (map, key) = (args.map(0)?, args.text(1)?);
    budget.scan(key.len() as u64)?;
    map.get(&key)
        .or(args.get(2))
        .cloned()
        .ok_or_else(|| wrong(1, "is not a key of the map, and there is no default"))
}

fn transpose(budget: &mut Budget, args: &[Value]) -> Outcome {
    let mut transposed = BTreeMap::<Arc<str>, Vec<Value>>::new();
    for (key, value) in args.map(0)?.iter() {
        let not_strings = |_| wrong(0, "must be a map of lists of strings");
        for item in value.to_list().map_err(not_strings)?.iter() {
            budget.elements(4)?;
            transposed
                .entry(item.to_shared_text().map_err(not_strings)?)
                .or_default()
                .push(key.clone().into());
        }
    }
    Ok(Map::from_sorted(transposed.into_iter().map(|(key, list)| (key, list.into())).collect())
        .into())
}

fn zipmap(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (count, values) = (args.list(0)?.len(), args.list(1)?);
    if count != values.len() {
        return Err(wrong(1, format!("has {} values for {count} keys", values.len())));
    }
    budget.elements(2 * count as u64)?;
    charge_sort(budget, count, args[0].weight())?;
    let map: Map = args.texts(0)?.into_iter().zip(values.iter().cloned()).collect();
    // A key has no marks of its own.
    Ok(Value::from(map).marked(args[0].deep_marks()))
}
