//! Merging maps, at the top or at every depth.

use std::sync::Arc;

use foldhash::HashSet;

use super::{
    Flow, Function, Outcome,
    arguments::{Arguments, charge_sort},
    function,
};
use crate::{
    budget::{Budget, Limit},
    value::{Map, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "deepmerge(maps...)",
        "The maps merged at every depth, later ones winning. Anything but a map replaces, and null removes the key.",
        "deepmerge({ a = { x = 1, y = 2 } }, { a = { y = null, z = 3 } })",
        deepmerge,
    )
    .with(Flow::Moves),
    function("merge(maps...)", "The keys of all the maps, later ones winning. Null arguments are skipped.", "merge({ a = 1, b = 2 }, { b = 3 })", merge)
        .with(Flow::Moves),
];

fn merge(budget: &mut Budget, args: &[Value]) -> Outcome {
    let mut entries = Vec::new();
    for index in (0..args.len()).filter(|&index| !args[index].is_null()) {
        let map = args.map(index)?;
        budget.elements(2 * map.len() as u64)?;
        entries.extend_from_slice(map);
    }
    charge_sort(budget, args.len() + 1, entries.iter().map(|(key, _)| key.len() as u64).sum())?;
    Ok(Map::from_iter(entries).into())
}

fn deepmerge(budget: &mut Budget, args: &[Value]) -> Outcome {
    let mut merged = Value::default();
    for index in (0..args.len()).filter(|&index| !args[index].is_null()) {
        args.map(index)?;
        merged = deep_merge(budget, &merged, &args[index], &[])?;
    }
    Ok(merged)
}

/// `over` laid on `base`. The lists at the dotted keys in `union` add up, without repeats.
pub(crate) fn deep_merge(
    budget: &mut Budget,
    base: &Value,
    over: &Value,
    union: &[&str],
) -> Result<Value, Limit> {
    let Some(over_map) = over.as_map() else { return Ok(over.clone()) };
    let base_entries: &[(Arc<str>, Value)] = base.as_map().map_or(&[], |map| map);
    let mut marks = if base.as_map().is_some() { base.marks | over.marks } else { over.marks };
    budget.elements((base_entries.len() + over_map.len()) as u64)?;

    let mut entries = Vec::with_capacity(base_entries.len() + over_map.len());
    let absent = Value::NULL;
    let mut earlier = base_entries.iter().peekable();
    for (key, value) in over_map.iter() {
        budget.scan(key.len() as u64 + Budget::ELEMENT_BYTES * union.len() as u64)?;
        entries.extend(std::iter::from_fn(|| earlier.next_if(|(probe, _)| probe < key)).cloned());
        let below = earlier.next_if(|(probe, _)| probe == key).map_or(&absent, |(_, below)| below);
        if value.is_null() {
            // That the key is gone tells something of the null.
            marks |= value.marks.of_choice();
        } else if union.contains(&&**key) && value.as_list().is_some() && below.as_list().is_some()
        {
            entries.push((key.clone(), unite(budget, below, value)?));
        } else {
            let inner: Vec<_> = union
                .iter()
                .filter_map(|path| path.strip_prefix(&**key)?.strip_prefix('.'))
                .collect();
            entries.push((key.clone(), deep_merge(budget, below, value, &inner)?));
        }
    }
    entries.extend(earlier.cloned());
    Ok(Value::from(Map::from_sorted(entries)).marked(marks).standing_for(over))
}

fn unite(budget: &mut Budget, first: &Value, second: &Value) -> Result<Value, Limit> {
    budget.scan(first.weight().saturating_add(second.weight()))?;
    let items =
        || [first, second].into_iter().filter_map(Value::as_list).flat_map(|list| list.iter());
    budget.elements(items().count() as u64)?;
    let mut seen = HashSet::default();
    let united: Vec<_> = items().filter(|item| seen.insert(*item)).cloned().collect();
    Ok(Value::from(united).marked(first.deep_marks() | second.deep_marks()))
}
