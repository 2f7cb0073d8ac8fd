//! Functions on lists.

use foldhash::HashSet;

use super::{
    Fault, Flow, Function, Outcome,
    arguments::{Arguments, allocated, charge_sort, collected, wrong},
    conversion::unify,
    function,
};
use crate::{
    budget::{Budget, Limit},
    value::{Marks, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "alltrue(list)",
        "Whether every element is true. An empty list gives true.",
        "alltrue([true, false])",
        |_, args| Ok(args.elements(0, truth)?.into_iter().all(|it| it).into()),
    ),
    function(
        "anytrue(list)",
        "Whether some element is true.",
        "anytrue([true, false])",
        |_, args| Ok(args.elements(0, truth)?.into_iter().any(|it| it).into()),
    ),
    function(
        "chunklist(list, size)",
        "The list cut into lists of this size.",
        "chunklist([1, 2, 3], 2)",
        |budget, args| {
            let (list, size) = (args.list(0)?, args.count(1)?);
            budget.elements(list.len() as u64)?;
            let chunks = list.chunks(if size == 0 { usize::MAX } else { size });
            let chunks = chunks.map(|chunk| chunk.to_vec().into());
            allocated(budget, Budget::COLLECTION_HEADER_BYTES, chunks)
        },
    )
    .with(Flow::Moves),
    function(
        "coalescelist(list, lists...)",
        "The first list that is not empty.",
        "coalescelist([], [1])",
        |_, args| {
            let lists =
                (0..args.len()).map(|index| args.list(index)).collect::<Result<Vec<_>, _>>()?;
            let first = lists.into_iter().find(|list| !list.is_empty());
            first
                .map(|list| list.clone().into())
                .ok_or_else(|| Fault::Call("every list is empty".into()))
        },
    )
    .with(Flow::Moves),
    function(
        "compact(list)",
        "The strings that are neither null nor empty.",
        r#"compact(["a", "", null])"#,
        |budget, args| {
            let texts = args
                .elements(0, |it| if it.is_null() { Ok("".into()) } else { it.to_shared_text() })?;
            collected(budget, texts.into_iter().filter(|text| !text.is_empty()).map(Value::from))
        },
    ),
    function(
        "concat(list, lists...)",
        "The lists, one after another.",
        "concat([1], [2, 3])",
        |budget, args| {
            let lists =
                (0..args.len()).map(|index| args.list(index)).collect::<Result<Vec<_>, _>>()?;
            collected(budget, lists.into_iter().flat_map(|list| list.iter().cloned()))
        },
    )
    .with(Flow::Moves),
    function(
        "contains(list, value)",
        "Whether the value is an element of the list.",
        r#"contains(["a", "b"], "b")"#,
        |_, args| Ok(args.list(0)?.contains(&args[1]).into()),
    ),
    function(
        "distinct(list)",
        "The list without its repeats, in its order.",
        "distinct([2, 1, 2])",
        |budget, args| {
            let items = unify(budget, args.list(0)?)?;
            let mut seen = HashSet::default();
            collected(budget, items.iter().filter(|item| seen.insert(*item)).cloned())
        },
    ),
    function(
        "element(list, index)",
        "The element at the index, which wraps round at both ends.",
        r#"element(["a", "b"], 3)"#,
        |_, args| {
            let list = args.list(0)?;
            let position = args
                .int(1)?
                .checked_rem_euclid(list.len() as i64)
                .ok_or_else(|| wrong(0, "must not be empty"))?;
            Ok(list[position as usize].clone())
        },
    )
    .with(Flow::Moves),
    function(
        "flatten(list)",
        "The list with each list in it, at any depth, replaced by its elements.",
        "flatten([[1, [2]], 3])",
        |budget, args| {
            let mut flat = Vec::new();
            let marks = flatten(budget, args.list(0)?, &mut flat)?;
            Ok(Value::from(flat).marked(marks))
        },
    )
    .with(Flow::Moves),
    function(
        "index(list, value)",
        "The position of the value, which must be in the list.",
        r#"index(["a", "b"], "b")"#,
        |_, args| {
            let position = args.list(0)?.iter().position(|item| *item == args[1]);
            position.map(Value::from).ok_or_else(|| wrong(1, "is not in the list"))
        },
    ),
    function(
        "matchkeys(values, keys, wanted)",
        "The values whose key, at the same position, is among the wanted.",
        r#"matchkeys(["a", "b"], ["eu", "us"], ["us"])"#,
        matchkeys,
    ),
    function(
        "one(list)",
        "The only element, or null if there is none.",
        r#"one(["a"])"#,
        |_, args| match &args.list(0)?[..] {
            [] => Ok(Value::NULL),
            [only] => Ok(only.clone()),
            many => Err(wrong(0, format!("must have one element at most, not {}", many.len()))),
        },
    )
    .with(Flow::Moves),
    function(
        "reverse(list)",
        "The list in reverse order.",
        "reverse([1, 2, 3])",
        |budget, args| collected(budget, args.list(0)?.iter().rev().cloned()),
    )
    .with(Flow::Moves),
    function(
        "slice(list, start, end)",
        "The elements from `start` up to, but without, `end`.",
        r#"slice(["a", "b", "c"], 1, 3)"#,
        slice,
    )
    .with(Flow::Moves),
    function(
        "sort(list)",
        "The strings in the order of their code points.",
        r#"sort(["b", "a"])"#,
        |budget, args| {
            let mut texts = args.texts(0)?;
            charge_sort(budget, texts.len(), args[0].weight())?;
            texts.sort_unstable();
            collected(budget, texts.into_iter().map(Value::from))
        },
    ),
];

fn truth(value: &Value) -> Result<bool, String> {
    if value.is_null() { Ok(false) } else { value.to_bool() }
}

/// Returns the marks of the lists that it opened: their lengths show in the result.
fn flatten(budget: &mut Budget, items: &[Value], flat: &mut Vec<Value>) -> Result<Marks, Limit> {
    budget.elements(items.len() as u64)?;
    let mut marks = Marks::NONE;
    for item in items {
        match item.as_list() {
            Some(list) => marks |= item.marks | flatten(budget, list, flat)?,
            None => flat.push(item.clone()),
        }
    }
    Ok(marks)
}

fn matchkeys(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (values, keys) = (args.list(0)?, args.list(1)?);
    if values.len() != keys.len() {
        return Err(wrong(1, format!("has {} keys for {} values", keys.len(), values.len())));
    }
    let both = unify(budget, &[&keys[..], args.list(2)?].concat())?;
    let (keys, wanted) = both.split_at(keys.len());
    let wanted: HashSet<_> = wanted.iter().collect();
    collected(
        budget,
        values
            .iter()
            .zip(keys)
            .filter(|(_, key)| wanted.contains(key))
            .map(|(value, _)| value.clone()),
    )
}

fn slice(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (list, start, end) = (args.list(0)?, args.count(1)?, args.count(2)?);
    if end > list.len() {
        return Err(wrong(2, format!("must not be past the list's length, {}", list.len())));
    }
    let part = list.get(start..end).ok_or_else(|| wrong(1, "must not be past the end index"))?;
    collected(budget, part.iter().cloned())
}
